//! Finds what a pattern matches on disk.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, DiskError, Entry};
use lane_guard_table::{Segment, glob_matches};

use super::affected_paths::example;

/// The paths below `base` that the segments match and that may exist, in no order and not resolved.
pub fn matches_on_disk(disk: &dyn Disk, base: &Path, segments: &[Segment]) -> Result<Vec<PathBuf>, DiskError> {
    let Some((segment, rest)) = segments.split_first() else {
        return Ok(Vec::from_iter(may_exist(disk, base)?.then(|| base.to_owned())));
    };
    match segment {
        Segment::Literal(name) => matches_on_disk(disk, &base.join(OsStr::from_bytes(name)), rest),
        Segment::Glob(tokens) => {
            let names = match disk.list(base, usize::MAX) {
                Err(error) if error.is_barred() => return Ok(vec![base.join(example(segments))]),
                names => names?.unwrap_or_default(),
            };
            let mut paths = Vec::new();
            for listed in names.iter().filter(|listed| glob_matches(tokens, listed.name.as_bytes())) {
                paths.extend(matches_on_disk(disk, &base.join(&listed.name), rest)?);
            }
            Ok(paths)
        }
        Segment::AnyDepth => Ok(Vec::new()),
    }
}

pub fn may_exist(disk: &dyn Disk, path: &Path) -> Result<bool, DiskError> {
    disk.entry(path)
        .map(|entry| entry != Entry::Missing)
        .or_else(|error| error.is_barred().then_some(true).ok_or(error))
}
