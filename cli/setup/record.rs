//! `installed.json`, beside the table: where the guard has been put. The compiler closes each entry's `own` globs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use lane_guard_disk::locations::INSTALLED_NAME;
use lane_guard_hosts::Host;
use serde::{Deserialize, Serialize};

use super::change::Change;
use super::json_settings::Replaced;

const VERSION: u32 = 1;

/// The guard in one host.
#[derive(Clone, Serialize, Deserialize)]
pub struct Installation {
    pub host: Host,
    pub system: bool,
    pub table: PathBuf,
    /// Holds `bin`, and OpenClaw's plugin.
    pub folder: PathBuf,
    /// The host's file that loads the hook.
    pub settings: PathBuf,
    pub own: Vec<String>,
    pub replaced: Replaced,
}

impl Installation {
    pub fn program(&self, name: &str) -> PathBuf {
        self.folder.join("bin").join(name)
    }

    pub fn hook(&self) -> PathBuf {
        self.program("lane-guard-hook")
    }

    /// The arguments that the host gives the hook.
    pub fn hook_arguments(&self) -> [String; 4] {
        ["--host", self.host.name(), "--table", &self.table.to_string_lossy()].map(str::to_owned)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub hosts: BTreeMap<String, Installation>,
}

impl Record {
    pub fn beside(table: &Path) -> anyhow::Result<Record> {
        let path = table.with_file_name(INSTALLED_NAME);
        let unusable = || format!("cannot use {} (fix: delete it, and install each host again)", path.display());
        let record: Record = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Record { version: VERSION, hosts: BTreeMap::new() }
            }
            read => serde_json::from_slice(&read.with_context(unusable)?).with_context(unusable)?,
        };
        ensure!(record.version == VERSION, "{} is from a later release", path.display());
        Ok(record)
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

    pub fn change(&self, table: &Path) -> anyhow::Result<Option<Change>> {
        let path = table.with_file_name(INSTALLED_NAME);
        if self.hosts.is_empty() {
            return Ok(Change::removal(&path));
        }
        Ok(Change::file(&path, serde_json::to_string_pretty(self)? + "\n", 0o644))
    }
}
