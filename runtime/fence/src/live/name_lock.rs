//! Keeps a directory from moving between the judgement of a name in it and the making of that name.
//!
//! Otherwise one thread could create `x/secret` while another renames `x` to where `secret` is closed, each judged
//! harmless. So whoever adds a name shares this lock, and the rare rename to such a place holds it alone. It is a file
//! lock, because the other thread may belong to another command, with another supervisor.

use std::fs::File;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::{Errno, Result, retry_on_intr};

use crate::best_effort;

#[must_use]
pub struct NameLock(Rc<File>);

impl NameLock {
    pub fn shared(file: Rc<File>) -> Result<NameLock> {
        retry_on_intr(|| flock(&file, FlockOperation::LockShared)).map(|()| NameLock(file))
    }

    /// `None` if others keep it for too long, as a call on a stalled mount does.
    pub fn exclusive(file: Rc<File>, patience: Duration) -> Result<Option<NameLock>> {
        let start = Instant::now();
        loop {
            match flock(&file, FlockOperation::NonBlockingLockExclusive) {
                Err(Errno::WOULDBLOCK) if start.elapsed() > patience => return Ok(None),
                Err(Errno::WOULDBLOCK) => std::thread::sleep(start.elapsed() / 8),
                locked => return locked.map(|()| Some(NameLock(file))),
            }
        }
    }
}

impl Drop for NameLock {
    fn drop(&mut self) {
        best_effort(flock(&self.0, FlockOperation::Unlock));
    }
}
