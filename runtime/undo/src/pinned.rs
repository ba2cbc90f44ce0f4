//! Reaches a path without following a symlink, since an agent may be at work in the lane while it is put back.

use std::fs::{self, Permissions};
use std::io;
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use lane_guard_enforce::record::{Kind, State, Time};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, XattrFlags, lremovexattr, lsetxattr, utimensat};
use rustix::io::Errno;

/// A path whose directories can no longer be swapped for others. It means something only to this process.
pub struct Pinned {
    path: PathBuf,
    _handle: Option<OwnedFd>,
}

impl Deref for Pinned {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Pinned {
    /// The last name is not looked up yet.
    pub fn name(path: &Path) -> io::Result<Pinned> {
        let (directory, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Pinned::target(directory).map(|directory| Pinned { path: directory.join(name), ..directory })
    }

    /// For a call that would follow a symlink.
    #[cfg(target_os = "linux")]
    pub fn target(path: &Path) -> io::Result<Pinned> {
        use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
        use std::os::fd::AsRawFd;
        let handle = openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
        Ok(Pinned { path: format!("/proc/self/fd/{}", handle.as_raw_fd()).into(), _handle: Some(handle) })
    }

    /// With no fence there, an agent has no need of a race.
    #[cfg(not(target_os = "linux"))]
    pub fn target(path: &Path) -> io::Result<Pinned> {
        if path.canonicalize()? == path {
            Ok(Pinned { path: path.into(), _handle: None })
        } else {
            Err(Errno::LOOP.into())
        }
    }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(&*Pinned::target(path)?, Permissions::from_mode(mode & 0o7777))
}

/// Gives what is at the path all of a state but its kind and contents. Only what differs is set.
/// False if it cannot be given to its owner. It then gets no set-user-ID or set-group-ID bit.
pub fn set_attributes(path: &Path, wanted: &State) -> io::Result<bool> {
    let name = Pinned::name(path)?;
    let found = State::read(&name)?.ok_or(Errno::NOENT)?;
    let is_link = matches!(found.kind, Kind::Symlink { .. });
    // That takes set-user-ID bits and capabilities away, so it comes first.
    let changes_hands = (found.user, found.group) != (wanted.user, wanted.group);
    if changes_hands && let Err(error) = lchown(&*name, Some(wanted.user), Some(wanted.group)) {
        if !matches!(Errno::from_io_error(&error), Some(Errno::PERM | Errno::INVAL)) {
            return Err(error);
        }
        let group = lchown(&*name, None, Some(wanted.group)).map_or(found.group, |()| wanted.group);
        // Another group must not get the rights of the one that it had.
        let barred = if group == wanted.group { 0o6000 } else { 0o6000 | 0o070 & !(wanted.mode << 3) };
        let attributes = wanted.attributes.iter().filter(|it| !it.0.starts_with(b"security.")).cloned().collect();
        let ours = State { user: found.user, group, mode: wanted.mode & !barred, attributes, ..wanted.clone() };
        return set_attributes(path, &ours).map(|_| false);
    }
    let has_other_attributes = changes_hands || found.attributes != wanted.attributes;
    if has_other_attributes {
        if !is_link && found.mode & 0o200 == 0 {
            set_mode(path, found.mode | 0o200)?;
        }
        for (key, _) in found.attributes.iter().filter(|found| wanted.attributes.iter().all(|it| it.0 != found.0)) {
            // A security module labels every new file, and lets no label be removed.
            lremovexattr(&*name, &**key)
                .or_else(|error| if key.starts_with(b"security.") { Ok(()) } else { Err(error) })?;
        }
        for (key, value) in wanted.attributes.iter().filter(|it| changes_hands || !found.attributes.contains(it)) {
            lsetxattr(&*name, &**key, value, XattrFlags::empty())?;
        }
    }
    if !is_link && (has_other_attributes || found.mode != wanted.mode) {
        set_mode(path, wanted.mode)?;
    }
    let time = |(tv_sec, nanoseconds): Time| Timespec { tv_sec, tv_nsec: nanoseconds as _ };
    let times = Timestamps { last_access: time(wanted.accessed), last_modification: time(wanted.modified) };
    match found.modified == wanted.modified {
        true => Ok(true),
        // Only its owner may set a file's times, so no agent of this user has set them either.
        false => match utimensat(CWD, &*name, &times, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::PERM) if found.user != rustix::process::geteuid().as_raw() => Ok(true),
            set => Ok(set.map(|()| true)?),
        },
    }
}
