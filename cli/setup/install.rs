//! `lane-guard install` and `uninstall`.
//!
//! Going in, a host's settings change last; going out, first. So after a crash they never name what is not there.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use lane_guard_disk::{Owners, TrustError, locations, open_trusted};
use lane_guard_hosts::{Host, Setup};
use lane_guard_state::{Event, EventKind, Log};
use rustix::process::geteuid;
use serde_json::json;

use super::change::{Change, nearest_existing};
use super::doctor::{self, Findings};
use super::record::{Installation, Record};
use super::table::{self, Origin};
use super::{Arguments, Direction, hosts, programs, system};
use crate::common::{Format, Outcome, TableArgument};
use crate::policy::compile::LockedTable;
use crate::{output, terminal};

pub fn install(arguments: &Arguments) -> anyhow::Result<Outcome> {
    let (mut installation, home) = describe(arguments)?;
    let table = installation.table.clone();
    let found = match Origin::of(&table)? {
        None if arguments.system && arguments.table.given.is_none() => Origin::adopted(&table, &home)?,
        found => found.map(|origin| (origin, None)),
    };
    let Some((origin, adoption)) = found else {
        let policy = table.with_extension("lg");
        let problem = format!("there is no policy at {}; `lane-guard init PATH` writes one", policy.display());
        return output::refuse(&problem, arguments.format.format);
    };
    let Some(has_fence) = origin.check() else { return Ok(Outcome::Refused) };
    check_places(&installation)?;

    let locked = lock(arguments, &table)?;
    let mut record = Record::beside(&table)?;
    let earlier = record.take(|other| other.settings == installation.settings);
    installation.replaced = earlier.as_ref().map(|earlier| earlier.replaced.clone()).unwrap_or_default();
    installation.own = [hosts::own_globs(&installation, &home), programs::original_globs()?].concat();
    let mut last = hosts::edit(Direction::Install, &mut installation)?;
    let mut first: Vec<Change> = adoption.into_iter().chain(programs::install(&installation)?).collect();
    if arguments.system {
        first.extend(system::commands(Direction::Install)?);
        let user = gateway_user(arguments, &installation).filter(|_| has_fence);
        first.extend(system_files(Direction::Install, &installation, user.as_deref())?);
    }
    record.add(installation.clone());
    first.extend(record.change(&table)?);
    let moved_from = earlier.filter(|earlier| !record.hosts.values().any(|other| other.folder == earlier.folder));
    last.extend(moved_from.iter().flat_map(programs::uninstall));

    let is_compiled = match &locked {
        None => !first.is_empty() || !origin.is_in_force(&table),
        Some(locked) => {
            first.iter().try_for_each(Change::make)?;
            let is_compiled = origin.publish(locked, &table, "install")?;
            last.iter().try_for_each(Change::make)?;
            moved_from.iter().for_each(|earlier| programs::remove_empty_directories(&earlier.folder));
            system::load_profiles(&first)?;
            is_compiled
        }
    };
    first.extend(is_compiled.then(|| Change::compilation(&table)));
    first.append(&mut last);
    let findings = if arguments.dry_run { Findings::default() } else { doctor::limits(&installation) };
    report(Direction::Install, arguments, &installation, &first, &findings)
}

pub fn uninstall(arguments: &Arguments) -> anyhow::Result<Outcome> {
    let (mut expected, _) = describe(arguments)?;
    if let (None, Ok(setup)) = (&arguments.table.given, Setup::beside(&expected.hook())) {
        expected.table = setup.table;
    }
    let table = expected.table.clone();
    let locked = if table.exists() { lock(arguments, &table)? } else { None };
    let mut record = Record::beside(&table)?;
    // Without a record, what a default install leaves is still found and taken out.
    let by_folder =
        |record: &mut Record| record.take(|other| arguments.dir.is_some() && other.folder == expected.folder);
    let recorded = record.take(|other| other.settings == expected.settings).or_else(|| by_folder(&mut record));
    let mut installation = recorded.unwrap_or(expected);
    let mut changes = hosts::edit(Direction::Uninstall, &mut installation)?;
    if !record.hosts.values().any(|other| other.folder == installation.folder) {
        changes.extend(programs::uninstall(&installation));
    }
    if installation.system {
        changes.extend(system_files(Direction::Uninstall, &installation, None)?);
        if !record.hosts.values().any(|other| other.system) {
            changes.extend(system::commands(Direction::Uninstall)?);
        }
    }
    changes.extend(record.change(&table)?);
    if !arguments.dry_run {
        changes.iter().try_for_each(Change::make)?;
        programs::remove_empty_directories(&installation.folder);
    }
    // This opens the host's settings again. Edits to the policy that wait to be compiled are not for us to put in force.
    let origin = Origin::of(&table).ok().flatten().filter(|origin| !changes.is_empty() && origin.is_in_force(&table));
    if let Some((origin, locked)) = origin.zip(locked.as_ref())
        && origin.publish(locked, &table, "uninstall")?
    {
        changes.push(Change::compilation(&table));
    }
    let mut findings = Findings::default();
    for other in record.hosts.values().filter(|other| other.host == installation.host) {
        let cure = if other.system {
            "uninstall with sudo and --system"
        } else {
            "uninstall as the user, and with the variables, that installed it"
        };
        findings.note(other.host.name(), format!("the guard is still in {}", other.settings.display()), cure);
    }
    report(Direction::Uninstall, arguments, &installation, &changes, &findings)
}

/// Where everything goes, and the home of the user that it is for.
fn describe(arguments: &Arguments) -> anyhow::Result<(Installation, PathBuf)> {
    let &Arguments { host, system, .. } = arguments;
    ensure!(!system || arguments.dry_run || geteuid().is_root(), "--system needs root: run this with sudo");
    let home = match arguments.user.as_deref().filter(|user| !user.starts_with('#')) {
        Some(user) => locations::home_of(user)?.with_context(|| format!("there is no user `{user}`"))?,
        None if system => locations::home().context("there is no home directory")?,
        None => std::env::home_dir().filter(|home| home.is_absolute()).context("HOME is not an absolute path")?,
    };
    let library = if system { system::LIBRARY.into() } else { home.join(".local/lib/lane-guard") };
    let installation = Installation {
        host,
        system,
        table: table::locate(&arguments.table, system)?,
        folder: table::settled(&arguments.dir.clone().unwrap_or_else(|| library.join(host.name())))?,
        settings: hosts::settings_file(host, system, &home)?,
        own: Vec::new(),
        replaced: Default::default(),
    };
    Ok((installation, home))
}

/// Refuses places that the hook would not trust, or that would hand root's files to another user.
fn check_places(installation: &Installation) -> anyhow::Result<()> {
    let owners = if installation.system { Owners::Root } else { Owners::RootOrMe };
    for file in [&installation.table, &installation.program(Setup::FILE_NAME)] {
        match open_trusted(file, owners) {
            Ok(_) | Err(TrustError::Missing(_)) => {}
            Err(fault) => bail!("cannot install at {}: {fault}", file.display()),
        }
    }
    if installation.system { system::check_folder(&installation.folder) } else { Ok(()) }
}

fn lock(arguments: &Arguments, table: &Path) -> anyhow::Result<Option<LockedTable>> {
    let is_roots = std::fs::metadata(table).is_ok_and(|table| table.uid() == 0);
    ensure!(
        arguments.dry_run || !is_roots || geteuid().is_root(),
        "{} belongs to root: run this with sudo and --system, or name a table of your own with --table",
        table.display()
    );
    (!arguments.dry_run).then(|| LockedTable::acquire(table)).transpose()
}

fn system_files(direction: Direction, installation: &Installation, user: Option<&str>) -> anyhow::Result<Vec<Change>> {
    let profile = format!("lane-guard-{}", installation.host.name());
    let mut changes = system::apparmor(direction, &profile, &installation.folder.join("bin"));
    if installation.host == Host::Openclaw {
        changes.extend(system::sudoers(installation, user)?);
    }
    Ok(changes)
}

/// As sudoers names users. `None` for root, who needs no rule.
fn gateway_user(arguments: &Arguments, installation: &Installation) -> Option<String> {
    let owner = || Some(format!("#{}", std::fs::metadata(nearest_existing(&installation.settings)).ok()?.uid()));
    let user = arguments.user.clone().or_else(|| std::env::var("SUDO_USER").ok().filter(|user| user != "root"));
    user.or_else(owner).filter(|user| user != "root" && user != "#0")
}

fn report(
    direction: Direction,
    arguments: &Arguments,
    installation: &Installation,
    changes: &[Change],
    findings: &Findings,
) -> anyhow::Result<Outcome> {
    let host = installation.host;
    let verb = if direction == Direction::Install { "install" } else { "uninstall" };
    if !arguments.dry_run && !changes.is_empty() {
        log(installation, format!("{verb} {}", host.name()));
    }
    if arguments.format.format == Format::Json {
        output::print_json(
            &json!({"host": host, "dry_run": arguments.dry_run, "changes": changes, "checks": findings}),
        )?;
        return Ok(findings.outcome());
    }
    let mut text = String::new();
    for Change { action, path, details, .. } in changes {
        let action = if arguments.dry_run { format!("would {action}") } else { format!("{action}d") };
        text += &format!("{action} {}\n", terminal::line(&path.to_string_lossy()));
        text.extend(details.iter().map(|detail| format!("    {}\n", terminal::line(detail))));
    }
    text += &findings.for_human();
    let title = hosts::title(host);
    text += &match direction {
        _ if changes.is_empty() => "nothing to change\n".to_owned(),
        _ if arguments.dry_run => String::new(),
        Direction::Install => format!("Restart {title}, then run `lane-guard doctor`.\n"),
        Direction::Uninstall => format!("Restart {title}: a running session may still look for the hook.\n"),
    };
    output::print(&text)?;
    Ok(findings.outcome())
}

fn log(installation: &Installation, what: String) {
    if let Ok((table, _)) = (TableArgument { given: Some(installation.table.clone()) }).open() {
        let path = Some(installation.settings.display().to_string());
        // A log that cannot be written undoes nothing.
        let _ = Log::new(&table.settings().state_dir).append(Event { path, ..Event::now(EventKind::Install, what) });
    }
}
