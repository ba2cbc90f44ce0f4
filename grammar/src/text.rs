//! Pieces of a policy's text, and the quoting of strings.

use std::borrow::Cow;
use std::ops::{Deref, Range};

/// Byte offsets in the policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl From<pest::Span<'_>> for Span {
    fn from(span: pest::Span) -> Self {
        Span { start: span.start(), end: span.end() }
    }
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    /// For a span that was counted from `offset`.
    pub(crate) fn after(self, offset: usize) -> Span {
        Span { start: offset + self.start, end: offset + self.end }
    }

    pub fn through(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}

/// A word, or a string without its quotes and escapes. The span includes the quotes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text<'a> {
    pub value: Cow<'a, str>,
    pub span: Span,
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.value
    }
}

/// Only `\"` and `\\` are escapes. Any other backslash stays, for the glob or the shell to read.
pub(crate) fn unquote(written: &str) -> Cow<'_, str> {
    let Some(inner) = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return written.into();
    };
    if !inner.contains('\\') {
        return inner.into();
    }
    let mut value = String::with_capacity(inner.len());
    let mut characters = inner.chars().peekable();
    while let Some(character) = characters.next() {
        let escaped = characters.next_if(|next| character == '\\' && matches!(next, '"' | '\\'));
        value.push(escaped.unwrap_or(character));
    }
    value.into()
}

/// The string that reads back as `value`. A string cannot span lines, so line breaks become spaces.
pub fn quote(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace(['\n', '\r'], " "))
}

/// How this text ends its lines.
pub fn line_ending(text: &str) -> &'static str {
    match text.find('\n') {
        Some(at) if text[..at].ends_with('\r') => "\r\n",
        _ => "\n",
    }
}
