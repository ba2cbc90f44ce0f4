//! What `/proc/PID/status` says of a thread. Reading it takes longer than the rest of a call, so it is remembered
//! until a trapped call may have changed it.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags, openat};
use rustix::io::{Errno, Result};
use rustix::process::{Gid, Pid, Resource};
use rustix::thread::CapabilitySet;

use super::super::listener::checked;
use super::identity::{Identity, ThreadIdentity};
use super::{Callers, shares_namespace};

/// Far too short for the kernel to go through all process ids and give this one out again.
const LIFE: Duration = Duration::from_millis(50);
const MAX_REMEMBERED: usize = 16;
const MAX_UMASK_CHANGES: usize = 64;

pub struct Status {
    pub process: Pid,
    /// 0 outside the namespace of `/proc`.
    pub parent: i32,
    pub is_stopped: bool,
    pub threads: u64,
    pub umask: Mode,
    pub identity: Identity,
    /// Sets of signals, with the bit `1 << (N - 1)` for the signal N.
    pub pending_for_thread: u64,
    pub pending_for_process: u64,
    pub blocked: u64,
}

impl Status {
    pub fn read(processes: &OwnedFd, thread: Pid) -> Result<Status> {
        let path = format!("{}/status", thread.as_raw_pid());
        let text = read_text(openat(processes, path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?)?;
        Status::parse(&text).ok_or(Errno::IO)
    }

    pub fn parse(text: &str) -> Option<Status> {
        // The fields are asked for in the kernel's order. The first line is the name, which a process chooses.
        let mut lines = text.lines().skip(1);
        let mut field = |name: &str| lines.find_map(|line| line.strip_prefix(name)).map(str::split_ascii_whitespace);
        let umask = Mode::from_bits_truncate(u32::from_str_radix(field("Umask:")?.next()?, 8).ok()?);
        let is_stopped = field("State:")?.next()? == "T";
        let mut number = |name, index| field(name)?.nth(index)?.parse::<u32>().ok();
        let (process, parent) = (Pid::from_raw(number("Tgid:", 0)? as i32)?, number("PPid:", 0)? as i32);
        // The fourth id is the one for files.
        let (user, group) = (number("Uid:", 3)?, number("Gid:", 3)?);
        let groups = field("Groups:")?.map(|group| group.parse().ok().map(Gid::from_raw)).collect::<Option<_>>()?;
        let mut number = |name, radix| u64::from_str_radix(field(name)?.next()?, radix).ok();
        let threads = number("Threads:", 10)?;
        let (pending_for_thread, pending_for_process) = (number("SigPnd:", 16)?, number("ShdPnd:", 16)?);
        let (blocked, capabilities) = (number("SigBlk:", 16)?, CapabilitySet::from_bits_retain(number("CapEff:", 16)?));
        let identity = Identity { user, group, groups, capabilities };
        Some(Status {
            process,
            parent,
            is_stopped,
            threads,
            umask,
            identity,
            pending_for_thread,
            pending_for_process,
            blocked,
        })
    }
}

pub fn read_text(file: OwnedFd) -> Result<String> {
    let mut bytes = Vec::new();
    loop {
        bytes.reserve(2048);
        if rustix::io::read(&file, rustix::buffer::spare_capacity(&mut bytes))? == 0 {
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
    }
}

#[expect(unsafe_code, reason = "rustix cannot read another process's limit without setting it")]
pub fn limits(thread: Pid, resource: Resource) -> Result<[u64; 2]> {
    let mut limits = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the kernel only fills in `limits`.
    checked(unsafe { libc::prlimit(thread.as_raw_pid(), resource as _, std::ptr::null(), &mut limits) })?;
    Ok([limits.rlim_cur, limits.rlim_max])
}

/// What fenced processes have asked to change about themselves.
#[derive(Default)]
pub struct Variations {
    ids_vary: AtomicBool,
    umasks_vary: AtomicBool,
    /// Counts the changes, so that what was read before one is not used after it.
    changes: AtomicU64,
    /// The kernel sets a umask only after we have let the call go on, and meanwhile another thread of that process may
    /// call. Its status is not remembered until it shows the umask that is listed here.
    expected_umasks: Mutex<VecDeque<(Pid, Mode)>>,
}

impl Variations {
    pub fn ids_vary(&self) -> bool {
        self.ids_vary.load(SeqCst)
    }

    pub fn umasks_vary(&self) -> bool {
        self.umasks_vary.load(SeqCst)
    }

    pub fn note_identity_change(&self) {
        self.ids_vary.store(true, SeqCst);
        self.changes.fetch_add(1, SeqCst);
    }

    pub fn note_umask(&self, caller: &Status, mask: Mode) {
        let mut expected = self.expected_umasks.lock().unwrap_or_else(PoisonError::into_inner);
        expected.retain(|(process, _)| *process != caller.process);
        if caller.threads > 1 {
            expected.truncate(MAX_UMASK_CHANGES - 1);
            expected.push_front((caller.process, mask));
        }
        self.umasks_vary.store(true, SeqCst);
        self.changes.fetch_add(1, SeqCst);
    }

    fn is_settled(&self, status: &Status) -> bool {
        let expected = self.expected_umasks.lock().unwrap_or_else(PoisonError::into_inner);
        // Capabilities can also be lost in `execve`, which does not count as a change.
        (!self.ids_vary() || status.identity.capabilities.is_empty())
            && !expected.iter().any(|&(process, mask)| process == status.process && mask != status.umask)
    }
}

#[derive(Default)]
pub struct StatusCache {
    changes: u64,
    known: Vec<(Pid, Instant, Rc<Status>)>,
}

impl StatusCache {
    pub fn get(&mut self, all: &Callers, thread: Pid, acting: &mut ThreadIdentity) -> Result<Rc<Status>> {
        let (changes, now) = (all.variations.changes.load(SeqCst), Instant::now());
        let is_unchanged = std::mem::replace(&mut self.changes, changes) == changes;
        self.known.retain(|(_, read, _)| is_unchanged && now - *read < LIFE);
        if let Some((.., status)) = self.known.iter().find(|(known, ..)| *known == thread) {
            return Ok(Rc::clone(status));
        }
        acting.assume(&all.own)?;
        let mut status = Status::read(&all.processes, thread)?;
        let is_settled = all.variations.is_settled(&status);
        // Anyone has every capability in a user namespace of their own, and none of those counts here.
        if all.variations.ids_vary() && !status.identity.capabilities.is_empty() {
            let is_ours =
                shares_namespace(&all.processes, thread, "user").unwrap_or(status.identity.user == all.own.user);
            status.identity.capabilities &= if is_ours { CapabilitySet::all() } else { CapabilitySet::empty() };
        }
        let status = Rc::new(status);
        if is_settled {
            self.known.truncate(MAX_REMEMBERED - 1);
            self.known.insert(0, (thread, now, Rc::clone(&status)));
        }
        Ok(status)
    }
}
