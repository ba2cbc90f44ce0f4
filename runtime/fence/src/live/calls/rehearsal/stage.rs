//! Serves the calls of one rehearsed command, and keeps track of where its processes stand in the overlay.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use lane_guard_disk::{Entry, LastLink, ResolvedPath};
use rustix::fs::{FileType, Mode, OFlags, open, readlink};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::super::super::caller::Caller;
use super::super::super::filter::ARCHITECTURE;
use super::super::super::listener::{Listener, Notification, Reply};
use super::super::execution::Execve;
use super::super::{At, Call, table};
use super::overlay::OverlayEntry;
use super::{Rehearsal, reads};
use crate::launch::{Change, Observer};

/// A real directory, whose descriptor is given out for one that only the overlay has.
const STAND_IN: &str = "/proc/sys/fs";

#[derive(Clone)]
pub struct Directory {
    pub path: ResolvedPath,
    /// The kernel has the process, or the descriptor, in that same directory.
    is_real: bool,
}

pub struct RehearsedCall<'a> {
    pub rehearsal: &'a mut Rehearsal,
    pub observer: &'a mut dyn Observer,
    pub caller: Caller,
    /// The command's standard input, while it is still to be filled.
    pub input: Option<File>,
    /// What each thread has yet to be given of a directory, last name first.
    pub listings: HashMap<(Pid, ResolvedPath), Vec<(OsString, FileType)>>,
    /// Why the rehearsal cannot go on.
    pub failure: Option<io::Error>,
    listener: &'a Listener,
    call: u64,
    processes: HashMap<Pid, Pid>,
    working_directories: HashMap<Pid, Directory>,
    stand_ins: HashMap<(Pid, i32), ResolvedPath>,
    /// A directory, as this thread has spelled it.
    untouched: Option<(Pid, Vec<u8>)>,
}

pub fn last_link(follows: bool) -> LastLink {
    if follows { LastLink::Follow } else { LastLink::Keep }
}

impl<'a> RehearsedCall<'a> {
    pub fn new(
        rehearsal: &'a mut Rehearsal,
        observer: &'a mut dyn Observer,
        listener: &'a Listener,
        input: File,
    ) -> Self {
        RehearsedCall {
            caller: Caller::new(rehearsal.callers),
            rehearsal,
            observer,
            input: Some(input),
            listings: HashMap::new(),
            failure: None,
            listener,
            call: 0,
            processes: HashMap::new(),
            working_directories: HashMap::new(),
            stand_ins: HashMap::new(),
            untouched: None,
        }
    }

    pub fn serve(&mut self, notification: &Notification) -> Result<Reply> {
        self.call = notification.id;
        self.caller.begin(Pid::from_raw(notification.pid as i32).ok_or(Errno::SRCH)?)?;
        let libc::seccomp_data { nr, args, arch: ARCHITECTURE, .. } = notification.data else {
            return Err(Errno::NOSYS);
        };
        let read = reads::decode(nr, args);
        self.untouched.take_if(|_| !matches!(read, Some(reads::Read::Status(..))));
        match read {
            Some(call) => self.read(call),
            None => match table::decode(nr, args).ok_or(Errno::NOSYS)? {
                Call::Execute(at, flags, lists) => {
                    let allowed =
                        self.observer.allows_program(&mut Execve { caller: &mut self.caller, at, flags, lists });
                    if self.unless_failed(allowed)? { Ok(Reply::Continue) } else { Err(Errno::PERM) }
                }
                call => self.write(call),
            },
        }
    }

    pub fn note(&mut self, change: Change) -> Result<()> {
        let noted = self.observer.note(self.caller.id_in_proc.as_raw_pid() as u32, change);
        self.unless_failed(noted)
    }

    /// For a fault of ours, which must not pass for the command's own failure.
    pub fn unless_failed<T>(&mut self, result: io::Result<T>) -> Result<T> {
        result.map_err(|failure| {
            self.failure = Some(failure);
            Errno::IO
        })
    }

    pub fn locate(&mut self, at: At, last: LastLink) -> Result<Option<OverlayEntry>> {
        let path = self.caller.path(at.path)?;
        self.locate_path(at.directory, &path, last)
    }

    pub fn locate_path(&mut self, base: i32, path: &[u8], last: LastLink) -> Result<Option<OverlayEntry>> {
        let base = match path.first() {
            None => return Err(Errno::NOENT),
            Some(b'/') => Directory { path: ResolvedPath::root(), is_real: true },
            Some(_) => self.directory_of(base)?,
        };
        let found_at = self.rehearsal.overlay.find(&base.path, Path::new(OsStr::from_bytes(path)), last)?;
        Ok(found_at.map(|found_at| OverlayEntry { is_untouched: found_at.is_untouched && base.is_real, ..found_at }))
    }

    /// Most calls look at one name after another in the same directory, so the last one that was found is remembered.
    pub fn is_in_untouched_directory(&mut self, base: i32, path: &[u8]) -> Result<bool> {
        let (directory, name) = path.split_at(path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1));
        if base != libc::AT_FDCWD || directory.is_empty() || matches!(name, b"" | b"." | b"..") {
            return Ok(false);
        }
        let thread = self.caller.thread;
        if !self.untouched.as_ref().is_some_and(|(asker, known)| *asker == thread && known == directory) {
            let found_at = self.locate_path(base, directory, LastLink::Follow)?;
            let is_untouched = |found_at: OverlayEntry| {
                found_at.is_untouched && !self.rehearsal.overlay.has_changes_below(&found_at.path)
            };
            self.untouched = found_at.is_some_and(is_untouched).then(|| (thread, directory.to_vec()));
        }
        Ok(self.untouched.is_some())
    }

    pub fn check_exists(&mut self, found_at: &OverlayEntry) -> Result<()> {
        match found_at.entry {
            Entry::Missing => self.rehearsal.overlay.check_directory_of(&found_at.path).and(Err(Errno::NOENT)),
            _ => Ok(()),
        }
    }

    pub fn hand_over(&self, file: &OwnedFd, flags: OFlags) -> Result<i32> {
        self.listener.give(self.call, file.as_fd(), None, flags.contains(OFlags::CLOEXEC))
    }

    pub fn open_directory(&mut self, path: ResolvedPath, flags: OFlags) -> Result<Reply> {
        let number = self.hand_over(&open(STAND_IN, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?, flags)?;
        let process = self.process()?;
        self.stand_ins.insert((process, number), path);
        Ok(Reply::Value(number.into()))
    }

    pub fn enter(&mut self, found_at: OverlayEntry) -> Result<Reply> {
        self.check_exists(&found_at)?;
        if found_at.entry != Entry::Directory {
            return Err(Errno::NOTDIR);
        }
        let process = self.process()?;
        self.working_directories.insert(process, Directory { path: found_at.path, is_real: found_at.is_untouched });
        Ok(if found_at.is_untouched { Reply::Continue } else { Reply::Value(0) })
    }

    pub fn directory_of(&mut self, descriptor: i32) -> Result<Directory> {
        if descriptor == libc::AT_FDCWD {
            return self.working_directory();
        }
        let (real, process) = (self.real_directory(&format!("fd/{descriptor}"))?, self.process()?);
        let shown = self.stand_ins.get(&(process, descriptor)).filter(|_| real.path.as_os_str() == STAND_IN);
        Ok(shown.map_or(real, |path| Directory { path: path.clone(), is_real: false }))
    }

    /// A new process is where the kernel says, unless its parent stands where the kernel could not follow.
    pub fn working_directory(&mut self) -> Result<Directory> {
        let process = self.process()?;
        if let Some(known) = self.working_directories.get(&process) {
            return Ok(known.clone());
        }
        let parent = Pid::from_raw(self.caller.status()?.parent);
        let inherited = parent.and_then(|parent| self.working_directories.get(&parent)).filter(|of| !of.is_real);
        let directory = inherited.cloned().map_or_else(|| self.real_directory("cwd"), Ok)?;
        self.working_directories.insert(process, directory.clone());
        Ok(directory)
    }

    fn real_directory(&self, link: &str) -> Result<Directory> {
        let path = readlink(format!("/proc/{}/{link}", self.caller.id_in_proc), Vec::new()).map_err(|_| Errno::BADF)?;
        let path = Some(PathBuf::from(OsString::from_vec(path.into_bytes()))).filter(|path| path.is_absolute());
        Ok(Directory { path: ResolvedPath::from_kernel(path.ok_or(Errno::NOTDIR)?), is_real: true })
    }

    fn process(&mut self) -> Result<Pid> {
        if let Some(process) = self.processes.get(&self.caller.thread) {
            return Ok(*process);
        }
        let process = self.caller.status()?.process;
        self.processes.insert(self.caller.thread, process);
        Ok(process)
    }
}
