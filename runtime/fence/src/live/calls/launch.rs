//! `execve`, at which a judge can hold a program, or refuse it.
#![expect(unsafe_code, reason = "a child's groups and signal mask can only be set between `fork` and `exec`")]

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lane_guard_disk::FileId;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, MemfdFlags, Mode, OFlags, memfd_create, open, openat, readlinkat};
use rustix::io::{Errno, Result};
use rustix::net::{RecvFlags, recv};
use rustix::path::DecInt;
use rustix::pipe::{SpliceFlags, tee};
use rustix::process::Pid;

use super::super::caller::Identity;
use super::super::file_status::status_of;
use super::super::listener::{Reply, errno_of};
use super::super::lookup::Held;
use super::super::processes::{reaping, signals};
use super::execution::Execve;
use super::{At, REFUSED, Server};
use crate::launch::{Admission, Launch, Waiting};

/// A program that ends without a trapped call is never asked about again.
const MAX_STARTING: usize = 1024;
const MAX_INPUT_LENGTH: usize = 1 << 30;
const CHUNK_LENGTH: usize = 64 << 10;
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// Whoever answers may be waiting for a question, and may never close the stream.
const WAIT_FOR_FIRST_ANSWER: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
const WAIT_FOR_LAST_ANSWER: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

/// The programs that the judge wants to be asked about once they have started.
#[derive(Default)]
pub struct Starting(Mutex<VecDeque<(Pid, FileId, Launch)>>);

impl Starting {
    fn list(&self) -> MutexGuard<'_, VecDeque<(Pid, FileId, Launch)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Server {
    /// What is wrong with the call is left for the kernel to say.
    pub(super) fn execute(&mut self, at: At, flags: i32, [arguments, environment]: [u64; 2]) -> Result<Reply> {
        self.caller.act_as_supervisor()?;
        let execution = &mut Execve { caller: &mut self.caller, at, flags, lists: [arguments, environment] };
        if !self.judge.allows_program(self.origin, execution).map_err(|error| errno_of(&error))? {
            let process =
                &mut Process { shared: self.shared, caller: &mut self.caller, call: self.id, has_started: false };
            self.judge.note_refused_program(self.origin, process);
            return Err(Errno::PERM);
        }
        let Ok(Some((file, launch))) = self.launch_to_hold(at, flags, arguments, environment) else {
            return Ok(Reply::Continue);
        };
        if self.admit(&launch, false)? == Admission::OnceStarted {
            let process = self.caller.status()?.process;
            let mut starting = self.shared.starting.list();
            starting.truncate(MAX_STARTING - 1);
            starting.push_front((process, file, launch));
        }
        Ok(Reply::Continue)
    }

    /// Comes before every call.
    pub(super) fn hold_if_just_started(&mut self) -> Result<()> {
        let mut starting = self.shared.starting.list();
        let index = starting.iter().position(|(process, ..)| *process == self.caller.id_in_proc);
        let Some((_, file, launch)) = index.and_then(|index| starting.remove(index)) else { return Ok(()) };
        drop(starting);
        // Otherwise `execve` has failed, or the file is a script.
        let running = self.caller.open_in_proc(format_args!("exe"), OFlags::PATH);
        if running.and_then(|running| status_of(&running, b"")).is_ok_and(|running| running.id == file) {
            self.admit(&launch, true)?;
        }
        Ok(())
    }

    fn admit(&mut self, launch: &Launch, has_started: bool) -> Result<Admission> {
        self.caller.act_as_supervisor()?;
        let process = &mut Process { shared: self.shared, caller: &mut self.caller, call: self.id, has_started };
        match self.judge.admit(self.origin, launch, process) {
            Admission::Refused => Err(REFUSED),
            admission => Ok(admission),
        }
    }

    fn launch_to_hold(
        &mut self,
        at: At,
        flags: i32,
        arguments: u64,
        environment: u64,
    ) -> Result<Option<(FileId, Launch)>> {
        let path = self.caller.path(at.path)?;
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let file = Held::at(&mut self.caller, at.directory, &path, flags)?;
        let names = [name, file.place.as_ref().map_or(name, |place| place.name())];
        if !names.iter().any(|name| self.judge.pauses_program(OsStr::from_bytes(name))) {
            return Ok(None);
        }
        let directory = self.caller.descriptor(libc::AT_FDCWD)?;
        let (arguments, environment) = (self.caller.strings(arguments)?, self.caller.strings(environment)?);
        self.caller.act_as_supervisor()?;
        let path_of = |handle: &OwnedFd| {
            let path = readlinkat(&self.shared.descriptors, DecInt::from_fd(handle), Vec::new());
            path.map(|path| OsString::from_vec(path.into_bytes()))
        };
        // No other process can enter a directory that has been removed, and `git -C` works all the same.
        let directory = if status_of(&directory, b"")?.links == 0 { "/".into() } else { path_of(&directory)? };
        let name = OsStr::from_bytes(name).to_owned();
        Ok(Some((file.status.id, Launch { name, file: path_of(&file.handle)?, arguments, environment, directory })))
    }
}

struct Process<'a> {
    shared: &'static super::Shared,
    caller: &'a mut super::Caller,
    call: u64,
    has_started: bool,
}

impl Process<'_> {
    /// Where a descriptor cannot be copied it is opened again, which for a file would give rights that it lacks.
    fn stream(&mut self, number: i32, access: OFlags) -> Result<File> {
        let stream = self.caller.copy_descriptor(number).unwrap_or_else(|| {
            let handle = self.caller.descriptor(number)?;
            match status_of(&handle, b"")?.kind {
                FileType::RegularFile if access != OFlags::RDONLY => return Err(Errno::PERM),
                FileType::RegularFile | FileType::Fifo => {}
                _ => return Err(Errno::PERM),
            }
            self.caller.act_as_caller()?;
            let flags = access | OFlags::NONBLOCK | OFlags::CLOEXEC;
            openat(&self.shared.descriptors, DecInt::from_fd(&handle), flags, Mode::empty())
        });
        self.caller.act_as_supervisor().and(stream).map(File::from)
    }

    fn drain(&self, mut stream: &File) -> io::Result<Vec<u8>> {
        let (mut input, mut chunk) = (Vec::new(), vec![0; CHUNK_LENGTH]);
        while self.is_alive() && input.len() <= MAX_INPUT_LENGTH {
            if poll(&mut [PollFd::new(stream, PollFlags::IN)], Some(&PATIENCE))? == 0 {
                continue;
            }
            match stream.read(&mut chunk) {
                Ok(0) => return Ok(input),
                Ok(length) => input.extend(&chunk[..length]),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::other("its input is over 1 GiB"))
    }

    fn replace(&self, number: i32, file: impl AsFd) -> Result<()> {
        self.shared.listener.give(self.call, file.as_fd(), Some(number), false).map(drop)
    }
}

impl Waiting for Process<'_> {
    fn has_started(&self) -> bool {
        self.has_started
    }

    fn is_alive(&self) -> bool {
        self.shared.listener.is_waiting(self.call)
    }

    fn spawn_with_its_ids(&mut self, command: &mut Command) -> io::Result<Child> {
        let root = self.caller.root()?.map(|root| status_of(&root, b"")).transpose()?;
        self.caller.act_as_supervisor()?;
        let ours = status_of(rustix::fs::CWD, b"/")?;
        let other = if self.caller.has_our_ids() { None } else { Some(self.caller.status()?.identity.clone()) };
        if root.is_some_and(|root| (root.mount, root.id) != (ours.mount, ours.id))
            || other.as_ref().is_some_and(|other| other.user == 0)
        {
            return Err(io::Error::other("the program has another root directory, or is root with fewer capabilities"));
        }
        spawn_helper(command, other)
    }

    fn copy_input(&mut self, descriptor: i32) -> io::Result<Vec<u8>> {
        let Ok(mut stream) = self.stream(descriptor, OFlags::RDONLY) else { return Ok(Vec::new()) };
        let status = status_of(&stream, b"")?;
        match status.kind {
            FileType::RegularFile if status.size > MAX_INPUT_LENGTH as u64 => Err(Errno::FBIG.into()),
            FileType::RegularFile => {
                let start = stream.stream_position()?;
                let mut input = vec![0; status.size.saturating_sub(start) as usize];
                stream.read_exact_at(&mut input, start).map(|()| input)
            }
            FileType::Fifo | FileType::Socket => {
                let input = self.drain(&stream)?;
                let copy = File::from(memfd_create(c"input", MemfdFlags::CLOEXEC)?);
                copy.write_all_at(&input, 0)?;
                Ok(self.replace(descriptor, copy).map(|()| input)?)
            }
            _ => Ok(Vec::new()),
        }
    }

    fn peek_at_input(&mut self) -> io::Result<Vec<u8>> {
        let Ok(stream) = self.stream(libc::STDIN_FILENO, OFlags::RDONLY) else { return Ok(Vec::new()) };
        let kind = status_of(&stream, b"")?.kind;
        if !matches!(kind, FileType::Fifo | FileType::Socket) {
            return self.copy_input(libc::STDIN_FILENO);
        }
        if poll(&mut [PollFd::new(&stream, PollFlags::IN)], Some(&WAIT_FOR_FIRST_ANSWER))? == 0 {
            return Ok(Vec::new());
        }
        poll(&mut [PollFd::new(&stream, PollFlags::RDHUP)], Some(&WAIT_FOR_LAST_ANSWER))?;
        let mut input = vec![0; CHUNK_LENGTH];
        if kind == FileType::Socket {
            let (length, _) = recv(&stream, &mut input[..], RecvFlags::PEEK | RecvFlags::DONTWAIT)?;
            input.truncate(length);
        } else {
            let (mut copy, into_copy) = io::pipe()?;
            input.truncate(tee(&stream, into_copy, CHUNK_LENGTH, SpliceFlags::NONBLOCK)?);
            copy.read_exact(&mut input)?;
        }
        Ok(input)
    }

    fn tell(&mut self, text: &str) -> io::Result<FileId> {
        let stream = self.stream(libc::STDERR_FILENO, OFlags::WRONLY);
        if self.has_started {
            // It would blame the call that happens to be held.
            self.replace(libc::STDERR_FILENO, open(c"/dev/null", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?)?;
        }
        let mut stream = stream?;
        stream.write_all(text.as_bytes())?;
        Ok(status_of(&stream, b"")?.id)
    }
}

/// Starts a program outside the fence, with these ids or else ours. The main thread reaps it.
pub(super) fn spawn_helper(command: &mut Command, other: Option<Identity>) -> io::Result<Child> {
    let prepare = move || {
        signals::unblock_all();
        let Some(other) = &other else { return Ok(()) };
        Ok(rustix::thread::set_thread_groups(&other.groups).and_then(|()| other.become_for_good())?)
    };
    let _reaping = reaping();
    // SAFETY: it only makes system calls.
    unsafe { command.pre_exec(prepare) }.spawn()
}
