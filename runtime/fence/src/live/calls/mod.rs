//! Serves one trapped call: judges it, and makes it for the caller.

mod appending;
mod attributes;
mod blocking;
mod claims;
mod connect;
mod execution;
mod groups;
mod launch;
mod names;
mod open;
mod queues;
mod rehearsal;
mod sockets;
mod table;

use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub use groups::Leader;
use lane_guard_disk::ResolvedPath;
pub use launch::Starting;
pub use rehearsal::Rehearsal;
use rustix::fs::{MemfdFlags, Mode, OFlags, ResolveFlags, memfd_create};
use rustix::io::{Errno, Result};
use rustix::process::Pid;
pub use table::{Command, filter};

use super::caller::{Caller, Callers};
use super::confinement::OwnRights;
use super::filter::ARCHITECTURE;
use super::listener::{Listener, Notification, Reply, errno_of};
use super::lookup::{Held, Lookup, Place};
use super::name_lock::LockFiles;
use super::naming::{FOREIGN_MOUNT, Naming};
use super::nesting::MAX_REQUEST_LENGTH;
use crate::judge::{Authority, Judge, Operation, Origin, Unsupported};
use attributes::Attribute;
use names::NewEntry;

/// What a refused call fails with.
const REFUSED: Errno = Errno::ROFS;
/// Opens that follow each other more closely than this are worth hurrying.
const BURST_GAP: Duration = Duration::from_millis(1);

/// A path in the caller's memory, and the descriptor that it is relative to.
#[derive(Clone, Copy)]
struct At {
    directory: i32,
    path: u64,
}

#[derive(Clone, Copy)]
enum Target {
    /// With the `AT_` flags.
    Path(At, i32),
    Descriptor(i32),
}

#[derive(Clone, Copy)]
enum Call {
    /// With the flags and the mode.
    Open(At, u32, u32),
    OpenAsDescribed {
        at: At,
        how: u64,
        size: usize,
    },
    Make(At, NewEntry),
    Link(At, At, i32),
    Remove(At, i32),
    Rename(At, At, u32),
    Bind {
        socket: i32,
        address: u64,
        length: u32,
    },
    Connect {
        socket: i32,
        address: u64,
        length: u32,
    },
    OpenQueue {
        name: u64,
        flags: i32,
        mode: u32,
        limits: u64,
    },
    Truncate(At, i64),
    ChangeDescriptor(appending::DescriptorCall),
    Set(Target, Attribute),
    /// With the `AT_` flags, and the lists of arguments and variables.
    Execute(At, i32, [u64; 2]),
    Umask(u32),
    ChangeRoot,
    ChangeIdentity,
    SetAffinity,
    LeadGroup,
    SignalGroup(i32),
    Mount,
    Ask {
        request: u64,
        length: usize,
    },
}

/// What all of the supervisor's threads share.
pub struct Shared {
    pub listener: Listener,
    pub authority: &'static dyn Authority,
    pub callers: Callers,
    pub rights: OwnRights,
    pub starting: Starting,
    /// Set once the front has been told that the command runs. Until then only `execve` is served.
    pub is_announced: OnceLock<()>,
    /// If the front leads its process group.
    pub leader: Option<Leader>,
    /// The directory `/proc/self/fd`.
    pub descriptors: OwnedFd,
    /// If Landlock holds a plan for the callers that cannot be inspected: who owns the paths that it closes.
    pub planned_owners: Option<Vec<u32>>,
}

/// One thread's means of serving calls.
pub struct Server {
    shared: &'static Shared,
    judge: Box<dyn Judge>,
    caller: Caller,
    naming: Naming,
    /// By device.
    lock_files: Vec<(u64, LockFiles)>,
    last_hand_over: Option<Instant>,
    /// The paths of the symlinks that the call has followed.
    links: Vec<ResolvedPath>,
    has_judged: bool,
    opens_to_write: bool,
    /// The call being served.
    id: u64,
    origin: Origin,
}

impl Server {
    pub fn new(shared: &'static Shared) -> Server {
        Server {
            shared,
            judge: shared.authority.judge(),
            caller: Caller::new(&shared.callers),
            naming: Naming::new(&shared.descriptors),
            lock_files: Vec::new(),
            last_hand_over: None,
            links: Vec::new(),
            has_judged: false,
            opens_to_write: false,
            id: 0,
            origin: Origin { thread: 0, scope: 0 },
        }
    }

    /// Gives the answer, which is still to be sent.
    pub fn serve(&mut self, notification: &Notification) -> Result<Reply> {
        let reply = self.attempt(notification);
        if std::mem::take(&mut self.has_judged) {
            crate::best_effort(self.caller.act_as_supervisor());
            self.judge.note_served(self.opens_to_write && matches!(reply, Ok(Reply::Value(_))));
        }
        match reply {
            Err(FOREIGN_MOUNT) => self.unsupported(Unsupported::ForeignMount, REFUSED),
            reply => reply,
        }
    }

    fn attempt(&mut self, notification: &Notification) -> Result<Reply> {
        self.id = notification.id;
        self.links.clear();
        self.opens_to_write = false;
        self.caller.begin(Pid::from_raw(notification.pid as i32).ok_or(Errno::SRCH)?)?;
        self.origin = Origin { thread: self.caller.id_in_proc.as_raw_pid() as u32, scope: self.caller.scope()? };
        if notification.data.arch != ARCHITECTURE {
            return self.unsupported(Unsupported::ForeignProgram, Errno::NOSYS);
        }
        let call = table::decode(notification.data.nr, notification.data.args).ok_or(Errno::NOSYS)?;
        if !matches!(call, Call::Execute(..)) {
            self.shared.is_announced.wait();
        }
        self.hold_if_just_started()?;
        let done = |()| Reply::Value(0);
        match call {
            Call::Execute(at, flags, lists) => self.execute(at, flags, lists),
            Call::Umask(mask) => {
                self.caller.note_umask(Mode::from_bits_truncate(mask & 0o777)).map(|()| Reply::Continue)
            }
            Call::ChangeRoot => {
                self.caller.note_root_change();
                Ok(Reply::Continue)
            }
            Call::ChangeIdentity => {
                self.caller.note_identity_change();
                Ok(Reply::Continue)
            }
            Call::SetAffinity => {
                self.caller.note_affinity_change();
                Ok(Reply::Continue)
            }
            Call::LeadGroup => self.lead_group(),
            Call::SignalGroup(signal) => self.signal_group(signal),
            Call::Mount => self.unsupported(Unsupported::Mounting, Errno::PERM),
            // Whatever the flags are now, they could be `O_RDONLY | O_TRUNC` by the time that the kernel reads them.
            Call::OpenAsDescribed { .. } if self.shared.rights.can_truncate => Err(Errno::NOSYS),
            _ if self.shared.planned_owners.is_some() && self.caller.is_hidden() => self.leave_to_the_plan(call),
            Call::Open(at, flags, mode) => self.open(at, flags, mode, ResolveFlags::empty()),
            Call::OpenAsDescribed { at, how, size } => self.open_as_described(at, how, size),
            Call::Make(at, new) => self.make(at, new).map(done),
            Call::Link(from, to, flags) => self.link(from, to, flags).map(done),
            Call::Remove(at, flags) => self.remove(at, flags).map(done),
            Call::Rename(from, to, flags) => self.rename(from, to, flags).map(done),
            Call::Bind { socket, address, length } => self.bind(socket, address, length),
            Call::Connect { socket, address, length } => self.connect(socket, address, length),
            Call::OpenQueue { name, flags, mode, limits } => self.open_queue(name, flags, mode, limits),
            Call::Truncate(at, length) => self.truncate(at, length).map(done),
            Call::ChangeDescriptor(call) => self.change_descriptor(call),
            Call::Set(target, attribute) => self.set(target, attribute).map(done),
            Call::Ask { request, length } => self.ask(request, length),
        }
    }

    /// For a caller whose arguments cannot be read. Landlock holds names and contents, but not attributes. apt needs
    /// to set those, as root and as `_apt`, so they are refused only to another user who owns a closed path.
    fn leave_to_the_plan(&mut self, call: Call) -> Result<Reply> {
        let user = self.caller.user();
        let owns_one = user != 0 && self.shared.planned_owners.as_ref().is_none_or(|owners| owners.contains(&user));
        match call {
            // The plan knows nothing of inner fences.
            _ if self.origin.scope != 0 => Err(Errno::ACCESS),
            Call::Ask { .. } => Err(Errno::ACCESS),
            Call::Truncate(..) if self.shared.rights.can_truncate => Err(Errno::ACCESS),
            Call::Open(_, flags, _) => self.leave_open_to_kernel(OFlags::from_bits_retain(flags)),
            Call::Set(..) if owns_one => Err(Errno::PERM),
            _ => Ok(Reply::Continue),
        }
    }

    fn ask(&mut self, request: u64, length: usize) -> Result<Reply> {
        if length > MAX_REQUEST_LENGTH {
            return Err(Errno::TOOBIG);
        }
        let request = self.caller.bytes(request, length)?;
        self.caller.act_as_supervisor()?;
        let answer = self.judge.answer(self.origin, &request);
        answer.scope.map(|scope| self.caller.enter_scope(scope)).transpose()?;
        let mut file = File::from(memfd_create(c"lane-guard", MemfdFlags::CLOEXEC)?);
        file.write_all(&answer.reply).and_then(|()| file.rewind()).map_err(|error| errno_of(&error))?;
        self.hand_over(file.into(), true)
    }

    /// Our copy is closed before the call returns, or a program that was just written could not be run yet.
    fn hand_over(&mut self, file: OwnedFd, close_on_exec: bool) -> Result<Reply> {
        let now = Instant::now();
        let is_in_burst = self.last_hand_over.replace(now).is_some_and(|last| now - last < BURST_GAP);
        let _pinned = is_in_burst.then(|| self.caller.pin_here());
        self.shared.listener.give(self.id, file.as_fd(), None, close_on_exec).map(|number| Reply::Value(number.into()))
    }

    fn place(&mut self, at: At) -> Result<Place> {
        let path = self.caller.path(at.path)?;
        Lookup::new(&mut self.caller)?.place(at.directory, &path)
    }

    fn hold(&mut self, target: Target) -> Result<Held> {
        let (at, flags) = match target {
            Target::Descriptor(number) => return Held::new(self.caller.open_file(number)?, None),
            Target::Path(at, flags) => (at, flags),
        };
        let path = self.caller.path(at.path)?;
        Held::at(&mut self.caller, at.directory, &path, flags)
    }

    /// Paths are found and judged with the supervisor's own rights, whatever the caller has given up.
    fn naming(&mut self) -> Result<&mut Naming> {
        self.caller.act_as_supervisor().map(|()| &mut self.naming)
    }

    fn allows(&mut self, operation: Operation) -> Result<bool> {
        self.caller.act_as_supervisor()?;
        for (directory, last) in std::mem::take(&mut self.caller.followed) {
            // A link that cannot be named is in no lane. What it led to is judged in any case.
            self.links.extend(self.naming.path_of(&Place { directory, directory_path: None, last }));
        }
        self.has_judged = true;
        let is_allowed = self.judge.allows(self.origin, operation, &self.links);
        self.caller.act_as_caller().map(|()| is_allowed)
    }

    fn refuse<T>(&mut self, operation: Operation) -> Result<T> {
        self.caller.act_as_supervisor()?;
        self.judge.note_refused(self.origin, operation);
        Err(REFUSED)
    }

    fn check(&mut self, operation: Operation) -> Result<()> {
        if self.allows(operation)? { Ok(()) } else { self.refuse(operation) }
    }

    fn note_done(&mut self, operation: Operation) -> Result<()> {
        self.caller.act_as_supervisor().map(|()| self.judge.note_done(self.origin, operation))
    }

    fn unsupported(&mut self, work: Unsupported, error: Errno) -> Result<Reply> {
        self.caller.act_as_supervisor()?;
        self.judge.note_unsupported(self.origin, work);
        Err(error)
    }
}
