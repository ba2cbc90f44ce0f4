//! The disk that `expect` lines run on: no real one, only the directories that the policy implies.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lane_guard_disk::{Disk, DiskError, Entry, Listed, NoDisk};

use crate::sets::Trie;

/// With these known, `cp a /srv` makes `/srv/a`, and does not replace `/srv` with all its lanes.
pub struct ImpliedDisk<'a, 'p> {
    /// What leads to one of their paths is a directory.
    pub patterns: [&'a Trie<'p>; 3],
    /// So are the working directory and its ancestors.
    pub cwd: &'a Path,
}

impl Disk for ImpliedDisk<'_, '_> {
    fn entry(&self, path: &Path) -> Result<Entry, DiskError> {
        let is_directory = self.cwd.starts_with(path)
            || self.patterns.iter().any(|trie| trie.goes_on_below(path.as_os_str().as_bytes()));
        Ok(if is_directory { Entry::Directory } else { Entry::Missing })
    }

    fn list(&self, directory: &Path, limit: usize) -> Result<Option<Vec<Listed>>, DiskError> {
        NoDisk.list(directory, limit)
    }

    fn read(&self, file: &Path, limit: u64) -> Result<Option<String>, DiskError> {
        NoDisk.read(file, limit)
    }

    fn is_complete(&self) -> bool {
        false
    }
}
