//! `lane-guard run`: any program, inside the fence.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, Subcommand};
use lane_guard_hosts::fenced::{self, Fence, Whose};
use lane_guard_state::Session;

use crate::common::{Outcome, TableArgument};

#[derive(Subcommand)]
pub enum Command {
    /// Run a program, or a whole agent, with the closed lanes read-only
    ///
    /// The exit status is the program's. It is 126 if the fence cannot be raised or the program cannot be run, and
    /// 127 if there is no such program.
    #[command(
        after_help = "Examples:\n  lane-guard run -- make install\n  lane-guard run -- aider\n  lane-guard run --session s1 -c 'cd prod && ./deploy.sh'"
    )]
    Run(Run),
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    table: TableArgument,
    /// Open what is armed for or bound to this session [default: a new one, which `status` shows]
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    session: Option<String>,
    /// A session whose grants this one inherits; repeat it, nearest first
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    ancestor: Vec<String>,
    /// Close this file or directory too; may be repeated
    #[arg(long, value_name = "PATH")]
    close: Vec<PathBuf>,
    /// Close what is closed now and keep no supervisor, for work that mounts
    #[arg(long)]
    fixed: bool,
    /// Run this with `bash -c`; any words after it are $0, $1 and so on
    #[arg(short = 'c', value_name = "SCRIPT", allow_hyphen_values = true)]
    script: Option<OsString>,
    /// The program and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true, required_unless_present = "script")]
    words: Vec<OsString>,
}

pub fn run(Command::Run(run): Command) -> anyhow::Result<Outcome> {
    let mut command = match run.script {
        Some(script) => fenced::bash(std::iter::once(script).chain(run.words)),
        None => fenced::program(run.words).context("no command is given")?,
    };
    let whose = match run.session {
        Some(key) => Whose::Session(Session { key, ancestors: run.ancestor }),
        None => Whose::NewSession(run.ancestor),
    };
    let fence = Fence { table: run.table.path(), whose, close: run.close, is_fixed: run.fixed };
    Ok(Outcome::Status(fenced::run(&fence, &mut command)))
}
