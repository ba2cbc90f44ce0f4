//! What `/proc` tells of other processes. Each may end at any moment, or be another user's and hidden.

use std::fs;
use std::io;
use std::path::PathBuf;

use rustix::io::Errno;

/// By its id in `/proc`.
#[derive(Clone, Copy, PartialEq)]
pub struct Process(pub u32);

/// `None` if the process has ended, or may not be looked into.
pub fn if_visible<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome.as_ref().err().and_then(Errno::from_io_error) {
        Some(Errno::NOENT | Errno::SRCH | Errno::ACCESS | Errno::PERM) => Ok(None),
        _ => outcome.map(Some),
    }
}

impl Process {
    pub fn all() -> io::Result<Vec<Process>> {
        let mut all = Vec::new();
        for entry in fs::read_dir("/proc")? {
            all.extend(entry?.file_name().to_str().and_then(|name| name.parse().ok()).map(Process));
        }
        Ok(all)
    }

    pub fn file(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// Empty unless it is visible.
    pub fn read(self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&if_visible(fs::read(self.file(name)))?.unwrap_or_default()).into_owned())
    }

    /// The first word behind a title in one of its files.
    pub fn field(self, file: &str, title: &str) -> io::Result<Option<String>> {
        let text = self.read(file)?;
        Ok(text.lines().find_map(|line| line.strip_prefix(title)?.split_whitespace().next()).map(String::from))
    }

    /// The limit by which fences mark their processes, and a supervisor tells its scopes apart.
    pub fn mark(self) -> io::Result<Option<String>> {
        self.field("limits", "Max file locks")
    }

    pub fn parent(self) -> io::Result<Option<Process>> {
        Ok(self.field("status", "PPid:")?.and_then(|id| id.parse().ok()).filter(|id| *id != 0).map(Process))
    }

    /// The file in `/proc` of a descriptor whose link reads like this. The outer `None` means that it is hidden.
    pub fn find_descriptor(self, link: &str) -> io::Result<Option<Option<PathBuf>>> {
        let find = || {
            for entry in fs::read_dir(self.file("fd"))? {
                let path = entry?.path();
                match fs::read_link(&path) {
                    Ok(target) if target.as_os_str() == link => return Ok(Some(path)),
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
            Ok(None)
        };
        if_visible(find())
    }
}
