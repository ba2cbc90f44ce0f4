//! Lanes and routes that are written down but not enforced: in a project's file, or beyond what the fixed fence can do.

use std::path::Path;

use lane_guard_compiler::PROJECT_FILE_NAME;
use lane_guard_disk::{if_present, locations};
use lane_guard_enforce::fence::InForce;
use lane_guard_hosts::installer::Findings;
use lane_guard_table::{Lane, LaneKind, Table};

use super::listed;
use crate::table_file::quote_path;

/// Looks in the working directory and above it.
pub fn check_projects(table: &Table, path: &Path, findings: &mut Findings) -> anyhow::Result<()> {
    let Ok(directory) = std::env::current_dir() else { return Ok(()) };
    let compiled: Vec<String> =
        table.included()?.into_iter().map(|file| file.path).chain([table.origin()?.path]).collect();
    for file in directory.ancestors().map(|directory| directory.join(PROJECT_FILE_NAME)) {
        let Some(real) = if_present(&file, file.canonicalize())? else { continue };
        if compiled.iter().any(|other| Path::new(other).canonicalize().is_ok_and(|other| other == real)) {
            findings.ok("project", format!("{} is included", file.display()));
        } else {
            let table = if path == locations::default_table() {
                String::new()
            } else {
                format!(" --table {}", quote_path(path))
            };
            let problem = format!("{} is not included, so its lanes are open", file.display());
            findings.fault("project", problem, format!("lane-guard include {}{table}", quote_path(&file)));
        }
    }
    Ok(())
}

pub fn check_routes(table: &Table, in_force: &InForce, findings: &mut Findings) -> anyhow::Result<()> {
    let names: Vec<String> = table.routes()?.iter().map(|route| format!("`{}`", route.program)).collect();
    match in_force {
        _ if names.is_empty() => {}
        InForce::Live => {
            findings.ok("routes", format!("the live fence stops these, whatever starts them: {}", listed(&names)))
        }
        _ => {
            let limit = "without the live fence, the hook refuses these only where a command line shows them, and a \
                         script can still run them here";
            findings.note("routes", format!("{limit}: {}", listed(&names)), "use the live fence");
        }
    }
    Ok(())
}

pub fn check_fence(table: &Table, in_force: &InForce, findings: &mut Findings) -> anyhow::Result<()> {
    if !matches!(in_force, InForce::Fixed(_)) || !table.has_any_depth_lanes() && !table.allows().anything() {
        return Ok(());
    }
    let lanes = (0..table.lane_count()).map(|index| table.lane(index)).collect::<Result<Vec<_>, _>>()?;
    let mut note = |is_limited: fn(&Lane) -> bool, limit: &str| {
        let names: Vec<String> =
            lanes.iter().filter(|lane| is_limited(lane)).map(|lane| format!("`{}`", lane.name)).collect();
        if !names.is_empty() {
            findings.note("fence", format!("{limit}: {}", listed(&names)), "use the live fence");
        }
    };
    note(
        |lane| lane.kind == LaneKind::AnyDepth,
        "in a lane with `**`, what exists is closed, after a search before each command, but a new match that a script \
         creates is not held",
    );
    note(
        |lane| lane.allows.anything(),
        "a lane with `allow` is closed whole to commands, and only file tools can create or append there",
    );
    Ok(())
}
