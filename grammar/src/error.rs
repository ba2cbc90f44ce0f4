//! Says in the owner's words why a line could not be read.

use pest::Parser;
use pest::error::{Error, ErrorVariant, InputLocation};

use crate::parser::{PolicyParser, Rule};
use crate::{Block, Span, Token, TokenKind, did_you_mean, nearest, one_of, tokens};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub message: String,
    pub span: Span,
    pub help: String,
}

const WRONG_QUOTES: [char; 8] = ['“', '”', '„', '«', '‘', '’', '\'', '`'];

impl SyntaxError {
    /// For a line of a block that was stepped over.
    pub(crate) fn in_block(source: &str, line: Span, block: Block) -> Self {
        let rule = match block {
            Block::Top => Rule::item,
            Block::Settings => Rule::setting,
            Block::Lane => Rule::lane_line,
            Block::ReadOnly => Rule::read_only_line,
            Block::Command => Rule::command_line,
            Block::Tool => Rule::tool_line,
            Block::Gate => Rule::gate_line,
        };
        let failure = PolicyParser::parse(rule, &source[line.start..]).expect_err("only a faulty line is stepped over");
        Self::explain(source, line.start, block, &failure)
    }

    /// For the line at `start`, which pest refused.
    pub(crate) fn explain(source: &str, start: usize, block: Block, failure: &Error<Rule>) -> Self {
        let Some(first) = token_at(source, start) else {
            return Self::new(Span { start, end: start }, "this cannot be read".into(), "remove it".into());
        };
        let example = match block.keyword(first.written) {
            Some(keyword) => keyword.example,
            None if block == Block::Tool => "writes path",
            None => return Self::unknown_keyword(first, block),
        };
        let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = failure.location;
        let expected: &[Rule] = match &failure.variant {
            ErrorVariant::ParsingError { positives, .. } => positives,
            ErrorVariant::CustomError { .. } => &[],
        };
        if expected.contains(&Rule::close) {
            let message = format!("the block of this `{}` is never closed", first.written);
            return Self::new(first.span, message, "add `}` after its last line".into());
        }

        let at = start + offset;
        let is_word = |token: &Token| matches!(token.kind, TokenKind::Atom | TokenKind::Punctuation);
        let found = token_at(source, at).filter(is_word);
        let mut wanted: Vec<&str> = expected.iter().flat_map(|rule| phrases(*rule)).copied().collect();
        if wanted.is_empty() || expected.contains(&Rule::end) {
            // Anything else that could stand here is optional.
            wanted = vec!["the end of the line"];
        }
        let wanted = one_of(wanted.into_iter().map(String::from));
        let example = format!("for example: {example}");
        let Some(found) = found else {
            let last =
                tokens(&source[start..at]).filter(is_word).last().map_or(first.span, |token| token.span.after(start));
            return Self::new(last, format!("expected {wanted} after this"), example);
        };
        if found.written.starts_with('"') && PolicyParser::parse(Rule::text, found.written).is_err() {
            let help = "end it with a straight `\"` on the same line; inside a string, write `\\\"` and `\\\\`";
            return Self::new(found.span, "this string is never closed".into(), help.into());
        }
        let message = format!("expected {wanted}, found `{}`", shorten(found.written));
        Self::new(found.span, message, advice(found.written, expected, &source[start..at]).unwrap_or(example))
    }

    fn unknown_keyword(found: Token, block: Block) -> Self {
        let word = shorten(found.written);
        let words: Vec<&str> = block.keywords().iter().map(|keyword| keyword.word).collect();
        let home =
            Block::Top.keywords().iter().map(|keyword| keyword.word).find(|statement| {
                Block::opened_by(statement).is_some_and(|inner| inner.keyword(found.written).is_some())
            });
        let help = match (found.written, home) {
            ("}", _) => return Self::new(found.span, "this `}` closes no block".into(), "remove it".into()),
            ("{", _) if found.span.start == 0 => "a JSON configuration is converted by `lane-guard import`".into(),
            (comment, _) if comment.starts_with("//") || comment.starts_with("/*") => "comments start with `#`".into(),
            (path, _) if path.starts_with('"') && block == Block::Top => {
                "to continue a list, end the line before with a comma".into()
            }
            (_, Some(statement)) => format!("`{word}` belongs in the block of a `{statement}`"),
            _ => did_you_mean(&word, &words),
        };
        let what = match block {
            Block::Top => "statement",
            Block::Settings => "setting",
            Block::Lane => "lane setting",
            Block::Gate => "gate setting",
            Block::ReadOnly | Block::Command | Block::Tool => "line in a command rule",
        };
        Self::new(found.span, format!("unknown {what} `{word}`"), help)
    }

    fn new(span: Span, message: String, help: String) -> Self {
        Self { message, span, help }
    }
}

fn token_at(source: &str, offset: usize) -> Option<Token<'_>> {
    let token = tokens(&source[offset..]).next()?;
    Some(Token { span: token.span.after(offset), ..token })
}

/// The fix for the usual mistakes. `before` is the statement up to what was found.
fn advice(found: &str, expected: &[Rule], before: &str) -> Option<String> {
    let wants_string = expected.iter().any(|rule| matches!(rule, Rule::path | Rule::text));
    if found.starts_with(WRONG_QUOTES) {
        return Some("strings go in straight double quotes: \"…\"".into());
    }
    if wants_string && found.starts_with(['=', ':']) {
        return Some(format!("leave out the `{}`", &found[..1]));
    }
    if wants_string && found.contains(['/', '~', '.']) {
        return Some(format!("put it in double quotes: \"{}\"", shorten(found)));
    }
    if before.ends_with(['\n', '\r']) && before.trim_end().ends_with(',') {
        return Some("the comma that ends the line before continues its list: remove it".into());
    }
    if found.starts_with('"') && before.trim_end().ends_with('"') {
        return Some("separate the items of a list with commas".into());
    }
    if found == "protected" {
        return Some("a lane is protected unless it says `unprotected`, so leave the word out".into());
    }
    let words = expected.iter().flat_map(|rule| phrases(*rule)).filter_map(|phrase| phrase.strip_prefix('`'));
    nearest(found, words.map(|word| word.trim_end_matches('`'))).map(|word| format!("did you mean `{word}`?"))
}

fn phrases(rule: Rule) -> &'static [&'static str] {
    match rule {
        Rule::path => &["a path in quotes"],
        Rule::text => &["text in quotes"],
        Rule::name => &["a name"],
        Rule::program | Rule::names => &["a program's name"],
        Rule::parameter => &["a parameter's name"],
        Rule::option | Rule::spellings => &["an option"],
        Rule::role | Rule::tool_line => &["a role"],
        Rule::number => &["a number"],
        Rule::duration => &["a duration"],
        Rule::size => &["a size"],
        Rule::switch => &["`on`", "`off`"],
        Rule::choice => &["a value"],
        Rule::open => &["`{`"],
        Rule::named => &["`as`"],
        Rule::via => &["`via`"],
        Rule::within => &["`in`"],
        Rule::closed => &["`closed`"],
        Rule::verdict => &["`allow`", "`deny`", "`ask`"],
        Rule::action => &["`exec`", "`write`"],
        Rule::unprotected => &["`unprotected`"],
        Rule::strict => &["`strict`"],
        Rule::when => &["`when`"],
        Rule::unless => &["`unless`"],
        _ => &[],
    }
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.into(),
    }
}
