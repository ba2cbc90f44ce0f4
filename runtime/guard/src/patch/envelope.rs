//! The `*** Begin Patch` envelope of `apply_patch`.

use lane_guard_enforce::record::sum_of_lines;
use lane_guard_table::WriteKind;

use super::{BadName, Reader};
use crate::{Edit, Target};

impl<'a> Reader<'a> {
    pub fn envelope_header(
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

    fn envelope_path(&mut self, path: &'a str, kind: WriteKind) {
        // OpenClaw drops a leading `@`.
        for reading in std::iter::once(path).chain(path.strip_prefix('@')).filter(|reading| !reading.is_empty()) {
            self.targets.push(Target::new(reading, kind));
        }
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
