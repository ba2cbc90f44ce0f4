//! awk programs: `print > FILE` writes, and `system` and `|` run commands. Elsewhere `>` compares.

use super::{Effects, past};
use crate::symbolic_text::has_anything;
use crate::syntax::is_name_byte;
use crate::unescape;

pub fn effects(program: &str) -> Effects {
    let mut effects = Effects::default();
    let is_read = scan(program, &mut effects).is_some();
    effects.is_unknown |= !is_read || has_anything(program);
    effects
}

fn scan(mut rest: &str, effects: &mut Effects) -> Option<()> {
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
            '|' if printing == Some(0) => rest = take_literal(rest, ";}\n", &mut effects.commands)?,
            '>' if printing == Some(0) => {
                rest = match rest.strip_prefix('>') {
                    Some(target) => take_literal(target, ";}\n", &mut effects.appended)?,
                    None => take_literal(rest, ";}\n", &mut effects.files)?,
                };
            }
            '|' | '@' => effects.is_unknown = true,
            _ if word == "system" => {
                let argument = rest.trim_start().strip_prefix('(');
                effects.is_unknown |=
                    argument.and_then(|argument| take_literal(argument, ")", &mut effects.commands)).is_none();
            }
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

/// Takes an expression that is one string and nothing more before one of `ends`, and returns what follows it.
fn take_literal<'a>(text: &'a str, ends: &str, found: &mut Vec<String>) -> Option<&'a str> {
    let inside = text.trim_start().strip_prefix('"')?;
    let after = past(inside, '"', false)?;
    let is_whole = after.trim_start_matches([' ', '\t']).chars().next().is_none_or(|next| ends.contains(next));
    found.extend(is_whole.then(|| unescape(&inside[..inside.len() - after.len() - 1])));
    is_whole.then_some(after)
}
