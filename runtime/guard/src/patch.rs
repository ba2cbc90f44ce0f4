//! The paths that a patch writes: an `apply_patch` envelope, a unified diff or a git diff.

use std::borrow::Cow;

use lane_guard_enforce::record::sum_of_lines;
use lane_guard_table::WriteKind;

use crate::{Edit, Target};

const MAX_TARGETS: usize = 100_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    #[error("the patch names no file")]
    NoFile,
    #[error("the patch names more than {MAX_TARGETS} files")]
    TooManyFiles,
    #[error("line {0} of the patch names a file in a way that cannot be read")]
    BadName(usize),
}

/// Every path that a host could take from this patch. Where hosts read a header differently, all readings count.
pub fn targets(input: &str) -> Result<Vec<Target<'_>>, PatchError> {
    let mut reader = Reader { has_returns: input.contains('\r'), ..Reader::default() };
    let mut lines = input.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line)).zip(1..).peekable();
    while let Some((line, number)) = lines.next() {
        let next = lines.peek().map_or("", |(next, _)| next);
        reader
            .envelope_header(line, lines.clone().map(|(line, _)| line))
            .or_else(|| reader.diff_line(line, next))
            .unwrap_or(Ok(()))
            .map_err(|BadName| PatchError::BadName(number))?;
        if reader.targets.len() > MAX_TARGETS {
            return Err(PatchError::TooManyFiles);
        }
    }
    reader.targets.dedup();
    if reader.targets.is_empty() { Err(PatchError::NoFile) } else { Ok(reader.targets) }
}

struct BadName;

#[derive(Default)]
struct Reader<'a> {
    targets: Vec<Target<'a>>,
    /// The file that a `Move to` would move.
    updated: Option<&'a str>,
    /// Between an envelope's header and its end, `---` and `+++` lines are contents.
    in_envelope: bool,
    /// Hosts differ in whether those reach the file.
    has_returns: bool,
    /// How many old and new lines the current hunk of a diff still has.
    hunk: (usize, usize),
}

impl<'a> Reader<'a> {
    fn envelope_header(
        &mut self,
        line: &'a str,
        mut rest: impl Iterator<Item = &'a str> + Clone,
    ) -> Option<Result<(), BadName>> {
        // JavaScript's `trim` also takes a byte-order mark for a blank.
        let trim =
            |text: &'a str| text.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        let header = trim(line).strip_prefix("***")?.trim_start();
        if header == "End Patch" {
            self.in_envelope = false;
        }
        let (verb, path) = header.split_once(':')?;
        let path = trim(path);
        match verb {
            "Add File" => self.envelope_edit(path, new_text(&mut rest).filter(|_| !self.has_returns), None),
            "Delete File" => self.envelope_path(path, WriteKind::Name),
            "Update File" => {
                self.updated = Some(path);
                self.envelope_edit(path, addition(&mut rest.clone()), change_of_lines(&mut rest));
            }
            "Move to" => {
                if let Some(moved) = self.updated.take() {
                    self.envelope_path(moved, WriteKind::Name);
                }
                self.envelope_path(path, WriteKind::Contents);
            }
            _ => return None,
        }
        self.in_envelope = true;
        Some(if path.is_empty() { Err(BadName) } else { Ok(()) })
    }

    fn envelope_edit(&mut self, path: &'a str, edit: Option<Edit>, lines_change: Option<u64>) {
        let first = self.targets.len();
        self.envelope_path(path, WriteKind::Contents);
        for target in &mut self.targets[first..] {
            (target.edit, target.lines_change) = (edit.clone().unwrap_or_default(), lines_change);
        }
    }

    fn envelope_path(&mut self, path: &'a str, touch: WriteKind) {
        // OpenClaw drops a leading `@`.
        for reading in std::iter::once(path).chain(path.strip_prefix('@')).filter(|reading| !reading.is_empty()) {
            self.targets.push(Target::new(reading, touch));
        }
    }

    fn diff_line(&mut self, line: &'a str, next: &'a str) -> Option<Result<(), BadName>> {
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
        for touch in [WriteKind::Contents, WriteKind::Name] {
            let target = Target::new(path.to_owned(), touch);
            if path != "/dev/null" && !self.targets.iter().rev().take(4).any(|known| *known == target) {
                self.targets.push(target);
            }
        }
        Ok(())
    }
}

/// The lines up to the next file's header. A host takes any other line that starts with `***` for one of them.
fn section<'a>(lines: &mut dyn Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    const ENDS: [&str; 4] = ["*** End Patch", "*** Add File:", "*** Update File:", "*** Delete File:"];
    lines.take_while(|line| !ENDS.iter().any(|end| line.starts_with(end)))
}

/// What follows an `Add File` header.
fn new_text(lines: &mut dyn Iterator<Item = &str>) -> Option<Edit> {
    section(lines).map(|line| Some([line.strip_prefix('+')?, "\n"].concat())).collect::<Option<_>>().map(Edit::Whole)
}

/// What the hunks after an `Update File` header add to the file's sum of lines, unless the file moves.
fn change_of_lines(lines: &mut dyn Iterator<Item = &str>) -> Option<u64> {
    section(lines).try_fold(0u64, |sum, line| match line.as_bytes() {
        [b'+', added @ ..] => Some(sum.wrapping_add(sum_of_lines(added))),
        [b'-', removed @ ..] => Some(sum.wrapping_sub(sum_of_lines(removed))),
        _ => (line == "*** End of File" || !line.contains("***")).then_some(sum),
    })
}

/// The edit that follows an `Update File` header, if it is one hunk of context and then new lines.
fn addition(lines: &mut dyn Iterator<Item = &str>) -> Option<Edit> {
    let mut lines = section(lines).peekable();
    // With text after it, the context is looked for only past that.
    lines.next_if(|line| *line == "@@");
    // An indented header is one too, and reading on past each would take quadratic time.
    let is_context = |line: &&str| line.starts_with(' ') && !line.contains("Update File:");
    let context = std::iter::from_fn(|| Some(lines.next_if(is_context)?[1..].to_owned())).collect();
    lines.all(|line| line.starts_with('+') || line == "*** End of File").then_some(Edit::AddAfter(context))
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
