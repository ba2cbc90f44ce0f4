//! Keeps a directory from moving between the judgement of a name in it and the making of that name.
//!
//! Otherwise one thread could create `x/secret` while another renames `x` to where `secret` is closed, each judged
//! harmless. So whoever adds a name shares this lock, and the rare rename to such a place holds it alone. It is a file
//! lock for each volume, because the other thread may belong to another command, with another supervisor.

use std::fs::File;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::{Errno, Result, retry_on_intr};

use crate::best_effort;

/// A gate and the lock itself. Whoever waits to be alone shuts the gate, or a stream of sharers would never leave a gap.
pub type LockFiles = Rc<[File; 2]>;
const MAX_PAUSE: Duration = Duration::from_millis(1);
const GATE: usize = 0;
const LOCK: usize = 1;

#[must_use]
pub struct NameLock(LockFiles, usize);

impl NameLock {
    pub fn shared(files: LockFiles) -> Result<NameLock> {
        let share = |which: usize| {
            retry_on_intr(|| flock(&files[which], FlockOperation::LockShared))
                .map(|()| NameLock(Rc::clone(&files), which))
        };
        let _gate = share(GATE)?;
        share(LOCK)
    }

    /// `None` if others keep it for too long, as a call on a stalled mount does.
    pub fn exclusive(files: LockFiles, patience: Duration) -> Result<Option<NameLock>> {
        let start = Instant::now();
        let take = |which: usize| loop {
            match flock(&files[which], FlockOperation::NonBlockingLockExclusive) {
                Err(Errno::WOULDBLOCK) if start.elapsed() > patience => return Ok(None),
                Err(Errno::WOULDBLOCK) => std::thread::sleep(MAX_PAUSE.min(start.elapsed() / 8)),
                locked => return locked.map(|()| Some(NameLock(Rc::clone(&files), which))),
            }
        };
        let Some(_gate) = take(GATE)? else { return Ok(None) };
        take(LOCK)
    }
}

impl Drop for NameLock {
    fn drop(&mut self) {
        best_effort(flock(&self.0[self.1], FlockOperation::Unlock));
    }
}
