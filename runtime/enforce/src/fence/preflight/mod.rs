//! Holds a program that a refused write would leave half done, and finds out first whether it would be refused one.
//!
//! What it would write is worked out by `lane-guard preflight`, beside this program, and judged here. That can only
//! add a refusal: each write of a program that goes on is judged as ever.

mod channel;
mod programs;

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use channel::{Channel, Question};
pub use channel::{Inquiry, Task};
use lane_guard_disk::locations::CLI_NAME;
use lane_guard_disk::{Disk, FileId, RealDisk, ResolvedPath};
use lane_guard_fence::best_effort;
use lane_guard_fence::live::{Admission, Change, Existing, Judge, Launch, NewName, Operation, Origin, Waiting};
pub use programs::{Held, git_command_index, is_held};

use super::authority::locked;
use super::live_judge::LiveJudge;
use super::refusals::{Refused, Report};

/// The helper's one argument.
pub const COMMAND: &str = "preflight";

pub(super) fn admit(judge: &mut LiveJudge, origin: Origin, launch: &Launch, process: &mut dyn Waiting) -> Admission {
    let Some(held) = Held::of(launch) else { return Admission::Allowed };
    if matches!(held, Held::Git { .. }) && !process.has_started() {
        return Admission::OnceStarted;
    }
    let mut hearing = Hearing { judge, origin, process, program: held.title(), report: Report::default() };
    let heard = hearing.hear(launch);
    let Hearing { judge, process, program, report, .. } = hearing;
    judge.foreseen = Default::default();
    let supervision = judge.supervision;
    if report.refused.is_empty() {
        if let Some(cause) =
            heard.err().filter(|cause| cause.kind() != io::ErrorKind::Unsupported && process.is_alive())
        {
            locked(&supervision.refusals).add_unchecked(origin.scope, program, cause.to_string());
        }
        return Admission::Allowed;
    }
    // The fence's own report may be long in coming, as when it holds a whole agent.
    let told = process.tell(&(supervision.explain)(&report));
    let is_told = told.is_ok_and(|stream| Some(stream) == supervision.standard_error);
    let mut refusals = locked(&supervision.refusals);
    for refused in report.refused {
        if is_told {
            refusals.only_log(&refused)
        } else {
            refusals.add(origin.scope, refused, super::quiet::Weight::Told)
        }
    }
    Admission::Refused
}

pub(super) fn standard_error() -> Option<FileId> {
    rustix::fs::fstat(io::stderr())
        .map_or(None, |status| Some(FileId { device: status.st_dev as _, inode: status.st_ino }))
}

/// Answers one helper.
struct Hearing<'a> {
    judge: &'a mut LiveJudge,
    origin: Origin,
    process: &'a mut dyn Waiting,
    program: String,
    report: Report,
}

impl Hearing<'_> {
    fn hear(&mut self, launch: &Launch) -> io::Result<()> {
        let (ours, theirs) = UnixStream::pair()?;
        // It runs outside the fence. As one of our own files it is closed, and it is given nothing but the socket.
        let path = std::env::current_exe()?.with_file_name(CLI_NAME);
        let mut command = Command::new(&path);
        command.arg(COMMAND).env_clear().current_dir("/");
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        // The supervisor's main thread reaps it, and it ends when the socket does.
        let helper = self.process.spawn_with_its_ids(&mut command);
        helper.map_err(|cause| io::Error::new(cause.kind(), format!("cannot run {}: {cause}", path.display())))?;
        drop(command);

        let mut channel = Channel::impatient(ours)?;
        let layers = self.judge.supervision.fences_of(self.origin.scope);
        channel.send(&Task::foresee(launch, layers.iter().map(|fenced| (*fenced.layer).clone()).collect()))?;
        loop {
            match channel.receive(&|| self.process.is_alive())? {
                Question::Allows(change) => channel.send(&self.allows(&change)?)?,
                Question::Refuse(change) => best_effort(self.refuse(&change)),
                Question::MayHaveClosedBelow(path) => {
                    channel.send(&self.judge.may_have_closed_below(self.origin, &absolute(&path)?))?;
                }
                Question::Input(descriptor) => match self.process.copy_input(descriptor) {
                    Ok(input) => channel.send(&input)?,
                    // Some of it is lost, and the program must not take the rest for the whole.
                    Err(cause) => return self.refuse_for(cause),
                },
                Question::End(failure) => return failure.map_or(Ok(()), |cause| Err(io::Error::other(cause))),
            }
        }
    }

    fn refuse(&mut self, change: &Change) -> io::Result<()> {
        if !self.allows(change)? {
            let program = Some(self.program.clone());
            self.judge
                .refused
                .take()
                .into_iter()
                .for_each(|refused| self.report.add(Refused { program: program.clone(), ..refused }));
        }
        Ok(())
    }

    fn refuse_for(&mut self, cause: io::Error) -> io::Result<()> {
        let layer = &self.judge.supervision.fences_of(0)[0].layer;
        self.report.add(Refused {
            blocker: super::Blocker::Fault(format!("its input cannot be read first: {cause}")),
            paths: Vec::new(),
            unlisted: 0,
            program: Some(self.program.clone()),
            table: layer.table.clone().into(),
            needs_root: false,
            session: layer.session.clone().unwrap_or_default(),
            is_new_session: false,
        });
        Ok(())
    }

    fn allows(&mut self, change: &Change) -> io::Result<bool> {
        let entry_at = |path: &ResolvedPath| RealDisk.entry(path).map_err(io::Error::other);
        let existing =
            |path| absolute(path).and_then(|path| Ok(Existing { entry: entry_at(&path)?, path: Some(path) }));
        let (judge, origin) = (&mut *self.judge, self.origin);
        Ok(match change {
            Change::Create(path, kind) => {
                let (path, entry) = (&absolute(path)?, &kind.entry());
                let is_allowed = judge.allows(origin, Operation::Create { path, entry });
                if is_allowed && *kind == NewName::Directory {
                    judge.foreseen.note_made(path);
                }
                is_allowed
            }
            Change::Write { path, .. } => {
                judge.allows(origin, Operation::Write { file: &existing(path)?, may_only_read: false })
            }
            Change::SetMode(path) => judge.allows(origin, Operation::SetAttribute(&existing(path)?)),
            Change::Remove(path) => {
                let path = &absolute(path)?;
                judge.allows(origin, Operation::Remove { path, entry: &entry_at(path)? })
            }
            Change::Move { from, to } => {
                let (from, to) = (&absolute(from)?, &absolute(to)?);
                judge.allows(origin, Operation::Move { from, to, entry: &entry_at(from)?, replaced: &entry_at(to)? })
            }
        })
    }
}

fn absolute(path: &OsStr) -> io::Result<ResolvedPath> {
    let path = Some(PathBuf::from(path)).filter(|path| path.is_absolute());
    path.map(ResolvedPath::from_kernel).ok_or_else(|| io::ErrorKind::InvalidData.into())
}
