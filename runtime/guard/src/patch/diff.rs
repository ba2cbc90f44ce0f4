//! Unified, context and git diffs.

use std::borrow::Cow;

use lane_guard_table::WriteKind;

use super::{BadName, Reader};
use crate::Target;

impl<'a> Reader<'a> {
    pub fn diff_line(&mut self, line: &'a str, next: &'a str) -> Option<Result<(), BadName>> {
        if self.in_envelope {
            return None;
        }
        let (line_start, next) = (line.trim_start_matches([' ', '\t', '\u{feff}']), next.trim_start());
        if self.is_hunk_line(line) {
            // Lenient tools ignore the counts, so a pair of headers counts even in a hunk.
            if !(line.starts_with("--- ") && next.starts_with("+++ ")) {
                return None;
            }
            self.hunk = (0, 0);
        }
        if let Some(ranges) = line_start.strip_prefix("@@ -") {
            let mut counts =
                ranges.split(' ').map(|range| range.split_once(',').map_or(Some(1), |(_, count)| count.parse().ok()));
            self.hunk = (counts.next()??, counts.next()??);
            return None;
        }
        let after = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| line_start.strip_prefix(prefix));
        if let Some((old, new)) = after(&["--- "]).zip(next.strip_prefix("+++ ")) {
            self.targets.extend(unusual_prefix(old, new).map(Target::contents));
        }
        if let Some(name) = after(&["--- ", "+++ ", "Index: "]) {
            // `--- 1,4 ----` is a range in a context diff.
            return (!name.ends_with(" ----")).then(|| self.diff_path(name.split('\t').next().unwrap_or(name), true));
        }
        if let Some(name) = after(&["*** "]).filter(|_| next.starts_with("--- ")) {
            return (!name.ends_with(" ****")).then(|| self.diff_path(name.split('\t').next().unwrap_or(name), true));
        }
        if let Some(name) = after(&["rename from ", "rename to ", "copy to "]) {
            return Some(self.diff_path(name, false));
        }
        // A change of mode, or an empty or binary file, has no other header.
        let names = after(&["diff --git "])?;
        let middle = names.len() / 2;
        let second = match names.as_bytes().get(middle) {
            Some(b' ') => Some(middle),
            _ => names.rfind(" b/").or_else(|| names.rfind(" \"")).or_else(|| names.rfind(' ')),
        };
        Some(second.ok_or(BadName).and_then(|at| self.diff_path(&names[at + 1..], true)))
    }

    fn is_hunk_line(&mut self, line: &str) -> bool {
        let (old, new) = self.hunk;
        self.hunk = match line.bytes().next() {
            Some(b'-') if old > 0 => (old - 1, new),
            Some(b'+') if new > 0 => (old, new - 1),
            Some(b' ') | None if old > 0 && new > 0 => (old - 1, new - 1),
            Some(b'\\') => (old, new),
            _ => {
                self.hunk = (0, 0);
                return false;
            }
        };
        true
    }

    fn diff_path(&mut self, name: &'a str, has_prefix: bool) -> Result<(), BadName> {
        let name = name.trim();
        let name: Cow<str> = match name.strip_prefix('"') {
            Some(quoted) => lane_guard_shell::unescape(&quoted[..quoted.rfind('"').ok_or(BadName)?]).into(),
            None => name.into(),
        };
        if name.is_empty() || name.contains('\0') {
            return Err(BadName);
        }
        let unprefixed = name.strip_prefix("a/").or_else(|| name.strip_prefix("b/"));
        let path = unprefixed.filter(|rest| has_prefix && !rest.is_empty()).unwrap_or(&name);
        // Tools differ in whether they write through a symlink or replace it.
        for kind in [WriteKind::Contents, WriteKind::Name] {
            let target = Target::new(path.to_owned(), kind);
            if path != "/dev/null" && !self.targets.iter().rev().take(4).any(|known| *known == target) {
                self.targets.push(target);
            }
        }
        Ok(())
    }
}

/// The file that a pair of headers names if their first segments are not the usual `a` and `b`:
/// `old/x` and `new/x` mean `x`, while `a/x` and `a/x` mean a directory that is really named `a`.
fn unusual_prefix<'a>(old: &'a str, new: &'a str) -> Option<&'a str> {
    let [old, new] = [old, new].map(|header| header.split('\t').next().unwrap_or(header).trim());
    let ((old_prefix, path), (new_prefix, new_path)) = old.split_once('/').zip(new.split_once('/'))?;
    match (old_prefix, new_prefix) {
        _ if path != new_path || path.is_empty() || old.starts_with('"') => None,
        ("a", "a") | ("b", "b") => Some(old),
        _ => (old_prefix != new_prefix).then_some(path),
    }
}
