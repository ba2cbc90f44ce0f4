//! What is known of this machine's symlinks, mounts and letter case for one table, and keeping that current.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use lane_guard_disk::{ImpatientDisk, Mounts, Watch};
use lane_guard_table::Table;

use super::error::Result;
use super::hard_links::HardLinks;
use super::lease::Lease;
use super::links::Links;
use super::spelling::{Rules, Spelling};
use super::survey::Survey;

/// A process that has checked this often is here to stay. Ending a watch takes milliseconds.
const CHECKS_BEFORE_WATCHING: usize = 32;
/// The user's other programs need watches too.
const MAX_WATCHED: usize = 2048;

pub struct Machine {
    pub spelling: Spelling,
    pub hard_links: HardLinks,
    pub keeps_survey: Cell<bool>,
    lease: Lease,
    state: RefCell<State>,
}

/// The ways in which one place gets several names, at one moment.
#[derive(Default)]
pub struct Aliases {
    pub links: Rc<Links>,
    pub mounts: Rc<Mounts>,
    /// The remote devices that did not answer. The links on them are as they were last seen.
    missed: Vec<u64>,
}

impl Aliases {
    /// Whether these will do for judging a path, or without one for every path.
    pub fn suffice_for(&self, path: Option<&Path>) -> bool {
        let is_missed = |device| self.missed.contains(&device);
        self.missed.is_empty() || path.is_some_and(|path| !self.mounts.remote_devices_above(path).any(is_missed))
    }
}

#[derive(Default)]
struct State {
    survey: Option<Survey>,
    /// What the last check found, if it succeeded.
    last: Option<Rc<Aliases>>,
    checks: usize,
    watch: Option<Watch>,
    /// Whether the watch has all the survey's directories. `None` until they have been offered to it.
    is_watched: Option<bool>,
    /// The last check began under that watch, and succeeded.
    is_checked_under_watch: bool,
}

impl Machine {
    pub fn new(lease: Option<Duration>) -> Self {
        let (spelling, keeps_survey, state) = Default::default();
        Machine { spelling, hard_links: HardLinks::new(lease), keeps_survey, lease: Lease::new(lease), state }
    }

    /// A host waits for its hook to end. Nobody waits for a supervisor, which is what takes a lease.
    pub fn is_waited_for(&self) -> bool {
        !self.lease.is_offered()
    }

    pub fn end_lease(&self) {
        self.lease.end();
        self.hard_links.end_lease();
    }

    /// The aliases as they are now, and whether what [`Spelling`] said before may be out of date.
    /// Of the network and FUSE volumes, only those on the way to `path` are waited for; without one, all are.
    pub fn aliases(&self, table: &Table, path: Option<&Path>) -> Result<(Rc<Aliases>, bool)> {
        let state = &mut *self.state.borrow_mut();
        match &state.last {
            Some(last) if self.lease.holds() && last.suffice_for(path) && !last.mounts.may_have_changed() => {
                Ok((Rc::clone(last), false))
            }
            _ => self.lease.renew(|| self.check(table, state, path)),
        }
    }

    fn check(&self, table: &Table, state: &mut State, path: Option<&Path>) -> Result<(Rc<Aliases>, bool)> {
        let is_first = state.survey.is_none();
        let was_watched = std::mem::take(&mut state.is_checked_under_watch);
        let last = state.last.take();
        // No stamp and no watch tells when a volume is back.
        let was_whole = last.as_ref().is_some_and(|last| last.missed.is_empty());
        let known = last.map(|last| Rc::clone(&last.mounts)).filter(|mounts| !mounts.may_have_changed());
        let mut has_moved = known.is_none();
        if has_moved && !is_first {
            self.spelling.forget_directories();
        }
        let mounts = known.map_or_else(|| Mounts::read().map(Rc::new), Ok)?;
        let disk = ImpatientDisk::awaiting(&mounts, path).probing(self.is_waited_for());
        let survey = state.survey.get_or_insert_with(|| Survey::resume(table));

        state.checks += 1;
        if state.is_watched.is_none() && state.checks > CHECKS_BEFORE_WATCHING && !self.lease.is_offered() {
            state.watch = state.watch.take().or_else(Watch::new);
            let is_local = |directory| mounts.remote_devices_above(directory).next().is_none();
            let add_all =
                |watch: &Watch| survey.directories().all(|directory| is_local(directory) && watch.add(directory));
            state.is_watched =
                Some(survey.directories().count() <= MAX_WATCHED && state.watch.as_ref().is_some_and(add_all));
        }
        let is_quiet = state.is_watched == Some(true) && state.watch.as_ref().is_some_and(Watch::is_quiet);
        let is_current = was_whole && (is_quiet && was_watched && !has_moved || survey.is_current(&disk)?);
        if !is_current {
            if survey.walk(Rules { table, spelling: Some(&self.spelling) }, &disk)? && !is_first {
                self.spelling.forget_directories();
                has_moved = true;
            }
            // A directory can be made again under its old inode number, and its watch has gone with the old one.
            state.is_watched = state.is_watched.filter(|is_watched| !is_watched && !has_moved);
            if self.keeps_survey.get() {
                // Without the file the next process only takes longer.
                drop(survey.save(table));
            }
        }
        state.is_checked_under_watch = state.is_watched == Some(true);
        let aliases = Aliases { links: Rc::clone(&survey.links), missed: disk.missed(), mounts };
        Ok((Rc::clone(state.last.insert(aliases.into())), has_moved && !is_first))
    }
}
