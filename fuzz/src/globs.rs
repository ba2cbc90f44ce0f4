//! A lane with `**` and an `except` closes just what a naive matcher says.
//!
//! An input is the lane's path, the exception and a path to write, with spaces between. Each byte picks a name.

use crate::seeds_of;
use crate::site::{checked, denies_write, table_of};

const NAMES: [&str; 8] = ["a", "b", "ab", "**", "*", "a*", "?", "{a,ab}"];
/// The first so many are no globs.
const PLAIN_NAMES: usize = 3;

fn is_match(glob: &str, name: &str) -> bool {
    match glob {
        "*" => true,
        "a*" | "{a,ab}" => name.starts_with('a'),
        "?" => name.len() == 1,
        _ => glob == name,
    }
}

/// Whether the glob matches the path, or a directory above it.
fn covers(glob: &[&str], path: &[&str]) -> bool {
    match (glob, path) {
        ([], _) => true,
        (_, []) => false,
        (["**", rest @ ..], _) => covers(rest, path) || covers(glob, &path[1..]),
        ([first, rest @ ..], [name, below @ ..]) => is_match(first, name) && covers(rest, below),
    }
}

pub fn run(input: &[u8]) -> bool {
    let [lane, except, path] = input.split(|byte| *byte == b' ').collect::<Vec<_>>()[..] else { return false };
    let names = |bytes: &[u8], choices: usize| -> Vec<&str> {
        bytes.iter().take(8).map(|byte| NAMES[usize::from(*byte) % choices]).collect()
    };
    let (lane, except, path) = (names(lane, NAMES.len()), names(except, NAMES.len()), names(path, PLAIN_NAMES));
    let text = |names: &[&str]| [&["/w"], names].concat().join("/");
    let policy = format!("settings {{ std off }}\nlane a {:?} {{ except {:?} }}", text(&lane), text(&except));
    let checked = checked(&policy);
    if checked.has_errors() || path.is_empty() {
        return false;
    }
    let is_closed = |path: &[&str]| covers(&lane, path) && !covers(&except, path);
    let is_denied = denies_write(&table_of(&checked), &text(&path));
    assert!(is_denied || !is_closed(&path), "{} is open under {policy}", text(&path));
    // The write also makes the directories above it.
    let touches_lane = (1..=path.len()).any(|length| is_closed(&path[..length]));
    assert!(!is_denied || touches_lane, "{} is closed under {policy}", text(&path));
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&["31 321 211", "31 321 121", "130 1372 1200", "43 46 21", "5343 3131 2111", "1 131 1221"])
}
