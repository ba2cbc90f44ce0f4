//! The commands that read, check, compile and edit a policy.

mod check;
mod compare;
mod compile;
mod diff;
mod dump;
mod edit;
mod file_argument;
mod fmt;
mod import;
mod include;
mod init;
mod input;
mod lane;
mod lsp;
mod map;
pub mod opened;
mod render;
pub mod report;
mod sarif;

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Subcommand;
use lane_guard_compiler::Source;
pub use lane_guard_deploy::read_policy;
use lane_guard_deploy::write_policy;
use lane_guard_disk::locations;

use crate::common::Outcome;
use crate::{output, terminal};

const STANDARD_INPUT: &str = "-";

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Write a starter policy that protects some paths
    Init(init::Arguments),
    /// Report the errors and warnings in a policy
    Check(check::Arguments),
    /// Check a policy and put it into effect, by replacing the compiled table
    Compile(compile::Arguments),
    /// Add a lane or change its protection, and recompile
    Lane(lane::Arguments),
    /// Add a project's or a team's file of lanes to the policy, and recompile
    Include(include::Arguments),
    /// Show what a change to a policy opens and closes
    Diff(diff::Arguments),
    /// Print a tree of the lanes and exclusions, and what is closed
    Map(map::Arguments),
    /// Print a compiled table as JSON or TOML
    Dump(dump::Arguments),
    /// Format policies
    Fmt(fmt::Arguments),
    /// Convert Claude Code's deny rules, or the config.json of the lane-guard plugin for OpenClaw
    Import(import::Arguments),
    /// Run the language server (LSP) on standard input and output
    Lsp(lsp::Arguments),
}

pub fn run(command: PolicyCommand) -> anyhow::Result<Outcome> {
    match command {
        PolicyCommand::Init(arguments) => init::run(arguments),
        PolicyCommand::Check(arguments) => check::run(arguments),
        PolicyCommand::Compile(arguments) => compile::run(arguments),
        PolicyCommand::Lane(arguments) => lane::run(arguments),
        PolicyCommand::Include(arguments) => include::run(arguments),
        PolicyCommand::Diff(arguments) => diff::run(arguments),
        PolicyCommand::Map(arguments) => map::run(arguments),
        PolicyCommand::Dump(arguments) => dump::run(arguments),
        PolicyCommand::Fmt(arguments) => fmt::run(arguments),
        PolicyCommand::Import(arguments) => import::run(arguments),
        PolicyCommand::Lsp(_) => lsp::run(),
    }
}

/// The policy beside the default table.
pub fn default_policy() -> PathBuf {
    locations::default_table().with_file_name(locations::POLICY_NAME)
}

/// A policy that is only looked at, which may therefore come from standard input.
fn read_policy_or_input(path: &Path) -> anyhow::Result<Source> {
    match path == STANDARD_INPUT {
        true => Source::from_reader(path, std::io::stdin()).context("cannot read standard input"),
        false => read_policy(path),
    }
}

/// Prints one line of a result.
fn say(line: &str) -> std::io::Result<()> {
    output::print(&format!("{}\n", terminal::line(line)))
}
