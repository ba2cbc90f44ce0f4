//! Finds the files in the open part of a tree that have a name somewhere else, which may be in a lane.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, Entry, FileId, RealDisk, unless_barred};

use super::Denial;
use super::closed::Boundaries;

/// Looking at this many takes a few tenths of a second. A container may mount a whole disk.
const MAX_NAMES: usize = 100_000;

/// Goes level by level, and not into the volumes that are mounted at `points`.
pub fn linked_elsewhere(boundaries: &Boundaries, points: &[&Path]) -> Result<Vec<(PathBuf, Entry)>, Denial> {
    let open = boundaries.iter().filter(|(_, refused)| refused.is_none());
    let mut pending: VecDeque<PathBuf> = open.map(|(path, _)| path.clone()).collect();
    let (mut linked, mut room) = (HashMap::<(FileId, u64), Vec<PathBuf>>::new(), MAX_NAMES);
    while let Some(path) = pending.pop_front() {
        match unless_barred(RealDisk.entry(&path))? {
            Some(Entry::File { id, links: links @ 2.. }) => linked.entry((id, links)).or_default().push(path),
            Some(Entry::Directory) if room > 0 && !points.contains(&&*path) => {
                let names = unless_barred(RealDisk.list(&path, room))?.flatten().unwrap_or_default();
                room -= names.len();
                let inside = names.iter().filter(|listed| !listed.is_symlink).map(|listed| path.join(&listed.name));
                pending.extend(inside.filter(|path| !boundaries.contains_key(path)));
            }
            _ => {}
        }
    }
    // Cargo, for one, links its outputs to each other, and to ask about any of them has every lane listed.
    let unaccounted = linked.into_iter().filter(|((_, links), names)| (names.len() as u64) < *links);
    let each = |((id, links), names): (_, Vec<_>)| names.into_iter().map(move |name| (name, Entry::File { id, links }));
    Ok(unaccounted.flat_map(each).collect())
}
