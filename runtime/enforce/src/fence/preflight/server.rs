//! Answers one helper's questions.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use lane_guard_disk::locations::CLI_NAME;
use lane_guard_disk::{Disk, Entry, RealDisk, ResolvedPath};
use lane_guard_fence::live::{Change, Existing, Operation};

use super::super::fresh::FreshDirectories;
use super::COMMAND;
use super::channel::{Channel, Question, Task};

/// Whoever has the judge: the supervisor, or the hook.
pub trait JudgeServer {
    fn allows(&mut self, operation: Operation) -> bool;

    /// The program is not to start, because of the last answer of [`JudgeServer::allows`].
    fn refuse(&mut self);

    /// The directories that the program would have made by now.
    fn foreseen(&mut self) -> &mut FreshDirectories;

    fn may_have_closed_below(&mut self, path: &ResolvedPath, is_new: bool) -> bool;

    fn input(&mut self, descriptor: i32) -> io::Result<Vec<u8>>;

    fn answers(&mut self) -> io::Result<Vec<u8>>;

    fn is_waiting(&self) -> bool;
}

pub fn helper_path() -> io::Result<PathBuf> {
    std::env::current_exe().map(|this| this.with_file_name(CLI_NAME))
}

/// Gives the helper nothing but a socket. It ends when that does.
pub fn connect(mut helper: Command) -> io::Result<(Command, Channel)> {
    let (ours, theirs) = UnixStream::pair()?;
    helper.arg(COMMAND).env_clear().current_dir("/");
    helper.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
    Channel::impatient(ours).map(|channel| (helper, channel))
}

pub fn answer_questions(mut channel: Channel, task: &Task, server: &mut dyn JudgeServer) -> io::Result<()> {
    channel.send(task)?;
    loop {
        match channel.receive(&|| server.is_waiting())? {
            Question::Allows(change) => channel.send(&allows(server, &change)?)?,
            Question::StartOver => *server.foreseen() = FreshDirectories::default(),
            Question::Refuse(change) => {
                *server.foreseen() = FreshDirectories::default();
                if !allows(server, &change)? {
                    server.refuse();
                }
            }
            Question::MayHaveClosedBelow(path) => {
                let is_new = server.foreseen().is_in_new_tree(path.as_ref());
                channel.send(&server.may_have_closed_below(&absolute(&path)?, is_new))?;
            }
            Question::Input(descriptor) => channel.send(&server.input(descriptor)?)?,
            Question::Answers => channel.send(&server.answers()?)?,
            Question::End(failure) => return failure.map_or(Ok(()), |cause| Err(io::Error::other(cause))),
        }
    }
}

fn allows(server: &mut dyn JudgeServer, change: &Change) -> io::Result<bool> {
    let entry_at = |path: &ResolvedPath| RealDisk.entry(path).map_err(io::Error::other);
    let existing = |path| absolute(path).and_then(|path| Ok(Existing { entry: entry_at(&path)?, path: Some(path) }));
    Ok(match change {
        Change::Create(path, kind) => {
            let (path, entry) = (&absolute(path)?, &kind.entry());
            let is_allowed = server.allows(Operation::Create { path, entry });
            if is_allowed && *entry == Entry::Directory {
                server.foreseen().note_made(path);
            }
            is_allowed
        }
        Change::Write { path, appends } => {
            let file = &existing(path)?;
            server.allows(Operation::Write { file, may_only_read: false })
                || *appends && server.allows(Operation::Append(file))
        }
        Change::SetMode(path) => server.allows(Operation::SetAttribute(&existing(path)?)),
        Change::Remove(path) => {
            let path = &absolute(path)?;
            server.allows(Operation::Remove { path, entry: &entry_at(path)? })
        }
        Change::Move { from, to } => {
            let (from, to) = (&absolute(from)?, &absolute(to)?);
            server.allows(Operation::Move { from, to, entry: &entry_at(from)?, replaced: &entry_at(to)? })
        }
    })
}

fn absolute(path: &OsStr) -> io::Result<ResolvedPath> {
    let path = Some(PathBuf::from(path)).filter(|path| path.is_absolute());
    path.map(ResolvedPath::from_kernel).ok_or_else(|| io::ErrorKind::InvalidData.into())
}
