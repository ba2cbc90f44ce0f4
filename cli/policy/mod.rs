//! The commands that read, check, compile and edit a policy.

mod check;
pub mod compile;
mod render;
pub mod report;

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Subcommand;
use lane_guard_compiler::Source;
use lane_guard_disk::locations;

use crate::common::Outcome;

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Report everything that is wrong with a policy
    Check(check::Arguments),
    /// Check a policy, then replace the table that the hook reads
    Compile(compile::Arguments),
}

pub fn run(command: PolicyCommand) -> anyhow::Result<Outcome> {
    match command {
        PolicyCommand::Check(arguments) => check::run(arguments),
        PolicyCommand::Compile(arguments) => compile::run(arguments),
    }
}

/// The policy beside the default table.
pub fn default_policy() -> PathBuf {
    locations::default_table().with_file_name(locations::POLICY_NAME)
}

pub fn read_policy(path: &Path) -> anyhow::Result<Source> {
    Source::read(path).with_context(|| format!("cannot read the policy {}", path.display()))
}
