//! The options of sudo that change neither which program runs, nor where, nor with what environment.

use super::plain::Word;

const FLAGS: [(char, &str); 4] =
    [('n', "non-interactive"), ('H', "set-home"), ('k', "reset-timestamp"), ('S', "stdin")];
const WITH_VALUE: [(char, &str); 2] = [('u', "user"), ('g', "group")];

/// The command in sudo's arguments, or else the argument that stands in the way, which is empty if there is no command.
pub fn command_in(mut arguments: &[Word]) -> Result<&[Word], &str> {
    while let Some(option) = arguments.first().map(|word| &word.text).filter(|word| word.starts_with('-')) {
        arguments = &arguments[1..];
        if option == "--" {
            break;
        }
        if needs_next_word(option).ok_or(option.as_str())? {
            arguments = arguments.get(1..).ok_or("")?;
        }
    }
    match arguments.first().map(|word| &word.text) {
        Some(assignment) if assignment.contains('=') => Err(assignment),
        Some(_) => Ok(arguments),
        None => Err(""),
    }
}

/// `None` for an option that is not listed.
fn needs_next_word(option: &str) -> Option<bool> {
    if let Some(long) = option.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
        let is_flag = FLAGS.iter().any(|flag| flag.1 == long);
        return if is_flag { Some(false) } else { WITH_VALUE.iter().any(|it| it.1 == name).then_some(value.is_none()) };
    }
    let mut rest = option[1..].trim_start_matches(FLAGS.map(|flag| flag.0)).chars();
    match rest.next() {
        None => (option != "-").then_some(false),
        Some(letter) => WITH_VALUE.iter().any(|it| it.0 == letter).then_some(rest.as_str().is_empty()),
    }
}
