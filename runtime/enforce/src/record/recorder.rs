//! Records one change: what was there before it, and what it leaves.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use lane_guard_disk::{Disk, RealDisk, ResolvedPath};
use lane_guard_fence::best_effort;

use super::journal::{Entry, Event, Loss, now_ns};
use super::journal_writer::{JournalWriter, unshare};
use super::state::{State, TreeReader};
use super::store::RecordStore;
use super::writers::{Open, Writers};
use crate::judging::{AffectedPaths, Grant, Judge};

/// How many grants' journals stay open, with two descriptors each. One that is opened again must be read again.
const MAX_OPEN_JOURNALS: usize = 64;

/// What a change does to what is at a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect<'a> {
    /// It is made, or gets other attributes. No contents go.
    Touched,
    Overwritten,
    /// It loses this name, by the supervisor's own hand and at once.
    Unlinked,
    /// It goes there, with all below it.
    Moved(&'a ResolvedPath),
    /// A host will do anything to it and all below it.
    Unknown,
}

/// Whose change it is.
#[derive(Clone, Copy)]
pub struct Author<'a, 'j> {
    pub judge: &'a Judge<'j>,
    pub lineage: &'a [String],
}

/// A change that has been announced.
#[derive(Default)]
pub struct PendingChange {
    paths: Vec<Announced>,
    /// Copies that are hard links to a file which is about to be removed.
    links: Vec<PathBuf>,
    is_tree: bool,
    /// For a host's change: its file, and the sum of lines that it will leave there, if that can be told.
    by_host: Option<(ResolvedPath, Option<u64>)>,
}

struct Announced {
    grant: Grant,
    path: ResolvedPath,
    time_ns: u64,
    /// The journal knew the path, so another command may be at work on it too.
    was_known: bool,
}

impl PendingChange {
    /// One that a host will make at some time, so that there is no [`Recorder::after`].
    pub fn by_host(file: ResolvedPath, lines: Option<u64>) -> PendingChange {
        PendingChange { by_host: Some((file, lines)), ..PendingChange::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }
}

#[derive(Default)]
pub struct Recorder {
    journals: Vec<JournalWriter>,
    writers: Writers,
    /// A lane in which something could not even be noted, and why.
    fault: Option<(String, io::Error)>,
}

impl Recorder {
    /// Saves what is needed to take the change back.
    pub fn before(&mut self, author: Author, path: &ResolvedPath, effect: Effect, change: &mut PendingChange) {
        self.settle_closed();
        let (mut pending, mut at_targets) = (vec![path.clone()], TreeReader::default());
        while let Some(next) = pending.pop() {
            let target = if let Effect::Moved(to) = effect { next.moved(path, to) } else { None };
            let grants_at = |path: &ResolvedPath| author.judge.grants_at(path).unwrap_or_default();
            let (grants, at_target) = (grants_at(&next), target.as_ref().map(grants_at).unwrap_or_default());
            let state = State::read(&next);
            for grant in &grants {
                let effect = match effect {
                    // The file itself will be found under its new name.
                    Effect::Moved(_) if at_target.contains(grant) => Effect::Touched,
                    Effect::Moved(_) | Effect::Unknown => Effect::Overwritten,
                    effect => effect,
                };
                self.announce(author, grant, &next, state.as_ref(), effect, change);
            }
            if let Some(target) = target.as_ref().filter(|_| next != *path && !at_target.is_empty()) {
                let state = at_targets.read(target);
                at_target
                    .iter()
                    .for_each(|grant| self.announce(author, grant, target, state.as_ref(), Effect::Touched, change));
            }
            let matters_below = |path: &ResolvedPath, grants: &[Grant]| {
                let affected = AffectedPaths { judge: author.judge, disk: &RealDisk };
                let answers = [affected.may_have_closed_below(path), affected.depends_on_names_below(path)];
                !grants.is_empty() || answers.into_iter().any(|answer| answer.unwrap_or(true))
            };
            if matches!(effect, Effect::Moved(_) | Effect::Unknown)
                && matches!(&state, Ok(Some(state)) if state.is_directory())
                && (matters_below(&next, &grants) || target.as_ref().is_some_and(|to| matters_below(to, &at_target)))
            {
                change.is_tree = true;
                match RealDisk.list(&next, usize::MAX).map_err(io::Error::from) {
                    Ok(names) => pending.extend(names.into_iter().flatten().map(|listed| next.child(&listed.name))),
                    Err(error) => {
                        grants
                            .iter()
                            .for_each(|grant| self.announce(author, grant, &next, Err(&error), effect, change));
                    }
                }
            }
        }
    }

    /// A command outside the fence may change anything at or below the path.
    pub fn note_unfenced_writes(&mut self, judge: &Judge, path: &ResolvedPath) {
        for grant in judge.grants_at_or_below(path).unwrap_or_default() {
            let note = || RecordStore::own(judge.table.settings())?.folder(&grant)?.note_unfenced_writes();
            if let Err(error) = note() {
                self.fault = Some((grant.lane, error));
            }
        }
    }

    fn announce(
        &mut self,
        author: Author,
        grant: &Grant,
        path: &ResolvedPath,
        state: Result<&Option<State>, &io::Error>,
        effect: Effect,
        change: &mut PendingChange,
    ) {
        let announce = |journal: &mut JournalWriter| {
            let (time_ns, was_known) = (now_ns(), journal.has(path));
            // Another command may have changed it while this one waited for its turn.
            let again = was_known.then(|| State::read(path));
            let state = match again.as_ref().map_or(state, Result::as_ref) {
                Ok(state) => state,
                Err(error) => {
                    let missed = Event::Missed { lineage: author.lineage.into(), loss: Loss::from(error) };
                    return journal.append(&[Entry::now(path, missed)]);
                }
            };
            let mut entries = Vec::new();
            // A change of names changes their directory's time.
            if let Some(directory) = path.parent().filter(|directory| !journal.has(directory))
                && let Ok(around @ Some(_)) = State::read(directory)
            {
                journal.announce(directory, &around, time_ns, author.lineage, &mut entries);
                entries.push(Entry::now(directory, Event::After(around)));
            }
            journal.announce(path, state, time_ns, author.lineage, &mut entries);
            if let Some(file) = state.as_ref().filter(|_| effect != Effect::Touched) {
                change.links.extend(journal.keep(
                    path,
                    file,
                    effect == Effect::Unlinked && file.links == 1,
                    &mut entries,
                ));
            }
            match &change.by_host {
                Some((file, lines)) => entries.push(Entry::now(path, Event::Expected(lines.filter(|_| file == path)))),
                None => {
                    change.paths.push(Announced {
                        grant: grant.clone(),
                        path: path.clone(),
                        time_ns: now_ns(),
                        was_known,
                    });
                }
            }
            journal.append(&entries)
        };
        if let Err(error) = self.journal(author.judge, grant).and_then(|journal| journal.with_lock(announce)) {
            self.open_journal_of(grant).into_iter().for_each(|journal| best_effort(journal.note_gap()));
            self.fault = Some((grant.lane.clone(), error));
        }
    }

    fn journal(&mut self, judge: &Judge, grant: &Grant) -> io::Result<&mut JournalWriter> {
        if let Some(at) = self.journals.iter().position(|journal| journal.grant == *grant) {
            return Ok(&mut self.journals[at]);
        }
        if self.journals.len() == MAX_OPEN_JOURNALS {
            self.journals.remove(0).flush()?;
        }
        let store = RecordStore::own(judge.table.settings())?;
        Ok(self.journals.push_mut(JournalWriter::open(store, grant.clone())?))
    }

    fn open_journal_of(&mut self, grant: &Grant) -> Option<&mut JournalWriter> {
        self.journals.iter_mut().find(|journal| journal.grant == *grant)
    }

    /// The supervisor has tried the change. `is_writing` if it has opened the file for a command to write.
    pub fn after(&mut self, change: PendingChange, mut is_writing: bool) {
        change.links.iter().for_each(|link| best_effort(unshare(link)));
        // A second opening must be counted before its caller can close anything.
        if is_writing && !self.writers.is_empty() {
            self.settle_closed();
        }
        let mut tree = change.is_tree.then(TreeReader::default);
        for Announced { grant, path, time_ns: announced_ns, was_known } in change.paths {
            let time_ns = now_ns();
            let Ok(state) = tree.as_mut().map_or_else(|| State::read(&path), |tree| tree.read(&path)) else { continue };
            if let Some(file) = state.as_ref().filter(|state| state.is_file()) {
                if std::mem::take(&mut is_writing) {
                    self.writers.add(file.inode, &path, announced_ns);
                }
                if let Some(is_new) = self.writers.add_name(file.inode, &grant, &path) {
                    self.open_journal_of(&grant)
                        .filter(|_| is_new)
                        .into_iter()
                        .for_each(|journal| best_effort(journal.hold(&path, announced_ns)));
                    continue;
                }
            }
            let Some(journal) = self.open_journal_of(&grant) else { continue };
            journal.settle(&path, state, time_ns);
            if was_known {
                best_effort(journal.hold(&path, announced_ns));
                journal.release(&path);
            }
        }
    }

    pub fn settle_closed(&mut self) {
        for file in self.writers.take_closed() {
            // If another command opened it before our watch began, its closing has been counted as ours.
            let is_in_doubt = file.names.iter().any(|(grant, path)| {
                self.open_journal_of(grant).is_some_and(|journal| journal.was_held_by_another(path, file.since_ns))
            });
            if is_in_doubt { self.writers.keep_to_the_end(file) } else { self.settle(file) }
        }
    }

    fn settle(&mut self, Open { inode, names, .. }: Open) {
        for (grant, path) in names {
            let Some(journal) = self.open_journal_of(&grant) else { continue };
            let time_ns = now_ns();
            // Whatever took the name from it has been settled by itself.
            if let Ok(state @ Some(_)) = State::read(&path)
                && state.as_ref().is_some_and(|state| state.inode == inode)
            {
                journal.settle(&path, state, time_ns);
            }
            journal.release(&path);
        }
    }

    /// It can be read whenever [`Recorder::settle_closed`] has something to do.
    pub fn closings(&self) -> Option<Arc<OwnedFd>> {
        self.writers.closings()
    }

    pub fn has_unwritten(&self) -> bool {
        self.journals.iter().any(JournalWriter::has_unwritten)
    }

    pub fn flush(&mut self) {
        self.settle_closed();
        // Without these, whatever is found later counts as the session's work.
        self.journals.iter_mut().for_each(|journal| best_effort(journal.flush()));
    }

    /// No process is left that could write.
    pub fn finish(&mut self) {
        self.settle_closed();
        self.writers.take_all().into_iter().for_each(|file| self.settle(file));
        self.flush();
    }

    /// Says once that changes have gone unrecorded.
    pub fn take_warning(&mut self) -> Option<String> {
        let (lane, cause) = self.fault.take()?;
        Some(format!("lane-guard: changes in the lane `{lane}` could not be recorded, and cannot be undone: {cause}\n"))
    }
}
