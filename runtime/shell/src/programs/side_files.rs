//! What a program writes beside the paths that it is given.

use lane_guard_disk::{Entry, LastLink};
use lane_guard_table::{Role, WriteKind};

use super::uses::Run;
use crate::Result;
use crate::analyser::Analyser;
use crate::quote::lossy;
use crate::state::State;
use crate::symbolic_text::file_name;

impl Analyser<'_> {
    /// The backups of the files that were there, among the writes from number `first` on.
    pub fn back_up(&mut self, run: &Run, first: usize, state: &State) -> Result<()> {
        let written = first..self.found.writes.len();
        for suffix in run.values(Role::BacksUp).filter(|suffix| !suffix.is_empty()) {
            let backups: Vec<String> = if suffix.contains('*') {
                // sed and perl put the operand in the star's place, which can lead to another directory.
                let edited = run.uses.iter().filter(|used| used.is_operand && used.role.touch().is_some());
                edited.map(|used| suffix.replace('*', &used.value)).collect()
            } else {
                let is_moved_away = |path| {
                    run.values(Role::Moves).chain(run.values(Role::HardLinks)).any(|source| {
                        self.locate(state, source, LastLink::Keep).is_some_and(|found| found.path == path)
                    })
                };
                let targets = self.found.writes[written.clone()].iter().map(|write| &write.target);
                targets
                    .filter(|target| match target.entry {
                        Entry::File { .. } | Entry::Symlink(_) => !is_moved_away(target.path.clone()),
                        Entry::Missing => !self.context.disk.is_complete(),
                        Entry::Directory | Entry::Special => false,
                    })
                    .map(|target| lossy(target.path.as_bytes()) + suffix)
                    .collect()
            };
            for backup in backups {
                self.write(state, &backup, WriteKind::Name, &run.writer)?;
            }
        }
        Ok(())
    }

    /// Each directory that the path spells out, from the deepest, for as long as it is left empty.
    pub fn remove_parents(&mut self, run: &Run, mut path: &str, state: &State) -> Result<()> {
        while let Some((parent, _)) = path.trim_end_matches('/').rsplit_once('/') {
            let found = self.locate(state, parent, LastLink::Keep).filter(|_| !matches!(file_name(parent), "." | ".."));
            let Some(found) = found else { break };
            let is_left_empty = self.lookups.list(&found.path, 1).is_some();
            // Other operands, or an earlier part of the line, may have removed the rest.
            if !is_left_empty && self.writers == 0 && run.invocation.operands.len() == 1 {
                break;
            }
            self.write(
                state,
                parent,
                WriteKind::Name,
                &if is_left_empty { run.writer.clone() } else { run.writer.unsure() },
            )?;
            path = parent;
        }
        Ok(())
    }
}
