//! Which paths an `undo` puts back, and to what, and which it leaves alone.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use lane_guard_enforce::record::{Inode, State};

use crate::changes::Filter;
use crate::history::{History, PathHistory, Progress, Step};
use crate::version::{Contents, Version};

#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub filter: Filter<'a>,
    /// Only the grant that was given then.
    pub given_ms: Option<u64>,
    /// Also what someone else has changed since.
    pub is_forced: bool,
}

/// Why a path is not as it was.
#[derive(Debug)]
pub enum Obstacle {
    /// Someone else has changed it since.
    Overtaken,
    /// The same, and then an agent again. It goes back only as far as that other person's version.
    Interleaved,
    /// It was saved once, before the time that was asked for.
    ChangedEarlier,
    /// It was moved from or to this path, which stays as it is.
    Moved(PathBuf),
    /// A directory that an agent made holds something that stays.
    NotEmpty,
    NotInLane,
    /// It is back, but not with this user and group.
    OtherOwner(u32, u32),
    NotKept(Contents),
    Failed(io::Error),
}

pub(crate) struct Restoration<'h> {
    pub target: &'h Version,
    pub now: &'h Version,
    /// The earliest step that is taken back.
    pub first: &'h Step,
}

impl Restoration<'_> {
    pub fn is_needed(&self) -> bool {
        let is_other_file =
            matches!((&self.target.contents, &self.now.contents), (Contents::Live(a), Contents::Live(b)) if a != b);
        is_other_file || !self.target.is_same_as(self.now)
    }
}

pub struct Plan<'h> {
    pub(crate) history: &'h History,
    /// With those that need no more than a directory's time.
    pub(crate) restorations: BTreeMap<&'h Path, Restoration<'h>>,
    pub obstacles: BTreeMap<PathBuf, Obstacle>,
}

impl<'h> Plan<'h> {
    /// `is_in_lane` goes by the table, since the record is the word of the user who wrote it.
    pub fn new(history: &'h History, selection: Selection, is_in_lane: &dyn Fn(&Path) -> bool) -> Plan<'h> {
        let mut plan = Plan { history, restorations: BTreeMap::new(), obstacles: BTreeMap::new() };
        let is_of_grant = |grant: usize| selection.given_ms.is_none_or(|given| history.grants[grant].given_ms == given);
        for (path, of_path) in &history.by_path {
            let is_asked_for = |step: &Step| {
                step.progress == Progress::Undoing
                    || is_of_grant(step.grant) && selection.filter.admits(&step.session, step.last_ns)
            };
            plan.add(path, of_path, selection, &is_asked_for, is_in_lane);
        }
        for missed in &history.missed {
            if is_of_grant(missed.grant) && selection.filter.admits(&missed.session, missed.time_ns) {
                plan.obstacles.insert(missed.path.clone(), Obstacle::NotKept(Contents::Lost(missed.loss)));
            }
        }
        plan.agree_on_linked_files();
        plan.leave_what_cannot_be_whole();
        plan
    }

    fn add(
        &mut self,
        path: &'h Path,
        of_path: &'h PathHistory,
        selection: Selection,
        is_asked_for: &dyn Fn(&Step) -> bool,
        is_in_lane: &dyn Fn(&Path) -> bool,
    ) {
        let history = self.history;
        let counts = |step: &&Step| step.progress != Progress::Undone && (is_asked_for(step) || !step.seems_idle());
        let mut earlier: Vec<&Step> = of_path.steps.iter().filter(counts).collect();
        let is_forced = |earlier: &[&Step]| selection.is_forced && earlier.iter().any(|step| is_asked_for(step));
        let (mut first, mut found, mut found_ns) = (None, &of_path.now, u64::MAX);
        let stays_removed = |directory: &Path| {
            history.by_path.get(directory).is_some_and(|of_path| of_path.now.state.is_none() && of_path.fault.is_none())
                && !self.restorations.contains_key(directory)
                && is_in_lane(directory)
        };
        let mut obstacle = match &of_path.fault {
            _ if !earlier.iter().any(|step| is_asked_for(step)) => return,
            Some(fault) => Some(Obstacle::Failed(io::Error::new(fault.kind(), fault.to_string()))),
            None if !is_in_lane(path) => Some(Obstacle::NotInLane),
            None => (!selection.is_forced && path.parent().is_some_and(stays_removed)).then_some(Obstacle::Overtaken),
        };
        while let Some(&step) = earlier.last().filter(|_| obstacle.is_none()) {
            let is_resumed = step.progress == Progress::Undoing && (first.is_some() || is_half_undone(of_path));
            let is_too_early = selection.filter.since_ns.is_some_and(|since| step.began_ns < since);
            if is_too_early && is_asked_for(step) && step.progress == Progress::Standing {
                obstacle = Some(Obstacle::ChangedEarlier);
            } else if is_resumed
                || is_forced(&earlier)
                || is_asked_for(step) && history.is_work_of(of_path, step, found, found_ns)
            {
                (found, found_ns) = (&step.before, step.began_ns);
                first = earlier.pop();
            } else {
                obstacle =
                    Some(if found.is_same_as(&of_path.now) { Obstacle::Overtaken } else { Obstacle::Interleaved });
            }
        }
        earlier.retain(|step| is_asked_for(step));
        // As after the `undo` of another lane that holds it too.
        let is_back = || {
            of_path.fault.is_none()
                && first.is_none()
                && earlier.first().is_some_and(|step| step.before.is_same_as(found))
        };
        if let Some(obstacle) = obstacle.filter(|_| !is_back() && history.fold(path, of_path, &earlier).is_some()) {
            self.obstacles.insert(path.into(), obstacle);
        }
        if let Some(first) = first {
            self.restorations.insert(path, Restoration { target: found, now: &of_path.now, first });
        }
    }

    /// A file's second name may have been saved after the file was changed by its first.
    fn agree_on_linked_files(&mut self) {
        let mut earliest = HashMap::<Inode, &Step>::new();
        for first in self.restorations.values().map(|restoration| restoration.first) {
            let Some(file) = first.before.file() else { continue };
            let known = earliest.entry(file.inode).or_insert(first);
            if first.began_ns < known.began_ns {
                *known = first;
            }
        }
        for restoration in self.restorations.values_mut() {
            restoration.target =
                restoration.target.file().map_or(restoration.target, |file| &earliest[&file.inode].before);
        }
    }

    /// A move is taken back at both of its ends, or at neither.
    fn leave_what_cannot_be_whole(&mut self) {
        loop {
            let mut left = Vec::new();
            for (&path, restoration) in &self.restorations {
                match &restoration.target.contents {
                    Contents::Live(holder)
                        if self.history.by_path.contains_key(holder) && !self.restorations.contains_key(&**holder) =>
                    {
                        left.push((path, Obstacle::Moved(holder.clone())));
                    }
                    lost if !restoration.target.is_restorable() && restoration.is_needed() => {
                        left.push((path, Obstacle::NotKept(lost.clone())));
                    }
                    _ => {}
                }
            }
            for path in self.obstacles.keys().filter(|path| !self.restorations.contains_key(&***path)) {
                let steps = self.history.by_path.get(path).into_iter().flat_map(|of_path| &of_path.steps);
                for step in steps.filter(|step| step.progress != Progress::Undone) {
                    if let Contents::Live(holder) = &step.before.contents
                        && let Some((&holder, restoration)) = self.restorations.get_key_value(&**holder)
                        && restoration.target.contents != step.before.contents
                    {
                        left.push((holder, Obstacle::Moved(path.clone())));
                    }
                }
            }
            if left.is_empty() {
                return;
            }
            for (path, obstacle) in left {
                self.restorations.remove(path);
                self.obstacles.insert(path.into(), obstacle);
            }
        }
    }

    /// Each path that would change, with what it is now and what it would become.
    pub fn changes(&self) -> impl Iterator<Item = (&Path, &Version, &Version)> {
        let needed = self.restorations.iter().filter(|(_, restoration)| restoration.is_needed());
        needed.map(|(path, restoration)| (*path, restoration.now, restoration.target))
    }
}

/// Whether an `undo` that was cut short could have left what is there now.
fn is_half_undone(of_path: &PathHistory) -> bool {
    let mut targets = of_path.steps.iter().filter(|step| step.progress == Progress::Undoing).map(|step| &step.before);
    of_path.now.state.as_ref().is_none_or(|now| {
        let is_reached = |target: &State| {
            target.inode == now.inode || State::fingerprint(Some(target)) == State::fingerprint(Some(now))
        };
        now.is_directory()
            || now.is_file() && now.links > 1
            || targets.any(|target| target.state.as_ref().is_some_and(is_reached))
    })
}
