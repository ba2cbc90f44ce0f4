//! An open policy, and positions in it as the protocol counts them: lines from 0, and UTF-16 units.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lane_guard_compiler::{Checked, Context, Finding, Label, Source, check, literal_rule};
use lane_guard_grammar::{Block, Span, Token, TokenKind, past_limit, tokens};
use lane_guard_table::LaneKind;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::policy::report::{full_message, shown_related, uri as file_uri};

pub struct Document {
    pub source: Source,
    pub context: Context,
    pub version: Option<i64>,
    pub is_published: bool,
    checked: OnceCell<Checked>,
}

/// What stands before a place in the text.
pub struct Cursor<'a> {
    pub block: Block,
    /// The tokens of the statement, or of the block's line, so far.
    pub words: Vec<&'a str>,
    /// The token that the place is in, or at the end of.
    pub token: Option<Token<'a>>,
}

impl Document {
    pub fn new(uri: &str, text: &str, version: Option<i64>, context: &Context) -> Self {
        let path = uri.strip_prefix("file://").and_then(|rest| Some(&rest[rest.find('/')?..])).unwrap_or(uri);
        let path: Vec<u8> = percent_decode_str(path).collect();
        let source = Source::new(Path::new(OsStr::from_bytes(&path)), text.into());
        Self { source, context: context.clone(), version, is_published: false, checked: OnceCell::new() }
    }

    pub fn checked(&self) -> &Checked {
        self.checked.get_or_init(|| check(&self.source, &self.context))
    }

    pub fn check_again(&mut self) {
        if self.source.text().contains("include") {
            (self.checked, self.is_published) = (OnceCell::new(), false);
        }
    }

    pub fn offset(&self, position: &Value) -> Option<usize> {
        let line = self.source.line_span(u32::try_from(position["line"].as_u64()?).ok()?.saturating_add(1));
        let mut units = position["character"].as_u64()? as usize;
        let is_past = |(_, character): &(usize, char)| {
            units.checked_sub(character.len_utf16()).map(|left| units = left).is_none()
        };
        Some(self.source.text()[line.range()].char_indices().find(is_past).map_or(line.end, |(at, _)| line.start + at))
    }

    pub fn range(&self, span: Span) -> Value {
        range_in(&self.source, span)
    }

    pub fn cursor(&self, offset: usize) -> Cursor<'_> {
        let mut cursor = Cursor { block: Block::Top, words: Vec::new(), token: None };
        if past_limit(self.source.text()).is_some() {
            return cursor;
        }
        let mut statement = "";
        for token in tokens(self.source.text()).take_while(|token| token.span.start <= offset) {
            match (token.kind, token.written) {
                (TokenKind::Atom | TokenKind::Comment, _) if token.span.end >= offset => {
                    cursor.token = Some(token);
                    break;
                }
                _ if token.span.end > offset => break,
                (TokenKind::Comment, _) => {}
                (TokenKind::LineBreak, _) if matches!(cursor.words.last(), Some(&("," | "|"))) => {}
                (TokenKind::LineBreak, _) | (_, ";" | "{" | "}") => {
                    cursor.words.clear();
                    cursor.block = match token.written {
                        "{" => Block::opened_by(statement).unwrap_or(Block::Top),
                        "}" => Block::Top,
                        _ => cursor.block,
                    };
                }
                (_, word) => {
                    if cursor.words.is_empty() && cursor.block == Block::Top {
                        statement = word;
                    }
                    cursor.words.push(word);
                }
            }
        }
        cursor
    }

    /// A finding in an included file stands at the line that includes it, and points there.
    pub fn diagnostics(&self, uri: &str) -> Vec<Value> {
        let Checked { findings, included, policy, .. } = self.checked();
        let source = |label: &Label| self.source.or_included(included, label.site);
        let range = |label: &Label| range_in(source(label), source(label).span(label.site));
        let related = |label: &Label, message: &str| {
            let uri = if label.site.file == 0 { uri.into() } else { file_uri(&source(label).path.to_string_lossy()) };
            json!({"location": {"uri": uri, "range": range(label)}, "message": message})
        };
        let files = policy.lanes.iter().filter(|lane| lane.kind == LaneKind::IncludedFile).flat_map(|lane| &lane.paths);
        let lines: HashMap<_, _> = files.map(|rule| (&rule.patterns, rule.line.number)).collect();
        let include_line = |file: &Source| {
            self.range(self.source.line_span(lines.get(&literal_rule(&file.path).patterns).copied().unwrap_or(1)))
        };
        let diagnostic = |finding: &Finding| {
            let elsewhere = Some(&finding.label).filter(|label| label.site.file != 0);
            let place = elsewhere.map(|label| format!("in {}: ", source(label).name)).unwrap_or_default();
            let others = shown_related(finding).map(|label| related(label, &label.text));
            json!({
                "range": elsewhere.map_or_else(|| range(&finding.label), |label| include_line(source(label))),
                "severity": if finding.is_error() { 1 } else { 2 },
                "code": finding.code,
                "source": "lane-guard",
                "message": place + &full_message(finding),
                "relatedInformation": elsewhere.map(|label| related(label, &finding.message)).into_iter().chain(others).collect::<Vec<_>>(),
            })
        };
        findings.iter().map(diagnostic).collect()
    }

    /// No edit is offered for text that cannot be read.
    pub fn formatting(&self) -> Option<Value> {
        let (text, formatted) = (self.source.text(), lane_guard_grammar::format(self.source.text()).ok()?);
        let whole = self.range(Span { start: 0, end: text.len() });
        Some(if formatted == text { json!([]) } else { json!([{"range": whole, "newText": formatted}]) })
    }
}

fn range_in(source: &Source, span: Span) -> Value {
    let [start, end] = [span.start, span.end].map(|offset| {
        let (line, [_, units]) = source.position(offset);
        json!({"line": line - 1, "character": units})
    });
    json!({"start": start, "end": end})
}
