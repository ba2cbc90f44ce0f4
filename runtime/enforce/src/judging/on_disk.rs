//! Finds what a pattern matches on disk.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, Entry};
use lane_guard_table::{Segment, glob_matches};

/// The existing paths below `base` that the segments match, in no order and not resolved. `**` matches nothing.
pub fn matches_on_disk(disk: &dyn Disk, base: &Path, segments: &[Segment]) -> Vec<PathBuf> {
    let mut paths = vec![base.to_owned()];
    for segment in segments {
        match segment {
            Segment::Literal(name) => paths.iter_mut().for_each(|path| path.push(OsStr::from_bytes(name))),
            Segment::Glob(tokens) => {
                let matching = |directory: PathBuf| {
                    let names = disk.list(&directory, usize::MAX).unwrap_or_default().into_iter();
                    let names = names.filter(|listed| glob_matches(tokens, listed.name.as_bytes()));
                    names.map(move |listed| directory.join(listed.name))
                };
                paths = paths.into_iter().flat_map(matching).collect();
            }
            Segment::AnyDepth => return Vec::new(),
        }
    }
    paths.retain(|path| disk.entry(path) != Entry::Missing);
    paths
}
