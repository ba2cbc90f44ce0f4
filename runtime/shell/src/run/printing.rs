//! What `echo` and `printf` print.

use crate::symbolic_text::{ANYTHING, NAMES, has_hole};
use crate::unescape;

const MAX_OUTPUT_LENGTH: usize = 16 << 20;

/// Escapes decoded, with a line feed for each NUL, since either ends a name in a list.
fn decode(text: &str) -> String {
    if has_hole(text) && !text.contains('\\') {
        text.to_owned()
    } else {
        text.split("\\0").map(unescape).collect::<Vec<_>>().join("\n")
    }
}

pub fn echo(arguments: &[String]) -> String {
    let is_option = |argument: &&String| {
        argument
            .strip_prefix('-')
            .is_some_and(|letters| !letters.is_empty() && letters.chars().all(|letter| "neE".contains(letter)))
    };
    let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.contains(letter));
    let text = words.join(" ");
    (if has('e') { decode(&text) } else { text }) + if has('n') { "" } else { "\n" }
}

pub fn printf(arguments: &[String]) -> String {
    let arguments = arguments.strip_prefix(&["--".to_owned()]).unwrap_or(arguments);
    let Some((format, mut values)) = arguments.split_first() else { return String::new() };
    let mut printed = String::new();
    loop {
        let (before, mut rest) = (values.len(), format.as_str());
        while let Some((plain, directive)) = rest.split_once('%') {
            printed.push_str(&decode(plain));
            let modifiers = directive.len()
                - directive.trim_start_matches(|flag: char| flag.is_ascii_digit() || "-+ #.".contains(flag)).len();
            let Some(kind) = directive[modifiers..].chars().next() else { return ANYTHING.into() };
            let value = if kind == '%' { "%" } else { values.split_off_first().map_or("", String::as_str) };
            match kind {
                's' | '%' if modifiers == 0 => printed.push_str(value),
                'b' if modifiers == 0 => printed.push_str(&decode(value)),
                'd' | 'i' | 'u' | 'x' | 'o' | 'f' => printed.push_str(NAMES),
                _ => return ANYTHING.into(),
            }
            rest = &directive[modifiers + 1..];
        }
        printed.push_str(&decode(rest));
        if printed.len() > MAX_OUTPUT_LENGTH {
            return ANYTHING.into();
        }
        if values.is_empty() || values.len() == before {
            return printed;
        }
    }
}
