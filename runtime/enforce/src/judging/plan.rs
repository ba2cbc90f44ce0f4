//! Turns the table and a session's grants into the paths that the fence closes.
//!
//! A verdict changes only where a lane, an exclusion or one of the guard's own files begins, so it is enough to find
//! those places on disk and judge each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, Entry, RealDisk, ResolvedPath};
use lane_guard_fence::{Boundary, Plan};
use lane_guard_table::segments;

use super::affected_paths::join_plainly;
use super::error::Result;
use super::expand::{Expander, Match};
use super::{Judge, Verdict};

/// What to close on this machine, as its disk is now. Patterns with `**` are the hook's business alone.
pub fn plan(judge: &Judge) -> Result<Plan> {
    let mut expander = Expander::default();
    let mut boundaries = Vec::new();
    let mut close = |path: &Path, is_directory| {
        boundaries.push(Boundary { path: path.to_owned(), is_closed: true, is_directory });
    };
    let mut places: Vec<Match> = Vec::new();
    let mut aliases = Aliases::default();

    for root in judge.table.roots()? {
        let root = root?;
        let found = expander.expand(&root.pattern)?;
        let is_closed = || root.lane.map_or(Ok(true), |lane| lane_is_closed(judge, lane));
        if !found.barred.is_empty() && is_closed()? {
            // Its owner could make it searchable again, so all that it may hide is closed.
            found.barred.iter().for_each(|directory| close(directory, true));
        }
        for place in found.matches {
            if !place.links.is_empty() && judge.verdict_in_fence(&place.spelled)?.is_closed() {
                // Whoever replaced one of them would have moved the lane.
                place.links.iter().for_each(|link| close(link, false));
                aliases.0.entry(place.real.to_path_buf()).or_default().push(place.spelled.clone());
            }
            places.push(place);
        }
    }
    for exclusion in judge.table.exclusions() {
        for pattern in &exclusion?.patterns {
            places.extend(expander.expand(pattern)?.matches);
        }
    }
    for path in judge.own.paths().iter().chain(judge.own.links()) {
        match RealDisk.entry(path)? {
            Entry::Missing => {}
            entry => close(path, entry == Entry::Directory),
        }
    }

    for place in places.into_iter().filter(|place| place.entry != Entry::Missing) {
        let is_closed = aliases.is_closed(judge, &place.real)?;
        let is_directory = place.entry == Entry::Directory;
        boundaries.push(Boundary { path: place.real.to_path_buf(), is_closed, is_directory });
    }
    Ok(Plan::new(boundaries))
}

fn lane_is_closed(judge: &Judge, lane: u32) -> Result<bool> {
    Ok(judge.access().opens(&judge.table.lane(lane)?).is_err())
}

/// The names that the policy has for closed places behind symlinks, which may have changed since it was compiled.
#[derive(Default)]
struct Aliases(BTreeMap<PathBuf, Vec<ResolvedPath>>);

impl Aliases {
    /// Another name can close a path and never open it. A rule for the real path that is as deep or deeper wins.
    fn is_closed(&self, judge: &Judge, real: &ResolvedPath) -> Result<bool> {
        let opened_at = match judge.verdict_in_fence(real)? {
            Verdict::Own(_) | Verdict::Closed(..) => return Ok(true),
            Verdict::Excluded(..) => return Ok(false),
            Verdict::Open(_, hit, _) => Some(hit.depth),
            Verdict::Outside => None,
        };
        let depths = (0..=segments(real.as_bytes()).count()).rev();
        for (target, _) in real.ancestors().zip(depths).take_while(|&(_, depth)| Some(depth) > opened_at) {
            let rest = real.strip_prefix(target).unwrap_or(real);
            for spelled in self.0.get(target).into_iter().flatten().filter_map(|name| join_plainly(name, rest)) {
                if judge.verdict_in_fence(&spelled)?.is_closed() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
