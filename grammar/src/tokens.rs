//! A policy as a flat row of tokens, which even faulty text has.

use pest::Parser;

use crate::parser::{PolicyParser, Rule};
use crate::text::unquote;
use crate::{Span, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A word or a string.
    Atom,
    Punctuation,
    Comment,
    LineBreak,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub written: &'a str,
    pub span: Span,
}

impl<'a> Token<'a> {
    pub fn text(&self) -> Text<'a> {
        Text { value: unquote(self.written), span: self.span }
    }
}

pub fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    let mut offset = source.len() - source.strip_prefix('\u{feff}').unwrap_or(source).len();
    let next_line = move || {
        let start = offset;
        let pairs = PolicyParser::parse(Rule::token_line, &source[start..]).ok()?;
        let line: Vec<Token> = pairs
            .map(|pair| {
                let kind = match pair.as_rule() {
                    Rule::comment_token => TokenKind::Comment,
                    Rule::line_break => TokenKind::LineBreak,
                    Rule::punctuation => TokenKind::Punctuation,
                    _ => TokenKind::Atom,
                };
                let span = Span::from(pair.as_span()).after(start);
                Token { kind, written: pair.as_str(), span }
            })
            .collect();
        offset = line.last()?.span.end;
        Some(line)
    };
    std::iter::from_fn(next_line).flatten()
}
