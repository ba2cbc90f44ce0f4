//! What is known of this machine's symlinks, mounts and letter case for one table, and keeping that current.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use lane_guard_disk::{Mounts, Watch};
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
#[derive(Clone)]
pub struct Aliases {
    pub links: Rc<Links>,
    pub mounts: Rc<Mounts>,
}

#[derive(Default)]
struct State {
    survey: Option<Survey>,
    mounts: Option<Rc<Mounts>>,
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

    pub fn end_lease(&self) {
        self.lease.end();
        self.hard_links.end_lease();
    }

    /// The aliases as they are now, and whether what [`Spelling`] said before may be out of date.
    pub fn aliases(&self, table: &Table) -> Result<(Aliases, bool)> {
        let state = &mut *self.state.borrow_mut();
        if let (true, Some(survey), Some(mounts)) = (self.lease.holds(), &state.survey, &state.mounts) {
            return Ok((Aliases { links: Rc::clone(&survey.links), mounts: Rc::clone(mounts) }, false));
        }
        self.lease.renew(|| self.check(table, state))
    }

    fn check(&self, table: &Table, state: &mut State) -> Result<(Aliases, bool)> {
        let is_first = state.survey.is_none();
        let was_watched = std::mem::take(&mut state.is_checked_under_watch);
        let known = state.mounts.take().filter(|mounts| !mounts.may_have_changed());
        let mut has_moved = known.is_none();
        if has_moved && !is_first {
            self.spelling.forget_directories();
        }
        let mounts = Rc::clone(state.mounts.insert(known.map_or_else(|| Mounts::read().map(Rc::new), Ok)?));
        let survey = state.survey.get_or_insert_with(|| Survey::resume(table));

        state.checks += 1;
        if state.is_watched.is_none() && state.checks > CHECKS_BEFORE_WATCHING && !self.lease.is_offered() {
            state.watch = state.watch.take().or_else(Watch::new);
            let add_all = |watch: &Watch| survey.directories().all(|directory| watch.add(directory));
            state.is_watched =
                Some(survey.directories().count() <= MAX_WATCHED && state.watch.as_ref().is_some_and(add_all));
        }
        let is_quiet = state.is_watched == Some(true) && state.watch.as_ref().is_some_and(Watch::is_quiet);
        let is_current = is_quiet && was_watched && !has_moved || survey.is_current()?;
        if !is_current {
            if survey.walk(Rules { table, spelling: Some(&self.spelling) })? && !is_first {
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
        Ok((Aliases { links: Rc::clone(&survey.links), mounts }, has_moved && !is_first))
    }
}
