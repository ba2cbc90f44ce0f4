//! Looks at the disk for one decision, in as few system calls as it can: they are most of a decision's time.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::{Path, PathBuf};

use crate::{Disk, DiskError, Entry, LastLink, Listed, ResolveError, Resolved, ResolvedPath, is_within, resolve};

/// Reading a command goes on past a look that fails, as if nothing were there. So whoever uses [`Self::entry`],
/// [`Self::list`] or [`Self::read`] must end with [`Self::finish`], which gives the failure.
pub struct Lookups<'a> {
    disk: &'a dyn Disk,
    /// The last few directories found, which have no symlink on the way. Most paths begin as one of them does.
    directories: RefCell<[PathBuf; 3]>,
    failure: OnceCell<DiskError>,
    barred: Cell<usize>,
}

impl<'a> Lookups<'a> {
    /// With fewer unknown segments than this, one look at each is quicker.
    const WORTH_A_SHORTCUT: usize = 3;

    pub fn new(disk: &'a dyn Disk) -> Self {
        Lookups { disk, directories: RefCell::default(), failure: OnceCell::new(), barred: Cell::new(0) }
    }

    /// What is at a path whose directory is resolved.
    pub fn try_entry(&self, path: &Path) -> Result<Entry, DiskError> {
        if self.is_known(path) {
            return Ok(Entry::Directory);
        }
        let entry = self.disk.entry(path)?;
        if entry == Entry::Directory {
            self.remember(path);
        }
        Ok(entry)
    }

    pub fn entry(&self, path: &Path) -> Entry {
        self.defer(self.try_entry(path)).unwrap_or(Entry::Missing)
    }

    /// `None` if the names cannot be told.
    pub fn list(&self, directory: &Path, limit: usize) -> Option<Vec<Listed>> {
        self.defer(self.disk.list(directory, limit))?
    }

    pub fn read(&self, file: &Path, limit: u64) -> Option<String> {
        self.defer(self.disk.read(file, limit))?
    }

    /// Keeps a failure for [`Self::finish`], or counts it in [`Self::barred`].
    pub fn defer<T>(&self, outcome: Result<T, DiskError>) -> Option<T> {
        match outcome {
            Ok(found) => return Some(found),
            Err(error) if error.is_barred() => self.barred.update(|count| count + 1),
            Err(error) => drop(self.failure.set(error)),
        }
        None
    }

    /// How many looks this user was not permitted so far. What lay behind them is unknown.
    pub fn barred(&self) -> usize {
        self.barred.get()
    }

    /// The first look that failed for another reason.
    pub fn finish(&self) -> Result<(), DiskError> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Says that this path is about to be resolved, so that the directories before its last slash can be
    /// checked at once.
    pub fn expect(&self, path: &str) {
        let directory = plain_directory_of(path);
        // A new file's directory is often new too.
        if self.check_at_once(directory) == Some(false) {
            self.check_at_once(plain_directory_of(directory));
        }
    }

    /// As [`resolve`] does it for an absolute path.
    pub fn resolve(&self, path: &str, last: LastLink) -> Result<Resolved, ResolveError> {
        let directory = plain_directory_of(path);
        let is_missing =
            self.check_at_once(directory) == Some(false) && is_plain(&path.as_bytes()[directory.len() + 1..]);
        let entry = |step: &Path| Ok(if is_missing { Entry::Missing } else { self.entry(step) });
        resolve(&ResolvedPath::root(), path.as_ref(), last, entry)
    }

    /// Whether the directory is there with no symlink on the way, if it is worth asking the disk that.
    fn check_at_once(&self, directory: &str) -> Option<bool> {
        let ends =
            (1..=directory.len()).rev().filter(|&end| directory.as_bytes().get(end).is_none_or(|&byte| byte == b'/'));
        let mut unknown = ends.take_while(|&end| !self.is_known(directory[..end].as_ref()));
        unknown.nth(Self::WORTH_A_SHORTCUT - 1)?;
        let is_there = self.disk.has_plain_directory(directory.as_ref())?;
        if is_there {
            self.remember(directory.as_ref());
        }
        Some(is_there)
    }

    fn is_known(&self, path: &Path) -> bool {
        self.directories.borrow().iter().any(|directory| is_within(directory, path))
    }

    fn remember(&self, directory: &Path) {
        let mut known = self.directories.borrow_mut();
        if !is_within(directory, &known[0]) {
            known.rotate_right(1);
        }
        directory.clone_into(&mut known[0]);
    }
}

fn is_plain(relative: &[u8]) -> bool {
    relative.split(|&byte| byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
}

/// The start of an absolute path, up to its last slash or to a name that is not plain.
fn plain_directory_of(path: &str) -> &str {
    let mut names = path.as_bytes().split(|&byte| byte == b'/');
    let is_absolute = names.next().is_some_and(<[u8]>::is_empty);
    names.next_back();
    &path[..names.take_while(|name| is_absolute && is_plain(name)).map(|name| 1 + name.len()).sum()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RealDisk;

    #[test]
    fn shortcuts_change_no_answer() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        std::fs::create_dir_all(top.join("a/b/a/b")).unwrap();
        std::fs::write(top.join("a/b/f"), "").unwrap();
        std::os::unix::fs::symlink("b/a", top.join("a/l")).unwrap();

        let names = ["a", "b", "f", "l", "..", ".", ""];
        let lookups = Lookups::new(&RealDisk);
        for number in 0..names.len().pow(5) {
            let tail: String =
                (0..5).map(|digit| format!("/{}", names[number / names.len().pow(digit) % names.len()])).collect();
            let path = format!("{}/a{tail}", top.display());
            let resolved = |entry: &dyn Fn(&Path) -> Result<Entry, DiskError>| {
                resolve(&ResolvedPath::root(), path.as_ref(), LastLink::Keep, entry)
            };
            let fresh = Lookups::new(&RealDisk).resolve(&path, LastLink::Keep);
            assert_eq!(fresh, resolved(&|step| RealDisk.entry(step)), "{path}");
            lookups.expect(&path);
            assert_eq!(resolved(&|step| lookups.try_entry(step)), resolved(&|step| RealDisk.entry(step)), "{path}");
        }
    }
}
