//! Saves what a file tool, or a command that leaves the fence, is about to change in an open lane.

use lane_guard_disk::{Disk, Entry, RealDisk, Resolved, ResolvedPath};
use lane_guard_enforce::judging::Judge;
use lane_guard_enforce::record::{Author, Effect, MAX_TEXT_LENGTH, PendingChange, Recorder, sum_of_lines};
use lane_guard_shell::{Analysis, ContainedBy, Write, has_hole};
use lane_guard_table::WriteKind;

use crate::decide::Consequences;
use crate::{Action, Call, Edit, Target};

/// A write that has been allowed, and will happen later and unseen.
pub struct UnfencedWrite {
    path: ResolvedPath,
    is_new: bool,
    kind: WriteKind,
    /// The file's sum of lines afterwards, by which the tool's work is told from someone else's.
    lines: Option<u64>,
}

impl Consequences {
    /// For a line that leaves the fence.
    pub fn expect_writes_of(&mut self, analysis: Analysis) {
        // What a daemon does would not have been recorded inside the fence either.
        let is_unknown = analysis.unknowns.iter().any(|unknown| unknown.contained_by == ContainedBy::AnyFence);
        self.unknown_below = Vec::from_iter(is_unknown.then(ResolvedPath::root));
        self.writes.clear();
        for Write { target: Resolved { path, entry, .. }, kind, source, .. } in analysis.writes {
            let is_named = |path: &ResolvedPath| !has_hole(&path.to_string_lossy());
            let known = std::iter::successors(Some(path.clone()), ResolvedPath::directory).find(is_named);
            let is_exact = is_named(&path) && kind != WriteKind::Inside;
            let brings_tree = source.is_some_and(|source| !matches!(RealDisk.entry(&source), Ok(Entry::File { .. })));
            self.unknown_below.extend(known.filter(|_| !is_exact || brings_tree));
            if is_exact {
                self.writes.push(UnfencedWrite { path, is_new: entry == Entry::Missing, kind, lines: None });
            }
        }
    }
}

impl UnfencedWrite {
    pub fn of_file_tool(Resolved { path, entry, .. }: Resolved, target: &Target, action: Action) -> UnfencedWrite {
        let edit = if let Action::Edit(_, edit) = action { &edit() } else { &target.edit };
        let text = || RealDisk.read(&path, MAX_TEXT_LENGTH).unwrap_or_default();
        let sum = |text: String| sum_of_lines(text.as_bytes());
        let lines = match (edit, target.lines_change) {
            (Edit::Whole(new), _) => Some(sum_of_lines(new.as_bytes())),
            (Edit::Replace { old, new }, _) => text()
                .map(|text| text.replace("\r\n", "\n"))
                .filter(|text| !old.is_empty() && text.contains(old))
                .map(|text| sum(text.replace(old, new))),
            (_, Some(change)) => text().map(|text| sum(text).wrapping_add(change)),
            (_, None) => None,
        };
        UnfencedWrite { path, is_new: entry == Entry::Missing, kind: target.kind, lines }
    }
}

/// Gives what the user must be told.
pub fn record(
    recorder: &mut Recorder,
    judge: &Judge,
    call: &Call,
    writes: Vec<UnfencedWrite>,
    unknown_below: &[ResolvedPath],
) -> Option<String> {
    unknown_below.iter().for_each(|path| recorder.note_unfenced_writes(judge, path));
    let lineage: Vec<String> = call.session.lineage().map(String::from).collect();
    let author = Author { judge, lineage: &lineage };
    for UnfencedWrite { path, is_new, kind, lines } in writes {
        let mut change = PendingChange::by_host(path.clone(), lines);
        // Hosts make the directories that are missing.
        let above = std::iter::successors(path.directory(), ResolvedPath::directory);
        for directory in above.take_while(|directory| is_new && RealDisk.entry(directory) == Ok(Entry::Missing)) {
            recorder.before(author, &directory, Effect::Touched, &mut change);
        }
        let effect = match kind {
            WriteKind::NewName => Effect::Touched,
            WriteKind::Contents | WriteKind::Name => Effect::Overwritten,
            _ => Effect::Unknown,
        };
        recorder.before(author, &path, effect, &mut change);
    }
    recorder.take_warning()
}
