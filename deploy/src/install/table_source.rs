//! What `install` makes the table from: a policy, or a signed table that was deployed.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use lane_guard_compiler::{Context, Findings, Source, check};
use lane_guard_disk::locations;
use lane_guard_hosts::installer::FileChange;
use lane_guard_table::{Policy, Settings, Table, freeze};

use super::Report;
use crate::{LockedTable, find_pinned_key, open_table, read_policy, staleness};

pub enum TableSource {
    Policy(Source),
    /// With a key pinned there is no policy here, only the table that `deploy` put in force.
    Deployed(Box<Policy>),
}

fn open(table: &Path) -> anyhow::Result<Table> {
    Ok(open_table(table)?.0)
}

/// The policy that the table was last compiled from, else the one beside it.
fn policy_of(table: &Path) -> Option<PathBuf> {
    let last = open(table).ok().and_then(|table| table.origin().ok()).map(|origin| PathBuf::from(origin.path));
    let beside = [table.with_extension("lg"), table.with_file_name(locations::POLICY_NAME)];
    last.into_iter().chain(beside).find(|policy| policy.is_absolute() && policy.exists() && policy != table)
}

impl TableSource {
    pub fn of(table: &Path) -> anyhow::Result<Option<TableSource>> {
        if find_pinned_key(table)?.is_some() {
            let deployed = open(table).context("a key is pinned here, so run `lane-guard deploy` first")?;
            return Ok(Some(TableSource::Deployed(deployed.thaw()?.into())));
        }
        policy_of(table).map(|policy| read_policy(&policy).map(TableSource::Policy)).transpose()
    }

    /// For a system that has no policy yet: a copy of the user's, and the change that makes it.
    pub fn adopted(table: &Path, home: &Path) -> anyhow::Result<Option<(TableSource, Option<FileChange>)>> {
        let in_home = home.join(".config").join(locations::OWN_DIRECTORY_NAME);
        let mut places =
            locations::user_config().into_iter().chain([in_home]).map(|place| place.join(locations::POLICY_NAME));
        let Some(users) = places.find(|policy| policy.exists()) else { return Ok(None) };
        let (original, destination) = (read_policy(&users)?, table.with_file_name(locations::POLICY_NAME));
        let copy = Source::new(&destination, original.text().to_owned());
        let meaning =
            |source| Policy { origin: Default::default(), own: Vec::new(), ..check(source, &Context::here()).policy };
        if meaning(&original) != meaning(&copy) {
            bail!("{} has relative paths: make them absolute in a copy at {}", users.display(), destination.display());
        }
        let change = FileChange::file(&destination, original.text(), 0o644);
        Ok(Some((TableSource::Policy(copy), change)))
    }

    /// The settings, or the findings of a policy that has errors.
    pub fn check(&self) -> Result<Settings, Findings> {
        match self {
            TableSource::Deployed(policy) => Ok(policy.settings.clone()),
            TableSource::Policy(source) => {
                let mut checked = check(source, &Context::here());
                if checked.has_errors() { Err(checked.take_findings()) } else { Ok(checked.policy.settings) }
            }
        }
    }

    pub fn into_source(self) -> Option<Source> {
        if let TableSource::Policy(source) = self { Some(source) } else { None }
    }

    /// Whether the table is sound, and was compiled from this very text.
    pub fn is_in_force(&self, table: &Path) -> bool {
        let TableSource::Policy(source) = self else { return true };
        let is_current = |table: Table| {
            table.verify().and_then(|()| Ok(table.origin()?.digest == source.digest() && staleness(&table)?.is_none()))
        };
        open(table).is_ok_and(|table| is_current(table).unwrap_or(false))
    }

    /// Brings the table up to date with the policy and `installed.json`. Says whether that changed it.
    pub fn publish(&self, locked: &LockedTable, table: &Path, why: &str, report: &mut Report) -> anyhow::Result<bool> {
        let policy = match self {
            TableSource::Policy(source) => {
                let prepared = locked.prepare(source)?;
                let errors = prepared.findings.all.iter().filter(|finding| finding.is_error());
                let errors: Vec<String> = errors.map(|error| error.message.clone()).collect();
                report.policy_findings = prepared.findings;
                prepared
                    .policy
                    .with_context(|| format!("the policy does not fit this machine: {}", errors.join("; ")))?
            }
            TableSource::Deployed(policy) => {
                let mut local = Policy::clone(policy);
                locked.localise(&mut local)?;
                // `deploy` closes files of its own, which must stay closed.
                local.own.retain(|rule| !policy.own.contains(rule));
                Policy { own: [policy.own.clone(), local.own].concat(), ..Policy::clone(policy) }
            }
        };
        let is_there =
            std::fs::read(table).ok() == Some(freeze(&policy)?) && Path::new(&policy.settings.state_dir).is_dir();
        if !is_there {
            report.warnings = locked.publish(&policy, why)?;
        }
        Ok(!is_there)
    }
}
