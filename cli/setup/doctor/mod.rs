//! `lane-guard doctor`: tries the guard instead of reading about it.

mod disk;
mod fence;
mod findings;
mod gateway;
mod hook;

use std::path::Path;

use clap::Args;
use lane_guard_guard::Guard;
use lane_guard_hosts::Host;
use serde_json::json;

pub use findings::Findings;

use super::record::{Installation, Record};
use super::{Direction, hosts, programs, table};
use crate::common::{Format, FormatArgument, Outcome, TableArgument};
use crate::output;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    table: TableArgument,
    #[command(flatten)]
    format: FormatArgument,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Outcome> {
    let mut findings = Findings::default();
    examine(&table::locate(&arguments.table, false)?, &mut findings)?;
    match arguments.format.format {
        Format::Json => output::print_json(&json!({"ok": findings.outcome() == Outcome::Success, "checks": findings}))?,
        Format::Human => output::print(&findings.for_human())?,
    }
    Ok(findings.outcome())
}

fn examine(table: &Path, findings: &mut Findings) -> anyhow::Result<()> {
    let mut guard = Guard::new(table);
    let Some(loaded) = disk::check_table(&mut guard, findings) else { return Ok(()) };
    disk::check_state(loaded, findings);
    disk::check_hard_links(loaded, findings)?;
    let plan = fence::describe(table, findings);
    let target = hook::closed_directory(loaded)?.unwrap_or_else(|| loaded.state_directory().to_owned());

    let mut installations: Vec<Installation> = match Record::beside(table) {
        Ok(record) => record.hosts.into_values().filter(|installation| installation.table == table).collect(),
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
        let probe = hook::Probe {
            host: None,
            hook: programs::original(programs::HOOK)?,
            table,
            fix: "install lane-guard again".into(),
        };
        probe.check(&target, plan.as_ref(), findings);
    }
    for installation in &mut installations {
        let fix = reinstall(installation);
        check_installation(installation, &fix, findings);
        let probe = hook::Probe { host: Some(installation.host), hook: installation.hook(), table, fix };
        probe.check(&target, plan.as_ref(), findings);
        if installation.host == Host::Openclaw {
            gateway::check(installation, findings);
        }
        hosts::inspect(installation, &std::env::current_dir().unwrap_or_default(), findings);
    }
    Ok(())
}

/// What a fresh installation cannot hold, and what already switches it off.
pub fn limits(installation: &Installation) -> Findings {
    let mut findings = Findings::default();
    fence::describe(&installation.table, &mut findings);
    hosts::inspect(installation, &std::env::current_dir().unwrap_or_default(), &mut findings);
    findings
}

/// The command that puts an installation right.
fn reinstall(installation: &Installation) -> String {
    let quote = |path: &Path| lane_guard_shell::quote(&path.to_string_lossy()).into_owned();
    let (sudo, system) = if installation.system { ("sudo ", " --system") } else { ("", "") };
    let (host, table, folder) = (installation.host.name(), quote(&installation.table), quote(&installation.folder));
    format!("{sudo}lane-guard install {host}{system} --table {table} --dir {folder}")
}

/// The settings and the folder are right if installing again would leave them alone.
fn check_installation(installation: &mut Installation, fix: &str, findings: &mut Findings) {
    let host = installation.host.name();
    match hosts::edit(Direction::Install, installation) {
        Err(fault) => findings.fault(host, format!("{fault:#}"), format!("mend that, then run: {fix}")),
        Ok(changes) if changes.is_empty() => {
            findings.ok(host, format!("{} loads the guard", installation.settings.display()))
        }
        Ok(changes) => {
            for change in changes {
                let needed = change.details.join("; ");
                findings.fault(
                    host,
                    format!("{} does not load the guard (to do: {needed})", change.path.display()),
                    fix,
                );
            }
        }
    }
    disk::check_ownership(installation, findings);
    for change in programs::install(installation).unwrap_or_default() {
        match change.action {
            "create" => findings.fault(host, format!("{} is missing", change.path.display()), fix),
            _ => findings.fault(host, format!("{} is not what this release installs", change.path.display()), fix),
        }
    }
}
