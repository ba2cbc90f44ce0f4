//! What a judge can find out about any `execve`. Nothing is read until it asks.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use lane_guard_disk::{FileId, if_present, unless_barred};

/// A regular file that could be run.
pub struct ProgramFile {
    /// The last name in the path that was given.
    pub name: OsString,
    /// Where that path leads.
    pub path: PathBuf,
    pub id: FileId,
    pub size: u64,
    pub is_executable: bool,
    /// `None` if it may not be read.
    pub contents: Option<File>,
}

impl ProgramFile {
    /// The file that `given` names, whose real path is `path`, and which is opened by way of `door`.
    pub fn open(given: &OsStr, path: PathBuf, door: &Path) -> io::Result<Option<ProgramFile>> {
        let found = unless_barred(if_present(door, door.metadata()))?.flatten();
        let Some(found) = found.filter(|found| found.is_file()) else { return Ok(None) };
        let contents = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(door);
        Ok(Some(ProgramFile {
            name: Path::new(given).file_name().unwrap_or_default().into(),
            path,
            id: FileId { device: found.dev(), inode: found.ino() },
            size: found.len(),
            is_executable: found.mode() & 0o111 != 0,
            contents: unless_barred(if_present(door, contents))?.flatten(),
        }))
    }
}

/// A program that is about to start.
pub trait Execution {
    /// `None` if there is no such file, or the process that starts it cannot be looked into.
    fn program(&mut self) -> io::Result<Option<ProgramFile>>;

    /// Another file, as that process would find it.
    fn find(&mut self, path: &OsStr) -> io::Result<Option<ProgramFile>>;

    /// With the program's name for itself first.
    fn arguments(&mut self) -> io::Result<Vec<OsString>>;

    /// Each is `NAME=value`.
    fn environment(&mut self) -> io::Result<Vec<OsString>>;
}
