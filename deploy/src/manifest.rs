//! `installed.json`, beside the table: where the guard has been put. Every table closes each entry's `own` globs.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use lane_guard_compiler::{absolute_glob, literal_rule};
use lane_guard_disk::if_present;
use lane_guard_disk::locations::INSTALLED_NAME;
use lane_guard_hosts::installer::{FileChange, Installation};
use lane_guard_table::PathRule;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Manifest<Entry = Installation> {
    version: u64,
    pub hosts: BTreeMap<String, Entry>,
}

/// As much of an entry as a table needs, so that a host which this release does not know stays closed too.
#[derive(Deserialize)]
struct OwnGlobs {
    own: Vec<String>,
}

impl<Entry: DeserializeOwned> Manifest<Entry> {
    fn read(table: &Path) -> anyhow::Result<Self> {
        let path = table.with_file_name(INSTALLED_NAME);
        let unusable = || format!("cannot use {} (fix: delete it, and install each host again)", path.display());
        let Some(bytes) = if_present(&path, fs::read(&path))? else {
            return Ok(Manifest { version: VERSION, hosts: BTreeMap::new() });
        };
        // A later release may give its entries another shape.
        let version = serde_json::from_slice::<serde_json::Value>(&bytes).with_context(unusable)?["version"].as_u64();
        ensure!(
            version.is_none_or(|found| found == VERSION),
            "cannot use {}: it is from a later release",
            path.display()
        );
        serde_json::from_slice(&bytes).with_context(unusable)
    }
}

impl Manifest {
    pub fn beside(table: &Path) -> anyhow::Result<Manifest> {
        Manifest::read(table)
    }

    /// What the hosts that are installed with a table close, and the manifest itself.
    pub fn own_rules(table: &Path) -> anyhow::Result<Vec<PathRule>> {
        let table = std::path::absolute(table)?;
        let path = table.parent().unwrap_or(&table).canonicalize()?.join(INSTALLED_NAME);
        let manifest = Manifest::<OwnGlobs>::read(&path)?;
        let rule = |glob: &String| {
            absolute_glob(glob).map_err(|cause| anyhow!("cannot use {}: {glob}: {cause}", path.display()))
        };
        let itself = (!manifest.hosts.is_empty()).then(|| Ok(literal_rule(&path)));
        itself.into_iter().chain(manifest.hosts.values().flat_map(|host| &host.own).map(rule)).collect()
    }

    pub fn take(&mut self, is_wanted: impl Fn(&Installation) -> bool) -> Option<Installation> {
        self.hosts.extract_if(.., |_, installation| is_wanted(installation)).next().map(|(_, found)| found)
    }

    /// A host can be installed more than once: for the system, and in each of a user's profiles.
    pub fn add(&mut self, installation: Installation) {
        let host = installation.host.name();
        let names = (1..).map(|number| if number == 1 { host.to_owned() } else { format!("{host}-{number}") });
        let name = names.into_iter().find(|name| !self.hosts.contains_key(name)).unwrap_or_default();
        self.hosts.insert(name, installation);
    }

    pub fn change(&self, table: &Path) -> anyhow::Result<Option<FileChange>> {
        let path = table.with_file_name(INSTALLED_NAME);
        if self.hosts.is_empty() {
            return Ok(FileChange::removal(&path));
        }
        Ok(FileChange::file(&path, serde_json::to_string_pretty(self)? + "\n", 0o644))
    }
}
