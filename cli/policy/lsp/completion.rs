//! Offers the words, gates, programs and directory entries that can stand at the cursor.

use std::path::Path;

use lane_guard_compiler::{Context, escape};
use lane_guard_disk::{Disk, RealDisk};
use lane_guard_grammar::{Block, Span, TokenKind, quote};
use lane_guard_table::Role;
use serde_json::{Value, json};

use super::document::{Cursor, Document};
use super::hover::is_path;

const MAX_DIRECTORY_SIZE: usize = 10_000;
/// The protocol's `CompletionItemKind`s.
const KEYWORD: u8 = 14;
const FILE: u8 = 17;
const FOLDER: u8 = 19;

pub fn at(document: &Document, offset: usize) -> Value {
    let cursor = document.cursor(offset);
    let item = |start: usize, label: &str, kind: u8, detail: &str| {
        let edit = json!({"range": document.range(Span { start, end: offset }), "newText": label});
        json!({"label": label, "kind": kind, "detail": detail, "textEdit": edit})
    };
    let start = cursor.token.map_or(offset, |token| token.span.start);
    if cursor.token.is_some_and(|token| token.kind == TokenKind::Comment) {
        return json!([]);
    }
    let Some(typed) = document.source.text()[start..offset].strip_prefix('"') else {
        return words(document, &cursor)
            .iter()
            .map(|(word, meaning)| item(start, word, KEYWORD, meaning.trim()))
            .collect();
    };
    let (directory, partial) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let entries =
        entries(document, directory).filter(|_| is_path(&cursor) && !typed.ends_with('"')).unwrap_or_default();
    entries.iter().map(|(name, kind)| item(offset - partial.len(), name, *kind, "")).collect()
}

/// Each word with its meaning.
fn words<'a>(document: &'a Document, cursor: &Cursor) -> Vec<(&'a str, &'a str)> {
    let plain = |words: &[&'a str]| words.iter().map(|word| (*word, "")).collect::<Vec<_>>();
    let keywords = |block: Block| block.keywords().iter().map(|keyword| (keyword.word, keyword.meaning));
    let roles = || Role::ALL.iter().filter(|entry| cursor.block != Block::Tool || entry.0.touch().is_some());
    let roles = || roles().map(|(_, word, meaning)| (*word, *meaning));
    let commands = |parent: &str| {
        let names = document.checked().policy.commands.iter().filter_map(|command| command.name.strip_prefix(parent));
        names.filter(|name| !name.contains(' ')).map(|name| (name, "")).collect()
    };
    match (cursor.block, &cursor.words[..]) {
        (Block::Tool, []) => roles().collect(),
        (block, []) => keywords(block).collect(),
        (Block::Top, ["lane", _, .., last]) if last.starts_with('"') => {
            keywords(Block::Lane).filter(|(word, _)| *word == "unprotected").collect()
        }
        (Block::Top, ["include", .., last]) if last.starts_with('"') => plain(&["as"]),
        (Block::Top, ["expect", "allow" | "deny" | "ask"]) => plain(&["exec", "write"]),
        (Block::Top, ["expect", _, "exec" | "write", _]) => plain(&["in"]),
        (Block::Top, ["route", .., "via"]) => {
            document.checked().policy.gates.iter().map(|gate| (&*gate.name, &*gate.url)).collect()
        }
        (Block::Top, ["read-only" | "command" | "unfenced" | "route"] | ["unfenced" | "route", .., ","]) => {
            commands("")
        }
        (Block::Top, ["route", ..]) => plain(&["via"]),
        (Block::Top, ["read-only" | "command", program] | ["read-only" | "command", program, _, .., "|"]) => {
            commands(&format!("{program} "))
        }
        (Block::Command, [.., "as"] | ["effect"]) => roles().collect(),
        (Block::Command, ["operands", ..]) => roles().chain(plain(&["when", "unless"])).collect(),
        (Block::Command, ["effect" | "harmless", ..]) => plain(&["when", "unless"]),
        (Block::Command, ["attached" | "value" | "pair", _, ..]) => plain(&["as"]),
        (block, [first] | [first @ "syntax", ..] | [first @ "allow", .., ","]) => {
            plain(block.keyword(first).map_or(&[], |keyword| keyword.choices))
        }
        _ => Vec::new(),
    }
}

/// The names in a directory as it is typed, ready to stand in a string.
fn entries(document: &Document, typed: &str) -> Option<Vec<(String, u8)>> {
    let directory = match (typed.strip_prefix("~/"), &document.context) {
        (Some(rest), Context::Local { home }) => home.as_ref()?.join(rest),
        _ => document.source.path.parent()?.join(Path::new(typed)),
    };
    let listed = RealDisk.list(&directory, MAX_DIRECTORY_SIZE).ok()??.into_iter().filter_map(|entry| {
        let quoted = quote(&escape(entry.name.to_str()?)[1..]);
        Some((quoted[1..quoted.len() - 1].to_owned(), if entry.is_directory { FOLDER } else { FILE }))
    });
    Some(listed.collect())
}
