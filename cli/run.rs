//! `lane-guard run`: any program, inside the fence.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use lane_guard_hosts::fenced;

use crate::common::{Outcome, TableArgument};

#[derive(Subcommand)]
pub enum Command {
    /// Run a program or a whole agent in the sandbox (the fence), where closed lanes are read-only
    ///
    /// The exit status is the program's. It is 126 if the fence cannot start or the program cannot be run, and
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
    /// Use the fixed fence: it lets the program mount file systems, but ignores later grants
    #[arg(long)]
    fixed: bool,
    /// Let this routed program run, for an agent that needs it; a host's hook still stops it in commands
    #[arg(long, value_name = "PROGRAM")]
    unrouted: Vec<OsString>,
    /// Run this with `bash -c`; any words after it are $0, $1 and so on
    #[arg(short = 'c', value_name = "SCRIPT", allow_hyphen_values = true)]
    script: Option<OsString>,
    /// The program and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true, required_unless_present = "script")]
    words: Vec<OsString>,
}

pub fn run(Command::Run(run): Command) -> anyhow::Result<Outcome> {
    // Elsewhere standard error is the program's, and a script may read it.
    if std::io::stderr().is_terminal() {
        run.table.warn_of_outdated_hosts();
    }
    let option = |name: &str, value: OsString| [name.into(), value];
    let mut arguments = option("--table", run.table.path().into()).to_vec();
    match run.session {
        Some(key) => arguments.extend(option("--session", key.into())),
        None => arguments.push("--new-session".into()),
    }
    arguments.extend(run.ancestor.into_iter().flat_map(|key| option("--ancestor", key.into())));
    arguments.extend(run.close.into_iter().flat_map(|path| option("--close", path.into())));
    arguments.extend(run.unrouted.into_iter().flat_map(|program| option("--unrouted", program)));
    arguments.extend(run.fixed.then(|| "--fixed".into()));
    match run.script {
        Some(script) => arguments.extend(option("-c", script)),
        None => arguments.push("--".into()),
    }
    arguments.extend(run.words);
    Ok(Outcome::Status(fenced::main_in_hook(arguments)))
}
