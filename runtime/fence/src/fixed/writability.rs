//! What this user could change without a fence.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::unescape_mount_path;
use rustix::fs::{Access, StatVfsMountFlags, access, lstat, statvfs};
use rustix::io::Errno;
use rustix::process::geteuid;

use crate::{Boundary, Plan};

/// How many names are looked at to prove that nothing in a directory can be changed.
const MAX_NAMES: usize = 32;
const STICKY: u32 = 0o1000;

/// Whether this user can write the file, or the names in the directory. An owner can give itself the right.
/// Here and below, what cannot be told is taken to be possible.
pub fn can_change(path: &Path) -> bool {
    !is_denied(path, Access::WRITE_OK) || is_mine(path)
}

/// Whether this user could make a path that is missing.
pub fn could_create(path: &Path) -> bool {
    let nearest = path.ancestors().find(|above| !matches!(lstat(*above), Err(Errno::NOENT | Errno::NOTDIR)));
    nearest.is_none_or(|nearest| can_change(nearest) || nearest.ancestors().any(can_rename))
}

fn is_denied(path: &Path, wanted: Access) -> bool {
    matches!(access(path, wanted), Err(Errno::ACCESS | Errno::PERM | Errno::ROFS))
}

fn is_mine(path: &Path) -> bool {
    let me = geteuid();
    me.is_root() || lstat(path).map_or(true, |status| status.st_uid == me.as_raw())
}

/// The plan without the closed paths that this user cannot change anyway, since each freezes those above it.
pub fn without_unwritable(plan: &Plan) -> Plan {
    let mut with_writable_mounts = None;
    let is_needed = |boundary: &&Boundary| {
        let path = boundary.path.as_path();
        if !boundary.is_closed {
            true
        } else if is_read_only(path) && fs::symlink_metadata(path).is_ok_and(|status| !status.is_symlink()) {
            let found = with_writable_mounts.get_or_insert_with(|| boundaries_with_writable_mounts(plan));
            found.as_ref().is_none_or(|found| found.contains(path))
        } else {
            can_change_below(path, &mut { MAX_NAMES }) || path.ancestors().any(can_rename)
        }
    };
    Plan::new(plan.boundaries().iter().filter(is_needed).cloned().collect())
}

/// Says yes when it runs out of `budget`.
fn can_change_below(path: &Path, budget: &mut usize) -> bool {
    let Ok(metadata) = fs::symlink_metadata(path) else { return true };
    if metadata.is_symlink() {
        return false;
    }
    if can_change(path) {
        return true;
    }
    if !metadata.is_dir() || is_denied(path, Access::EXEC_OK) {
        return false;
    }
    let Ok(mut entries) = fs::read_dir(path) else { return true };
    entries.any(|entry| {
        *budget = budget.saturating_sub(1);
        *budget == 0 || entry.map_or(true, |entry| can_change_below(&entry.path(), budget))
    })
}

fn can_rename(path: &Path) -> bool {
    path.parent().is_some_and(|parent| {
        let is_sticky = || fs::metadata(parent).is_ok_and(|metadata| metadata.mode() & STICKY != 0);
        can_change(parent) && (!is_sticky() || is_mine(parent) || is_mine(path))
    })
}

fn is_read_only(path: &Path) -> bool {
    statvfs(path).is_ok_and(|status| status.f_flag.contains(StatVfsMountFlags::RDONLY))
}

/// `None` if the mounts cannot be listed.
fn boundaries_with_writable_mounts(plan: &Plan) -> Option<BTreeSet<&Path>> {
    let mounts = fs::read("/proc/self/mountinfo").ok()?;
    let points = mounts.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b' ').nth(4));
    let points = points.map(|field| PathBuf::from(unescape_mount_path(field)));
    // A mount that another one covers is listed under a path that may lead nowhere.
    let is_writable = |point: &Path| !is_read_only(point) && point.try_exists().unwrap_or(true);
    let writable = points.filter_map(|point| plan.governing(&point).filter(|_| is_writable(&point)));
    Some(writable.map(|boundary| boundary.path.as_path()).collect())
}
