//! Decides on a tool that writes the files that it names.

use std::time::Duration;

use lane_guard_disk::{Entry, Resolved, ResolvedPath};
use lane_guard_enforce::judging::creations::Expected;
use lane_guard_enforce::judging::{Hit, Verdict};
use lane_guard_shell::last_link;
use lane_guard_table::WriteKind;

use crate::decide::{Case, Outcome};
use crate::recording::UnfencedWrite;
use crate::refusal::shown;
use crate::{Cause, Decision, Edit, Refusal, Target};

/// How long a host may take to write a file that it was allowed to, with a human to ask first.
const TOOL_TIMEOUT: Duration = Duration::from_secs(15 * 60);

impl Case<'_, '_> {
    pub fn file_tool(&mut self, targets: &[Target]) -> Outcome<Decision> {
        for target in targets {
            if target.path.is_empty() || target.path.contains('\0') {
                return Err(Refusal::malformed("a path is empty or holds a NUL byte"));
            }
            let resolved = self.resolve(&self.absolute(&target.path)?, last_link(target.kind))?;
            let mut hits = self.hits(&resolved, target.kind, None, |_| true)?;
            let allows_append = |hit: &Hit| matches!(&hit.verdict, Verdict::Closed(lane, ..) if lane.allows.append);
            if hits.iter().any(allows_append) && target.edit.only_appends(self.surroundings.disk, &resolved.path)? {
                self.judge.forget_record_of(&resolved.path);
                hits =
                    self.gather(self.judge, |_| true, |affected, found| affected.hits_of_append(&resolved, found))?;
            }
            for hit in hits {
                self.refuse("this call would write", hit, Cause::ClosedLane)?;
            }
            for creation in
                self.judge.take_allowed_creations().into_iter().filter(|_| target.kind == WriteKind::Contents)
            {
                self.claim_directories_for(&creation.path)?;
                self.consequences.claims.push(match &target.edit {
                    Edit::Whole(text) => (creation, Expected::holding(text)),
                    _ => (creation, Expected::within(TOOL_TIMEOUT)),
                });
            }
            if self.lookups.barred() > 0 {
                let path = shown(&target.path);
                return Err(Refusal::fault(format_args!("{path} is behind a directory that this user may not search")));
            }
            let is_plain = matches!(target.kind, WriteKind::Contents | WriteKind::Name | WriteKind::NewName);
            if self.judge.has_met_grant() || !is_plain && self.judge.has_any_grant() {
                self.consequences.writes.push(UnfencedWrite::of_file_tool(resolved, target, self.call.action));
            }
        }
        Ok(Decision::Allow)
    }

    /// A file tool also makes the directories that are missing on the way to its file.
    fn claim_directories_for(&mut self, file: &ResolvedPath) -> Outcome<()> {
        let above = std::iter::successors(file.directory(), ResolvedPath::directory);
        for path in above.take_while(|path| self.lookups.entry(path) == Entry::Missing) {
            let directory = Resolved { path, entry: Entry::Missing, links: Vec::new() };
            self.hits(&directory, WriteKind::NewName, None, |_| false)?;
        }
        let made = self.judge.take_allowed_creations().into_iter();
        self.consequences.claims.extend(made.map(|directory| (directory, Expected::within(TOOL_TIMEOUT))));
        Ok(())
    }
}
