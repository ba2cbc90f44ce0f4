//! Putting the guard into an agent host, and taking it out.
//!
//! Going in, a host's settings change last; going out, first. So after a crash they never name what is not there.

pub mod delegation;
mod places;
pub(crate) mod programs;
pub(crate) mod system;
mod table_source;
pub mod upgrade;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lane_guard_compiler::Source;
use lane_guard_disk::locations;
use lane_guard_hosts::installer::{Direction, FileChange, Findings, Installation, nearest_existing};
use lane_guard_hosts::{Host, Setup};
use lane_guard_state::{Event, EventKind, Log};
use rustix::process::geteuid;

pub(crate) use places::locate_table;
use places::{check_places, describe, own_globs};
use table_source::TableSource;

use crate::manifest::Manifest;
use crate::table_file::quote_path;
use crate::{FileKind, LockedTable, doctor, open_table};

pub struct Request {
    pub host: Host,
    /// For the whole machine, owned by root.
    pub system: bool,
    /// The folder for the programs.
    pub dir: Option<PathBuf>,
    /// The user that the host runs as, if its plugin changes grants.
    pub user: Option<String>,
    pub table: Option<PathBuf>,
    pub dry_run: bool,
}

/// What was done, or in a dry run would be.
#[derive(Default)]
pub struct Report {
    pub changes: Vec<FileChange>,
    pub checks: Findings,
    /// The policy that was compiled, and what the compiler said of it.
    pub source: Option<Source>,
    pub policy_findings: lane_guard_compiler::Findings,
    pub warnings: Vec<String>,
}

pub enum Installed {
    Done(Report),
    /// Nothing was changed, because there is no policy at this path.
    NoPolicy(PathBuf),
    /// Nothing was changed, and the report has the policy's errors.
    BadPolicy(Report),
}

pub fn install(request: &Request) -> anyhow::Result<Installed> {
    let (mut installation, home) = describe(request)?;
    let table = installation.table.clone();
    let found = match TableSource::of(&table)? {
        None if request.system && request.table.is_none() => TableSource::adopted(&table, &home)?,
        found => found.map(|source| (source, None)),
    };
    let Some((source, adoption)) = found else { return Ok(Installed::NoPolicy(table.with_extension("lg"))) };
    let mut report = Report::default();
    let mut settings = match source.check() {
        Ok(settings) => settings,
        Err(policy_findings) => {
            return Ok(Installed::BadPolicy(Report { source: source.into_source(), policy_findings, ..report }));
        }
    };
    check_places(&installation)?;
    // A host's sandbox is told where the state is, before the table that settles it has been compiled.
    if settings.state_dir.is_empty() {
        let default = locations::default_state().context("there is no home: set `state-dir`")?;
        settings.state_dir = default.to_string_lossy().into_owned();
    }

    let locked = lock(request, &table)?;
    let mut manifest = Manifest::beside(&table)?;
    let earlier = manifest.take(|other| other.settings == installation.settings);
    installation.replaced = earlier.as_ref().map(|earlier| earlier.replaced.clone()).unwrap_or_default();
    installation.opened = earlier.as_ref().and_then(|earlier| earlier.opened.clone());
    installation.follow_policy(&settings);
    installation.own = own_globs(&installation, &home)?;
    let mut last = installation.host.installer().edit(Direction::Install, &mut installation)?;
    let mut first: Vec<FileChange> = adoption.into_iter().chain(programs::install(&installation)?).collect();
    if request.system {
        first.extend(system::commands(Direction::Install)?);
        let user = gateway_user(request, &installation).filter(|_| settings.fence.is_on());
        first.extend(system_files(Direction::Install, &installation, user.as_deref())?);
    }
    manifest.add(installation.clone());
    first.extend(manifest.change(&table)?);
    let moved_from = earlier.filter(|earlier| !manifest.hosts.values().any(|other| other.folder == earlier.folder));
    last.extend(moved_from.iter().flat_map(programs::uninstall));

    let is_compiled = match &locked {
        None => !first.is_empty() || !source.is_in_force(&table),
        Some(locked) => {
            first.iter().try_for_each(FileChange::make)?;
            let is_compiled = source.publish(locked, &table, "install", &mut report)?;
            last.iter().try_for_each(FileChange::make)?;
            moved_from.iter().for_each(programs::remove_empty_directories);
            system::load_profiles(&first)?;
            is_compiled
        }
    };
    first.extend(is_compiled.then(|| FileChange::compilation(&table)));
    first.append(&mut last);
    if !request.dry_run {
        report.warnings.extend(upgrade::warnings(&table));
    }
    let checks = if request.dry_run { Findings::default() } else { doctor::limits(&installation) };
    let report = Report { changes: first, checks, source: source.into_source(), ..report };
    log(request, &installation, "install", &report);
    Ok(Installed::Done(report))
}

pub fn uninstall(request: &Request) -> anyhow::Result<Report> {
    let (mut expected, _) = describe(request)?;
    if let (None, Ok(setup)) = (&request.table, Setup::beside(&expected.hook())) {
        expected.table = setup.table;
    }
    let table = expected.table.clone();
    // What is no table is never compiled again, but the guard must still come out.
    let is_table = table.exists() && FileKind::Table.check_output(&table).is_ok();
    let locked = if is_table { lock(request, &table)? } else { None };
    if let Ok((open, _)) = open_table(&table) {
        expected.follow_policy(open.settings());
    }
    let mut manifest = Manifest::beside(&table)?;
    // Without a manifest, what a default install leaves is still found and taken out.
    let by_folder =
        |manifest: &mut Manifest| manifest.take(|other| request.dir.is_some() && other.folder == expected.folder);
    let recorded = manifest.take(|other| other.settings == expected.settings).or_else(|| by_folder(&mut manifest));
    let mut installation = recorded.unwrap_or(expected);
    let mut changes = installation.host.installer().edit(Direction::Uninstall, &mut installation)?;
    if !manifest.hosts.values().any(|other| other.folder == installation.folder) {
        changes.extend(programs::uninstall(&installation));
    }
    if installation.system {
        changes.extend(system_files(Direction::Uninstall, &installation, None)?);
        if !manifest.hosts.values().any(|other| other.system) {
            changes.extend(system::commands(Direction::Uninstall)?);
        }
    }
    changes.extend(manifest.change(&table)?);
    if !request.dry_run {
        changes.iter().try_for_each(FileChange::make)?;
        programs::remove_empty_directories(&installation);
    }
    // This opens the host's settings again. Edits to the policy that wait to be compiled are not for us to put in force.
    let source =
        TableSource::of(&table).ok().flatten().filter(|source| !changes.is_empty() && source.is_in_force(&table));
    let mut report = Report::default();
    if let Some((source, locked)) = source.as_ref().zip(locked.as_ref())
        && source.publish(locked, &table, "uninstall", &mut report)?
    {
        changes.push(FileChange::compilation(&table));
    }
    for other in manifest.hosts.values().filter(|other| other.host == installation.host) {
        let fix = if other.system {
            "uninstall with sudo and --system"
        } else {
            "uninstall as the user, and with the variables, that installed it"
        };
        report.checks.note(other.host.name(), format!("the guard is still in {}", other.settings.display()), fix);
    }
    let report = Report { changes, source: source.and_then(TableSource::into_source), ..report };
    log(request, &installation, "uninstall", &report);
    Ok(report)
}

/// The command that puts an installation right.
pub(crate) fn reinstall_command(installation: &Installation) -> String {
    let (sudo, system) = if installation.system { ("sudo ", " --system") } else { ("", "") };
    let (host, table, folder) =
        (installation.host.name(), quote_path(&installation.table), quote_path(&installation.folder));
    format!("{sudo}lane-guard install {host}{system} --table {table} --dir {folder}")
}

fn lock(request: &Request, table: &Path) -> anyhow::Result<Option<LockedTable>> {
    let is_roots = std::fs::metadata(table).is_ok_and(|table| table.uid() == 0);
    ensure!(
        request.dry_run || !is_roots || geteuid().is_root(),
        "{} belongs to root: run this with sudo and --system, or name a table of your own with --table",
        table.display()
    );
    (!request.dry_run).then(|| LockedTable::acquire(table)).transpose()
}

fn system_files(
    direction: Direction,
    installation: &Installation,
    user: Option<&str>,
) -> anyhow::Result<Vec<FileChange>> {
    let profile = format!("lane-guard-{}", installation.host.name());
    let mut changes = system::apparmor(direction, &profile, &installation.folder.join("bin"));
    changes.extend(system::sudoers(installation, user)?);
    Ok(changes)
}

/// As sudoers names users. `None` for root, who needs no rule.
fn gateway_user(request: &Request, installation: &Installation) -> Option<String> {
    let owner = || Some(format!("#{}", std::fs::metadata(nearest_existing(&installation.settings)).ok()?.uid()));
    let user = request.user.clone().or_else(|| std::env::var("SUDO_USER").ok().filter(|user| user != "root"));
    user.or_else(owner).filter(|user| user != "root" && user != "#0")
}

fn log(request: &Request, installation: &Installation, verb: &str, report: &Report) {
    if !request.dry_run
        && !report.changes.is_empty()
        && let Ok((table, _)) = open_table(&installation.table)
    {
        let event = Event::now(EventKind::Install, format!("{verb} {}", installation.host.name()));
        let path = Some(installation.settings.display().to_string());
        // A log that cannot be written undoes nothing.
        let _ = Log::new(&table.settings().state_dir).append(Event { path, ..event });
    }
}
