//! Searches the open part of a tree for places from which a lane could be written all the same.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, Entry, FileId, RealDisk, unless_barred};

use super::Denial;
use super::closed::Boundaries;

/// Looking at this many takes a few tenths of a second. A container may mount a whole disk.
const MAX_NAMES: usize = 100_000;

pub struct OpenPart {
    pub directories: Vec<PathBuf>,
    /// The files that have a name somewhere else.
    pub linked: Vec<(PathBuf, Entry)>,
}

/// Goes level by level, and not into the volumes that are mounted at `points`.
pub fn search(boundaries: &Boundaries, points: &[&Path]) -> Result<OpenPart, Denial> {
    let mut directories = Vec::new();
    let open = boundaries.iter().filter(|(_, refused)| refused.is_none());
    let mut pending: VecDeque<PathBuf> = open.map(|(path, _)| path.clone()).collect();
    let (mut linked, mut room) = (HashMap::<(FileId, u64), Vec<PathBuf>>::new(), MAX_NAMES);
    while let Some(path) = pending.pop_front() {
        match unless_barred(RealDisk.entry(&path))? {
            Some(Entry::File { id, links: links @ 2.. }) => linked.entry((id, links)).or_default().push(path),
            Some(Entry::Directory) if room > 0 => {
                let names = unless_barred(RealDisk.list(&path, room))?.flatten().unwrap_or_default();
                room -= names.len();
                let inside = names.iter().filter(|listed| !listed.is_symlink).map(|listed| path.join(&listed.name));
                pending.extend(inside.filter(|path| !boundaries.contains_key(path) && !points.contains(&&**path)));
                directories.push(path);
            }
            _ => {}
        }
    }
    // Cargo, for one, links its outputs to each other, and to ask about any of them has every lane listed.
    let unaccounted = linked.into_iter().filter(|((_, links), names)| (names.len() as u64) < *links);
    let each = |((id, links), names): (_, Vec<_>)| names.into_iter().map(move |name| (name, Entry::File { id, links }));
    Ok(OpenPart { directories, linked: unaccounted.flat_map(each).collect() })
}
