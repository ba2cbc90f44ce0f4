//! The ids under which `/proc` lists threads. A sandbox may give us a process namespace and no `/proc` to match.

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;

use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, getpid, pidfd_open};

use super::listener::errno_of;

/// As of Linux 6.9.
pub fn open_thread(thread: Pid) -> Result<OwnedFd> {
    pidfd_open(thread, PidfdFlags::from_bits_retain(libc::PIDFD_THREAD))
}

pub fn id_in_proc(thread: Pid) -> Result<Pid> {
    static ARE_OURS: OnceLock<Result<bool>> = OnceLock::new();
    let compare = || Ok(rustix::fs::readlink(c"/proc/self", Vec::new())?.as_bytes() == getpid().to_string().as_bytes());
    if (*ARE_OURS.get_or_init(compare))? {
        return Ok(thread);
    }
    let handle = open_thread(thread)?;
    let information = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", handle.as_raw_fd()));
    let information = information.map_err(|error| errno_of(&error))?;
    let id = information.lines().find_map(|line| line.strip_prefix("Pid:")?.trim().parse().ok());
    id.and_then(|id: i32| Pid::from_raw(id.max(0))).ok_or(Errno::SRCH)
}
