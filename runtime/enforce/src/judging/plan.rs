//! Turns the table and a session's grants into the paths that the fixed fence closes.
//!
//! A verdict changes only where a lane, an exclusion, a mount or one of the guard's own files begins, so it is enough
//! to find those places on disk and judge each.

use std::collections::BTreeSet;

use lane_guard_disk::{
    DirectoryStamp, Disk, Entry, Mounts, RealDisk, ResolveError, ResolvedPath, resolve_on_disk, unless_barred,
};
use lane_guard_fence::{Boundary, Plan};

use super::Judge;
use super::any_depth::{Match, any_depth_roots};
use super::error::Result;
use super::judge::Exclusions;
use super::roots::matches;
use super::walker::{Found, walk};

/// What to close on this machine, as its disk is now. Of the patterns with `**`, only those of lanes count.
/// A lane that allows something is closed like any other.
pub fn plan(judge: &Judge) -> Result<Plan> {
    plan_with(judge, true)
}

/// The same with no walk of any tree: where a closed lane's `**` starts, all that is below is closed.
pub fn plan_without_search(judge: &Judge) -> Result<Plan> {
    plan_with(judge, false)
}

fn plan_with(judge: &Judge, searches: bool) -> Result<Plan> {
    // A plan is not made again, so it waits for every volume.
    let aliases = judge.aliases(None)?;
    let mut draft = Draft { judge, boundaries: Vec::new() };
    walk(&RealDisk, &judge.rules(), &mut |step| {
        if step.found == Found::Barred {
            // Its owner could make it searchable again, so all that it may hide is closed.
            if hides_anything_closed(judge, step.node)? {
                draft.close(step.real, true);
            }
        } else if judge.table.root_at(step.node)?.is_some() {
            if !step.links.is_empty() && judge.verdict_by_name(step.written, Exclusions::Fixed)?.is_closed() {
                // Whoever replaced one of them would have moved the lane.
                step.links.iter().for_each(|link| draft.close(link, false));
            }
            if step.exists() {
                draft.judge(step.real, step.found == Found::Directory)?;
            }
        }
        if let Some(node) = judge.table.any_depth_edge(step.node)?.filter(|_| step.found == Found::Directory)
            && hides_anything_closed(judge, node)?
        {
            step.links.iter().for_each(|link| draft.close(link, false));
            if !searches {
                draft.close(step.real, true);
            }
        }
        Ok(true)
    })?;
    if searches {
        any_depth_roots(judge, &RealDisk, &mut |root| draft.add_match(root).map(|()| true))?;
    }
    let mut lifters = judge.table.exclusions().collect::<lane_guard_table::Result<Vec<_>>>()?;
    for lane in (0..judge.table.lane_count()).take_while(|_| judge.table.has_excepts()) {
        lifters.extend(judge.table.lane_excepts(lane)?);
    }
    for lifter in lifters {
        let mut places = Vec::new();
        for pattern in lifter.patterns.iter().filter(|pattern| !pattern.has_any_depth()) {
            matches(pattern, &mut |step| places.extend(step.exists().then(|| (step.real.clone(), step.found))))?;
        }
        places.iter().try_for_each(|(path, found)| draft.judge(path, *found == Found::Directory))?;
    }
    judge.own.paths().iter().chain(judge.own.links()).try_for_each(|path| draft.judge_if_present(path))?;
    if let Some(aliases) = aliases {
        draft.add_second_mounts(&aliases.mounts)?;
        draft.add_other_spellings(&aliases.mounts)?;
    }
    Ok(Plan::new(draft.boundaries))
}

fn hides_anything_closed(judge: &Judge, node: u32) -> Result<bool> {
    let any_depth = judge.table.lanes_past(node)?.take_while(|_| judge.table.has_any_depth_lanes());
    let fixed = judge.table.roots_from(node)?.map(|root| root.map(|root| root.lane));
    for lane in fixed.chain(any_depth.map(|past| past.map(|(lane, _)| Some(lane)))) {
        let Some(lane) = lane? else { return Ok(true) };
        if judge.access().opens(&judge.table.lane(lane)?).is_err() {
            return Ok(true);
        }
    }
    Ok(false)
}

struct Draft<'a, 'j> {
    judge: &'a Judge<'j>,
    boundaries: Vec<Boundary>,
}

impl Draft<'_, '_> {
    fn close(&mut self, path: &ResolvedPath, is_directory: bool) {
        self.boundaries.push(Boundary { path: path.to_path_buf(), is_closed: true, is_directory });
    }

    fn judge(&mut self, path: &ResolvedPath, is_directory: bool) -> Result<()> {
        let is_closed = self.judge.verdict_in_fence(path)?.is_closed();
        self.boundaries.push(Boundary { path: path.to_path_buf(), is_closed, is_directory });
        Ok(())
    }

    fn add_match(&mut self, root: Match) -> Result<()> {
        match root.found {
            Some(found @ (Found::Directory | Found::File)) => self.judge(root.real, found == Found::Directory)?,
            _ if !self.judge.verdict_in_fence(root.written)?.is_closed() => {}
            Some(_) => self.close(root.real, true),
            // Writes through the link must fail, and this fence cannot tell them from writes to its target.
            None => {
                self.close(root.real, false);
                match resolve_on_disk(root.real) {
                    Ok(target) if matches!(target.entry, Entry::File { .. } | Entry::Directory) => {
                        self.close(&target.path, target.entry == Entry::Directory);
                    }
                    Err(ResolveError::Disk(error)) if !error.is_barred() => return Err(error.into()),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn judge_if_present(&mut self, path: &ResolvedPath) -> Result<()> {
        match RealDisk.entry(path) {
            Ok(Entry::Missing) => Ok(()),
            Ok(entry) => self.judge(path, entry == Entry::Directory),
            Err(error) if error.is_barred() => self.close_the_way_to(path),
            Err(error) => Err(error.into()),
        }
    }

    /// The command cannot reach the path either, unless it is this user's directory that bars the way.
    fn close_the_way_to(&mut self, path: &ResolvedPath) -> Result<()> {
        for directory in std::iter::successors(path.directory(), ResolvedPath::directory) {
            let Some(stamp) = unless_barred(DirectoryStamp::of(&directory))?.flatten() else { continue };
            if stamp.is_mine() && self.judge.verdict_in_fence(path)?.is_closed() {
                self.close(&directory, true);
            }
            break;
        }
        Ok(())
    }

    fn paths(&self) -> impl Iterator<Item = (ResolvedPath, &Boundary)> {
        self.boundaries.iter().map(|boundary| (ResolvedPath::from_kernel(boundary.path.clone()), boundary))
    }

    fn add_second_mounts(&mut self, mounts: &Mounts) -> Result<()> {
        let mut places = BTreeSet::new();
        for (path, _) in self.paths() {
            places.extend(mounts.other_names_within(&path).into_iter().flat_map(|(place, name)| [place, name]));
        }
        // What is mounted below another name of a lane is not in the lane.
        let below: Vec<_> = places.iter().flat_map(|place| mounts.points_below(place)).cloned().collect();
        places.iter().chain(&below).try_for_each(|path| self.judge_if_present(path))
    }

    /// FUSE gives each spelling of a name an entry of its own, and a mount covers only one of them. So the
    /// directories on the way to a closed path are closed there, and what else they hold now is opened again.
    fn add_other_spellings(&mut self, mounts: &Mounts) -> Result<()> {
        let Some(spelling) = self.judge.rules().spelling else { return Ok(()) };
        let mut above = BTreeSet::new();
        for (path, _) in self.paths().filter(|(path, boundary)| boundary.is_closed && mounts.is_on_fuse(path)) {
            above.extend(std::iter::successors(path.directory(), ResolvedPath::directory));
        }
        for directory in above.iter().filter(|directory| mounts.is_on_fuse(directory)) {
            if spelling.ignores_case(directory.as_bytes())? {
                self.close(directory, true);
                for listed in RealDisk.list(directory, usize::MAX)?.into_iter().flatten() {
                    self.judge(&directory.child(&listed.name), listed.is_directory)?;
                }
            }
        }
        Ok(())
    }
}
