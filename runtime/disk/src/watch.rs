//! Learns in one system call that none of many directories has changed.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::io::{Errno, read};

/// The kernel queues an event before the call that caused it returns, so a quiet watch is never behind.
pub struct Watch(OwnedFd);

impl Watch {
    /// Whether nothing has happened since this was last asked.
    pub fn is_quiet(&self) -> bool {
        let mut events = [0; 4096];
        let first = read(&self.0, &mut events);
        while first.is_ok() && read(&self.0, &mut events).is_ok_and(|length| length > events.len() / 2) {}
        first == Err(Errno::AGAIN)
    }
}

#[cfg(target_os = "linux")]
impl Watch {
    /// `None` if the system has no watch to spare.
    pub fn new() -> Option<Watch> {
        use rustix::fs::inotify::{CreateFlags, init};
        init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map(Watch).ok()
    }

    /// False if a change to the directory's names or modes could go unnoticed, as one made by another machine would.
    #[must_use]
    pub fn add(&self, directory: &Path) -> bool {
        use crate::volume::Volume;
        use rustix::fs::inotify::{WatchFlags as On, add_watch};
        let changes = On::CREATE | On::DELETE | On::MOVE | On::ATTRIB | On::DELETE_SELF | On::MOVE_SELF;
        matches!(Volume::of(directory), Ok(Some(Volume::Native | Volume::Unix { is_local: true })))
            && add_watch(&self.0, directory, changes | On::ONLYDIR | On::DONT_FOLLOW).is_ok()
    }
}

#[cfg(not(target_os = "linux"))]
impl Watch {
    pub fn new() -> Option<Watch> {
        None
    }

    pub fn add(&self, _: &Path) -> bool {
        false
    }
}
