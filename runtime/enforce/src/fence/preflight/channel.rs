//! What the judge's side and `lane-guard preflight` say to each other, and the helper's end of it.

use std::ffi::OsString;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use lane_guard_fence::live::{Change, Execution, Launch};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::super::layer::Layer;
use super::super::routing::routes_of;
use super::super::start::run_under;
use super::COMMAND;
use crate::routes::Routes;

const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub launch: Launch,
    /// The fences around the program that is held, outermost first.
    layers: Vec<Layer>,
    /// This helper is one step on the way into those fences, where it is to become the program.
    is_entering: bool,
}

impl Task {
    pub(super) fn foresee(launch: &Launch, layers: Vec<Layer>) -> Task {
        Task { launch: launch.clone(), layers, is_entering: false }
    }

    /// Whether the programs that this one starts will be held too. They will not if it is the hook that asks.
    pub fn pauses_children(&self) -> bool {
        !self.layers.is_empty()
    }

    /// Runs a program in fences like those around the one that is held, if there are any. True if it has succeeded.
    pub fn run_fenced(&self, launch: Launch) -> io::Result<bool> {
        if self.layers.is_empty() {
            return Ok(false);
        }
        Task { launch, layers: self.layers.clone(), is_entering: true }
            .helper()?
            .status()
            .map(|status| status.success())
    }

    fn helper(&self) -> io::Result<Command> {
        let (ours, theirs) = UnixStream::pair()?;
        // Nobody reads yet, so what does not fit must fail.
        ours.set_nonblocking(true)?;
        Channel(BufReader::new(ours)).send(self)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(COMMAND).stdin(OwnedFd::from(theirs));
        Ok(command)
    }

    /// Returns only on failure.
    fn enter(mut self) -> io::Result<io::Error> {
        if self.layers.is_empty() {
            return Ok(lane_guard_fence::exec(&mut self.launch.command()));
        }
        let outermost = self.layers.remove(0);
        run_under(outermost, &mut self.helper()?).map_err(io::Error::other)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    Allows(Change),
    /// The changes so far were of another rehearsal. There is no answer.
    StartOver,
    /// Keep the program from starting, if this change is not allowed. There is no answer.
    Refuse(Change),
    MayHaveClosedBelow(OsString),
    Input(i32),
    Answers,
    /// With the reason, if the program's changes could not be found out.
    End(Option<String>),
}

pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn impatient(socket: UnixStream) -> io::Result<Channel> {
        socket.set_read_timeout(Some(PATIENCE)).map(|()| Channel(BufReader::new(socket)))
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
        self.0.get_mut().write_all(&[&body.len().to_ne_bytes()[..], &body].concat())
    }

    pub fn receive<T: DeserializeOwned>(&mut self, is_wanted: &dyn Fn() -> bool) -> io::Result<T> {
        let mut length = [0; size_of::<usize>()];
        self.fill(&mut length, is_wanted)?;
        let mut body = vec![0; usize::from_ne_bytes(length)];
        self.fill(&mut body, is_wanted)?;
        postcard::from_bytes(&body).map_err(io::Error::other)
    }

    fn fill(&mut self, mut buffer: &mut [u8], is_wanted: &dyn Fn() -> bool) -> io::Result<()> {
        while !buffer.is_empty() {
            if !is_wanted() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            match self.0.read(buffer) {
                Ok(0) => return Err(io::Error::other("`lane-guard preflight` ended without an answer")),
                Ok(length) => buffer = &mut buffer[length..],
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// The helper's line to the judge of the program that is held.
pub struct JudgeClient {
    channel: Channel,
    /// Of the fences around that program.
    routes: Vec<Arc<Routes>>,
}

impl JudgeClient {
    /// Takes the task from standard input. One that [`Task::run_fenced`] gave is carried out, and does not return.
    pub fn open() -> io::Result<(JudgeClient, Task)> {
        let mut channel = Channel(BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into()));
        match channel.receive(&|| true)? {
            task @ Task { is_entering: true, .. } => Err(task.enter()?),
            task => {
                let search = task.launch.variables().find(|(name, _)| *name == "PATH").unwrap_or_default().1;
                Ok((JudgeClient { channel, routes: routes_of(&task.layers, search)? }, task))
            }
        }
    }

    pub fn has_routes(&self) -> bool {
        !self.routes.is_empty()
    }

    /// A rehearsal runs git's hooks and filters, and must start no more than the fence would.
    pub fn is_routed(&self, execution: &mut dyn Execution) -> io::Result<bool> {
        self.routes.iter().try_fold(false, |is_routed, routes| Ok(is_routed || routes.recognise(execution)?.is_some()))
    }

    pub fn allows(&mut self, change: Change) -> io::Result<bool> {
        self.ask(&Question::Allows(change))
    }

    pub fn start_over(&mut self) -> io::Result<()> {
        self.channel.send(&Question::StartOver)
    }

    /// Keeps the program from starting, unless all of these are allowed.
    pub fn require(&mut self, changes: Vec<Change>) -> io::Result<()> {
        changes.into_iter().try_for_each(|change| self.channel.send(&Question::Refuse(change)))
    }

    pub fn may_have_closed_below(&mut self, path: &Path) -> io::Result<bool> {
        self.ask(&Question::MayHaveClosedBelow(path.into()))
    }

    /// All that the program would read from one of its descriptors.
    pub fn input(&mut self, descriptor: i32) -> io::Result<Vec<u8>> {
        self.ask(&Question::Input(descriptor))
    }

    /// What is already waiting on the program's standard input.
    pub fn answers(&mut self) -> io::Result<Vec<u8>> {
        self.ask(&Question::Answers)
    }

    /// Between questions, it is readable once nobody waits for the answer any more.
    pub fn lifeline(&self) -> BorrowedFd<'_> {
        self.channel.0.get_ref().as_fd()
    }

    pub fn end(mut self, outcome: io::Result<()>) -> io::Result<()> {
        self.channel.send(&Question::End(outcome.err().map(|cause| cause.to_string())))
    }

    fn ask<T: DeserializeOwned>(&mut self, question: &Question) -> io::Result<T> {
        self.channel.send(question).and_then(|()| self.channel.receive(&|| true))
    }
}
