//! Whether all that a write reaches can be seen from here. Root can go where this user cannot look.

use std::cell::Cell;
use std::path::Path;

use lane_guard_disk::{Disk, DiskError, Entry, Listed, Resolved, ResolvedPath};
use lane_guard_table::WriteKind;

use crate::judging::{AffectedPaths, Judge};

/// Whether this user can look into a directory that is written whole, and judging the write takes no look that fails.
pub fn is_in_full_view(
    judge: &Judge,
    disk: &dyn Disk,
    target: &Resolved,
    kind: WriteKind,
    source: Option<&ResolvedPath>,
) -> bool {
    let is_tree = matches!(kind, WriteKind::NameAndBelow | WriteKind::ContentsAndBelow | WriteKind::Inside);
    if is_tree && target.entry == Entry::Directory && disk.entry(&target.path.join(".")).is_err() {
        return false;
    }
    // Its other names may be in a lane that only root can search.
    if matches!(
        (&target.entry, kind),
        (Entry::File { links: 2.., .. }, WriteKind::Contents | WriteKind::ContentsAndBelow)
    ) {
        return false;
    }
    let watched = Watched { disk, has_failed: Cell::new(false) };
    AffectedPaths { judge, disk: &watched }.hits(target, kind, source, &mut |_| true).is_ok()
        && !watched.has_failed.get()
}

/// The judge goes on past a directory that this user may not search, since a fenced command cannot either.
struct Watched<'a> {
    disk: &'a dyn Disk,
    has_failed: Cell<bool>,
}

impl Watched<'_> {
    fn watch<T>(&self, outcome: Result<T, DiskError>) -> Result<T, DiskError> {
        outcome.inspect_err(|_| self.has_failed.set(true))
    }
}

impl Disk for Watched<'_> {
    fn entry(&self, path: &Path) -> Result<Entry, DiskError> {
        self.watch(self.disk.entry(path))
    }

    fn list(&self, directory: &Path, limit: usize) -> Result<Option<Vec<Listed>>, DiskError> {
        self.watch(self.disk.list(directory, limit))
    }

    fn read(&self, file: &Path, limit: u64) -> Result<Option<String>, DiskError> {
        self.watch(self.disk.read(file, limit))
    }

    fn is_complete(&self) -> bool {
        self.disk.is_complete()
    }
}
