//! The thread whose call is being served: its memory, descriptors, root, umask and ids.

mod handles;
mod identity;
mod memory;
mod processor;
mod status;

use std::os::fd::{AsRawFd, OwnedFd};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::fs::{AtFlags, Mode, OFlags, open, openat, readlinkat, statat};
use rustix::io::{Errno, Result};
use rustix::process::{
    Pid, PidfdFlags, PidfdGetfdFlags, Resource, Rlimit, getpid, getrlimit, pidfd_getfd, pidfd_open, prlimit, umask,
};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::listener::errno_of;
use super::nesting::Marks;
use super::proc_ids::id_in_proc;
use crate::judge::Scope;
use crate::kernel::ProbeChild;
use handles::ThreadHandles;
pub use identity::Identity;
use identity::ThreadIdentity;
pub use memory::read_memory;
use processor::Pinned;
pub use status::Status;
use status::{StatusCache, Variations};

/// The part of a umask that the supervisor keeps for itself, so that it can always read its own log again.
const OTHERS: Mode = Mode::RWXG.union(Mode::RWXO);

/// What all of the supervisor's threads know of the fenced processes. Most commands never change their root, ids or
/// umask, and until one does, nothing about a caller has to be looked up.
pub struct Callers {
    /// The directory `/proc`.
    pub processes: OwnedFd,
    own: Identity,
    capabilities: CapabilitySets,
    initial_umask: Mode,
    variations: Variations,
    roots_vary: AtomicBool,
    scopes_vary: AtomicBool,
    affinities_vary: AtomicBool,
    marks: Marks,
}

impl Callers {
    pub fn new(capabilities: CapabilitySets) -> Result<Callers> {
        let initial_umask = umask(Mode::empty());
        umask(initial_umask & OTHERS);
        Ok(Callers {
            processes: open(c"/proc", OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?,
            own: Identity::of_this_thread(capabilities.effective)?,
            capabilities,
            initial_umask,
            variations: Variations::default(),
            roots_vary: AtomicBool::new(false),
            scopes_vary: AtomicBool::new(false),
            affinities_vary: AtomicBool::new(false),
            marks: Marks::new(getrlimit(Resource::Locks).maximum),
        })
    }
}

/// One worker's view of its current caller. It also keeps track of whose ids the worker has taken on.
pub struct Caller {
    pub thread: Pid,
    pub id_in_proc: Pid,
    /// The symlinks that its call has led through, each as a directory and a name.
    pub followed: Vec<(OwnedFd, Vec<u8>)>,
    all: &'static Callers,
    /// `None` if the caller's are the supervisor's own.
    identity: Option<Rc<Status>>,
    acting: ThreadIdentity,
    statuses: StatusCache,
    handles: ThreadHandles,
    /// The worker can set its umask apart from the other threads'.
    has_own_umask: bool,
}

impl Caller {
    pub fn new(all: &'static Callers) -> Caller {
        let acting = ThreadIdentity::new(all.own.clone(), all.capabilities);
        Caller {
            thread: Pid::INIT,
            id_in_proc: Pid::INIT,
            followed: Vec::new(),
            all,
            identity: None,
            acting,
            statuses: StatusCache::default(),
            handles: ThreadHandles::default(),
            has_own_umask: false,
        }
    }

    pub fn begin(&mut self, thread: Pid) -> Result<()> {
        (self.thread, self.id_in_proc, self.identity) = (thread, id_in_proc(thread)?, None);
        self.followed.clear();
        if self.all.variations.ids_vary() {
            self.identity = Some(self.status()?).filter(|status| !status.identity.is_like(&self.all.own));
        }
        Ok(())
    }

    pub fn status(&mut self) -> Result<Rc<Status>> {
        self.statuses.get(self.all, self.id_in_proc, &mut self.acting)
    }

    /// As it is at this moment, pending signals included.
    pub fn fresh_status(&mut self) -> Result<Status> {
        self.act_as_supervisor()?;
        Status::read(&self.all.processes, self.id_in_proc)
    }

    pub fn is_process_stopped(&self, process: Pid) -> bool {
        Status::read(&self.all.processes, process).is_ok_and(|status| status.is_stopped)
    }

    /// Whether a directory under `/proc` is of a fenced process. Landlock keeps the caller out of the others'.
    pub fn may_look_into(&mut self, directory: &OwnedFd) -> Result<bool> {
        self.act_as_supervisor()?;
        let path = readlinkat(&self.all.processes, format!("self/fd/{}", directory.as_raw_fd()), Vec::new())?;
        let id = path.to_str().ok().and_then(|path| path.strip_prefix("/proc/")?.split('/').next()?.parse().ok());
        let parent_of = |id: &i32| Some(Status::read(&self.all.processes, Pid::from_raw(*id)?).ok()?.parent);
        let supervisor = id_in_proc(getpid())?.as_raw_pid();
        Ok(std::iter::successors(id, parent_of).skip(1).any(|ancestor| ancestor == supervisor))
    }

    /// The kernel finds that out before it cuts a file, and we only when we hand the descriptor over.
    pub fn is_out_of_descriptors(&mut self) -> Result<bool> {
        let limit = self.limits(Resource::Nofile, "Max open files")?[0];
        self.act_as_inspector()?;
        let is_taken = |number| {
            statat(&self.all.processes, self.in_proc(format_args!("fd/{number}")), AtFlags::SYMLINK_NOFOLLOW).is_ok()
        };
        Ok((0..limit).rev().all(is_taken))
    }

    pub fn user(&self) -> u32 {
        self.identity.as_ref().map_or(self.all.own.user, |status| status.identity.user)
    }

    pub fn has_our_ids(&self) -> bool {
        self.identity.is_none()
    }

    /// From now on this thread uses files with the caller's ids and capabilities, and never with more.
    pub fn act_as_caller(&mut self) -> Result<()> {
        self.acting.assume(self.identity.as_ref().map_or(&self.all.own, |status| &status.identity))
    }

    pub fn act_as_supervisor(&mut self) -> Result<()> {
        self.acting.assume(&self.all.own)
    }

    /// Takes on the ids that may look into the caller: without `CAP_SYS_PTRACE`, only its own may.
    pub fn act_as_inspector(&mut self) -> Result<()> {
        match self.all.own.capabilities.contains(CapabilitySet::SYS_PTRACE) {
            true => self.act_as_supervisor(),
            false => self.act_as_caller(),
        }
    }

    fn in_proc(&self, rest: std::fmt::Arguments) -> String {
        format!("{}/{rest}", self.id_in_proc)
    }

    pub fn open_in_proc(&mut self, rest: std::fmt::Arguments, flags: OFlags) -> Result<OwnedFd> {
        self.act_as_inspector()?;
        openat(&self.all.processes, self.in_proc(rest), flags | OFlags::CLOEXEC, Mode::empty())
    }

    /// What one of its descriptors stands for, or its working directory for `AT_FDCWD`.
    pub fn descriptor(&mut self, number: i32) -> Result<OwnedFd> {
        self.open_descriptor(number, OFlags::PATH)
    }

    /// The same, to start a path from. Closing a copy of a file would flush it, but this is meant to be a directory.
    pub fn directory(&mut self, number: i32) -> Result<OwnedFd> {
        let copied = (number >= 0).then(|| self.copy_descriptor(number)).flatten();
        copied.unwrap_or_else(|| self.open_descriptor(number, OFlags::PATH | OFlags::DIRECTORY))
    }

    /// The very file that the caller has open. `None` where the kernel or a sandbox does not allow that.
    pub fn copy_descriptor(&mut self, number: i32) -> Option<Result<OwnedFd>> {
        self.act_as_supervisor().err().map(Err).or_else(|| self.handles.copy(self.thread, number))
    }

    /// The same, also before Linux 6.9, where only a process's first thread can be asked.
    pub fn copy_from_process(&mut self, number: i32) -> Result<OwnedFd> {
        self.copy_descriptor(number).unwrap_or_else(|| {
            pidfd_getfd(pidfd_open(self.status()?.process, PidfdFlags::empty())?, number, PidfdGetfdFlags::empty())
        })
    }

    /// The flags with which one of its files is open.
    pub fn flags_of(&mut self, number: i32) -> Result<OFlags> {
        let information = self.read_in_proc(format_args!("fdinfo/{number}")).map_err(as_bad_descriptor)?;
        let flags =
            information.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        flags.map(OFlags::from_bits_retain).ok_or(Errno::INVAL)
    }

    fn open_descriptor(&mut self, number: i32, flags: OFlags) -> Result<OwnedFd> {
        match number {
            libc::AT_FDCWD => self.open_in_proc(format_args!("cwd"), flags),
            _ => self.open_in_proc(format_args!("fd/{number}"), flags).map_err(as_bad_descriptor),
        }
    }

    /// The same for a call such as `fchmod`, which takes no descriptor that is only a path.
    pub fn open_file(&mut self, number: i32) -> Result<OwnedFd> {
        self.act_as_inspector()?;
        let link = statat(&self.all.processes, self.in_proc(format_args!("fd/{number}")), AtFlags::SYMLINK_NOFOLLOW);
        if link.map_err(as_bad_descriptor)?.st_mode & 0o600 == 0 { Err(Errno::BADF) } else { self.descriptor(number) }
    }

    /// The text of one of its files under `/proc`.
    pub fn read_in_proc(&mut self, rest: std::fmt::Arguments) -> Result<String> {
        status::read_text(self.open_in_proc(rest, OFlags::RDONLY)?)
    }

    /// Its root directory, unless no fenced process has ever changed that.
    pub fn root(&mut self) -> Result<Option<OwnedFd>> {
        self.all.roots_vary.load(SeqCst).then(|| self.open_in_proc(format_args!("root"), OFlags::PATH)).transpose()
    }

    /// A user or group id of the caller's user namespace, as it is known here. `map` is `uid_map` or `gid_map`.
    pub fn outer_id(&mut self, id: u32, map: &str) -> Result<u32> {
        if id == u32::MAX || self.shares_namespace("user")? {
            return Ok(id);
        }
        let ranges = self.read_in_proc(format_args!("{map}"))?;
        let mapped = ranges.lines().find_map(|line| {
            let mut numbers = line.split_whitespace().map(str::parse::<u32>).map_while(|number| number.ok());
            let (inner, outer, count) = (numbers.next()?, numbers.next()?, numbers.next()?);
            id.checked_sub(inner).filter(|offset| *offset < count)?.checked_add(outer)
        });
        mapped.ok_or(Errno::INVAL)
    }

    pub fn shares_namespace(&mut self, kind: &str) -> Result<bool> {
        self.act_as_inspector()?;
        shares_namespace(&self.all.processes, self.id_in_proc, kind)
    }

    /// Not where that would be noticed: runtimes size their pools by their first thread's processors.
    pub fn pin_here(&mut self) -> Option<[Pinned; 2]> {
        let status = (!self.all.affinities_vary.load(SeqCst)).then(|| self.status())?.ok()?;
        (status.threads == 1 || status.process != self.id_in_proc)
            .then(|| Some([Pinned::here(rustix::thread::gettid())?, Pinned::here(self.thread)?]))?
    }

    pub fn note_affinity_change(&self) {
        self.all.affinities_vary.store(true, SeqCst);
    }

    pub fn note_root_change(&self) {
        self.all.roots_vary.store(true, SeqCst);
    }

    pub fn note_identity_change(&self) {
        self.all.variations.note_identity_change();
    }

    pub fn note_umask(&mut self, mask: Mode) -> Result<()> {
        if mask != self.all.initial_umask || self.all.variations.umasks_vary() {
            let status = self.fresh_status()?;
            self.all.variations.note_umask(&status, mask);
        }
        Ok(())
    }

    /// Makes something new as the caller and under its umask. The kernel applies that, unless a default ACL is in force.
    pub fn create<T>(&mut self, make: impl Fn() -> Result<T>) -> Result<T> {
        let wanted = self.umask()?;
        self.act_as_caller()?;
        if wanted == self.all.initial_umask & OTHERS {
            return make();
        }
        self.has_own_umask = self.has_own_umask || identity::unshare_umask().is_ok();
        if !self.has_own_umask {
            // Docker refuses `unshare`.
            return self.create_in_child(make);
        }
        let usual = umask(wanted);
        let made = make();
        umask(usual);
        made
    }

    /// The same in a child process, which can also change its directory.
    pub fn create_in_child<T>(&mut self, make: impl Fn() -> Result<T>) -> Result<T> {
        let wanted = self.umask()?;
        self.act_as_caller()?;
        in_child(|| {
            umask(wanted);
            make()
        })
    }

    /// For what goes by effective ids, as the credentials that a socket's peer is shown do.
    pub fn with_its_effective_ids<T>(&mut self, task: impl Fn() -> Result<T>) -> Result<T> {
        self.act_as_supervisor()?;
        match &self.identity {
            None => task(),
            Some(status) => in_child(|| {
                if status.identity.groups != self.all.own.groups {
                    rustix::thread::set_thread_groups(&status.identity.groups)?;
                }
                status.identity.become_for_good().and_then(|()| task())
            }),
        }
    }

    fn umask(&mut self) -> Result<Mode> {
        Ok(if self.all.variations.umasks_vary() { self.status()?.umask } else { self.all.initial_umask })
    }

    /// The soft and the hard limit. `title` is its line in `/proc/PID/limits`.
    pub fn limits(&mut self, resource: Resource, title: &str) -> Result<[u64; 2]> {
        status::limits(self.thread, resource).or_else(|_| {
            let all = self.read_in_proc(format_args!("limits"))?;
            let mut values = all.lines().find_map(|line| line.strip_prefix(title)).ok_or(Errno::IO)?.split_whitespace();
            let mut next = || match values.next() {
                Some("unlimited") => Ok(u64::MAX),
                value => value.and_then(|value| value.parse().ok()).ok_or(Errno::IO),
            };
            Ok([next()?, next()?])
        })
    }

    pub fn scope(&mut self) -> Result<Scope> {
        if !self.all.scopes_vary.load(SeqCst) {
            return Ok(0);
        }
        Ok(self.all.marks.scope_of(self.limits(Resource::Locks, "Max file locks")?[1]))
    }

    pub fn enter_scope(&mut self, scope: Scope) -> Result<()> {
        self.all.scopes_vary.store(true, SeqCst);
        let limit = Some(self.all.marks.limit_for(scope).ok_or(Errno::NOSPC)?);
        let thread = self.thread;
        let mark = || prlimit(Some(thread), Resource::Locks, Rlimit { current: limit, maximum: limit }).map(drop);
        self.act_as_supervisor()?;
        match (mark(), &self.identity) {
            // Without `CAP_SYS_RESOURCE`, only a process of the same user may set it.
            (Err(Errno::PERM), Some(status)) => in_child(|| status.identity.become_for_good().and_then(|()| mark())),
            (marked, _) => marked,
        }
    }
}

fn in_child<T>(task: impl Fn() -> Result<T>) -> Result<T> {
    ProbeChild::run(0, || Ok(task())).map_err(|error| errno_of(&error))?.1
}

fn as_bad_descriptor(error: Errno) -> Errno {
    if error == Errno::NOENT { Errno::BADF } else { error }
}

fn shares_namespace(processes: &OwnedFd, thread: Pid, kind: &str) -> Result<bool> {
    match readlinkat(processes, format!("self/ns/{kind}"), Vec::new()) {
        // This kernel has none of that kind.
        Err(Errno::NOENT) => Ok(true),
        ours => Ok(ours? == readlinkat(processes, format!("{thread}/ns/{kind}"), Vec::new())?),
    }
}
