//! Hands the supervisor's operations in open lanes to the recorder.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use lane_guard_disk::{Entry, ResolvedPath};
use lane_guard_fence::best_effort;
use lane_guard_fence::live::{Existing, Operation};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::authority::locked;
use crate::judging::AffectedPaths;
use crate::record::{Author, Effect, PendingChange, Recorder};

/// How long the journal may lag behind in what a command has left.
const LAG: Duration = Duration::from_millis(100);
/// Between two looks at what has been closed, which in a burst of calls those calls find out by themselves.
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Recording {
    recorder: Mutex<Recorder>,
    /// Started by the first change that is recorded.
    flusher: OnceLock<Option<Thread>>,
    has_news: AtomicBool,
}

impl Recording {
    /// Whether an operation that has just been allowed may change something in an open lane.
    pub fn concerns(affected: AffectedPaths, operation: Operation) -> bool {
        let reaches_further = match operation {
            Operation::Move { entry, .. } => *entry == Entry::Directory,
            Operation::Write { file, .. } | Operation::SetAttribute(file) => is_known_by_other_names(file),
            _ => false,
        };
        affected.judge.has_met_grant() || reaches_further && affected.judge.has_any_grant()
    }

    pub fn before(
        &self,
        affected: AffectedPaths,
        lineage: &[String],
        operation: Operation,
        change: &mut PendingChange,
    ) {
        let author = Author { judge: affected.judge, lineage };
        let mut record = |path: &ResolvedPath, effect| locked(&self.recorder).before(author, path, effect, change);
        let is_granted = |path: &ResolvedPath| affected.judge.grants_at(path).is_ok_and(|grants| !grants.is_empty());
        let name_in_lane = |file: &Existing| match file.entry {
            Entry::File { id, .. } if is_known_by_other_names(file) && !file.path.as_ref().is_some_and(is_granted) => {
                affected.granted_name(id, file.path.as_ref()).unwrap_or_default()
            }
            _ => file.path.clone(),
        };
        match operation {
            Operation::Create { path, .. } => record(path, Effect::Touched),
            Operation::Write { file, .. } | Operation::Append(file) => {
                name_in_lane(file).iter().for_each(|path| record(path, Effect::Overwritten));
            }
            Operation::SetAttribute(file) | Operation::Link(file) => {
                name_in_lane(file).iter().for_each(|path| record(path, Effect::Touched));
            }
            Operation::Remove { path, .. } => record(path, Effect::Unlinked),
            // What changes below the file system cannot be told by path.
            Operation::WriteVolume(_) => {}
            Operation::Move { from, to, .. } => {
                record(from, Effect::Moved(to));
                record(to, Effect::Unlinked);
            }
        }
    }

    pub fn after(&'static self, change: PendingChange, is_writing: bool) {
        locked(&self.recorder).after(change, is_writing);
        if !self.has_news.swap(true, SeqCst) {
            let start = || thread::Builder::new().stack_size(256 << 10).spawn(|| self.flush_periodically());
            // Without it the journal is brought up to date when the command ends.
            self.flusher
                .get_or_init(|| start().ok().map(|flusher| flusher.thread().clone()))
                .iter()
                .for_each(Thread::unpark);
        }
    }

    /// Notes what is closed, and writes what has waited. It has the signals blocked that its worker has.
    fn flush_periodically(&self) {
        let mut flushed = Instant::now();
        loop {
            let mut recorder = locked(&self.recorder);
            recorder.settle_closed();
            if flushed.elapsed() >= LAG {
                recorder.flush();
                flushed = Instant::now();
            }
            let (closings, is_idle) = (recorder.closings(), !recorder.has_unwritten());
            self.has_news.store(!is_idle, SeqCst);
            drop(recorder);
            match closings {
                Some(closings) => {
                    let source = &mut [PollFd::new(&closings, PollFlags::IN)];
                    best_effort(poll(source, Timespec::try_from(LAG).ok().as_ref()));
                }
                None if is_idle => thread::park(),
                None => {}
            }
            thread::sleep(PAUSE);
        }
    }

    /// A command has ended. Gives what its user must be told.
    pub fn flush(&self) -> Option<String> {
        let mut recorder = locked(&self.recorder);
        recorder.flush();
        recorder.take_warning()
    }

    pub fn finish(&self) {
        locked(&self.recorder).finish();
    }
}

fn is_known_by_other_names(file: &Existing) -> bool {
    matches!(file.entry, Entry::File { links, .. } if links > 1 || file.path.is_none())
}
