//! `lane-guard doctor`: tries the guard instead of reading about it.

mod disk;
mod fence;
mod lanes;
mod probe;
mod sudoers;

use std::path::Path;

use lane_guard_disk::locations::HOOK_NAME;
use lane_guard_enforce::fence::InForce;
use lane_guard_guard::Guard;
use lane_guard_hosts::installer::{Direction, FileAction, Findings, Installation};

use crate::install::{locate_table, programs, reinstall_command, upgrade};
use crate::manifest::Manifest;
use crate::open_table;

/// Examines the guard that uses this table, or the default one.
pub fn run(table: Option<&Path>) -> anyhow::Result<Findings> {
    let mut findings = Findings::default();
    examine(&locate_table(table, false)?, &mut findings)?;
    Ok(findings)
}

fn examine(table: &Path, findings: &mut Findings) -> anyhow::Result<()> {
    let mut guard = Guard::new(table, lane_guard_hosts::host_command);
    let Some(loaded) = disk::check_table(&mut guard, findings) else { return Ok(()) };
    disk::check_state(loaded, findings);
    disk::check_lanes(loaded, findings);
    let in_force = fence::describe(table, loaded.table.settings().fence, findings);
    lanes::check_fence(&loaded.table, &in_force, findings)?;
    lanes::check_routes(&loaded.table, &in_force, findings)?;
    lanes::check_projects(&loaded.table, table, findings)?;
    // The live fence knows a file by its inode.
    if in_force != InForce::Live {
        disk::check_hard_links(loaded, findings)?;
    }
    let has_fence = in_force != InForce::Off;
    let target = probe::closed_directory(loaded)?.unwrap_or_else(|| loaded.state_directory().to_owned());

    let mut installations: Vec<Installation> = match Manifest::beside(table) {
        Ok(manifest) => manifest.hosts.into_values().filter(|installation| installation.table == table).collect(),
        Err(fault) => {
            findings.fault("hosts", format!("{fault:#}"), "run `lane-guard install HOST`");
            return Ok(());
        }
    };
    if installations.is_empty() {
        findings.note(
            "hosts",
            "no host is installed with this table, so it guards no agent",
            "lane-guard install HOST",
        );
        let probe = probe::Probe {
            installation: None,
            hook: programs::original(HOOK_NAME)?,
            table,
            fix: "install lane-guard again".into(),
        };
        probe.check(&target, has_fence, findings);
    }
    for installation in &mut installations {
        let upgrade = upgrade::command_if_outdated(installation);
        let fix = upgrade.clone().unwrap_or_else(|| reinstall_command(installation));
        let host = installation.host.name();
        if upgrade.is_some() {
            findings.fault(host, "it runs another release of lane-guard than the one that is installed", &fix);
        } else if let Some(process) = upgrade::replaced_hook(installation) {
            let restart = format!("restart {}", installation.host.installer().title());
            findings.fault(host, format!("process {process} still runs the hook from before the upgrade"), restart);
        }
        installation.follow_policy(loaded.table.settings());
        check_installation(installation, &fix, findings);
        if upgrade.is_none() {
            check_programs(installation, &fix, findings);
        }
        if installation.system && has_fence && installation.host.installer().sudoers_file().is_some() {
            sudoers::check(installation, &fix, findings);
        }
        let probe = probe::Probe { installation: Some(installation), hook: installation.hook(), table, fix };
        probe.check(&target, has_fence, findings);
        installation.host.installer().ask_running_host(installation, findings);
        inspect(installation, findings);
    }
    Ok(())
}

/// What a fresh installation cannot enforce, and what already switches it off.
pub(crate) fn limits(installation: &Installation) -> Findings {
    let mut findings = Findings::default();
    if let Ok((table, _)) = open_table(&installation.table) {
        fence::describe(&installation.table, table.settings().fence, &mut findings);
    }
    inspect(installation, &mut findings);
    findings
}

/// Adds what switches the hook off, for the user and for the project in the current directory.
fn inspect(installation: &Installation, findings: &mut Findings) {
    let mut files = installation.host.adapter().project_files_around(&std::env::current_dir().unwrap_or_default());
    if !files.contains(&installation.settings) {
        files.push(installation.settings.clone());
    }
    installation.host.installer().inspect(installation, &files, findings);
}

/// The first of many names, and how many more there are.
fn listed(names: &[String]) -> String {
    const MAX_SHOWN: usize = 20;
    let (shown, more) = names.split_at(names.len().min(MAX_SHOWN));
    shown.join(", ") + &if more.is_empty() { String::new() } else { format!(", and {} more", more.len()) }
}

/// The settings are right if installing again would leave them alone.
fn check_installation(installation: &mut Installation, fix: &str, findings: &mut Findings) {
    let host = installation.host.name();
    match installation.host.installer().edit(Direction::Install, installation) {
        Err(fault) => findings.fault(host, format!("{fault:#}"), format!("fix that, then run: {fix}")),
        Ok(changes) if changes.is_empty() => {
            findings.ok(host, format!("{} loads the guard", installation.settings.display()))
        }
        Ok(changes) => {
            for change in changes {
                let needed = change.details.join("; ");
                findings.fault(
                    host,
                    format!("{} does not load the guard as this release does (to do: {needed})", change.path.display()),
                    fix,
                );
            }
        }
    }
    disk::check_ownership(installation, findings);
}

fn check_programs(installation: &Installation, fix: &str, findings: &mut Findings) {
    let host = installation.host.name();
    let changes = programs::install(installation).unwrap_or_else(|fault| {
        findings.fault(
            host,
            format!("its programs cannot be checked: {fault:#}"),
            format!("fix that, then run: {fix}"),
        );
        Vec::new()
    });
    for change in changes {
        match change.action {
            FileAction::Create => findings.fault(host, format!("{} is missing", change.path.display()), fix),
            _ => findings.fault(host, format!("{} is not what this release installs", change.path.display()), fix),
        }
    }
}
