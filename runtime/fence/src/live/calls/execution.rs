//! An `execve` as its caller sees it, for a judge that screens programs by their files.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::io::{Errno, Result};

use super::super::caller::Caller;
use super::super::lookup::Held;
use super::At;
use crate::execution::{Execution, ProgramFile};

pub(super) struct Execve<'a> {
    pub caller: &'a mut Caller,
    pub at: At,
    /// The `AT_` flags.
    pub flags: i32,
    /// The lists of arguments and variables.
    pub lists: [u64; 2],
}

/// `None` for the errors that the kernel will give too, and for a caller that is hidden from us.
fn unless_unreachable<T>(outcome: Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG | Errno::FAULT | Errno::BADF) => Ok(None),
        Err(Errno::ACCESS | Errno::PERM) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

impl Execve<'_> {
    fn open(&mut self, directory: i32, path: &[u8], flags: i32) -> io::Result<Option<ProgramFile>> {
        let held = Held::at(self.caller, directory, path, flags);
        self.caller.act_as_supervisor()?;
        let Some(held) = unless_unreachable(held)? else { return Ok(None) };
        let door = PathBuf::from(format!("/proc/self/fd/{}", held.handle.as_raw_fd()));
        // A path can be too long for the kernel to tell.
        let last_name = || held.place.as_ref().map(|place| OsStr::from_bytes(place.name()).into());
        let real = door.read_link().or_else(|cause| last_name().ok_or(cause))?;
        ProgramFile::open(OsStr::from_bytes(path), real, &door)
    }

    fn strings(&mut self, list: u64) -> io::Result<Vec<OsString>> {
        let strings = self.caller.strings(list);
        self.caller.act_as_supervisor()?;
        Ok(strings?)
    }
}

impl Execution for Execve<'_> {
    fn program(&mut self) -> io::Result<Option<ProgramFile>> {
        let Some(path) = unless_unreachable(self.caller.path(self.at.path))? else { return Ok(None) };
        self.open(self.at.directory, &path, self.flags)
    }

    fn find(&mut self, path: &OsStr) -> io::Result<Option<ProgramFile>> {
        self.open(libc::AT_FDCWD, path.as_bytes(), 0)
    }

    fn arguments(&mut self) -> io::Result<Vec<OsString>> {
        self.strings(self.lists[0])
    }

    fn environment(&mut self) -> io::Result<Vec<OsString>> {
        self.strings(self.lists[1])
    }
}
