//! What was changed under each grant, with the steps of each path folded into one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use lane_guard_enforce::record::{Inode, State};
use lane_guard_state::Session;

use crate::history::{History, PathHistory, Progress, Step};
use crate::version::{Contents, Version};

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// With the sessions below it.
    pub session: Option<&'a str>,
    pub since_ns: Option<u64>,
}

impl Filter<'_> {
    pub(crate) fn admits(&self, session: &Session, time_ns: u64) -> bool {
        self.session.is_none_or(|wanted| session.holders().any(|key| key == wanted))
            && self.since_ns.is_none_or(|since| time_ns >= since)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ChangeKind {
    Created,
    Changed,
    /// From there.
    Moved(PathBuf),
    Removed,
}

#[derive(Clone)]
pub struct Change {
    pub path: PathBuf,
    pub kind: ChangeKind,
    pub sessions: Vec<String>,
    pub time_ns: u64,
    pub before: Version,
    pub after: Version,
    /// Someone else has changed it since, and `after` has their work too.
    pub is_overtaken: bool,
}

pub struct GrantChanges {
    pub given_ms: u64,
    /// By path.
    pub changes: Vec<Change>,
    /// How many paths have been put back since.
    pub undone: usize,
    /// Of the last change.
    pub last_ns: u64,
}

impl History {
    /// The grants under which something changed, oldest first.
    pub fn changes(&self, filter: Filter) -> Vec<GrantChanges> {
        let new = |given_ms| GrantChanges { given_ms, changes: Vec::new(), undone: 0, last_ns: 0 };
        let mut grants: Vec<GrantChanges> = self.grants.iter().map(|folder| new(folder.given_ms)).collect();
        for (path, of_path) in &self.by_path {
            let mut by_grant = BTreeMap::<usize, Vec<&Step>>::new();
            for step in of_path.steps.iter().filter(|step| filter.admits(&step.session, step.last_ns)) {
                by_grant.entry(step.grant).or_default().push(step);
            }
            for (grant, mut steps) in by_grant {
                let (grant, last_ns) = (&mut grants[grant], steps[steps.len() - 1].last_ns);
                let undone = steps.extract_if(.., |step| step.progress == Progress::Undone);
                let was_undone = undone.filter(|step| !step.seems_idle()).count() > 0;
                let change = self.fold(path, of_path, &steps);
                if was_undone || change.is_some() {
                    grant.last_ns = grant.last_ns.max(last_ns);
                }
                grant.undone += usize::from(was_undone);
                grant.changes.extend(change);
            }
        }
        for missed in self.missed.iter().filter(|missed| filter.admits(&missed.session, missed.time_ns)) {
            let unknown = Version { state: None, contents: Contents::Lost(missed.loss) };
            let grant = &mut grants[missed.grant];
            grant.last_ns = grant.last_ns.max(missed.time_ns);
            grant.changes.push(Change {
                path: missed.path.clone(),
                kind: ChangeKind::Changed,
                sessions: missed.session.lineage().take(1).map(String::from).collect(),
                time_ns: missed.time_ns,
                before: unknown.clone(),
                after: unknown,
                is_overtaken: false,
            });
        }
        grants.retain(|grant| grant.last_ns != 0);
        grants.iter_mut().for_each(|grant| join_moves(&mut grant.changes));
        grants
    }

    /// `None` if the steps add up to nothing.
    pub(crate) fn fold(&self, path: &Path, of_path: &PathHistory, steps: &[&Step]) -> Option<Change> {
        let (first, last) = (steps.first()?, steps.last()?);
        let next = of_path.steps.iter().find(|step| step.began_ns > last.began_ns && step.progress != Progress::Undone);
        let (after, found_ns) = next.map_or((&of_path.now, u64::MAX), |next| (&next.before, next.began_ns));
        let is_overtaken = !self.is_work_of(of_path, last, after, found_ns);
        let is_interrupted = last.progress == Progress::Undoing;
        let left = if (is_overtaken || is_interrupted) && last.is_known() { &last.settled } else { &after.state };
        let is_idle = match is_overtaken || is_interrupted || of_path.fault.is_some() {
            true => steps.iter().all(|step| step.seems_idle()) || first.before.state.is_none() && left.is_none(),
            false => {
                first.before.is_same_as(after)
                    || steps.iter().all(|step| step.seems_idle() && step.before.file().is_none())
            }
        };
        if is_idle {
            return None;
        }
        let mut sessions: Vec<String> = Vec::new();
        for step in steps.iter().filter(|step| !step.seems_idle() || steps.len() == 1) {
            sessions.extend(step.session.lineage().next().map(String::from).filter(|key| !sessions.contains(key)));
        }
        let kind = match (&first.before.state, left) {
            (None, _) => ChangeKind::Created,
            (_, None) => ChangeKind::Removed,
            _ => ChangeKind::Changed,
        };
        let (before, after, is_overtaken) = (first.before.clone(), after.clone(), is_overtaken && !is_interrupted);
        Some(Change { path: path.into(), kind, sessions, time_ns: last.last_ns, before, after, is_overtaken })
    }
}

/// What was removed under one name and has appeared under another was moved. A directory stands for all in it that
/// only came along.
fn join_moves(changes: &mut Vec<Change>) {
    let inode = |version: &Version| {
        version
            .state
            .as_ref()
            .map(|state: &State| state.inode)
            .filter(|inode| inode.born_ns != 0 || version.file().is_some())
    };
    let removed = changes.iter().enumerate().filter(|(_, change)| change.kind == ChangeKind::Removed);
    let mut sources: HashMap<Inode, usize> = removed.filter_map(|(at, it)| Some((inode(&it.before)?, at))).collect();
    let (mut joined, mut moves) = (HashSet::new(), HashMap::<PathBuf, PathBuf>::new());
    for at in 0..changes.len() {
        let is_new = changes[at].kind == ChangeKind::Created;
        let Some(source) = inode(&changes[at].after).filter(|_| is_new).and_then(|inode| sources.remove(&inode)) else {
            continue;
        };
        let (from, before) = (changes[source].path.clone(), changes[source].before.clone());
        let change = &mut changes[at];
        let came_along =
            change.path.parent().and_then(|directory| moves.get(directory)).is_some_and(|directory| {
                from.parent() == Some(directory) && from.file_name() == change.path.file_name()
            });
        joined.extend([source].into_iter().chain((came_along && before.is_same_as(&change.after)).then_some(at)));
        moves.insert(change.path.clone(), from.clone());
        (change.kind, change.before) = (ChangeKind::Moved(from), before);
    }
    let kept = std::mem::take(changes).into_iter().enumerate().filter(|(at, _)| !joined.contains(at));
    changes.extend(kept.map(|(_, change)| change));
}
