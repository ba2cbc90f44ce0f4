//! The table that an install stands on, and the policy that it is compiled from.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use lane_guard_compiler::{Context, Source, Spans, check, localise};
use lane_guard_disk::locations;
use lane_guard_table::{Policy, Table, freeze};

use super::change::Change;
use crate::common::TableArgument;
use crate::policy::compile::{LockedTable, pinned_key};
use crate::policy::read_policy;
use crate::policy::report::Report;

pub enum Origin {
    Policy(Source),
    /// With a key pinned there is no policy here, only the table that `deploy` put in force.
    Deployed(Box<Policy>),
}

fn open(table: &Path) -> anyhow::Result<Table> {
    Ok(TableArgument { given: Some(table.to_owned()) }.open()?.0)
}

/// The policy that the table was last compiled from, else the one beside it.
fn policy_of(table: &Path) -> Option<PathBuf> {
    let last = open(table).ok().and_then(|table| table.origin().ok()).map(|origin| PathBuf::from(origin.path));
    let beside = [table.with_extension("lg"), table.with_file_name(locations::POLICY_NAME)];
    last.into_iter().chain(beside).find(|policy| policy.is_absolute() && policy.exists() && policy != table)
}

impl Origin {
    pub fn of(table: &Path) -> anyhow::Result<Option<Origin>> {
        if pinned_key(table).exists() {
            let deployed = open(table).context("a key is pinned here, so run `lane-guard deploy` first")?;
            return Ok(Some(Origin::Deployed(deployed.thaw()?.into())));
        }
        policy_of(table).map(|policy| read_policy(&policy).map(Origin::Policy)).transpose()
    }

    /// For a system that has no policy yet: a copy of the user's, and the change that makes it.
    pub fn adopted(table: &Path, home: &Path) -> anyhow::Result<Option<(Origin, Option<Change>)>> {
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
        let change = Change::file(&destination, original.text(), 0o644);
        Ok(Some((Origin::Policy(copy), change)))
    }

    /// Whether the fence is on. `None` if the policy has errors, which are then printed.
    pub fn check(&self) -> Option<bool> {
        match self {
            Origin::Deployed(policy) => Some(policy.settings.fence.is_on()),
            Origin::Policy(source) => {
                let checked = check(source, &Context::here());
                if checked.has_errors() {
                    Report { source, findings: checked.findings }.warn();
                    return None;
                }
                Some(checked.policy.settings.fence.is_on())
            }
        }
    }

    /// Whether the table is sound, and was compiled from this very text.
    pub fn is_in_force(&self, table: &Path) -> bool {
        let Origin::Policy(source) = self else { return true };
        let digest = open(table).ok().and_then(|table| table.verify().and_then(|()| table.origin()).ok());
        digest.is_some_and(|origin| origin.digest == source.digest())
    }

    /// Brings the table up to date with the policy and `installed.json`. Says whether that changed it.
    pub fn publish(&self, locked: &LockedTable, table: &Path, why: &str) -> anyhow::Result<bool> {
        let policy = match self {
            Origin::Policy(source) => {
                let (report, policy) = locked.prepare(source)?;
                report.warn();
                policy.context("the policy does not fit this machine")?
            }
            Origin::Deployed(policy) => {
                let mut local = Policy::clone(policy);
                localise(&mut local, &Spans::default(), table)?;
                // `deploy` closes files of its own, which must stay closed.
                local.own.retain(|rule| !policy.own.contains(rule));
                Policy { own: [policy.own.clone(), local.own].concat(), ..Policy::clone(policy) }
            }
        };
        let is_there =
            std::fs::read(table).ok() == Some(freeze(&policy)?) && Path::new(&policy.settings.state_dir).is_dir();
        if !is_there {
            locked.publish(&policy, why)?;
        }
        Ok(!is_there)
    }
}

/// The table's path as every host will be given it.
pub fn locate(argument: &TableArgument, system: bool) -> anyhow::Result<PathBuf> {
    let path = if system && argument.given.is_none() { locations::system_table() } else { argument.path() };
    let path = settled(&path)?;
    let advice = "--table names the compiled policy, such as";
    ensure!(path.extension().is_none_or(|found| found != "lg"), "{advice} {}", path.with_extension("lgt").display());
    Ok(path)
}

/// Absolute and free of symlinks, as far as it exists, and fit for a settings file.
pub fn settled(path: &Path) -> anyhow::Result<PathBuf> {
    let real = lane_guard_hosts::resolved(&[std::path::absolute(path)?]).pop().map(|real| real.to_path_buf());
    let is_text = |real: &PathBuf| real.to_str().is_some_and(|text| !text.contains(char::is_control));
    real.filter(is_text).with_context(|| format!("the path {} cannot be written in a host's settings", path.display()))
}
