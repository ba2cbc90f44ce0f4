//! awk programs: `print > FILE` writes, and `system` and `|` run commands. Elsewhere `>` compares.

use super::{Deeds, past};
use crate::holes::has_anything;
use crate::syntax::is_name_byte;
use crate::unescape;

pub fn deeds(program: &str) -> Deeds {
    let mut deeds = Deeds::default();
    let is_read = scan(program, &mut deeds).is_some();
    deeds.is_unknown |= !is_read || has_anything(program);
    deeds
}

fn scan(mut rest: &str, deeds: &mut Deeds) -> Option<()> {
    // The depth of parentheses within the `print` statement being read.
    let mut printing: Option<usize> = None;
    // After a value a slash divides; anywhere else it opens a regular expression.
    let (mut after_value, mut is_continued) = (false, false);
    // The parentheses of `if (…)` hold no value, so whether each open one is such.
    let (mut parentheses, mut after_control) = (Vec::new(), false);
    while let Some(character) = rest.chars().next() {
        let word = &rest[..rest.bytes().take_while(|&byte| is_name_byte(byte)).count()];
        rest = &rest[word.len().max(character.len_utf8())..];
        let mut is_value = false;
        match character {
            ' ' | '\t' | '\r' => continue,
            '\\' => {
                rest = rest.strip_prefix('\n')?;
                continue;
            }
            '#' => {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
                continue;
            }
            '\n' if is_continued => continue,
            '\n' | ';' | '}' => printing = None,
            '"' => (rest, is_value) = (past(rest, '"', false)?, true),
            '/' if !after_value => (rest, is_value) = (past(rest, '/', true)?, true),
            '(' => {
                parentheses.push(after_control);
                printing = printing.map(|depth| depth + 1);
            }
            ')' => {
                is_value = !parentheses.pop()?;
                printing = printing.and_then(|depth| depth.checked_sub(1));
            }
            '+' | '-' if rest.starts_with(character) => (rest, is_value) = (&rest[1..], after_value),
            '|' if rest.starts_with('|') => rest = &rest[1..],
            '|' | '@' => deeds.is_unknown = true,
            '>' if printing == Some(0) => match literal_target(rest.strip_prefix('>').unwrap_or(rest)) {
                Some((file, after)) => {
                    deeds.files.push(file);
                    rest = after;
                }
                None => deeds.is_unknown = true,
            },
            _ if word == "system" => deeds.is_unknown = true,
            _ if matches!(word, "print" | "printf") => printing = Some(0),
            _ => {
                is_value = (!word.is_empty() || "].".contains(character))
                    && !matches!(word, "return" | "in" | "case" | "else" | "do")
            }
        }
        (after_value, after_control) = (is_value, matches!(word, "if" | "while" | "for"));
        is_continued = ",&|?:".contains(character);
    }
    Some(())
}

/// A target that is one string and nothing more, and what follows it.
fn literal_target(text: &str) -> Option<(String, &str)> {
    let inside = text.trim_start().strip_prefix('"')?;
    let after = past(inside, '"', false)?;
    let ends_statement = after.trim_start_matches([' ', '\t']).chars().next().is_none_or(|next| ";}\n".contains(next));
    ends_statement.then(|| (unescape(&inside[..inside.len() - after.len() - 1]), after))
}
