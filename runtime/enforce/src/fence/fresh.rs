//! The directories that a command has made.
//!
//! A rule with `**` does not apply in those, so that `git clone` and `npm install` can lay down a tree which has such
//! a file. Only the top of each new tree is remembered. A directory's birth time tells what was made below that from
//! what was moved there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Past this the older half is forgotten, and so protected.
const MAX_TOPS: usize = 2048;
/// The kernel stamps files by a clock that lags by up to one tick.
pub const CLOCK_LAG: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct FreshDirectories {
    /// With the order in which they came.
    tops: BTreeMap<OsString, usize>,
    made: usize,
}

impl FreshDirectories {
    pub fn note_made(&mut self, directory: &Path) {
        if self.is_in_new_tree(directory) {
            return;
        }
        if self.tops.len() == MAX_TOPS {
            self.tops.retain(|_, order| *order + MAX_TOPS / 2 > self.made);
        }
        self.made += 1;
        self.tops.insert(directory.into(), self.made);
    }

    pub fn note_moved(&mut self, from: &Path, to: &Path) {
        if self.is_in_new_tree(from) {
            self.note_removed(from);
            self.note_made(to);
        }
    }

    pub fn note_removed(&mut self, directory: &Path) {
        self.tops.remove(directory.as_os_str());
    }

    pub fn is_in_new_tree(&self, directory: &Path) -> bool {
        directory.ancestors().any(|above| self.tops.contains_key(above.as_os_str()))
    }
}

/// A file system that keeps no birth times has no new directories.
pub fn was_born_since(directory: &Path, start: SystemTime) -> bool {
    directory.symlink_metadata().and_then(|status| status.created()).is_ok_and(|born| born + CLOCK_LAG >= start)
}
