//! A sandbox from its start to its end.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;
use lane_guard_airlock::wire::KilledBy;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::artifacts::Artifacts;
use super::command::{Bubblewrap, INSTALL};
use super::pipes::Pipes;
use super::usage::Usage;
use super::{Outcome, Run, denied};
use crate::Limits;

const START_TIME: Duration = Duration::from_secs(20);
const MEASURING_INTERVAL: Duration = Duration::from_millis(10);

pub struct Running {
    bubblewrap: Reaped,
    first_process: OwnedFd,
    first_id: Pid,
    go: PipeWriter,
    pipes: Pipes,
    leftovers: LeftoverFiles,
}

/// The sandbox's files, which stay readable after its processes have ended, and go with this.
pub struct LeftoverFiles {
    root: File,
    _mounts: File,
}

/// Ending bubblewrap ends the sandbox, whatever went wrong.
struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

impl LeftoverFiles {
    fn root(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.root.as_raw_fd()).into()
    }
}

impl Running {
    /// The job has not begun yet.
    pub fn start(command: Bubblewrap) -> anyhow::Result<Running> {
        let start = || {
            let (child, go, mut pipes) = command.spawn().map_err(|error| anyhow!("bwrap: {error} (fix: {INSTALL})"))?;
            let (bubblewrap, start) = (Reaped(child), Instant::now());
            while pipes.report.captured.bytes.is_empty() || !pipes.info.is_closed() {
                ensure!(!pipes.are_closed(), with_remedy(&pipes.stderr.captured.text()));
                pipes.read_within(START_TIME.checked_sub(start.elapsed()).context("bwrap does not answer")?)?;
            }
            let info: serde_json::Value = serde_json::from_slice(&pipes.info.captured.bytes)?;
            let pid = info["child-pid"].as_i64().and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
            let pid = pid.context("bwrap names no process")?;
            let open = |name| File::open(format!("/proc/{pid}/{name}")).context("the gate cannot look into it");
            let leftovers = LeftoverFiles { root: open("root")?, _mounts: open("ns/mnt")? };
            anyhow::Ok(Running {
                bubblewrap,
                first_process: pidfd_open(pid, PidfdFlags::empty())?,
                first_id: pid,
                go,
                pipes,
                leftovers,
            })
        };
        start().context("the sandbox cannot start")
    }

    pub fn finish(mut self, limits: Limits, denied: &[String]) -> anyhow::Result<Outcome> {
        let (started, mut peak_memory) = (Timestamp::now(), None);
        self.go.write_all(b"\n")?;
        let killed_by = self.watch(limits, denied, &mut peak_memory)?;
        match pidfd_send_signal(&self.first_process, Signal::KILL) {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(error) => return Err(error.into()),
        }
        while !self.pipes.are_closed() {
            self.pipes.read_within(Duration::MAX)?;
        }
        let (status, ended) = (self.bubblewrap.0.wait()?, Timestamp::now());
        if let Some(program) = denied::reported(&self.pipes.report.captured.text(), denied) {
            return Ok(Outcome::Denied(program.clone()));
        }
        let own_exit_code = status.code().filter(|_| killed_by.is_none());
        let is_complete = own_exit_code.is_some();
        let artifacts = if is_complete {
            Artifacts::collect(&self.leftovers.root().join("work/out"))
        } else {
            Artifacts::default()
        };
        Ok(Outcome::Ran(Box::new(Run {
            started,
            ended,
            exit_code: own_exit_code.unwrap_or(128 + status.signal().unwrap_or(libc::SIGKILL)),
            killed_by,
            is_complete,
            peak_memory,
            stdout: self.pipes.stdout.captured,
            stderr: self.pipes.stderr.captured,
            artifacts,
            _leftovers: self.leftovers,
        })))
    }

    /// Returns when the job has ended, or must be ended.
    fn watch(&mut self, limits: Limits, denied: &[String], peak: &mut Option<u64>) -> io::Result<Option<KilledBy>> {
        let (start, mut measured) = (Instant::now(), Instant::now());
        loop {
            self.pipes.read_within(MEASURING_INTERVAL.saturating_sub(measured.elapsed()))?;
            if self.pipes.are_closed() {
                return Ok(None);
            }
            if measured.elapsed() < MEASURING_INTERVAL {
                continue;
            }
            let usage = Usage::measure(&self.leftovers.root(), self.first_id, limits.memory)?;
            (*peak, measured) = (Some(usage.memory).max(*peak), Instant::now());
            match () {
                () if denied::reported(&self.pipes.report.captured.text(), denied).is_some() => return Ok(None),
                () if usage.memory > limits.memory => return Ok(Some(KilledBy::Oom)),
                // The kernel refuses the fork first, unless the job is root to it.
                () if usage.threads > u64::from(limits.processes) + 1 => return Ok(Some(KilledBy::Processes)),
                () if start.elapsed() >= limits.time => return Ok(Some(KilledBy::Timeout)),
                () => {}
            }
        }
    }
}

fn with_remedy(complaint: &str) -> String {
    let is_about = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
    if is_about(&["(fix: "]) {
        complaint.to_owned()
    } else if is_about(&["namespace", "uid map", "RTM_NEW", "mount proc", "/ slave", "pivot_root"]) {
        format!(
            "{complaint} (fix: start the gate outside any fence or container, and let bubblewrap make user namespaces; on Ubuntu, install apparmor-profiles and enable its bwrap-userns-restrict)"
        )
    } else if is_about(&["source path", "mkdir"]) {
        format!("{complaint} (fix: let the jobs' user, who is `nobody` if the gate is root, reach that path)")
    } else {
        format!("{} (fix: {INSTALL})", if complaint.is_empty() { "bwrap failed" } else { complaint })
    }
}
