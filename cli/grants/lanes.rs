//! Finds the lane that the owner has named.

use lane_guard_enforce::grants::GrantError;
use lane_guard_grammar::{did_you_mean, nearest};
use lane_guard_table::{Lane, Table};

/// The inner error is for the owner.
pub fn known_lane(table: &Table, name: &str) -> anyhow::Result<Result<Lane, String>> {
    Ok(match table.lane_index(name)? {
        Some(index) => Ok(table.lane(index)?),
        None => Err(unknown_lane(Some(table), name)),
    })
}

pub fn unknown_lane(table: Option<&Table>, name: &str) -> String {
    const MAX_LISTED: usize = 12;
    let lanes = table.iter().flat_map(|table| (0..table.lane_count()).flat_map(|index| table.lane(index)));
    let lanes: Vec<_> = lanes.collect();
    let names: Vec<&str> = lanes.iter().map(|lane| lane.name.as_str()).collect();
    let help = match (nearest(name, names.iter().copied()), names.len()) {
        (Some(near), _) => did_you_mean(name, &[near]),
        (None, 1..=MAX_LISTED) => did_you_mean(name, &names),
        (None, _) => "`lane-guard status` lists the lanes".to_owned(),
    };
    format!("{}: {help}", GrantError::UnknownLane(name.into()))
}
