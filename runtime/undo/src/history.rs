//! One lane's journals in one user's record, as steps for each path, beside what is on the disk now.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};

use lane_guard_disk::{if_present, unless_barred};
use lane_guard_enforce::record::{
    Container, Entry, Event, GrantFolder, Inode, Loss, RecordStore, State, entries_in, sum_of_lines,
};
use lane_guard_state::Session;
use rustix::io::Errno;

use crate::pinned::Pinned;
use crate::version::{Contents, Version};

/// How long after the hook a host is taken to write, if what it will write cannot be told.
const TOOL_PATIENCE_SECONDS: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Standing,
    /// An `undo` began with it and did not finish.
    Undoing,
    Undone,
}

/// All that one session did to one path under one grant, until someone else changed it.
#[derive(Debug)]
pub struct Step {
    /// Among [`History::grants`].
    pub grant: usize,
    pub session: Session,
    pub began_ns: u64,
    pub last_ns: u64,
    pub before: Version,
    /// What it left, as far as that was seen.
    pub settled: Option<State>,
    /// What hosts were to write after that: when, and with which sum of lines.
    expected: Vec<(u64, Option<u64>)>,
    /// Its file is still open, or its supervisor was killed.
    is_unsettled: bool,
    pub progress: Progress,
}

impl Step {
    /// Whether [`Step::settled`] is all that it left.
    pub fn is_known(&self) -> bool {
        !self.is_unsettled && self.expected.is_empty()
    }

    /// As for the directory in which a name changed, or a temporary file.
    pub fn seems_idle(&self) -> bool {
        self.is_known() && State::fingerprint(self.before.state.as_ref()) == State::fingerprint(self.settled.as_ref())
    }
}

/// A path that changed without being looked at.
pub struct Missed {
    pub grant: usize,
    pub path: PathBuf,
    pub session: Session,
    pub time_ns: u64,
    pub loss: Loss,
}

/// A time during which a command was changing a path, or had it open for writing.
struct Hold {
    grant: usize,
    supervisor: u32,
    during_ns: RangeInclusive<u64>,
}

pub struct PathHistory {
    /// Oldest first.
    pub steps: Vec<Step>,
    pub now: Version,
    /// It cannot be looked at, so `now` says nothing.
    pub fault: Option<io::Error>,
    holds: Vec<Hold>,
}

/// Why changes may be missing from a journal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    NoRoom,
    UnfencedCommand,
    Container(Container),
}

#[derive(Default)]
pub struct History {
    pub(crate) grants: Vec<GrantFolder>,
    pub(crate) by_path: BTreeMap<PathBuf, PathHistory>,
    pub(crate) missed: Vec<Missed>,
    /// What was left in files with several names: when, by each look.
    linked: HashMap<(Inode, u64), Vec<u64>>,
    /// Each with the time at which its grant was given.
    pub gaps: Vec<(u64, Gap)>,
    /// Entries that could not be read.
    pub damaged: usize,
}

impl History {
    /// The lanes that the record knows.
    pub fn lanes(store: &RecordStore) -> io::Result<Vec<String>> {
        let mut lanes = Vec::new();
        for folder in store.folders()? {
            lanes.extend(folder.lane()?.filter(|lane| !lanes.contains(lane)));
        }
        Ok(lanes)
    }

    pub fn read(store: &RecordStore, lane: &str) -> io::Result<History> {
        let (mut history, mut copies) = (History::default(), HashMap::<Inode, Vec<(u64, Contents)>>::new());
        for folder in store.folders()? {
            if !folder.is_of(lane) {
                continue;
            }
            let mut journal = Vec::new();
            folder.journal()?.take(store.room_for_journals().max(1 << 30)).read_to_end(&mut journal)?;
            for entry in entries_in(&mut journal) {
                match entry.filter(|entry| is_plain(entry.path())) {
                    None => history.damaged += 1,
                    Some(Entry { event: Event::Kept { inode, copy }, time_ns, .. }) => {
                        copies.entry(inode).or_default().push((time_ns, contents_of(&folder, copy)?));
                    }
                    Some(entry) => history.add(entry),
                }
            }
            let containers = folder.containers()?.into_iter().map(Gap::Container);
            let marked = [(folder.has_gaps()?, Gap::NoRoom), (folder.has_unfenced_writes()?, Gap::UnfencedCommand)];
            let gaps = marked.into_iter().filter_map(|(is_marked, gap)| is_marked.then_some(gap)).chain(containers);
            history.gaps.extend(gaps.map(|gap| (folder.given_ms, gap)));
            history.grants.push(folder);
        }
        let live = history.look_at_the_disk();
        for step in history.by_path.values_mut().flat_map(|of_path| &mut of_path.steps) {
            let Some(file) = step.before.file() else { continue };
            let later = copies.get(&file.inode).into_iter().flatten().filter(|(time, _)| *time >= step.began_ns);
            step.before.contents = match (later.min_by_key(|(time, _)| *time), live.get(&file.inode)) {
                (Some((_, contents)), _) => contents.clone(),
                (None, Some(path)) => Contents::Live(path.clone()),
                (None, None) => Contents::Gone,
            };
        }
        Ok(history)
    }

    /// Gives a name for each file.
    fn look_at_the_disk(&mut self) -> HashMap<Inode, PathBuf> {
        let mut live = HashMap::new();
        for (path, of_path) in &mut self.by_path {
            of_path.steps.sort_by_key(|step| step.began_ns);
            match state_without_links(path) {
                Ok(state) => of_path.now.state = state,
                Err(fault) => of_path.fault = Some(fault),
            }
            if let Some(file) = of_path.now.file() {
                of_path.now.contents = Contents::Live(live.entry(file.inode).or_insert_with(|| path.clone()).clone());
            }
            let interrupted = of_path.steps.iter().filter(|step| step.progress == Progress::Undoing);
            for file in interrupted.filter_map(|step| step.before.file()) {
                let waiting = path.ancestors().map(|directory| crate::restore::waiting_place(directory, file.inode));
                let is_it =
                    |place: &PathBuf| matches!(State::read(place), Ok(Some(found)) if found.inode == file.inode);
                live.extend(waiting.skip(1).find(is_it).map(|place| (file.inode, place)));
            }
        }
        live
    }

    fn add(&mut self, entry: Entry) {
        let (grant, time_ns, path) = (self.grants.len(), entry.time_ns, entry.path().to_owned());
        let session = |mut ancestors: Vec<String>| Session {
            key: ancestors.drain(..ancestors.len().min(1)).collect(),
            ancestors,
        };
        if let Event::Missed { lineage, loss } = entry.event {
            return self.missed.push(Missed { grant, path, session: session(lineage), time_ns, loss });
        }
        if let Event::Shared { inode, fingerprint } = entry.event {
            return self.linked.entry((inode, fingerprint)).or_default().push(time_ns);
        }
        let version = |state| Version { state, contents: Contents::None };
        let new = || PathHistory { steps: Vec::new(), now: version(None), fault: None, holds: Vec::new() };
        let PathHistory { steps, holds, .. } = self.by_path.entry(path).or_insert_with(new);
        let mut mark = |since_ns, progress| {
            let marked = steps.iter_mut().filter(|step| step.grant == grant && step.began_ns >= since_ns);
            marked.filter(|step| step.progress != Progress::Undone).for_each(|step| step.progress = progress);
        };
        match entry.event {
            Event::Undoing { since_ns } => mark(since_ns, Progress::Undoing),
            Event::Undone { since_ns } => {
                mark(since_ns, Progress::Undone);
                holds.retain(|hold| hold.grant != grant);
            }
            Event::Held { supervisor } => holds.push(Hold { grant, supervisor, during_ns: time_ns..=u64::MAX }),
            Event::Released { supervisor } => {
                let own = holds.iter_mut().rev().filter(|hold| (hold.grant, hold.supervisor) == (grant, supervisor));
                for hold in own.take_while(|hold| *hold.during_ns.end() == u64::MAX) {
                    hold.during_ns = *hold.during_ns.start()..=time_ns;
                }
            }
            Event::Before { lineage, state } => steps.push(Step {
                grant,
                session: session(lineage),
                began_ns: time_ns,
                last_ns: time_ns,
                settled: state.clone(),
                before: version(state),
                expected: Vec::new(),
                is_unsettled: true,
                progress: Progress::Standing,
            }),
            // An `After` can come late, behind another session's `Before`.
            event => {
                let is_open = |step: &&mut Step| step.grant == grant && step.began_ns <= time_ns;
                let Some(step) = steps.iter_mut().rev().find(is_open).filter(|step| step.last_ns <= time_ns) else {
                    return;
                };
                (step.last_ns, step.is_unsettled) = (time_ns, matches!(event, Event::Again));
                match event {
                    Event::After(state) => (step.settled, step.expected) = (state, Vec::new()),
                    Event::Expected(lines) => step.expected.push((time_ns, lines)),
                    _ => {}
                }
            }
        }
    }

    /// Whether what was found at the step's path, at a later time, is the step's own work and nobody else's.
    pub(crate) fn is_work_of(&self, of_path: &PathHistory, step: &Step, found: &Version, found_ns: u64) -> bool {
        let fingerprint = State::fingerprint(found.state.as_ref());
        let is_expected = |&(time_ns, lines): &(u64, Option<u64>)| match (lines, found.file()) {
            (Some(lines), Some(_)) => {
                found.read().is_ok_and(|text| text.is_some_and(|text| sum_of_lines(&text) == lines))
            }
            (Some(_), None) => false,
            (None, file) => {
                file.is_none_or(|file| file.modified.0 <= (time_ns / 1_000_000_000 + TOOL_PATIENCE_SECONDS) as i64)
            }
        };
        let is_by_other_name = |file: &State| {
            let mut left = self.linked.get(&(file.inode, fingerprint)).into_iter().flatten();
            step.settled.as_ref().is_some_and(|settled| settled.inode == file.inode)
                && left.any(|time_ns| (step.began_ns..=found_ns).contains(time_ns))
        };
        step.is_unsettled
            || of_path.holds.iter().any(|hold| hold.grant == step.grant && hold.during_ns.contains(&found_ns))
            || fingerprint == State::fingerprint(step.settled.as_ref())
            || step.expected.iter().rev().take(2).any(is_expected)
            || found.file().is_some_and(is_by_other_name)
    }

    /// The paths that cannot be looked at.
    pub fn unseen(&self) -> impl Iterator<Item = &Path> {
        self.by_path.iter().filter(|(_, of_path)| of_path.fault.is_some()).map(|(path, _)| &**path)
    }

    /// The sessions that have changed this path.
    pub fn authors_of(&self, path: &Path) -> impl Iterator<Item = &Session> {
        self.by_path.get(path).into_iter().flat_map(|of_path| &of_path.steps).map(|step| &step.session)
    }
}

/// What lies behind a symlink that has taken a directory's place is another path.
fn state_without_links(path: &Path) -> io::Result<Option<State>> {
    match Pinned::name(path) {
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => {
            Ok(None)
        }
        name => State::read(&name?),
    }
}

/// Absolute, with no dots.
fn is_plain(path: &Path) -> bool {
    path.is_absolute() && path.components().skip(1).all(|component| matches!(component, Component::Normal(_)))
}

fn contents_of(folder: &GrantFolder, copy: Result<String, Loss>) -> io::Result<Contents> {
    Ok(match copy {
        Err(loss) => Contents::Lost(loss),
        Ok(name) if name.is_empty() => Contents::None,
        Ok(name) => {
            let path = folder.kept().join(name.replace('/', ""));
            let found = unless_barred(if_present(&path, path.symlink_metadata()))?.flatten();
            if found.is_some_and(|copy| copy.is_file()) { Contents::Kept(path) } else { Contents::Dropped }
        }
    })
}
