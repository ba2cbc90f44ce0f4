//! All that is known of one path at one moment, but for a file's contents.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lane_guard_disk::if_present;
use rustix::fs::{OFlags, lgetxattr, llistxattr};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub use crate::judging::creations::MAX_TEXT_LENGTH;

/// Seconds since 1970, and nanoseconds.
pub type Time = (i64, i64);

/// Inode numbers are used again, but not with the same birth time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Inode {
    pub device: u64,
    pub number: u64,
    /// 0 where the file system does not say.
    pub born_ns: u64,
}

impl Inode {
    pub fn of(metadata: &Metadata) -> Inode {
        Inode { device: metadata.dev(), number: metadata.ino(), born_ns: metadata.created().map_or(0, nanoseconds) }
    }
}

pub fn nanoseconds(moment: SystemTime) -> u64 {
    moment.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    File { size: u64 },
    Directory,
    Symlink { target: Vec<u8> },
    Special { device: u64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub kind: Kind,
    pub inode: Inode,
    pub links: u64,
    /// With the bits of its type.
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub modified: Time,
    pub accessed: Time,
    /// Extended attributes, which include access control lists.
    pub attributes: Vec<(Vec<u8>, Vec<u8>)>,
}

impl State {
    /// `None` if nothing has that name. A symlink is not followed.
    pub fn read(path: &Path) -> io::Result<Option<State>> {
        let Some(metadata) = if_present(path, fs::symlink_metadata(path))? else { return Ok(None) };
        let kind = match metadata.file_type() {
            kind if kind.is_file() => Kind::File { size: metadata.len() },
            kind if kind.is_dir() => Kind::Directory,
            kind if kind.is_symlink() => Kind::Symlink { target: fs::read_link(path)?.into_os_string().into_vec() },
            _ => Kind::Special { device: metadata.rdev() },
        };
        Ok(Some(State {
            kind,
            inode: Inode::of(&metadata),
            links: metadata.nlink(),
            mode: metadata.mode(),
            user: metadata.uid(),
            group: metadata.gid(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            accessed: (metadata.atime(), metadata.atime_nsec()),
            attributes: attributes_of(path)?,
        }))
    }

    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File { .. })
    }

    pub fn is_directory(&self) -> bool {
        self.kind == Kind::Directory
    }

    /// Equal for two states that nobody could tell apart without reading. A directory's time only follows its names.
    pub fn fingerprint(state: Option<&State>) -> u64 {
        let Some(state) = state else { return 0 };
        let modified = if state.is_directory() { (0, 0) } else { state.modified };
        let (inode, links, accessed) = (Inode { device: 0, number: 0, born_ns: 0 }, 0, (0, 0));
        xxh3_64(&postcard::to_stdvec(&State { inode, links, modified, accessed, ..state.clone() }).unwrap_or_default())
    }

    /// Fails unless the path still leads to this very file.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        self.open_with(path, OFlags::NONBLOCK)
    }

    fn open_with(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        let file = File::options().read(true).custom_flags((OFlags::NOFOLLOW | flags).bits() as i32).open(path)?;
        if Inode::of(&file.metadata()?) == self.inode { Ok(file) } else { Err(Errno::STALE.into()) }
    }

    /// Also if its owner, who is this user, has taken away the right to read it. That is lent for a moment.
    pub fn open_as_owner(&self, path: &Path) -> io::Result<File> {
        match self.open(path) {
            #[cfg(target_os = "linux")]
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && self.mode & 0o2400 == 0 => {
                use std::os::{fd::AsRawFd, unix::fs::PermissionsExt};
                let handle = self.open_with(path, OFlags::PATH)?;
                let name = format!("/proc/self/fd/{}", handle.as_raw_fd());
                let set_mode = |mode| fs::set_permissions(&name, fs::Permissions::from_mode(mode & 0o7777));
                set_mode(self.mode | 0o400).map_err(|_| error)?;
                let file = File::open(&name);
                set_mode(self.mode).and(file)
            }
            file => file,
        }
    }

    /// The [`sum_of_lines`] of the file at `path`, unless it is no file or a very long one.
    pub fn sum_of_lines(&self, path: &Path) -> io::Result<Option<u64>> {
        let Kind::File { size: ..=MAX_TEXT_LENGTH } = self.kind else { return Ok(None) };
        let mut text = Vec::new();
        self.open(path)?.take(MAX_TEXT_LENGTH).read_to_end(&mut text)?;
        Ok(Some(sum_of_lines(&text)))
    }
}

/// Reads the paths of a tree that a symlink may stand in place of. What lies behind that is no part of the tree.
#[derive(Default)]
pub struct TreeReader {
    real_directory: PathBuf,
}

impl TreeReader {
    pub fn read(&mut self, path: &Path) -> io::Result<Option<State>> {
        for directory in path.ancestors().skip(1).take_while(|directory| !self.real_directory.starts_with(directory)) {
            match fs::symlink_metadata(directory) {
                Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => return Ok(None),
                found => {
                    if !if_present(directory, found)?.is_some_and(|found| found.is_dir()) {
                        return Ok(None);
                    }
                }
            }
        }
        self.real_directory = path.with_file_name("");
        State::read(path)
    }
}

/// Knows a text whatever a host does to its line endings and blanks. A patch changes it by what it adds and removes.
pub fn sum_of_lines(text: &[u8]) -> u64 {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    lines.fold(0, |sum, line| sum.wrapping_add(xxh3_64(line)))
}

/// Those that this user may read, by name.
fn attributes_of(path: &Path) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    fn sized(mut read: impl FnMut(&mut [u8]) -> Result<usize, Errno>) -> Result<Option<Vec<u8>>, Errno> {
        // The second is the most that Linux allows.
        for room in [256, 64 << 10] {
            let mut bytes = vec![0; room];
            match read(&mut bytes) {
                Err(Errno::RANGE) => {}
                Err(Errno::NOTSUP | Errno::ACCESS | Errno::NOENT) => return Ok(None),
                length => return Ok(Some(bytes[..length?].into())),
            }
        }
        Err(Errno::RANGE)
    }
    let names = sized(|list| llistxattr(path, list))?.unwrap_or_default();
    let mut attributes: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    for name in names.split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        if let Some(value) = sized(|value| lgetxattr(path, name, value))? {
            attributes.insert(attributes.partition_point(|known| *known.0 < *name), (name.into(), value));
        }
    }
    Ok(attributes)
}
