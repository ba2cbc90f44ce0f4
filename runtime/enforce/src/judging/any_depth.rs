//! Searches a tree for the places at which lanes with `**` begin. Only a write of a whole tree, a file with several
//! names and the fixed fence need that: one path is judged by its name alone. Like git, `**` follows no symlink.

use std::os::unix::ffi::OsStrExt;

use lane_guard_disk::{Disk, ResolvedPath, unless_barred};
use lane_guard_table::{Place, Segment, segments};

use super::Judge;
use super::error::Result;
use super::walker::{Found, example, walk};

/// With a fence behind it, the hook looks at no more names than this for one write.
const MAX_NAMES_BEFORE_FENCE: usize = 50_000;
/// They hold no files, and some of their directories never end.
pub const KERNEL_DIRECTORIES: [&str; 2] = ["/proc", "/sys"];

/// A place at which a lane begins, or could.
pub struct Match<'a> {
    /// The path as the patterns have it.
    pub written: &'a ResolvedPath,
    /// Where it is. If the way is barred, the directory that bars it.
    pub real: &'a ResolvedPath,
    /// `None` for a symlink.
    pub found: Option<Found>,
}

/// Answers whether to go on.
pub type Visit<'a> = dyn FnMut(Match) -> Result<bool> + 'a;

pub(super) struct Search<'a, 'j> {
    judge: &'a Judge<'j>,
    disk: &'a dyn Disk,
    /// The tree is going somewhere else, where a symlink in it may complete a match.
    is_moving: bool,
    /// The last reason found to look into a directory, which will mostly do for the next.
    sought: Option<ClosedLaneBelow>,
}

/// A closed lane that can begin below a node.
struct ClosedLaneBelow {
    node: u32,
    lane: u32,
    file: u32,
    rest: Vec<Segment>,
}

impl<'a, 'j> Search<'a, 'j> {
    pub fn new(judge: &'a Judge<'j>, disk: &'a dyn Disk, is_moving: bool) -> Self {
        Search { judge, disk, is_moving, sought: None }
    }

    /// Looks below `real` as if it were at `written`. False if the visitor broke off.
    pub fn below(&mut self, written: &ResolvedPath, real: &ResolvedPath, visit: &mut Visit) -> Result<bool> {
        let (rules, disk) = (self.judge.rules(), self.disk);
        let mut names_left = if self.judge.has_fence_behind.get() { MAX_NAMES_BEFORE_FENCE } else { usize::MAX };
        let mut pending = vec![(written.clone(), real.clone(), rules.place(written)?)];
        while let Some((directory, real, place)) = pending.pop() {
            let is_kernels = KERNEL_DIRECTORIES.iter().any(|kernels| real.as_os_str() == *kernels);
            let Some(sought) = self.seek(&place)?.filter(|_| !is_kernels) else { continue };
            let Some(listing) = unless_barred(disk.list(&real, names_left))? else {
                let written = &example_below(&directory, &sought.rest);
                if visit(Match { written, real: &real, found: Some(Found::Barred) })? {
                    continue;
                }
                return Ok(false);
            };
            let Some(listing) = listing else { return Ok(true) };
            names_left -= listing.len();
            let depth = segments(directory.as_bytes()).count() + 1;
            for listed in listing {
                let place = rules.place_below(&place, &directory, listed.name.as_bytes())?;
                let is_match = place.holds().any(|hold| {
                    hold.hit.depth == depth && hold.hit.any_depth_end.is_some() && hold.lifted_by.is_none()
                });
                if !(is_match || listed.is_directory || listed.is_symlink && self.is_moving) {
                    continue;
                }
                let (written, real) = (directory.child(&listed.name), real.child(&listed.name));
                let kind = if listed.is_directory { Found::Directory } else { Found::File };
                if is_match
                    && !visit(Match { written: &written, real: &real, found: (!listed.is_symlink).then_some(kind) })?
                {
                    return Ok(false);
                }
                if listed.is_directory {
                    pending.push((written, real, place));
                } else if listed.is_symlink && self.is_moving {
                    for root in self.judge.table.roots_below(&place) {
                        let written = &example_below(&written, &root?.rest);
                        if !visit(Match { written, real: &real, found: None })? {
                            return Ok(false);
                        }
                    }
                }
            }
        }
        Ok(true)
    }

    fn seek(&mut self, place: &Place) -> Result<Option<&ClosedLaneBelow>> {
        let still_counts = |sought: &ClosedLaneBelow| {
            place.any_depth_nodes().any(|node| node == sought.node) && !place.lifts(sought.lane, sought.file)
        };
        if self.sought.as_ref().is_some_and(still_counts) {
            return Ok(self.sought.as_ref());
        }
        for node in place.any_depth_nodes() {
            for past in self.judge.table.lanes_past(node)? {
                let (index, rest) = past?;
                let lane = self.judge.table.lane(index)?;
                if !place.lifts(index, lane.line.file) && self.judge.access().opens(&lane).is_err() {
                    return Ok(Some(self.sought.insert(ClosedLaneBelow {
                        node,
                        lane: index,
                        file: lane.line.file,
                        rest,
                    })));
                }
            }
        }
        Ok(None)
    }
}

/// A path that these segments could lead to, with `**` standing for no directory.
pub(super) fn example_below(top: &ResolvedPath, rest: &[Segment]) -> ResolvedPath {
    let names = rest.iter().filter(|segment| **segment != Segment::AnyDepth);
    names.fold(top.clone(), |path, segment| path.child(&example(segment)))
}

/// Visits each place on the disk at which a closed lane's `**` has found a match, and some of an open lane's.
pub fn any_depth_roots(judge: &Judge, disk: &dyn Disk, visit: &mut Visit) -> Result<()> {
    if !judge.table.has_any_depth_lanes() {
        return Ok(());
    }
    let mut search = Search::new(judge, disk, false);
    walk(disk, &judge.rules(), &mut |step| {
        let is_start = step.found == Found::Directory && judge.table.any_depth_edge(step.node)?.is_some();
        if is_start { search.below(step.written, step.real, visit) } else { Ok(true) }
    })
}
