//! Keeps a caller and its worker on one processor while a descriptor is handed over.
//!
//! A call and its answer pass the processor from hand to hand, but the kernel wakes each in the ordinary way to
//! install a descriptor. It then picks an idle processor, and waking that costs more than all the rest of an `open`.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::best_effort;

/// The caller is asleep for as long as this lasts, so it never runs, or starts anything, with the narrower set.
pub struct Pinned {
    thread: Pid,
    allowed: CpuSet,
    only: CpuSet,
}

impl Pinned {
    /// `None` if that is not possible or not needed.
    pub fn here(thread: Pid) -> Option<Pinned> {
        let (allowed, processor) = (sched_getaffinity(Some(thread)).ok()?, sched_getcpu());
        if processor >= CpuSet::MAX_CPU || !allowed.is_set(processor) || allowed.count() == 1 {
            return None;
        }
        let mut only = CpuSet::new();
        only.set(processor);
        sched_setaffinity(Some(thread), &only).ok().map(|()| Pinned { thread, allowed, only })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // What the owner has set meanwhile stays.
        if !sched_getaffinity(Some(self.thread)).is_ok_and(|now| now != self.only) {
            best_effort(sched_setaffinity(Some(self.thread), &self.allowed));
        }
    }
}
