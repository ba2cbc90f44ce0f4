//! Where a table's lanes are on the disk now.

use lane_guard_disk::{RealDisk, ResolvedPath};
use lane_guard_table::{Pattern, Segment, Table};

use super::error::Result;
use super::spelling::{Rules, Spelling};
use super::walker::{Found, Step, walk};

/// Visits the real path at which each lane or listed own file (`None`) begins, until the visitor answers false.
/// The last argument says whether it is a directory.
pub fn existing_roots(table: &Table, visit: &mut dyn FnMut(Option<u32>, &ResolvedPath, bool) -> bool) -> Result<()> {
    walk(&RealDisk, &Rules { table, spelling: Some(&Spelling::default()) }, &mut |step| {
        let root = table.root_at(step.node)?.filter(|_| step.exists());
        Ok(root.is_none_or(|lane| visit(lane, step.real, step.found == Found::Directory)))
    })
}

/// Each written path that surely matches nothing, with its lane.
pub fn missing_lanes(table: &Table) -> Result<Vec<(u32, String)>> {
    let mut missing = Vec::new();
    for lane in 0..table.lane_count() {
        for rule in table.lane_paths(lane)?.into_iter().filter(|rule| rule.alias_of.is_none()) {
            let mut may_exist = false;
            for pattern in &rule.patterns {
                matches(pattern, &mut |_| may_exist = true)?;
            }
            missing.extend((!may_exist).then_some((lane, rule.glob)));
        }
    }
    Ok(missing)
}

/// Visits what one pattern matches up to any `**`, and each place where its way is barred.
pub fn matches(pattern: &Pattern, visit: &mut dyn FnMut(Step)) -> Result<()> {
    let length = pattern.0.iter().take_while(|segment| **segment != Segment::AnyDepth).count();
    walk(&RealDisk, &&pattern.0[..], &mut |step| {
        if step.found == Found::Barred || step.exists() && step.node as usize == length {
            visit(step);
        }
        Ok(true)
    })
}
