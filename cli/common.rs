//! Arguments and outcomes that several commands share.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use lane_guard_disk::{Owners, locations};
use lane_guard_table::Table;

/// How a command ended, short of a usage or I/O error, which is an `Err` and exit status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Success,
    /// A finding or a refusal, already printed.
    Refused,
    /// Another program's status, or one that Airlock defines.
    Status(u8),
}

impl From<Outcome> for ExitCode {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Success => 0,
            Outcome::Refused => 1,
            Outcome::Status(status) => status,
        }
        .into()
    }
}

#[derive(Args, Clone, Debug)]
pub struct TableArgument {
    /// The compiled policy [default: /etc/lane-guard/policy.lgt if it exists, else ~/.config/lane-guard/policy.lgt]
    #[arg(long = "table", value_name = "FILE", global = true)]
    pub given: Option<PathBuf>,
}

impl TableArgument {
    pub fn path(&self) -> PathBuf {
        self.given.clone().unwrap_or_else(locations::default_table)
    }

    /// The table, and who is trusted with the state that it points to. Warns of hosts that an upgrade has left behind.
    pub fn open(&self) -> anyhow::Result<(Table, Owners)> {
        self.warn_of_outdated_hosts();
        lane_guard_deploy::open_table(&self.path())
    }

    pub fn warn_of_outdated_hosts(&self) {
        static WARNED: std::sync::Once = std::sync::Once::new();
        WARNED.call_once(|| crate::output::warn(&lane_guard_deploy::install::upgrade::warnings(&self.path())));
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
}

#[derive(Args, Clone, Copy, Debug)]
pub struct FormatArgument {
    /// How to print the result
    #[arg(long, value_enum, default_value_t, global = true)]
    pub format: Format,
}
