//! Finds the path of what a descriptor stands for, since the judge knows paths.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lane_guard_disk::{Entry, ResolvedPath};
use rustix::fs::{CWD, Dir, FileType, Mode, OFlags, ResolveFlags, openat, openat2, readlinkat};
use rustix::io::{Errno, Result};
use rustix::path::DecInt;

use super::file_status::{FileStatus, status_of};
use super::listener::errno_of;
use super::lookup::{Held, Place};
use crate::judge::Existing;

const DELETED: &[u8] = b" (deleted)";
/// How long a mount is taken to be ours once that has been seen.
const MOUNT_LIFE: Duration = Duration::from_millis(20);
/// The answer for a directory whose place among our mounts cannot be told.
pub const FOREIGN_MOUNT: Errno = Errno::REMOTE;

pub struct Naming {
    /// The directory `/proc/self/fd`.
    pub descriptors: &'static OwnedFd,
    our_mounts: Vec<(u64, Instant)>,
}

impl Naming {
    pub fn new(descriptors: &'static OwnedFd) -> Naming {
        Naming { descriptors, our_mounts: Vec::new() }
    }

    /// `ENOENT` if the directory has been removed.
    pub fn path_of(&mut self, place: &Place) -> Result<ResolvedPath> {
        match &place.directory_path {
            Some(known) => Ok(ResolvedPath::from_kernel(known.join(OsStr::from_bytes(place.name())))),
            None => self.path_now(place, &status_of(&place.directory, b"")?),
        }
    }

    /// The same, even if the directory has been moved since it was found.
    pub fn path_now(&mut self, place: &Place, directory: &FileStatus) -> Result<ResolvedPath> {
        let mut path = self.directory_path(&place.directory, directory).map_err(|error| place.first_error(error))?;
        path.push(OsStr::from_bytes(place.name()));
        Ok(ResolvedPath::from_kernel(path))
    }

    /// `None` for what has no name at all: a pipe, a socket, something removed, a file from `O_TMPFILE`.
    pub fn describe(&mut self, held: &Held) -> Result<Option<Existing>> {
        let entry = entry_of(&held.status, &held.handle, b"")?;
        let path = match &held.place {
            Some(place) => Some(self.path_of(place)?),
            None if held.status.links == 0 => return Ok(None),
            None if entry == Entry::Directory => {
                Some(ResolvedPath::from_kernel(self.directory_path(&held.handle, &held.status)?))
            }
            None => match self.kernels_path(&held.handle) {
                Ok(path) if path.is_relative() => return Ok(None),
                Ok(path) => self.is_true(&path, &held.status)?.then(|| ResolvedPath::from_kernel(path)),
                Err(Errno::NAMETOOLONG) => None,
                Err(error) => return Err(error),
            },
        };
        Ok(Some(Existing { path, entry }))
    }

    fn kernels_path(&self, handle: &OwnedFd) -> Result<PathBuf> {
        let path = readlinkat(self.descriptors, DecInt::from_fd(handle), Vec::with_capacity(256))?;
        Ok(OsString::from_vec(path.into_bytes()).into())
    }

    fn directory_path(&mut self, directory: &OwnedFd, status: &FileStatus) -> Result<PathBuf> {
        match self.kernels_path(directory) {
            Ok(path) if path.is_relative() || status.kind != FileType::Directory => Err(Errno::NOTDIR),
            Ok(path) if self.is_true(&path, status)? => Ok(path),
            Ok(path) if path.as_os_str().as_bytes().ends_with(DELETED) => Err(Errno::NOENT),
            Ok(_) => Err(FOREIGN_MOUNT),
            Err(Errno::NAMETOOLONG) => self.deep_path(directory, status),
            Err(error) => Err(error),
        }
    }

    /// The kernel names nothing past `PATH_MAX`, so the names below that depth are looked for, as `getcwd` once did.
    fn deep_path(&mut self, directory: &OwnedFd, status: &FileStatus) -> Result<PathBuf> {
        let parent_of = |child: &OwnedFd| openat(child, c"..", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        let (mut parent, mut child, mut names) = (parent_of(directory)?, *status, Vec::new());
        loop {
            names.push(name_in(&parent, &child)?);
            child = status_of(&parent, b"")?;
            if self.kernels_path(&parent) != Err(Errno::NAMETOOLONG) {
                let mut path = self.directory_path(&parent, &child)?;
                path.extend(names.iter().rev());
                return Ok(path);
            }
            parent = parent_of(&parent)?;
        }
    }

    /// The kernel also gives paths that mean nothing here: those of another namespace or of a detached mount, and names
    /// that have been removed.
    fn is_true(&mut self, path: &std::path::Path, status: &FileStatus) -> Result<bool> {
        let (path, now) = (path.as_os_str().as_bytes(), Instant::now());
        let may_be_removed = path.ends_with(DELETED);
        self.our_mounts.retain(|(_, seen)| now - *seen < MOUNT_LIFE);
        if !may_be_removed && self.our_mounts.iter().any(|(mount, _)| *mount == status.mount) {
            return Ok(true);
        }
        let there = status_of(CWD, path).ok().filter(|there| there.id == status.id);
        // The way there may be barred or covered, or have been renamed just now.
        if there.is_some_and(|there| there.mount == status.mount) || !may_be_removed && is_mounted_here(status.mount)? {
            self.our_mounts.push((status.mount, now));
            return Ok(true);
        }
        // A copy of our namespace has the same paths. A symlink that merely leads to the same place proves nothing.
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let plainly = || status_of(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?, b"");
        Ok(there.is_some() && plainly().is_ok_and(|there| there.id == status.id))
    }
}

fn is_mounted_here(mount: u64) -> Result<bool> {
    let mounts = std::fs::read("/proc/self/mountinfo").map_err(|error| errno_of(&error))?;
    let start = format!("{mount} ");
    Ok(mounts.split(|&byte| byte == b'\n').any(|line| line.starts_with(start.as_bytes())))
}

fn name_in(parent: &OwnedFd, child: &FileStatus) -> Result<OsString> {
    for entry in Dir::read_from(parent)? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        let may_be_it = matches!(entry.file_type(), FileType::Directory | FileType::Unknown);
        if may_be_it && name != b".." && status_of(parent, name).is_ok_and(|found| found.id == child.id) {
            return Ok(OsStr::from_bytes(name).to_owned());
        }
    }
    Err(Errno::NOENT)
}

/// The judge's view of what `name` in `directory` has that status.
pub fn entry_of(status: &FileStatus, directory: &OwnedFd, name: &[u8]) -> Result<Entry> {
    Ok(match status.kind {
        FileType::RegularFile => Entry::File { id: status.id, links: status.links.into() },
        FileType::Directory => Entry::Directory,
        FileType::Symlink => Entry::Symlink(OsString::from_vec(readlinkat(directory, name, Vec::new())?.into()).into()),
        _ => Entry::Special,
    })
}

/// The path by which a call that takes no descriptor reaches what this one stands for, even if that is a symlink.
pub fn path_through_proc(handle: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", handle.as_raw_fd())
}
