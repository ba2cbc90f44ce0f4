//! Small changes to a policy's text that leave the rest of it as it is.

use std::path::{Component, Path};

use lane_guard_grammar::{Span, line_ending, quote, tree};

use crate::lower::lower_anywhere;
use crate::{Context, Source, escape};

/// One `lane` statement, on one line.
pub fn lane_statement(name: &str, glob: &str, protected: bool, description: &str) -> String {
    let flag = if protected { "" } else { " unprotected" };
    let block =
        if description.is_empty() { String::new() } else { format!(" {{ description {} }}", quote(description)) };
    format!("lane {name} {}{flag}{block}", quote(glob))
}

/// The text with one more statement at its end.
pub fn with_statement(text: &str, statement: &str) -> String {
    let ending = line_ending(text);
    let is_ended = text.trim_start_matches('\u{feff}').is_empty() || text.ends_with(['\n', '\r']);
    [text, if is_ended { "" } else { ending }, statement, ending].concat()
}

/// The text with one of its lanes protected, or not.
pub fn with_protection(text: &str, lane: &tree::Lane, protected: bool) -> String {
    let flag = lane.properties.iter().find(|property| &*property.key == "unprotected");
    let (span, replacement) = match (flag, lane.paths.last()) {
        (Some(flag), _) if protected => (with_its_space(text, flag.key.span), ""),
        (None, Some(last)) if !protected => (Span { start: last.span.end, ..last.span }, " unprotected"),
        _ => return text.into(),
    };
    [&text[..span.start], replacement, &text[span.end..]].concat()
}

/// A word with what would be left dangling without it: its whole line if it is alone there.
fn with_its_space(text: &str, word: Span) -> Span {
    let before = text[..word.start].trim_end_matches([' ', '\t']);
    let after = text[word.end..].trim_start_matches([' ', '\t']);
    let ending = ["\r\n", "\n"].into_iter().find(|ending| after.starts_with(ending));
    let end = match ending {
        Some(ending) if before.ends_with('\n') => text.len() - after.len() + ending.len(),
        None if after.starts_with(';') && before.ends_with(['{', ';']) => text.len() - after.len() + 1,
        _ => word.end,
    };
    let keeps_indent = ending.is_none() && before.ends_with('\n');
    match keeps_indent {
        true => Span { start: word.start, end: text.len() - after.trim_start_matches([';', ' ', '\t']).len() },
        false => Span { start: before.len(), end },
    }
}

/// Whether two ways to write a path in this policy come to the same.
pub fn is_same_glob(source: &Source, context: &Context, globs: [&str; 2]) -> bool {
    let [one, other] = globs.map(|glob| lower_anywhere(glob, source, context).ok().map(|rule| rule.patterns));
    one.is_some() && one == other
}

/// What to write in a policy for a path that was typed in the working directory.
/// One that exists is taken literally; any other is a glob, and must not be relative.
pub fn glob_for_argument(typed: &str) -> Result<String, String> {
    let path = Path::new(typed);
    if typed.contains(char::is_control) {
        return Err("a path in a policy cannot hold a control character".into());
    }
    if path.symlink_metadata().is_ok() {
        let goes_up = path.components().any(|component| component == Component::ParentDir);
        let absolute = if goes_up { path.canonicalize() } else { std::path::absolute(path) };
        let absolute = absolute.map_err(|cause| format!("{typed}: {cause}"))?;
        return absolute.to_str().map(escape).ok_or_else(|| format!("{} is not UTF-8", absolute.display()));
    }
    match typed.trim_end_matches('/') {
        _ if !typed.starts_with(['/', '~']) => Err(format!("`{typed}` does not exist here: give the path from `/`")),
        trimmed => Ok(trimmed.into()),
    }
}
