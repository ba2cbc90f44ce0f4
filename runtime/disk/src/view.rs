//! The view of the file system that decisions are made with.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::fs::{DirEntryExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::{DiskError, if_present};

/// What has a name, without following a symlink there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Missing,
    File {
        id: FileId,
        links: u64,
    },
    Directory,
    Symlink(PathBuf),
    /// A device, socket or pipe.
    Special,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

/// One name in a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub name: OsString,
    pub inode: u64,
    pub is_directory: bool,
    pub is_symlink: bool,
}

pub trait Disk {
    fn entry(&self, path: &Path) -> Result<Entry, DiskError>;

    /// Whether there is a directory at a path with no symlink on the way. `None` unless one step can tell.
    fn has_plain_directory(&self, _path: &Path) -> Option<bool> {
        None
    }

    /// The names in a directory, in no order; none if it is not there. `None` if there are more than `limit`.
    fn list(&self, directory: &Path, limit: usize) -> Result<Option<Vec<Listed>>, DiskError>;

    /// The text of a regular file, unless it is missing, not UTF-8, or longer than `limit` bytes.
    fn read(&self, file: &Path, limit: u64) -> Result<Option<String>, DiskError>;

    /// Whether [`Entry::Missing`] means that nothing is there, and not that this view cannot tell.
    fn is_complete(&self) -> bool;
}

/// This machine's file system.
pub struct RealDisk;

impl Entry {
    pub(crate) fn of(path: &Path, metadata: &Metadata) -> Result<Entry, DiskError> {
        let kind = metadata.file_type();
        Ok(if kind.is_dir() {
            Entry::Directory
        } else if kind.is_file() {
            Entry::File { id: FileId { device: metadata.dev(), inode: metadata.ino() }, links: metadata.nlink() }
        } else if kind.is_symlink() {
            if_present(path, fs::read_link(path))?.map_or(Entry::Missing, Entry::Symlink)
        } else {
            Entry::Special
        })
    }
}

impl Disk for RealDisk {
    fn entry(&self, path: &Path) -> Result<Entry, DiskError> {
        if_present(path, fs::symlink_metadata(path))?.map_or(Ok(Entry::Missing), |metadata| Entry::of(path, &metadata))
    }

    #[cfg(target_os = "linux")]
    fn has_plain_directory(&self, path: &Path) -> Option<bool> {
        use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(_) => Some(true),
            // A symlink before the missing name would have given another error.
            Err(error) => (error == rustix::io::Errno::NOENT).then_some(false),
        }
    }

    fn list(&self, directory: &Path, limit: usize) -> Result<Option<Vec<Listed>>, DiskError> {
        let mut listed = Vec::new();
        for entry in if_present(directory, fs::read_dir(directory))?.into_iter().flatten() {
            let Some(entry) = if_present(directory, entry)? else { break };
            let Some(kind) = if_present(directory, entry.file_type())? else { continue };
            if listed.len() == limit {
                return Ok(None);
            }
            let (is_directory, is_symlink) = (kind.is_dir(), kind.is_symlink());
            listed.push(Listed { name: entry.file_name(), inode: entry.ino(), is_directory, is_symlink });
        }
        Ok(Some(listed))
    }

    fn read(&self, file: &Path, limit: u64) -> Result<Option<String>, DiskError> {
        // Opening a device or a pipe can have effects, or block.
        if !if_present(file, fs::metadata(file))?.is_some_and(|found| found.is_file() && found.len() <= limit) {
            return Ok(None);
        }
        let nonblocking = rustix::fs::OFlags::NONBLOCK.bits() as i32;
        let mut bytes = Vec::new();
        let opened = fs::File::options().read(true).custom_flags(nonblocking).open(file);
        let length = if_present(file, opened.and_then(|opened| opened.take(limit).read_to_end(&mut bytes)))?;
        Ok(length.and_then(|_| String::from_utf8(bytes).ok()))
    }

    fn is_complete(&self) -> bool {
        true
    }
}

/// For checks that must not depend on the machine: it knows of no file, and rules none out.
pub struct NoDisk;

impl Disk for NoDisk {
    fn entry(&self, _: &Path) -> Result<Entry, DiskError> {
        Ok(Entry::Missing)
    }

    fn list(&self, _: &Path, _: usize) -> Result<Option<Vec<Listed>>, DiskError> {
        Ok(None)
    }

    fn read(&self, _: &Path, _: u64) -> Result<Option<String>, DiskError> {
        Ok(None)
    }

    fn is_complete(&self) -> bool {
        false
    }
}
