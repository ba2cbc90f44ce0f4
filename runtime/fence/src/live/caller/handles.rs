//! Copies of callers' descriptors. Taking one through a thread's handle is four times quicker than through `/proc`.

use std::os::fd::OwnedFd;

use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdGetfdFlags, pidfd_getfd};

use super::super::proc_ids::open_thread;

const MAX_HANDLES: usize = 4;

#[derive(Default)]
pub struct ThreadHandles {
    known: Vec<(Pid, OwnedFd)>,
    /// The kernel is too old, or a sandbox does not allow it.
    is_refused: bool,
}

impl ThreadHandles {
    /// `None` if it must be done another way.
    pub fn copy(&mut self, thread: Pid, number: i32) -> Option<Result<OwnedFd>> {
        let copy = |handle: &OwnedFd| pidfd_getfd(handle, number, PidfdGetfdFlags::empty());
        let mut copied = self.known.iter().find(|(known, _)| *known == thread).map(|(_, handle)| copy(handle));
        // A handle stays with its thread, whose id may have gone to another.
        if !self.is_refused && matches!(copied, None | Some(Err(Errno::SRCH))) {
            self.known.retain(|(known, _)| *known != thread);
            self.known.truncate(MAX_HANDLES - 1);
            copied = Some(open_thread(thread).and_then(|handle| copy(&self.known.insert_mut(0, (thread, handle)).1)));
        }
        match copied? {
            copied @ (Ok(_) | Err(Errno::BADF | Errno::SRCH)) => Some(copied),
            Err(_) => {
                (self.known, self.is_refused) = (Vec::new(), true);
                None
            }
        }
    }
}
