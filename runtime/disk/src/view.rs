//! The view of the file system that decisions are made with.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::fs::{DirEntryExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// What has a name, without following a symlink there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Nothing, or nothing that this user may look at.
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
    fn entry(&self, path: &Path) -> Entry;

    /// True if this is a directory with no symlink on the way, and that can be told in one step.
    fn is_plain_directory(&self, _path: &Path) -> bool {
        false
    }

    /// The names in a directory, in no order. `None` if there are more than `limit`.
    fn list(&self, directory: &Path, limit: usize) -> Option<Vec<Listed>>;

    /// The text of a regular file, unless it is longer than `limit` bytes.
    fn read(&self, file: &Path, limit: u64) -> Option<String>;

    /// Whether [`Entry::Missing`] means that nothing is there, and not that this view cannot tell.
    fn is_complete(&self) -> bool;
}

/// This machine's file system.
pub struct RealDisk;

impl Entry {
    pub(crate) fn of(path: &Path, metadata: &Metadata) -> Entry {
        if metadata.is_dir() {
            Entry::Directory
        } else if metadata.is_file() {
            Entry::File { id: FileId { device: metadata.dev(), inode: metadata.ino() }, links: metadata.nlink() }
        } else if metadata.is_symlink() {
            fs::read_link(path).map_or(Entry::Missing, Entry::Symlink)
        } else {
            Entry::Special
        }
    }
}

impl Disk for RealDisk {
    fn entry(&self, path: &Path) -> Entry {
        fs::symlink_metadata(path).map_or(Entry::Missing, |metadata| Entry::of(path, &metadata))
    }

    #[cfg(target_os = "linux")]
    fn is_plain_directory(&self, path: &Path) -> bool {
        use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).is_ok()
    }

    fn list(&self, directory: &Path, limit: usize) -> Option<Vec<Listed>> {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten().filter_map(|entry| {
            let kind = entry.file_type().ok()?;
            let (is_directory, is_symlink) = (kind.is_dir(), kind.is_symlink());
            Some(Listed { name: entry.file_name(), inode: entry.ino(), is_directory, is_symlink })
        });
        let listed: Vec<Listed> = entries.take(limit.saturating_add(1)).collect();
        (listed.len() <= limit).then_some(listed)
    }

    fn read(&self, file: &Path, limit: u64) -> Option<String> {
        // Opening a device or a pipe can have effects, or block.
        fs::metadata(file).ok().filter(|metadata| metadata.is_file() && metadata.len() <= limit)?;
        let nonblocking = rustix::fs::OFlags::NONBLOCK.bits() as i32;
        let opened = fs::File::options().read(true).custom_flags(nonblocking).open(file).ok()?;
        let mut text = String::new();
        opened.take(limit).read_to_string(&mut text).ok()?;
        Some(text)
    }

    fn is_complete(&self) -> bool {
        true
    }
}

/// For checks that must not depend on the machine: it knows of no file, and rules none out.
pub struct NoDisk;

impl Disk for NoDisk {
    fn entry(&self, _: &Path) -> Entry {
        Entry::Missing
    }

    fn list(&self, _: &Path, _: usize) -> Option<Vec<Listed>> {
        None
    }

    fn read(&self, _: &Path, _: u64) -> Option<String> {
        None
    }

    fn is_complete(&self) -> bool {
        false
    }
}
