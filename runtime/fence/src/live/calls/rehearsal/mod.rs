//! Runs a command that can change nothing, and tells what it would have changed.
//!
//! It is confined as in the live fence, but no write is made for it. Each goes to an overlay in memory, and its reads
//! are trapped too, so that it finds what it has written and goes on as it would have. That needs no mount.

mod made;
mod overlay;
mod reads;
mod stage;
mod writes;

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage};
use rustix::net::{SendFlags, recvmsg, sendmsg};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open, setsid};

use super::super::caller::Callers;
use super::super::confinement::Confinement;
use super::super::filter::Rule;
use super::super::listener::{Listener, checked};
use crate::best_effort;
use crate::kernel::Privileges;
use crate::launch::{NewName, Observer};
use made::{Store, contents_of, file_with};
use overlay::{Content, Overlay};
use stage::RehearsedCall;

/// A command that touches no file for this long is waiting for something that a rehearsal lacks.
const MAX_SILENCE: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };

/// One imagined disk, on which commands can run one after another.
pub struct Rehearsal {
    callers: &'static Callers,
    overlay: Overlay,
    store: Store,
}

impl Rehearsal {
    /// Takes from this thread the capabilities that no fenced command has.
    pub fn new() -> io::Result<Rehearsal> {
        let callers = Box::leak(Box::new(Callers::new(Privileges::current()?.drop_those_that_commands_lack()?)?));
        Ok(Rehearsal { callers, overlay: Overlay::default(), store: Store::default() })
    }

    /// Puts a file where only rehearsed commands find it.
    pub fn provide(&mut self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let made = self.store.make(NewName::File, 0o600, contents)?;
        self.overlay.put(path, Content::Made(made));
        Ok(())
    }

    /// Gives the command's standard output if it succeeds. This process must have one thread.
    pub fn run(&mut self, mut command: Command, observer: &mut dyn Observer) -> io::Result<Option<Vec<u8>>> {
        let (input, output) = (file_with(b"")?, file_with(b"")?);
        command.stdin(input.try_clone()?).stdout(output.try_clone()?).stderr(Stdio::null());
        let channel = confine(&mut command, observer.screens_programs())?;
        let mut child = command.spawn()?;
        let leader = Pid::from_child(&child);
        let served = receive(&channel).and_then(|listener| {
            let listener = Listener::new(listener);
            serve(
                &mut RehearsedCall::new(self, observer, &listener, input),
                &listener,
                &pidfd_open(leader, PidfdFlags::empty())?,
            )
        });
        // A process that has left the group can open no file from now on.
        best_effort(kill_process_group(leader, Signal::KILL));
        let status = child.wait()?;
        served.and_then(|()| Ok(status.success().then(|| contents_of(&output)).transpose()?))
    }
}

fn serve(stage: &mut RehearsedCall, listener: &Listener, leader: &OwnedFd) -> io::Result<()> {
    while stage.failure.is_none() {
        let mut sources = [leader.as_fd(), listener.as_fd(), stage.observer.lifeline()]
            .map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
        if rustix::io::retry_on_intr(|| poll(&mut sources, Some(&MAX_SILENCE)))? == 0 {
            return Err(io::Error::other("its rehearsal stood still for 30 seconds"));
        }
        match sources.map(|source| source.revents().contains(PollFlags::IN)) {
            [_, _, true] => return Err(io::Error::other("its rehearsal was given up")),
            [true, ..] => break,
            [_, true, _] => {
                listener.try_receive().into_iter().for_each(|call| listener.reply(call.id, stage.serve(&call)))
            }
            // Its last process is ending.
            _ => std::thread::yield_now(),
        }
    }
    stage.failure.take().map_or(Ok(()), Err)
}

/// How a rehearsal's filter differs from the live fence's.
fn rules(screens_programs: bool) -> Vec<(libc::c_long, Rule)> {
    let opens = [
        libc::SYS_openat,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open,
    ];
    let allowed = [libc::SYS_execve, libc::SYS_execveat].into_iter().filter(|_| !screens_programs);
    // Nothing is handed to a process on this machine through a Unix socket.
    let network = [libc::AF_INET as u32, libc::AF_INET6 as u32];
    let others = [
        (libc::SYS_socket, Rule::if_among(0, &network, Rule::allow(), Rule::fail(libc::EACCES))),
        (libc::SYS_socketpair, Rule::if_any_bit(1, libc::SOCK_DGRAM as u32, Rule::fail(libc::EACCES), Rule::allow())),
        (libc::SYS_openat2, Rule::fail(libc::ENOSYS)),
        (libc::SYS_statx, Rule::fail(libc::ENOSYS)),
    ];
    let rules = reads::rules().chain(opens.map(|number| (number, Rule::notify())));
    rules.chain(allowed.map(|number| (number, Rule::allow()))).chain(others).collect()
}

/// Gives the channel on which the child will send its listener.
#[expect(unsafe_code, reason = "the child is confined between `fork` and `exec`")]
fn confine(command: &mut Command, screens_programs: bool) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut confinement = Some(Confinement::sealed(Privileges::current()?)?);
    let confine = move || {
        // Away from the terminal, where it could ask questions.
        setsid()?;
        let listener = confinement.take().ok_or(io::ErrorKind::InvalidInput)?.enforce_with(
            false,
            false,
            rules(screens_programs),
        )?;
        let (mut space, sent) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [listener.as_fd()]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&sent));
        sendmsg(&theirs, &[IoSlice::new(b"!")], &mut control, SendFlags::empty())?;
        if screens_programs {
            // `spawn` waits for a pipe that `execve` closes, and nobody would serve that call meanwhile.
            // SAFETY: nothing that owns these descriptors runs again, unless `execve` fails and the child ends.
            checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) })?;
            std::mem::forget(listener);
        }
        Ok(())
    };
    // SAFETY: the process has one thread, so its child may allocate.
    unsafe { command.pre_exec(confine) };
    Ok(ours)
}

fn receive(channel: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT)?;
    match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => descriptors.next(),
        _ => None,
    }
    .ok_or_else(|| io::Error::other("the rehearsal sent no listener"))
}
