//! Keeps other people's text from acting on a terminal.

use std::borrow::Cow;

/// The text on one line, with control characters and direction overrides spelled out.
pub fn line(text: &str) -> Cow<'_, str> {
    escape(text, is_active)
}

/// As [`line`], but line feeds and tabs stay.
pub fn block(text: &str) -> Cow<'_, str> {
    escape(text, |character| is_active(character) && !matches!(character, '\n' | '\t'))
}

fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, must_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&must_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match must_escape(character) {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped.into()
}
