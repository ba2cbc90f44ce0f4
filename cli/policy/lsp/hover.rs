//! Says who owns the path under the cursor, or what the word there means.

use lane_guard_compiler::{Ownership, ownership};
use lane_guard_grammar::{Block, TokenKind, format_duration};
use lane_guard_table::{PathRule, Role};
use serde_json::{Value, json};

use super::document::{Cursor, Document};

pub fn at(document: &Document, offset: usize) -> Option<Value> {
    let cursor = document.cursor(offset);
    let token = cursor.token.filter(|token| token.kind == TokenKind::Atom)?;
    let text = if token.written.starts_with('"') {
        let policy = &document.checked().policy;
        describe(&ownership(&document.source, &document.context, policy, &token.text()).filter(|_| is_path(&cursor))?)
    } else if let Some(keyword) = cursor.block.keyword(token.written).filter(|_| cursor.words.is_empty()) {
        format!("{}\n\n{}", keyword.meaning, keyword.example)
    } else {
        let role = Role::from_word(token.written.trim_end_matches('.'));
        Role::ALL[role.filter(|_| matches!(cursor.block, Block::Command | Block::Tool))? as usize].2.trim().into()
    };
    // Plain text, so that a path cannot become markup.
    Some(json!({"contents": {"kind": "plaintext", "value": text}, "range": document.range(token.span)}))
}

/// Whether a string here is a path.
pub fn is_path(cursor: &Cursor) -> bool {
    cursor.block == Block::Lane && cursor.words.first() == Some(&"except")
        || matches!(
            cursor.words[..],
            ["lane", _, ..]
                | ["exclude" | "include" | "unfenced" | "state-dir" | "token-file" | "ca-file", ..]
                | ["expect", .., "closed" | "write" | "in"]
        )
}

fn describe(ownership: &Ownership) -> String {
    let line = |rule: &PathRule| match rule.line.file {
        0 => format!("line {}", rule.line.number),
        _ => format!("line {} of an included file", rule.line.number),
    };
    let closed = ownership.holders.iter().filter(|(lane, _)| lane.protected).map(|(lane, rule)| {
        let allows = if lane.allows.anything() {
            format!("has `allow {}` and ", lane.allows.words().join(", "))
        } else {
            String::new()
        };
        format!(
            "lane `{}` ({}), which {allows}can be armed for {}",
            lane.name,
            line(rule),
            format_duration(lane.arm_max_seconds)
        )
    });
    let closed: Vec<String> = closed.collect();
    let verdict = match (ownership.holders.first(), ownership.lifted.last()) {
        _ if ownership.is_own_file => "closed: it is one of lane-guard's own files".into(),
        _ if !closed.is_empty() => format!("closed: it belongs to {}", closed.join(", and to ")),
        (Some((lane, rule)), _) => format!("open: it belongs to the unprotected lane `{}` ({})", lane.name, line(rule)),
        (None, Some((lane, rule))) => {
            format!("open: {} excludes it from lane `{}` (line {})", line(rule), lane.name, lane.line.number)
        }
        (None, None) => "open: it is in no lane".into(),
    };
    let example = if ownership.is_example { ", for example," } else { "" };
    let description =
        ownership.holders.iter().chain(&ownership.lifted).next().map_or("", |(lane, _)| &lane.description);
    format!("{}{example} is {verdict}.\n\n{description}", ownership.path).trim_end().into()
}
