//! The ids and capabilities with which a thread uses files.
#![expect(unsafe_code, reason = "rustix wraps neither `setfsuid` nor a safe `unshare`")]

use rustix::io::{Errno, Result};
use rustix::process::{Gid, Uid, getegid, geteuid, getgroups};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};

#[derive(Clone, PartialEq)]
pub struct Identity {
    pub user: u32,
    pub group: u32,
    pub groups: Vec<Gid>,
    pub capabilities: CapabilitySet,
}

impl Identity {
    pub fn of_this_thread(capabilities: CapabilitySet) -> Result<Identity> {
        Ok(Identity { user: geteuid().as_raw(), group: getegid().as_raw(), groups: getgroups()?, capabilities })
    }

    /// Whether the two may do the same to files.
    pub fn is_like(&self, other: &Identity) -> bool {
        (self.user, self.group, &self.groups) == (other.user, other.group, &other.groups)
            && CapabilitySet::SYS_PTRACE.contains(self.capabilities ^ other.capabilities)
    }

    /// For a child that is about to end.
    pub fn become_for_good(&self) -> Result<()> {
        thread::set_thread_gid(Gid::from_raw(self.group))?;
        thread::set_thread_uid(Uid::from_raw(self.user))
    }
}

/// The identity that this thread has taken on. Its real ids stay, so it can always take another.
pub struct ThreadIdentity {
    /// `None` after a change that failed halfway.
    current: Option<Identity>,
    limits: CapabilitySets,
}

impl ThreadIdentity {
    pub fn new(current: Identity, limits: CapabilitySets) -> Self {
        ThreadIdentity { current: Some(current), limits }
    }

    pub fn assume(&mut self, wanted: &Identity) -> Result<()> {
        if self.current.as_ref() == Some(wanted) {
            return Ok(());
        }
        let earlier = self.current.take();
        let use_only = |effective| thread::set_capabilities(None, CapabilitySets { effective, ..self.limits });
        use_only(self.limits.permitted)?;
        if earlier.is_none_or(|earlier| earlier.groups != wanted.groups) && getgroups()? != wanted.groups {
            thread::set_thread_groups(&wanted.groups)?;
        }
        // These two report no error, only the id from before, so each is called twice.
        // SAFETY: they take and give plain numbers.
        let now = unsafe {
            libc::setfsgid(wanted.group);
            libc::setfsuid(wanted.user);
            (libc::setfsgid(wanted.group) as u32, libc::setfsuid(wanted.user) as u32)
        };
        if now != (wanted.group, wanted.user) {
            return Err(Errno::PERM);
        }
        use_only(wanted.capabilities & self.limits.permitted)?;
        self.current = Some(wanted.clone());
        Ok(())
    }
}

/// Gives this thread a umask of its own.
pub fn unshare_umask() -> Result<()> {
    // SAFETY: the descriptor table, which is what makes `unshare` unsafe, stays shared.
    unsafe { thread::unshare_unsafe(UnshareFlags::FS) }
}
