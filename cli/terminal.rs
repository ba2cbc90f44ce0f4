//! Keeps other people's text from acting on a terminal.

use std::borrow::Cow;

/// The text on one line, with control characters and direction overrides spelled out.
pub fn line(text: &str) -> Cow<'_, str> {
    escape(text, is_active, char::escape_default)
}

/// As [`line`], but line feeds and tabs stay.
pub fn block(text: &str) -> Cow<'_, str> {
    escape(text, |character| is_active(character) && !matches!(character, '\n' | '\t'), char::escape_default)
}

/// Compact JSON with the same meaning, in which the characters that JSON leaves bare are escaped too.
pub fn json(text: &str) -> Cow<'_, str> {
    escape(text, is_active, |character| format!("\\u{:04x}", u32::from(character)))
}

pub fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape<S: ToString>(text: &str, must_escape: impl Fn(char) -> bool, spell: impl Fn(char) -> S) -> Cow<'_, str> {
    if !text.contains(&must_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match must_escape(character) {
            true => escaped.push_str(&spell(character).to_string()),
            false => escaped.push(character),
        }
    }
    escaped.into()
}

pub fn has_colour(is_terminal: bool) -> bool {
    is_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
