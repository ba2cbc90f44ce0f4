//! A hard link into a closed lane writes through every fence, so the hook looks for one before it allows the write.

use std::ops::ControlFlow;

use lane_guard_disk::{Disk, Entry, FileId, ResolvedPath};
use lane_guard_table::segments;

use super::affected_paths::join_plainly;
use super::error::Result;
use super::{Judge, Verdict, matches_on_disk};

/// Looking through this many names takes about half a second.
const MAX_NAMES: usize = 500_000;

pub enum Linked {
    No,
    At(ResolvedPath),
    /// The search gave up in this closed directory.
    PerhapsIn(ResolvedPath),
}

pub fn closed_name(judge: &Judge, disk: &dyn Disk, id: FileId) -> Result<Linked> {
    let mut names = 0;
    let found = walk_closed_files(judge, disk, &mut |path, inode| {
        names += 1;
        if inode == id.inode && !matches!(disk.entry(path), Ok(Entry::File { id: other, .. }) if other != id) {
            return ControlFlow::Break(Linked::At(path.clone()));
        }
        match names > MAX_NAMES {
            true => ControlFlow::Break(Linked::PerhapsIn(path.clone())),
            false => ControlFlow::Continue(()),
        }
    })?;
    Ok(found.unwrap_or(Linked::No))
}

/// Visits each closed file, with its inode number, until the visitor breaks off. Symlinks are not followed.
pub fn walk_closed_files<T>(
    judge: &Judge,
    disk: &dyn Disk,
    visit: &mut dyn FnMut(&ResolvedPath, u64) -> ControlFlow<T>,
) -> Result<Option<T>> {
    let top = ResolvedPath::root();
    let mut roots = judge.own.paths().to_vec();
    for root in judge.table.roots()? {
        let found = matches_on_disk(disk, &top, &root?.pattern.0)?.into_iter();
        roots.extend(found.filter_map(|path| join_plainly(&top, path.strip_prefix("/").ok()?)));
    }

    for root in &roots {
        let depth = segments(root.as_bytes()).count();
        let mut pending = match disk.entry(root) {
            Ok(Entry::Directory) => vec![(root.clone(), None)],
            Ok(Entry::File { id, .. }) => vec![(root.clone(), Some(id.inode))],
            Err(error) if !error.is_barred() => return Err(error.into()),
            _ => continue,
        };
        while let Some((path, inode)) = pending.pop() {
            // Another lane below this one gets its own turn.
            match judge.verdict(&path)? {
                Verdict::Closed(_, hit, _) if hit.depth <= depth => {}
                Verdict::Own(_) => {}
                _ => continue,
            }
            match inode.map(|inode| visit(&path, inode)) {
                Some(ControlFlow::Break(result)) => return Ok(Some(result)),
                Some(ControlFlow::Continue(())) => {}
                None => {
                    let listed = disk
                        .list(&path, usize::MAX)
                        .or_else(|error| if error.is_barred() { Ok(None) } else { Err(error) })?
                        .into_iter()
                        .flatten();
                    let children = listed.filter(|child| !child.is_symlink);
                    let children =
                        children.map(|child| (path.child(&child.name), (!child.is_directory).then_some(child.inode)));
                    pending.extend(children);
                }
            }
        }
    }
    Ok(None)
}
