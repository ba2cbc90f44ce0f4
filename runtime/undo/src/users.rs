//! Each user's record is that user's word. So root reads it, and acts on it, only with that user's own rights.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use lane_guard_disk::if_present;
use lane_guard_state::Log;
use rustix::process::geteuid;

/// Calls `work` with the directory of each user whose record this process may use, and gives the user with each outcome.
/// For another user it runs in a thread that has become that user.
pub fn for_each_user<T: Send>(
    state: &Path,
    mut work: impl FnMut(&Path) -> io::Result<T> + Send,
) -> io::Result<Vec<(u32, io::Result<T>)>> {
    let (mut outcomes, me) = (Vec::new(), geteuid());
    for directory in Log::directories(state)? {
        let Some(found) = if_present(&directory, directory.symlink_metadata())? else { continue };
        let (user, group) = (found.uid(), found.gid());
        // On a root-owned install anyone can make a directory here, under any name.
        if !found.is_dir() || !directory.ends_with(user.to_string()) {
            continue;
        }
        if user == me.as_raw() {
            outcomes.push((user, work(&directory)));
        } else if me.is_root() {
            let as_user = || become_user(user, group).and_then(|()| work(&directory));
            let outcome = std::thread::scope(|scope| scope.spawn(as_user).join());
            outcomes.push((user, outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))));
        }
    }
    Ok(outcomes)
}

/// For this thread only, and for good. `group` is for a user who has no entry in the user database.
#[cfg(target_os = "linux")]
fn become_user(user: u32, group: u32) -> io::Result<()> {
    use nix::unistd::{User, getgrouplist};
    use rustix::process::{Gid, Uid};
    use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
    let (group, others) = match User::from_uid(user.into())? {
        Some(known) => (known.gid.as_raw(), getgrouplist(&std::ffi::CString::new(known.name)?, known.gid)?),
        None => (group, Vec::new()),
    };
    let (user, group) = (Uid::from_raw(user), Gid::from_raw(group));
    set_thread_groups(&Vec::from_iter(others.iter().map(|other| Gid::from_raw(other.as_raw()))))?;
    set_thread_res_gid(group, group, group)?;
    Ok(set_thread_res_uid(user, user, user)?)
}

#[cfg(not(target_os = "linux"))]
fn become_user(_: u32, _: u32) -> io::Result<()> {
    Err(io::Error::other("on this system only that user can use it"))
}
