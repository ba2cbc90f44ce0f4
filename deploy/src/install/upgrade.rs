//! Each host runs its own copies of our programs, which an upgrade of lane-guard leaves behind.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use lane_guard_hosts::installer::{Direction, FileChange, Installation};
use lane_guard_hosts::{Setup, outdated};
use lane_guard_table::Policy;
use rustix::process::geteuid;

use super::{programs, reinstall_command, system};
use crate::manifest::Manifest;
use crate::table_file::real_path;
use crate::{LockedTable, open_table};

/// One warning for each host that uses this table and does not run the installed release.
pub fn warnings(table: &Path) -> Vec<String> {
    // `doctor` reports a manifest that cannot be read.
    installed_with(table).unwrap_or_default().iter().filter_map(warning).collect()
}

fn warning(installation: &Installation) -> Option<String> {
    let host = installation.host.installer().title();
    if let Some(command) = command_if_outdated(installation) {
        return Some(format!("{host} runs another release of lane-guard: run `{command}`, and restart {host}"));
    }
    replaced_hook(installation).map(|process| format!("{host} still runs the old hook (process {process}): restart it"))
}

/// This program may itself be an old copy, so the programs that the host's were copied from are asked first.
pub(crate) fn command_if_outdated(installation: &Installation) -> Option<String> {
    let (setup, copies) = (Setup::beside(&installation.hook()).ok()?, installation.folder.join("bin"));
    let recorded = setup.originals.as_ref().filter(|originals| outdated::may_be_upgraded(&copies, originals));
    let is_another_source =
        |running: &PathBuf| !programs::is_install_folder(running) && Some(running) != setup.originals.as_ref();
    let running = programs::running_directory().ok().filter(is_another_source);
    let originals = recorded.into_iter().chain(&running).find(|originals| outdated::differ(&copies, originals))?;
    Some(outdated::install_command(&setup, &copies, originals))
}

/// A process that serves the host from a hook that has since been replaced, as a gateway's does until it restarts.
pub(crate) fn replaced_hook(installation: &Installation) -> Option<String> {
    if installation.host.installer().plugin().is_empty() {
        return None;
    }
    let replaced = PathBuf::from(format!("{} (deleted)", installation.hook().display()));
    let serves_host = |process: &Path| {
        fs::read_link(process.join("exe")).is_ok_and(|program| program == replaced)
            && fs::read(process.join("cmdline"))
                .is_ok_and(|words| words.split(|&byte| byte == 0).nth(1) == Some(b"--host"))
    };
    let process = fs::read_dir("/proc").ok()?.flatten().find(|process| serves_host(&process.path()))?;
    process.file_name().into_string().ok()
}

/// For a package's script: gives this release's programs to the hosts that were installed from this directory, or by a
/// release that did not record one. It compiles nothing, and changes no host's settings. Gives what to tell the owner.
pub fn refresh(table: &Path) -> anyhow::Result<Vec<String>> {
    let running = programs::running_directory()?;
    let is_from_here = |installation: &Installation| {
        Setup::beside(&installation.hook()).is_ok_and(|setup| setup.originals.is_none_or(|from| from == running))
    };
    if installed_with(table)?.is_empty() {
        return Ok(Vec::new());
    }
    let _locked = LockedTable::acquire(table)?;
    let refresh = |installation| match is_from_here(installation) {
        true => upgrade(installation, "lane-guard was upgraded", "runs the old hook"),
        // Its link in `/usr/local/bin` may hide this program, so no later command would say so.
        false => warning(installation),
    };
    Ok(installed_with(table)?.iter().filter_map(refresh).collect())
}

/// Before a table is replaced by one of a later format, or with more features, gives the hosts that read it this
/// release's programs, which read both.
/// Gives what to tell the owner. No failure stops the table, since that may be closing a lane.
pub(crate) fn before_new_format(table: &Path, new: &Policy) -> Vec<String> {
    if !open_table(table).is_ok_and(|(old, _)| !old.suffices_for(new)) {
        return Vec::new();
    }
    let upgrade = |installation| upgrade(installation, "the table has a new format", "is refused every call");
    match &installed_with(table) {
        Ok(installations) => installations.iter().filter_map(upgrade).collect(),
        Err(cause) => vec![format!("the table has a new format, so install each host again: {cause:#}")],
    }
}

/// Replaces a host's programs, and says so with the `reason`. `otherwise` is what the host does if that fails.
fn upgrade(installation: &Installation, reason: &str, otherwise: &str) -> Option<String> {
    let (host, command) = (installation.host.installer().title(), reinstall_command(installation));
    let outcome = match replace_programs(installation) {
        Ok(false) => return None,
        Ok(true) => format!("so the programs that {host} runs were upgraded too. To finish"),
        Err(cause) => format!("so {host} {otherwise}: its programs cannot be upgraded ({cause:#}). Fix"),
    };
    Some(format!("{reason}, {outcome}: run `{command}`, and restart {host}"))
}

fn installed_with(table: &Path) -> anyhow::Result<Vec<Installation>> {
    let table = real_path(table)?;
    Ok(Manifest::beside(&table)?.hosts.into_values().filter(|installation| installation.table == table).collect())
}

/// False if they are this release's already.
fn replace_programs(installation: &Installation) -> anyhow::Result<bool> {
    let mut changes = programs::install(installation)?;
    // The manifest may be a user's, and must not tell root where to write.
    let is_mine = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.uid() == geteuid().as_raw());
    ensure!(
        changes.is_empty() || is_mine(&installation.hook()) && is_mine(&installation.table),
        "they are missing, or another user's"
    );
    if installation.system && !changes.is_empty() {
        changes.extend(system::commands(Direction::Install)?);
    }
    changes.iter().try_for_each(FileChange::make)?;
    Ok(!changes.is_empty())
}
