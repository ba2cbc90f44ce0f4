//! Each host runs its own copy of the hook, which refuses every call once the table has a format that it cannot read.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::ensure;
use lane_guard_hosts::installer::{FileChange, Installation};
use lane_guard_table::Policy;
use rustix::process::geteuid;

use super::{programs, reinstall_command};
use crate::open_table;
use crate::record::Record;
use crate::table_file::real_path;

/// Before a table is replaced by one of a later format, or with more features, gives the hosts that read it this
/// release's programs, which read both.
/// Gives what to tell the owner. No failure stops the table, since that may be closing a lane.
pub fn installed_programs(table: &Path, new: &Policy) -> Vec<String> {
    if !open_table(table).is_ok_and(|(old, _)| !old.suffices_for(new)) {
        return Vec::new();
    }
    let installations = match installed_with(table) {
        Ok(installations) => installations,
        Err(cause) => return vec![format!("the table has a new format, so install each host again: {cause:#}")],
    };
    let upgrade = |installation: &Installation| {
        let (host, command) = (installation.host.installer().title(), reinstall_command(installation));
        let outcome = match replace_programs(installation) {
            Ok(false) => return None,
            Ok(true) => format!("so the programs that {host} runs were upgraded too. To finish"),
            Err(cause) => format!("so {host} is refused every call: its programs cannot be upgraded ({cause:#}). Fix"),
        };
        Some(format!("the table has a new format, {outcome}: run `{command}`, and restart {host}"))
    };
    installations.iter().filter_map(upgrade).collect()
}

fn installed_with(table: &Path) -> anyhow::Result<Vec<Installation>> {
    let table = real_path(table)?;
    Ok(Record::beside(&table)?.hosts.into_values().filter(|installation| installation.table == table).collect())
}

/// False if they are this release's already.
fn replace_programs(installation: &Installation) -> anyhow::Result<bool> {
    let changes = programs::install(installation)?;
    // The record may be a user's, and must not tell root where to write.
    let is_mine = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.uid() == geteuid().as_raw());
    ensure!(
        changes.is_empty() || is_mine(&installation.hook()) && is_mine(&installation.table),
        "they are missing, or another user's"
    );
    changes.iter().try_for_each(FileChange::make)?;
    Ok(!changes.is_empty())
}
