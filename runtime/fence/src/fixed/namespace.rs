//! Gets a mount namespace in which mounting is known to work.
#![expect(unsafe_code, reason = "`unshare` has no safe interface")]

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::{fs, io};

use rustix::fs::{CWD, Mode, OFlags, open, openat};
use rustix::mount::{MountPropagationFlags, OpenTreeFlags, mount_change, open_tree};
use rustix::process::{fchdir, getegid, geteuid};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::mounts;
use crate::kernel::{Privileges, ProbeChild};

/// Moves this process into a mount namespace of its own, which takes `CAP_SYS_ADMIN`.
pub fn unshare_mounts() -> io::Result<()> {
    // SAFETY: the descriptor table, which is what makes `unshare` unsafe, stays shared.
    unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?;
    stop_mount_propagation()
}

pub fn could_unshare_mounts() -> bool {
    ProbeChild::run(libc::CLONE_NEWNS, stop_mount_propagation).is_ok()
}

/// Also the proof that no security module, seccomp filter or old kernel stands in the way of mounting.
fn stop_mount_propagation() -> io::Result<()> {
    mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    let root = open_tree(CWD, c"/", OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
    mounts::set_attributes(&root, 0, 0)
}

/// A user namespace and its mount namespace, not entered yet.
///
/// There is no way out of a user namespace, and some systems hand out ones in which nothing can be mounted. So a
/// child makes and tries them, and this process joins only those that work.
pub struct UserNamespace {
    user: OwnedFd,
    mounts: OwnedFd,
    /// The working directory in the new namespace, unless this user may not enter it.
    directory: Option<OwnedFd>,
}

impl UserNamespace {
    pub fn create(privileges: &Privileges) -> io::Result<Self> {
        let own_ids = (!privileges.can_map_every_id()).then(|| (geteuid().as_raw(), getegid().as_raw()));
        let (_probe, (namespace, maps)) = ProbeChild::run(libc::CLONE_NEWUSER | libc::CLONE_NEWNS, || {
            let process = open(c"/proc/self", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            let file = |name: &CStr, flags| openat(&process, name, flags | OFlags::CLOEXEC, Mode::empty());
            let write = |name, text: &str| rustix::io::write(file(name, OFlags::WRONLY)?, text.as_bytes());
            let mut maps = Vec::new();
            if let Some((user, group)) = own_ids {
                write(c"setgroups", "deny")?;
                write(c"uid_map", &format!("{user} {user} 1"))?;
                write(c"gid_map", &format!("{group} {group} 1"))?;
            } else {
                maps.push(("/proc/self/uid_map", file(c"uid_map", OFlags::PATH)?));
                maps.push(("/proc/self/gid_map", file(c"gid_map", OFlags::PATH)?));
            }
            stop_mount_propagation()?;
            let (user, mounts) = (file(c"ns/user", OFlags::RDONLY)?, file(c"ns/mnt", OFlags::RDONLY)?);
            let directory = open(c".", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok();
            Ok((UserNamespace { user, mounts, directory }, maps))
        })?;
        // Only a process outside a namespace can map more than its own ids, and it must open the map itself.
        for (ours, theirs) in maps {
            fs::write(format!("/proc/self/fd/{}", theirs.as_raw_fd()), identity_map(&fs::read_to_string(ours)?))?;
        }
        Ok(namespace)
    }

    pub fn enter(self) -> io::Result<()> {
        move_into_link_name_space(self.user.as_fd(), Some(LinkNameSpaceType::User))?;
        // Joining a mount namespace leaves the working directory; making another does not.
        let Some(directory) = self.directory else { return unshare_mounts() };
        move_into_link_name_space(self.mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;
        Ok(fchdir(directory)?)
    }
}

/// Maps each id that exists here to itself.
fn identity_map(ours: &str) -> String {
    let range = |line: &str| {
        let mut fields = line.split_whitespace();
        let (first, count) = (fields.next()?, fields.nth(1)?);
        Some(format!("{first} {first} {count}\n"))
    };
    ours.lines().filter_map(range).collect()
}
