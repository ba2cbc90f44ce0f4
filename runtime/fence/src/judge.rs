//! What the live fence asks of whoever decides.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};

use lane_guard_disk::{Entry, ResolvedPath};

use crate::execution::Execution;
use crate::launch::{Admission, Launch, Waiting};

/// The processes of one fence. The outermost is 0, and each fence that starts inside it has a higher number.
pub type Scope = u32;

/// The thread that made a call.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// As `/proc` lists it.
    pub thread: u32,
    pub scope: Scope,
}

/// Something that is on the disk now.
#[derive(Clone, Debug)]
pub struct Existing {
    /// `None` for a file that has some name, but was reached by one that is gone or cannot be told.
    pub path: Option<ResolvedPath>,
    pub entry: Entry,
}

/// A change that a call is about to make.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// A name that nothing has yet goes to something new, or to a hard link of `entry`.
    Create {
        path: &'a ResolvedPath,
        entry: &'a Entry,
    },
    /// Opens a file for writing, or cuts it. A program that also opens it for reading may never write.
    Write {
        file: &'a Existing,
        may_only_read: bool,
    },
    /// Opens a file so that it can only grow at its end. Asked once [`Operation::Write`] has been refused.
    Append(&'a Existing),
    /// Sets a mode, owner, time, flag or extended attribute.
    SetAttribute(&'a Existing),
    /// Opens a block device for writing, which can change anything in the file system that is mounted here.
    WriteVolume(&'a ResolvedPath),
    /// Gives a file one more name.
    Link(&'a Existing),
    Remove {
        path: &'a ResolvedPath,
        entry: &'a Entry,
    },
    /// `entry` moves, with all below it, and takes the place of `replaced`.
    Move {
        from: &'a ResolvedPath,
        to: &'a ResolvedPath,
        entry: &'a Entry,
        replaced: &'a Entry,
    },
}

/// Work that cannot be done inside the live fence, wherever it is aimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unsupported {
    Mounting,
    /// A program for another instruction set, such as 32-bit x86.
    ForeignProgram,
    /// A write through a directory of another mount namespace, or of a volume that was unmounted.
    ForeignMount,
}

/// What a `connect` is aimed at.
#[derive(Clone, Copy, Debug)]
pub enum Address<'a> {
    /// A Unix socket's file, held by a descriptor that is only a path.
    File(BorrowedFd<'a>),
    /// A Unix socket's abstract name, with its leading NUL.
    Abstract(&'a [u8]),
    Network(SocketAddr),
}

/// Makes a new stream connection to the address, with the caller's ids.
pub type Dial<'a> = dyn FnMut() -> io::Result<OwnedFd> + 'a;

/// What becomes of a `connect`.
pub enum Route {
    /// The caller makes it, exactly as it would without the fence.
    Direct,
    /// It succeeds, but nobody is at the other end.
    HangUp,
    /// This program is started outside the fence, with the other end as its standard input.
    Relay { program: Box<std::process::Command>, on_failure: Box<dyn FnOnce(io::Error)> },
}

/// Decides for one thread of the supervisor. Whatever it cannot tell, it refuses.
pub trait Judge {
    /// `links` are the symlinks that the call's paths have led through.
    fn allows(&mut self, origin: Origin, operation: Operation, links: &[ResolvedPath]) -> bool;

    /// The call fails because of the last answer of [`Judge::allows`], and would not have failed anyway.
    fn note_refused(&mut self, origin: Origin, operation: Operation);

    /// Whether a closed path could lie below this one, so that moving a directory here could make one.
    fn may_have_closed_below(&mut self, origin: Origin, path: &ResolvedPath) -> bool;

    /// The operation has been carried out.
    fn note_done(&mut self, origin: Origin, operation: Operation);

    /// The call has been served, well or not, and its caller is still waiting. Whatever was allowed has been tried.
    /// `is_writing` if the caller now has a descriptor that it can write through.
    fn note_served(&mut self, is_writing: bool);

    fn note_unsupported(&mut self, origin: Origin, work: Unsupported);

    /// Whether a program may start at all. Every `execve` waits for this, and an error is what it fails with.
    fn allows_program(&mut self, origin: Origin, execution: &mut dyn Execution) -> io::Result<bool>;

    /// The call fails because of the last answer of [`Judge::allows_program`].
    fn note_refused_program(&mut self, origin: Origin, process: &mut dyn Waiting);

    /// Whether [`Judge::admit`] is to be asked about a program with this file name. Every `execve` waits for this.
    fn pauses_program(&mut self, name: &OsStr) -> bool;

    /// It may take its time: other calls are served meanwhile.
    fn admit(&mut self, origin: Origin, launch: &Launch, process: &mut dyn Waiting) -> Admission;

    /// An error is what the call fails with.
    #[cfg(target_os = "linux")]
    fn route(&mut self, origin: Origin, address: Address, dial: &mut Dial) -> io::Result<Route>;

    /// The caller is about to give a Unix socket an address.
    #[cfg(target_os = "linux")]
    fn note_binding(&mut self, origin: Origin);

    /// Answers [`crate::live::ask_supervisor`]. Any fenced process can ask, so the answer may only close more.
    fn answer(&mut self, origin: Origin, request: &[u8]) -> Answer;

    /// Opens two files that all supervisors of this policy and user lock against each other for one volume.
    fn open_locks(&mut self, device: u64) -> io::Result<[File; 2]>;
}

pub struct Answer {
    pub reply: Vec<u8>,
    /// Moves the asking process, and all that it starts from now on, into this scope for good.
    pub scope: Option<Scope>,
}

/// What the supervisor's threads share.
pub trait Authority: Send + Sync + 'static {
    fn judge(&'static self) -> Box<dyn Judge>;

    /// Whether [`Operation::Append`] can be allowed. If so, the calls that could undo `O_APPEND` are served too.
    fn may_allow_appending(&self) -> bool;

    /// What to put on standard error now that the command has ended. Its background jobs may go on.
    fn report(&self, has_failed: bool) -> String;

    /// The last fenced process has ended.
    fn finish(&self);
}

/// Why a command did not start.
#[derive(Debug)]
pub enum NotStarted {
    /// The live fence does not work here. This process is as it was, and can raise the fixed one.
    Unavailable(io::Error),
    CannotRun(io::Error),
}
