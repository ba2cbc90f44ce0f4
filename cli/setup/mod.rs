//! Putting the guard into an agent host, taking it out, and proving that it works.

mod aliases;
mod change;
mod delegation;
mod doctor;
mod hosts;
mod install;
mod json_settings;
mod programs;
mod record;
mod system;
mod table;
mod toml_settings;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use lane_guard_hosts::Host;

use crate::common::{Format, FormatArgument, Outcome, TableArgument};
use crate::output;

#[derive(Subcommand)]
pub enum Command {
    /// Compile the policy and put the guard into an agent host
    #[command(after_help = "Examples:\n  lane-guard install claude\n  sudo lane-guard install openclaw --system")]
    Install(Arguments),
    /// Take the guard out of an agent host; the policy and the grants stay
    #[command(after_help = "Example:\n  lane-guard uninstall claude")]
    Uninstall(Arguments),
    /// Prove that the guard protects, and say how to mend what does not
    #[command(after_help = "Example:\n  cd ~/project && lane-guard doctor")]
    Doctor(doctor::Arguments),
}

#[derive(Args)]
pub struct Arguments {
    #[arg(value_parser = host_parser())]
    host: Host,
    /// For the whole machine, owned by root
    #[arg(long)]
    system: bool,
    /// The folder for the programs, and OpenClaw's plugin [default: ~/.local/lib/lane-guard/HOST, or below /usr/local]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// With --system: the user that OpenClaw's gateway runs as [default: the one who ran sudo]
    #[arg(long, value_name = "NAME", requires = "system")]
    user: Option<String>,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    table: TableArgument,
    #[command(flatten)]
    format: FormatArgument,
}

fn host_parser() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::ALL.map(Host::name)).try_map(|name| Host::named(&name).ok_or("not a known host"))
}

/// Whether the guard is going into a host or coming out.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Install,
    Uninstall,
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Install(arguments) => install::install(&arguments),
        Command::Uninstall(arguments) => install::uninstall(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
    }
}

/// Runs the command line that this process stands for, which under an alias or the gateway's sudo is not as given.
pub fn with_arguments(run: impl FnOnce(Vec<OsString>) -> anyhow::Result<Outcome>) -> anyhow::Result<Outcome> {
    match aliases::translate(std::env::args_os().collect())? {
        Ok(arguments) => run(delegation::restrict(crate::leading_options::after_command(arguments))?),
        Err(aliases::Usage(usage)) => output::refuse(usage, Format::Human),
    }
}
