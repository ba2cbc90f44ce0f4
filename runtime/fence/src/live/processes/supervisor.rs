//! The supervisor's main thread: starts the command, reaps its processes, and reports to the front.

use std::io::{self, Read};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, lstat};
use rustix::io::Errno;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, WaitStatus, getpid, getrlimit, kill_process, set_child_subreaper,
    setrlimit, setsid, wait, waitpid,
};

use super::super::caller::Callers;
use super::super::calls::{Leader, Shared, Starting};
use super::super::confinement::Confinement;
use super::super::listener::Listener;
use super::super::workers::Workers;
use super::events::Event;
use super::front::Link;
use super::housekeeping::{keep_to_one_heap, reaping, release_inherited};
use super::signals::{self, SignalFd, leads_group};
use crate::best_effort;
use crate::judge::Authority;
use crate::kernel::{Privileges, open_path, start_sharing_memory};
use crate::{Plan, exec};

/// Besides what `execvp` puts there for each argument of a script.
const STACK_BYTES: usize = 256 << 10;

pub fn supervise(link: Link, command: &mut Command, authority: &'static dyn Authority, plan: Option<&Plan>) {
    let (front, would_lead) = (link.front, link.front_leads_group);
    // The command's `execve` is trapped while this thread is suspended, so a worker must be there before it.
    let ((listener_sender, listeners), (workers_sender, workers)) = (sync_channel(1), sync_channel(1));
    let prepare = || {
        set_child_subreaper(Some(getpid()))?;
        let privileges = Privileges::current()?;
        let (confinement, rights) = Confinement::prepare(privileges, plan)?;
        let planned_owners = plan.map(owners_of_closed_paths).transpose()?;
        let pipes = would_lead.then(|| io::Result::Ok((link.events.try_clone()?, link.lifeline.try_clone()?)));
        let pipes = pipes.transpose()?;
        let share = move || {
            // From here on the command has its own limits and umask.
            let (listener, command) = listeners.recv().map_err(io::Error::other)?;
            for resource in [Resource::Nofile, Resource::Fsize] {
                let maximum = getrlimit(resource).maximum;
                best_effort(setrlimit(resource, Rlimit { current: maximum, maximum }));
            }
            Ok(Shared {
                leader: pipes.map(|(events, lifeline)| Leader { command, front, events, lifeline }),
                listener: Listener::new(listener),
                authority,
                callers: Callers::new(privileges.drop_those_that_commands_lack()?)?,
                rights,
                is_announced: OnceLock::new(),
                starting: Starting::default(),
                descriptors: open_path(CWD, c"/proc/self/fd")?,
                planned_owners,
            })
        };
        keep_to_one_heap();
        Workers::start(share, workers_sender).map(|()| (privileges, confinement))
    };
    let (privileges, confinement) = match prepare() {
        Ok(prepared) => prepared,
        Err(cause) => return link.give_up(&cause),
    };
    let confine = || {
        listener_sender
            .send((confinement.enforce(would_lead, authority.may_allow_appending())?, getpid()))
            .map_err(io::Error::other)?;
        workers.recv().map_err(io::Error::other)?
    };
    let Some((mut descendants, workers)) = Descendants::start(link, command, confine) else { return };
    workers.shared.is_announced.get_or_init(|| ());
    // Later workers are started by this thread, and inherit its capabilities.
    let workers = privileges.drop_those_that_commands_lack().is_ok().then_some(workers);
    descendants.wait_for_all(workers, &|has_failed| authority.report(has_failed), &|| authority.finish());
}

/// The part of a supervisor that is left to do inside another fence.
pub fn watch(link: Link, command: &mut Command, report: &dyn Fn(bool) -> String) {
    if let Some((mut descendants, ())) = Descendants::start(link, command, || Ok(())) {
        descendants.wait_for_all(None, report, &|| {});
    }
}

fn owners_of_closed_paths(plan: &Plan) -> io::Result<Vec<u32>> {
    let closed = plan.boundaries().iter().filter(|boundary| boundary.is_closed);
    let statuses = closed.map(|boundary| lstat(&boundary.path)).filter(|status| !matches!(status, Err(Errno::NOENT)));
    statuses.map(|status| Ok(status?.st_uid)).collect()
}

impl Link {
    /// The front is still inspecting this process until it sends its byte.
    fn give_up(self, cause: &io::Error) {
        best_effort((&self.lifeline).read(&mut [0]));
        Event::Unavailable(cause.to_string()).send(&self.events);
    }
}

/// The command, and whatever it leaves behind.
struct Descendants {
    link: Link,
    deaths: SignalFd,
    /// `None` once it has been reaped.
    command: Option<Pid>,
    is_stopped: bool,
}

impl Descendants {
    /// Runs `confine` in the command's process, just before that becomes the command.
    fn start<T>(
        link: Link,
        command: &mut Command,
        confine: impl FnOnce() -> io::Result<T>,
    ) -> Option<(Descendants, T)> {
        (&link.lifeline).read_exact(&mut [0]).ok()?;
        let (mut confine, mut confined, mut failure) = (Some(confine), None, None);
        let stack_bytes = STACK_BYTES + command.get_args().len() * size_of::<usize>();
        let started = SignalFd::of(Some(libc::SIGCHLD)).and_then(|deaths| {
            let child = start_sharing_memory(libc::SIGCHLD, stack_bytes, &mut || {
                confined = confine.take().map(|confine| confine());
                if matches!(confined, Some(Ok(_))) {
                    link.signals.restore();
                    failure = Some(exec(command));
                }
            })?;
            Ok((deaths, child))
        });
        let event = match (started, confined, failure) {
            (Ok((deaths, child)), Some(Ok(confined)), None) => {
                // Outside the command's group and session, no signal for those reaches us, and job control ignores us.
                best_effort(setsid());
                Event::Started(child.as_raw_pid()).send(&link.events);
                best_effort(release_inherited(None));
                return Some((Descendants { link, deaths, command: Some(child), is_stopped: false }, confined));
            }
            (Err(cause), ..) | (_, Some(Err(cause)), _) => Event::Unavailable(cause.to_string()),
            (_, _, Some(cause)) => Event::CannotRun(cause.raw_os_error().unwrap_or(libc::EINVAL)),
            (_, None, None) => Event::Unavailable("the process that tried it was killed".into()),
        };
        best_effort(waitpid(None, WaitOptions::empty()));
        event.send(&link.events);
        None
    }

    /// Returns when the last process has ended.
    fn wait_for_all(&mut self, workers: Option<&'static Workers>, report: &dyn Fn(bool) -> String, finish: &dyn Fn()) {
        let (mut patience, mut has_front): (Option<Duration>, _) = (None, true);
        loop {
            // Asked for nothing, a pipe still reports its end, and a signal descriptor never reports anything.
            let nothing = PollFd::new(&self.deaths.0, PollFlags::empty());
            let mut sources = [
                PollFd::new(&self.deaths.0, PollFlags::IN),
                if has_front { PollFd::new(&self.link.lifeline, PollFlags::empty()) } else { nothing.clone() },
                workers.map_or(nothing, |workers| PollFd::new(&workers.alarm, PollFlags::IN)),
            ];
            best_effort(poll(&mut sources, patience.and_then(|patience| Timespec::try_from(patience).ok()).as_ref()));
            let [has_deaths, has_lost_front, is_alarmed] = sources.map(|source| !source.revents().is_empty());

            if has_lost_front {
                has_front = false;
                // Only `SIGKILL` ends the front before the command, and it was meant for the command.
                if let Some(command) = self.command.map(Pid::as_raw_pid) {
                    let is_group = self.link.front_leads_group && leads_group(command);
                    signals::send(if is_group { -command } else { command }, libc::SIGKILL);
                }
            }
            if has_deaths {
                self.deaths.next();
                let (ending, is_last) = self.reap();
                let report = ending.map(|status| (status, report(status.exit_status() != Some(0))));
                if is_last {
                    finish();
                }
                if let Some((status, report)) = report {
                    self.resume_front(&Event::Ended { status: status.as_raw(), report, is_last });
                }
                if is_last {
                    return;
                }
            }
            if is_alarmed || patience.is_some() {
                patience = workers.and_then(|workers| workers.look_in(is_alarmed));
            }
        }
    }

    /// Gives the command's status if it has just ended, and whether no process is left.
    fn reap(&mut self) -> (Option<WaitStatus>, bool) {
        let (mut ending, _reaping) = (None, reaping());
        loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
                Ok(Some((child, status))) if Some(child) == self.command => match status.stopping_signal() {
                    Some(signal) => self.stop_front(signal),
                    None if status.continued() => self.resume_front(&Event::Continued),
                    None => (ending, self.command) = (Some(status), None),
                },
                Ok(Some(_)) => {}
                Ok(None) => return (ending, false),
                Err(error) => return (ending, error == Errno::CHILD),
            }
        }
    }

    fn stop_front(&mut self, signal: i32) {
        self.is_stopped = true;
        match signal {
            libc::SIGSTOP => self.signal_front(Signal::STOP),
            _ => Event::Stopped(signal).send(&self.link.events),
        }
    }

    fn resume_front(&mut self, news: &Event) {
        news.send(&self.link.events);
        if std::mem::take(&mut self.is_stopped) {
            self.signal_front(Signal::CONT);
        }
    }

    fn signal_front(&self, signal: Signal) {
        if rustix::process::getppid() == Some(self.link.front) {
            best_effort(kill_process(self.link.front, signal));
        }
    }
}
