//! The capabilities that a fenced process keeps.

use rustix::io::{Errno, Result};
use rustix::thread::{self, CapabilitySet as Set, CapabilitySets};

/// What root needs for files, processes and the network. Whatever mounts, opens files by handle, traces other
/// processes or loads code into the kernel is left out, as is any capability that a later kernel adds.
const KEPT: Set = Set::CHOWN
    .union(Set::DAC_OVERRIDE)
    .union(Set::FOWNER)
    .union(Set::FSETID)
    .union(Set::KILL)
    .union(Set::SETGID)
    .union(Set::SETUID)
    .union(Set::SETPCAP)
    .union(Set::SETFCAP)
    .union(Set::LINUX_IMMUTABLE)
    .union(Set::NET_BIND_SERVICE)
    .union(Set::NET_BROADCAST)
    .union(Set::NET_ADMIN)
    .union(Set::NET_RAW)
    .union(Set::IPC_LOCK)
    .union(Set::IPC_OWNER)
    .union(Set::SYS_CHROOT)
    .union(Set::SYS_NICE)
    .union(Set::SYS_RESOURCE)
    .union(Set::SYS_TTY_CONFIG)
    .union(Set::MKNOD)
    .union(Set::LEASE)
    .union(Set::AUDIT_WRITE)
    .union(Set::AUDIT_CONTROL)
    .union(Set::AUDIT_READ)
    .union(Set::SYSLOG)
    .union(Set::WAKE_ALARM)
    .union(Set::BLOCK_SUSPEND);

/// What the caller had before any namespace gave it more.
#[derive(Clone, Copy)]
pub struct Privileges(CapabilitySets);

impl Privileges {
    pub fn current() -> Result<Self> {
        thread::capabilities(None).map(Self)
    }

    pub fn can_mount(&self) -> bool {
        self.0.effective.contains(Set::SYS_ADMIN)
    }

    pub fn can_map_every_id(&self) -> bool {
        self.0.effective.contains(Set::SETUID | Set::SETGID)
    }

    /// Whether a process that is started with these can come to act as someone else, or with less.
    pub fn can_vary(&self) -> bool {
        !self.0.permitted.is_empty()
    }

    /// A process that changes its ids can be inspected only with `CAP_SYS_PTRACE`, which Docker's root lacks.
    pub fn can_lose_sight_of_children(&self) -> bool {
        self.0.permitted.intersects(Set::SETUID | Set::SETGID) && !self.0.permitted.contains(Set::SYS_PTRACE)
    }

    /// With `no_new_privs`, neither a set-user-ID program such as sudo nor root's next `exec` brings them back.
    pub fn drop_those_that_undo_a_fence(self) -> Result<()> {
        if self.0.effective.contains(Set::SETPCAP) {
            // Otherwise each `exec` by root counts as an attempt to gain them, and loses its personality flags.
            for capability in Set::all().difference(self.0.permitted & KEPT).iter() {
                match thread::remove_capability_from_bounding_set(capability) {
                    // The kernel does not know that one.
                    Ok(()) | Err(Errno::INVAL) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        thread::set_no_new_privs(true)?;
        self.keep(KEPT).map(drop)
    }

    /// Leaves a supervisor what its commands have, and the right to inspect them. Gives what is left.
    pub fn drop_those_that_commands_lack(self) -> Result<CapabilitySets> {
        self.keep(KEPT | Set::SYS_PTRACE)
    }

    fn keep(self, wanted: Set) -> Result<CapabilitySets> {
        let CapabilitySets { effective, permitted, inheritable } = self.0;
        let kept = CapabilitySets {
            effective: effective & wanted,
            permitted: permitted & wanted,
            inheritable: inheritable & wanted,
        };
        thread::set_capabilities(None, kept).map(|()| kept)
    }
}
