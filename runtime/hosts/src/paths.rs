//! Paths as hosts written in JavaScript treat them, before the kernel sees them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use lane_guard_disk::if_present;
use lane_guard_guard::{Guard, Refusal};
use lane_guard_shell::join_as_text;

use crate::Outcome;

/// Node's `path.resolve`: `..` is removed as text, whatever symlinks lie before it.
pub fn resolve_as_text(base: &str, path: &str) -> String {
    // One that stays relative is for the guard to refuse.
    if path.starts_with('/') || base.starts_with('/') { join_as_text(base, path) } else { format!("./{path}") }
}

/// The path with a leading `~` made the home directory.
pub fn expand_home(path: &str) -> String {
    let rest = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let expanded = rest.and_then(|rest| Some((Guard::SURROUNDINGS.environment)("HOME")? + rest));
    expanded.unwrap_or_else(|| path.to_owned())
}

/// JavaScript's `decodeURIComponent`, or `None` where that throws.
pub fn percent_decode(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.as_bytes().split_at_checked(2)?;
        bytes.extend(hex::decode(digits).ok()?.iter().chain(rest));
    }
    String::from_utf8(bytes).ok()
}

/// JavaScript's `trim`, which takes a byte-order mark for a blank and U+0085 for none.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|character: char| character == '\u{feff}' || character.is_whitespace() && character != '\u{85}')
}

/// Node's `readFile`, up to 16 MiB. Empty unless it is a regular file.
pub fn text_of(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if if_present(path, path.metadata())?.is_some_and(|status| status.is_file()) {
        File::open(path)?.take(16 << 20).read_to_end(&mut bytes)?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The same for a file that a call needs.
pub fn read(path: &str) -> Outcome<String> {
    text_of(path.as_ref()).map_err(|cause| Refusal::malformed(format_args!("{path:?} cannot be read: {cause}")))
}
