//! The process that the host started. It passes signals on to the command, and stops and ends as that does.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, open};
use rustix::process::{
    DumpableBehavior, Pid, PidfdFlags, Signal, WaitOptions, getpid, kill_process, pidfd_open, set_child_subreaper,
    set_dumpable_behavior, wait, waitpid,
};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use super::super::caller::read_memory;
use super::super::proc_ids::id_in_proc;
use super::events::Event;
use super::housekeeping::{exit, fork, hide_command_line, release_inherited};
use super::signals::{self, Inherited, SignalFd, leads_group};
use super::witness::Witness;
use crate::best_effort;
use crate::judge::NotStarted;

const LAST_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 300_000_000 };
const SUPERVISOR_KILLED: &str = "lane-guard: the fence's supervisor was killed, so every write since has failed.\n";

/// The supervisor's connection to the front.
pub struct Link {
    pub front: Pid,
    pub front_leads_group: bool,
    pub events: PipeWriter,
    /// Gives one byte when the command may start, and ends when the front does.
    pub lifeline: PipeReader,
    pub signals: Inherited,
}

/// Forks `supervisor`, and stands in for the command that it starts. Returns only if there is none.
pub fn run(supervisor: impl FnOnce(Link)) -> NotStarted {
    let signals = Inherited::set_aside();
    let not_started = start(signals, supervisor).unwrap_or_else(NotStarted::Unavailable);
    best_effort(set_child_subreaper(None));
    signals.restore();
    not_started
}

fn start(signals: Inherited, supervise: impl FnOnce(Link)) -> io::Result<NotStarted> {
    let ((events, events_writer), (lifeline, mut lifeline_writer)) = (io::pipe()?, io::pipe()?);
    let (front, arrivals) = (getpid(), SignalFd::of(None)?);
    hide_command_line();
    let Some(supervisor) = fork()? else {
        drop((events, lifeline_writer, arrivals));
        supervise(Link {
            front,
            front_leads_group: leads_group(front.as_raw_pid()),
            events: events_writer,
            lifeline,
            signals,
        });
        exit(0)
    };
    drop(events_writer);
    // If the supervisor is killed, the command becomes our child and its status is not lost.
    let is_ready =
        set_child_subreaper(Some(front)).map_err(io::Error::from).and_then(|()| check_inspection(supervisor));
    let not_started = match is_ready
        .and_then(|()| lifeline_writer.write_all(b"!"))
        .and_then(|()| Event::receive(&events))
    {
        Ok(Event::Started(command)) => {
            Front { supervisor, command, events, lifeline: lifeline_writer, arrivals, witness: Witness::start().ok() }
                .stand_in()
        }
        Ok(Event::CannotRun(error)) => NotStarted::CannotRun(io::Error::from_raw_os_error(error)),
        Ok(Event::Unavailable(cause)) => NotStarted::Unavailable(io::Error::other(cause)),
        // The command may have started, so it must not be started again in another fence.
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => NotStarted::CannotRun(supervisor_lost()),
        Ok(_) => NotStarted::CannotRun(supervisor_lost()),
        Err(cause) => NotStarted::Unavailable(cause),
    };
    drop(lifeline_writer);
    best_effort(waitpid(Some(supervisor), WaitOptions::empty()));
    Ok(not_started)
}

fn supervisor_lost() -> io::Error {
    io::Error::other("the fence's supervisor was killed")
}

/// The supervisor stands to its commands as we do to a forked child, so Yama and other sandboxes treat both alike.
fn check_inspection(child: Pid) -> io::Result<()> {
    static PROBE: u8 = 0;
    id_in_proc(child).map_err(|_| io::Error::other("/proc does not show this process's children"))?;
    let refused =
        |cause| io::Error::other(format!("a child's memory cannot be read, as under Yama's scope 2: {cause}"));
    read_memory(child, (&raw const PROBE) as u64, &mut [0]).map_err(refused)
}

/// Runs `confine` in a child that is then thrown away, and checks that a supervisor could inspect it.
pub fn trial(confine: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let ((events, events_writer), (mut lifeline, lifeline_writer)) = (io::pipe()?, io::pipe()?);
    let Some(child) = fork()? else {
        drop(lifeline_writer);
        confine()
            .map_or_else(|cause| Event::Unavailable(cause.to_string()), |()| Event::Started(0))
            .send(&events_writer);
        best_effort(lifeline.read(&mut [0]));
        exit(0)
    };
    drop(events_writer);
    let outcome = Event::receive(&events).and_then(|event| match event {
        Event::Unavailable(cause) => Err(io::Error::other(cause)),
        _ => check_inspection(child),
    });
    best_effort(kill_process(child, Signal::KILL));
    best_effort(waitpid(Some(child), WaitOptions::empty()));
    outcome
}

struct Front {
    supervisor: Pid,
    command: i32,
    events: PipeReader,
    lifeline: PipeWriter,
    arrivals: SignalFd,
    witness: Option<Witness>,
}

impl Front {
    fn stand_in(mut self) -> ! {
        best_effort(release_inherited(Some(libc::STDERR_FILENO)));
        loop {
            let mut sources = [PollFd::new(&self.events, PollFlags::IN), PollFd::new(&self.arrivals.0, PollFlags::IN)];
            best_effort(poll(&mut sources, None));
            if sources[0].revents().is_empty() {
                self.pass_on_signals();
                continue;
            }
            match Event::receive(&self.events) {
                Ok(Event::Stopped(signal)) => self.stop(signal),
                Ok(Event::Ended { status, report, is_last }) => self.end(status, &report, is_last),
                Ok(Event::Leading) => {
                    self.hand_terminal_over();
                    best_effort(self.lifeline.write_all(b"!"));
                }
                Ok(_) => {}
                Err(_) => self.outlive_supervisor(),
            }
        }
    }

    /// A witness is asked only about signals that arrived before it was replaced. One that arrives during the change
    /// may have gone to either witness, so the next batch is held against both.
    fn pass_on_signals(&mut self) {
        let (mut batch, mut seen_before) = (self.arrivals.all(), 0);
        while !batch.is_empty() {
            let earlier = std::mem::replace(&mut self.witness, Witness::start().ok());
            let seen = earlier.and_then(|witness| witness.signals_received().ok()).unwrap_or(0);
            for arrival in std::mem::replace(&mut batch, self.arrivals.all()) {
                self.pass_on(&arrival, seen | seen_before);
            }
            seen_before = seen;
        }
    }

    fn pass_on(&self, arrival: &libc::signalfd_siginfo, sent_to_group: u64) {
        let signal = arrival.ssi_signo as i32;
        let is_our_own = [self.supervisor, getpid()].iter().any(|ours| ours.as_raw_pid() == arrival.ssi_pid as i32);
        let is_from_a_child = signal == libc::SIGCHLD && arrival.ssi_code > 0;
        let has_own_group = || leads_group(getpid().as_raw_pid()) && leads_group(self.command);
        if signal == libc::SIGCONT && has_own_group() {
            self.hand_terminal_over();
        }
        match sent_to_group & 1 << (signal - 1) != 0 {
            _ if is_our_own || is_from_a_child => {}
            false => signals::send(self.command, signal),
            // Without the fence, that group and ours would have been one.
            true if has_own_group() => signals::send(-self.command, signal),
            true => {}
        }
    }

    fn hand_terminal_over(&self) {
        let terminal = open(c"/dev/tty", OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty());
        let ours = terminal.ok().filter(|terminal| tcgetpgrp(terminal) == Ok(getpid()));
        ours.zip(Pid::from_raw(self.command))
            .into_iter()
            .for_each(|(terminal, group)| best_effort(tcsetpgrp(terminal, group)));
    }

    /// The signal is raised before looking for news, so that a `SIGCONT` which follows any later news cancels it.
    fn stop(&mut self, signal: i32) {
        let this = getpid().as_raw_pid();
        signals::send(this, signal);
        if poll(&mut [PollFd::new(&self.events, PollFlags::IN)], Some(&Timespec::default())) == Ok(0) {
            signals::take_default_action(signal);
        }
    }

    fn outlive_supervisor(&mut self) -> ! {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((child, status))) if child.as_raw_pid() == self.command => {
                    self.end(status.as_raw(), SUPERVISOR_KILLED, false)
                }
                Ok(Some(_)) => {}
                Ok(None) => {
                    best_effort(poll(&mut [PollFd::new(&self.arrivals.0, PollFlags::IN)], None));
                    self.pass_on_signals();
                }
                // It took the command's status with it.
                Err(_) => self.end(libc::SIGKILL, SUPERVISOR_KILLED, false),
            }
        }
    }

    fn end(&mut self, status: i32, report: &str, is_last: bool) -> ! {
        best_effort(io::stderr().write_all(report.as_bytes()));
        self.witness = None;
        if is_last {
            // In a container without an init, nobody else would reap it. A thread on a stalled mount can keep it.
            let has_ended = |handle| poll(&mut [PollFd::new(&handle, PollFlags::IN)], Some(&LAST_WAIT)) != Ok(0);
            if pidfd_open(self.supervisor, PidfdFlags::empty()).map_or(true, has_ended) {
                best_effort(waitpid(Some(self.supervisor), WaitOptions::empty()));
            }
        }
        let status = ExitStatus::from_raw(status);
        if let Some(signal) = status.signal() {
            best_effort(set_dumpable_behavior(DumpableBehavior::NotDumpable));
            signals::send(getpid().as_raw_pid(), signal);
            signals::take_default_action(signal);
        }
        // Process 1 cannot kill itself.
        exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
    }
}
