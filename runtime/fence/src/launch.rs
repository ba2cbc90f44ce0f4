//! What the live fence offers to a judge that holds a program before it runs.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use lane_guard_disk::{Entry, FileId};
use serde::{Deserialize, Serialize};

use crate::execution::Execution;

/// A program as `execve` was asked to start it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The last name in the path that was given.
    pub name: OsString,
    /// Where that path leads.
    pub file: OsString,
    /// With the program's name for itself first.
    pub arguments: Vec<OsString>,
    /// Each is `NAME=value`.
    pub environment: Vec<OsString>,
    pub directory: OsString,
}

impl Launch {
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.environment.iter().filter_map(|entry| {
            let (name, value) = entry.as_bytes().split_at(entry.as_bytes().iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name), OsStr::from_bytes(&value[1..])))
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.file);
        command.arg0(self.arguments.first().unwrap_or(&self.name)).args(self.arguments.iter().skip(1));
        command.env_clear().envs(self.variables()).current_dir(&self.directory);
        command
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Allowed,
    /// The call at which the process is held fails.
    Refused,
    /// Let `execve` go on, and ask again at the program's first trapped call. Only then can its input be read: most
    /// parents write none until they have seen `execve` succeed.
    OnceStarted,
}

/// The process that waits for an [`Admission`].
///
/// Another of its threads can change the arguments after they were read, so holding a program protects no file.
pub trait Waiting {
    /// False while it is still in `execve`.
    fn has_started(&self) -> bool;

    /// False once it has been killed.
    fn is_alive(&self) -> bool;

    /// Starts a program outside the fence, with this process's ids. Fails if that would see other files, or be able to
    /// do more with them.
    fn spawn_with_its_ids(&mut self, command: &mut Command) -> io::Result<Child>;

    /// All that it would read from a file, pipe or socket that it has open. It will still read the same.
    fn copy_input(&mut self, descriptor: i32) -> io::Result<Vec<u8>>;

    /// What is waiting on its standard input, which need have no end. None of it is taken.
    fn peek_at_input(&mut self) -> io::Result<Vec<u8>>;

    /// Writes to its standard error, and gives which file that is. A program that has started can add nothing there.
    fn tell(&mut self, text: &str) -> io::Result<FileId>;
}

/// What a rehearsed command would have done to the disk. The paths are absolute, with no symlink on the way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Create(OsString, NewName),
    Write { path: OsString, appends: bool },
    SetMode(OsString),
    Remove(OsString),
    Move { from: OsString, to: OsString },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NewName {
    File,
    Directory,
    Symlink(OsString),
}

impl NewName {
    pub fn entry(&self) -> Entry {
        match self {
            NewName::File => Entry::File { id: FileId::default(), links: 1 },
            NewName::Directory => Entry::Directory,
            NewName::Symlink(target) => Entry::Symlink(target.into()),
        }
    }
}

/// Follows a rehearsal. Threads are numbered as in `/proc`.
pub trait Observer {
    /// What is done to a file that the rehearsal itself has made is not told.
    fn note(&mut self, thread: u32, change: Change) -> io::Result<()>;

    /// The command's standard input, which a thread is about to read. With `None` that thread finds it empty.
    fn input(&mut self, thread: u32) -> io::Result<Option<Vec<u8>>>;

    /// Whether [`Observer::allows_program`] is to be asked.
    fn screens_programs(&self) -> bool;

    fn allows_program(&mut self, execution: &mut dyn Execution) -> io::Result<bool>;

    /// The rehearsal is given up when this can be read.
    fn lifeline(&self) -> BorrowedFd<'_>;
}
