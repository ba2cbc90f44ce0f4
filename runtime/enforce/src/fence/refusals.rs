//! What the live fence has refused: kept for the message at a command's end, and logged with repeats folded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lane_guard_fence::best_effort;
use lane_guard_fence::live::{Scope, Unsupported};
use lane_guard_state::{ClosedReason, Event, EventKind, Log, Session};
use lane_guard_table::Lane;

use super::layer::Layer;
use super::quiet::ReportLevel;
use super::routing::Stopped;

const MAX_CAUSES_TOLD: usize = 5;
const MAX_PATHS_TOLD: usize = 3;
const MAX_NOTES_BYTES: usize = 64 << 10;
/// For inner fences. Past this the oldest is only in the log.
const MAX_REPORTS: usize = 64;
/// In one window each path gets one event, up to this many. The rest are counted, and logged when the window ends.
const MAX_PATHS_LOGGED: usize = 20;
const WINDOW: Duration = Duration::from_secs(60);

/// Starts a note that is told only if the command fails.
pub const ONLY_ON_FAILURE: char = '?';

/// Words a report for the command's standard error. It gives nothing for an empty one.
pub type Explain = fn(&Report) -> String;

#[derive(Default)]
pub struct Report {
    pub refused: Vec<Refused>,
    /// There were refusals for still other causes.
    pub has_more: bool,
    pub stopped: Vec<Stopped>,
    pub unsupported: BTreeSet<Unsupported>,
    /// A program that ran although what it would write could not be found out first, and why not.
    pub unchecked: Option<(String, String)>,
    /// Finished lines about daemons and the record.
    pub notes: Vec<String>,
}

/// The writes that were refused for one cause.
#[derive(Clone)]
pub struct Refused {
    pub blocker: Blocker,
    pub paths: Vec<PathBuf>,
    /// How many refusals were of other paths.
    pub unlisted: u64,
    /// The program that was not started, because it would have written them.
    pub program: Option<String>,
    /// Of the fence that refused them.
    pub table: PathBuf,
    pub needs_root: bool,
    pub session: Session,
    /// The next run will have another session, unless it is given this one.
    pub is_new_session: bool,
}

#[derive(Clone, PartialEq)]
pub enum Blocker {
    Lane(Lane, ClosedReason),
    OwnFile,
    StartUpFile,
    /// Nothing could be decided.
    Fault(String),
}

impl Report {
    fn add_stopped(&mut self, new: Stopped) {
        if self.stopped.len() < MAX_CAUSES_TOLD && self.stopped.iter().all(|old| old.routed.route != new.routed.route) {
            self.stopped.push(new);
        }
    }

    pub(super) fn add(&mut self, new: Refused) {
        let has_room = self.refused.len() < MAX_CAUSES_TOLD;
        match self.refused.iter_mut().find(|known| known.blocker == new.blocker && known.program == new.program) {
            Some(known) => {
                known.unlisted += new.unlisted;
                for path in new.paths {
                    match known.paths.len() {
                        _ if known.paths.contains(&path) => {}
                        ..MAX_PATHS_TOLD => known.paths.push(path),
                        _ => known.unlisted += 1,
                    }
                }
            }
            None if has_room => self.refused.push(new),
            None => self.has_more = true,
        }
    }
}

#[derive(Default)]
struct Pending {
    told: Report,
    doubtful: Report,
    notes: Option<File>,
}

impl Pending {
    fn read_notes(&self, notes: &mut Vec<String>, has_failed: bool) {
        let mut text = vec![0; if self.notes.is_some() { MAX_NOTES_BYTES } else { 0 }];
        let length = self.notes.as_ref().map_or(0, |file| file.read_at(&mut text, 0).unwrap_or(0));
        for line in String::from_utf8_lossy(&text[..length]).split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            let line = line.strip_prefix(ONLY_ON_FAILURE).filter(|_| has_failed).unwrap_or(line);
            if !line.starts_with(ONLY_ON_FAILURE)
                && notes.len() < MAX_CAUSES_TOLD
                && !notes.iter().any(|known| known == line)
            {
                notes.push(line.into());
            }
        }
    }
}

pub struct Refusals {
    pending: BTreeMap<Scope, Pending>,
    log: Log,
    /// The events of this window, each with the repeats that have not been logged yet in its `count`.
    folded: Vec<Event>,
    window_start: Instant,
}

impl Refusals {
    pub fn new(state: &Path) -> Refusals {
        Refusals { pending: BTreeMap::new(), log: Log::new(state), folded: Vec::new(), window_start: Instant::now() }
    }

    pub fn add(&mut self, scope: Scope, refused: Refused, level: ReportLevel) {
        match level {
            ReportLevel::Quiet => {}
            ReportLevel::Doubtful => self.pending(scope).doubtful.add(refused),
            ReportLevel::Told => {
                self.fold(event_for(&refused));
                self.pending(scope).told.add(refused);
            }
        }
    }

    /// That is worth telling only if a write is then refused.
    pub fn add_unchecked(&mut self, scope: Scope, program: String, cause: String) {
        self.pending(scope).told.unchecked = Some((program, cause));
    }

    pub fn add_stopped(&mut self, scope: Scope, stopped: Stopped) {
        self.pending(scope).told.add_stopped(stopped);
    }

    pub fn add_unsupported(&mut self, scope: Scope, work: Unsupported) {
        self.pending(scope).told.unsupported.insert(work);
    }

    /// Where the supervisor and its relays write lines for the end of this scope's command.
    #[cfg(target_os = "linux")]
    pub fn notes(&mut self, scope: Scope) -> std::io::Result<File> {
        use rustix::fs::{MemfdFlags, OFlags, fcntl_setfl, memfd_create};
        let notes = &mut self.pending(scope).notes;
        let file = notes.take().map_or_else(|| memfd_create("notes", MemfdFlags::CLOEXEC).map(File::from), Ok)?;
        fcntl_setfl(&file, OFlags::APPEND)?;
        notes.insert(file).try_clone()
    }

    /// The time is ours, so that a fenced process cannot put an event into the past.
    pub fn log_for_hook(&mut self, event: Event) {
        let Event { kind, lane, session, tool, path, detail, .. } = event;
        best_effort(self.log.append(Event { lane, session, tool, path, ..Event::now(kind, detail) }));
    }

    pub fn take_report(&mut self, scope: Scope, has_failed: bool) -> Report {
        let mut pending = self.pending.remove(&scope).unwrap_or_default();
        let mut told = std::mem::take(&mut pending.told);
        pending.read_notes(&mut told.notes, has_failed);
        // What inner fences have left untold came from their background jobs, or their fronts were killed.
        for (_, inner) in self.pending.extract_if(.., |_, _| scope == 0) {
            inner.read_notes(&mut told.notes, false);
            inner.told.refused.into_iter().for_each(|refused| told.add(refused));
            inner.told.stopped.into_iter().for_each(|stopped| told.add_stopped(stopped));
            told.unsupported.extend(inner.told.unsupported);
        }
        for refused in pending.doubtful.refused.into_iter().filter(|_| has_failed) {
            self.fold(event_for(&refused));
            told.add(refused);
        }
        self.flush();
        told
    }

    /// Logs the repeats. A log that cannot be written changes no decision.
    pub fn flush(&mut self) {
        for event in self.folded.drain(..).filter(|event| event.count.is_some()) {
            best_effort(self.log.append(Event { time_ms: lane_guard_state::wall_ms(), ..event }));
        }
        self.window_start = Instant::now();
    }

    fn pending(&mut self, scope: Scope) -> &mut Pending {
        if self.pending.len() > MAX_REPORTS {
            let oldest = self.pending.keys().copied().find(|scope| *scope != 0);
            oldest.and_then(|oldest| self.pending.remove(&oldest));
        }
        self.pending.entry(scope).or_default()
    }

    pub fn fold(&mut self, mut event: Event) {
        if self.window_start.elapsed() > WINDOW {
            self.flush();
        }
        let position = |folded: &[Event], event: &Event| {
            let key = |event: &'_ Event| {
                (event.lane.clone(), event.path.clone(), event.session.clone(), event.detail.clone())
            };
            let wanted = key(event);
            folded.iter().position(|known| known.path == event.path && key(known) == wanted)
        };
        let mut known = position(&self.folded, &event);
        let is_new_lane = || self.folded.iter().all(|known| known.lane != event.lane);
        if known.is_none() && self.folded.len() >= MAX_PATHS_LOGGED && !is_new_lane() {
            event.path = None;
            known = position(&self.folded, &event).or_else(|| {
                self.folded.push(event.clone());
                Some(self.folded.len() - 1)
            });
        }
        match known {
            Some(index) => *self.folded[index].count.get_or_insert(0) += 1,
            None => {
                best_effort(self.log.append(event.clone()));
                self.folded.push(event);
            }
        }
        if self.folded.len() > MAX_PATHS_LOGGED * 10 {
            self.flush();
        }
    }
}

pub fn event_for_daemon(layers: &[Layer], address: &str) -> Event {
    let session = layers.last().and_then(|layer| layer.session.as_ref()).filter(|session| !session.key.is_empty());
    let (session, tool) = (session.map(|session| session.key.clone()), Some("fence".into()));
    Event { session, tool, path: Some(address.into()), ..Event::now(EventKind::Deny, "daemon") }
}

pub fn event_for(refused: &Refused) -> Event {
    let (lane, detail) = match &refused.blocker {
        Blocker::Lane(lane, _) => (Some(lane.name.clone()), "closed-lane"),
        Blocker::OwnFile | Blocker::StartUpFile => (None, "own-file"),
        Blocker::Fault(fault) => (None, fault.as_str()),
    };
    Event {
        lane,
        session: Some(refused.session.key.clone()).filter(|key| !key.is_empty()),
        tool: Some("fence".into()),
        path: refused.paths.first().map(|path| path.to_string_lossy().into_owned()),
        ..Event::now(EventKind::Deny, detail)
    }
}
