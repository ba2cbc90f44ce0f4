//! Says who owns the path under the cursor, or what the word there means.

use lane_guard_compiler::{Ownership, ownership};
use lane_guard_grammar::{Block, TokenKind, format_duration};
use lane_guard_table::Role;
use serde_json::{Value, json};

use super::document::{Document, Lead};

pub fn at(document: &Document, offset: usize) -> Option<Value> {
    let lead = document.lead(offset);
    let token = lead.token.filter(|token| token.kind == TokenKind::Atom)?;
    let text = if token.written.starts_with('"') {
        let policy = &document.checked().policy;
        describe(&ownership(&document.source, &document.context, policy, &token.text()).filter(|_| is_path(&lead))?)
    } else if let Some(keyword) = lead.block.keyword(token.written).filter(|_| lead.words.is_empty()) {
        format!("{}\n\n{}", keyword.meaning, keyword.example)
    } else {
        let role = Role::from_word(token.written.trim_end_matches('.'));
        Role::ALL[role.filter(|_| matches!(lead.block, Block::Command | Block::Tool))? as usize].2.trim().into()
    };
    // Plain text, so that a path cannot become markup.
    Some(json!({"contents": {"kind": "plaintext", "value": text}, "range": document.range(token.span)}))
}

/// Whether a string here is a path.
pub fn is_path(lead: &Lead) -> bool {
    matches!(
        lead.words[..],
        ["lane", _, ..]
            | ["exclude" | "unfenced" | "state-dir" | "token-file" | "ca-file", ..]
            | ["expect", .., "closed" | "write" | "in"]
    )
}

fn describe(ownership: &Ownership) -> String {
    let lane = ownership.lane.map(|(lane, rule)| format!("lane `{}` (line {})", lane.name, rule.line.number));
    let verdict = match (ownership.lane.map(|(lane, _)| lane).zip(lane), ownership.exclusion) {
        _ if ownership.is_own_file => "closed: it is one of lane-guard's own files".into(),
        (None, _) => "open: it is in no lane".into(),
        (Some((_, name)), Some(exclusion)) => format!("open: line {} excludes it from {name}", exclusion.line.number),
        (Some((lane, name)), None) if !lane.protected => format!("open: it belongs to the unprotected {name}"),
        (Some((lane, name)), None) => {
            format!("closed: it belongs to {name}, which can be armed for {}", format_duration(lane.arm_max_seconds))
        }
    };
    let example = if ownership.is_example { ", for example," } else { "" };
    let description = ownership.lane.map_or("", |(lane, _)| &lane.description);
    format!("{}{example} is {verdict}.\n\n{description}", ownership.path).trim_end().into()
}
