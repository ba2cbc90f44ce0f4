//! Which files with several names can be judged by an index of the lanes that is a moment old.
//!
//! Checking the index takes a look at every directory in the lanes, which is too slow for each of the thousands of
//! links that cargo, git and pnpm make. But a link that the owner has just made must count at once.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use lane_guard_disk::FileId;

use super::fresh::CLOCK_LAG;

const SLOTS: usize = 1024;

/// Files that were found to be in no closed lane, with how many names they had, those that we gave them included.
pub struct KnownLinks(Box<[Option<(FileId, u64)>]>);

impl Default for KnownLinks {
    fn default() -> Self {
        KnownLinks(vec![None; SLOTS].into())
    }
}

impl KnownLinks {
    pub fn note(&mut self, file: FileId, links: u64) {
        self.0[file.inode as usize % SLOTS] = Some((file, links));
    }

    pub fn has(&self, file: FileId, links: u64) -> bool {
        self.0[file.inode as usize % SLOTS].is_some_and(|known| known.0 == file && known.1 >= links)
    }
}

/// A new link, like any rename of one, changes the file's status time.
pub fn may_have_been_linked_since(path: Option<&Path>, moment: SystemTime) -> bool {
    let Some(Ok(status)) = path.map(Path::symlink_metadata) else { return true };
    SystemTime::UNIX_EPOCH + Duration::new(status.ctime().max(0) as u64, status.ctime_nsec() as u32) + CLOCK_LAG
        >= moment
}
