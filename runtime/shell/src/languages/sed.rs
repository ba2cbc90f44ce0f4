//! GNU sed scripts: `r` and `R` read, `w` and `W` write, `e` runs a command, and `s` can write or run.

use super::{Effects, past};
use crate::symbolic_text::has_anything;

pub fn files_read_by_sed(script: &str) -> Vec<String> {
    effects(script).read
}

pub fn effects(script: &str) -> Effects {
    let mut effects = Effects { is_unknown: has_anything(script), ..Effects::default() };
    let mut rest = script;
    loop {
        rest = rest.trim_start_matches(|character: char| character.is_whitespace() || character == ';');
        if rest.is_empty() {
            return effects;
        }
        match command(rest, &mut effects) {
            Some(after) => rest = after,
            None => return Effects { is_unknown: true, ..effects },
        }
    }
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// Reads one command with its addresses, and returns what follows it.
fn command<'a>(text: &'a str, effects: &mut Effects) -> Option<&'a str> {
    let mut characters = past_addresses(text)?.chars();
    let letter = characters.next()?;
    let rest = characters.as_str();
    Some(match letter {
        '{' | '}' | '=' | 'd' | 'D' | 'F' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P' | 'x' | 'z' => rest,
        'l' | 'q' | 'Q' => rest.trim_start_matches(|character: char| character == ' ' || character.is_ascii_digit()),
        ':' | 'b' | 't' | 'T' | 'v' => rest
            .trim_start_matches(' ')
            .trim_start_matches(|character: char| !character.is_whitespace() && !";}".contains(character)),
        '#' => split_line(rest).1,
        'e' => {
            effects.is_unknown = true;
            split_line(rest).1
        }
        'a' | 'i' | 'c' => past(rest, '\n', false).unwrap_or_default(),
        'r' | 'R' | 'w' | 'W' => {
            let (file, after) = split_line(rest);
            let files = if matches!(letter, 'r' | 'R') { &mut effects.read } else { &mut effects.files };
            files.push(file.trim_start().to_owned());
            after
        }
        's' | 'y' => {
            let delimiter = characters.next()?;
            let flags = past(past(characters.as_str(), delimiter, letter == 's')?, delimiter, false)?;
            // The flag `w` means what that command does, so it is left to be read as such.
            let after = flags.trim_start_matches(|flag: char| flag.is_ascii_digit() || "egpiImM".contains(flag));
            effects.is_unknown |= flags[..flags.len() - after.len()].contains('e');
            after
        }
        _ => return None,
    })
}

fn past_addresses(mut text: &str) -> Option<&str> {
    loop {
        text = text
            .trim_start_matches(|character: char| character.is_ascii_digit() || " \t,$~+!\0\u{1}".contains(character));
        let mut characters = text.chars();
        let delimiter = match characters.next()? {
            '/' => '/',
            '\\' => characters.next()?,
            _ => return Some(text),
        };
        text = past(characters.as_str(), delimiter, true)?.trim_start_matches(['I', 'M']);
    }
}
