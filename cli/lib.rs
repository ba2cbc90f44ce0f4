//! Argument parsing and printing for `lane-guard` and `airlock`.

pub mod airlock;
mod aliases;
mod columns;
pub mod common;
pub mod grants;
mod leading_options;
mod manual;
pub mod output;
pub mod policy;
mod record;
mod run;
mod setup;
pub mod signing;
pub mod terminal;
mod time;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use lane_guard_deploy::install::delegation;

use common::{Format, Outcome};

const EXAMPLES: &str = "\
Examples:
  lane-guard init /srv/prod && lane-guard install claude
  lane-guard explain exec 'rm -rf /srv/prod'
  lane-guard arm prod 15m";

/// Keeps AI agents from writing to the directories you cannot afford to lose.
#[derive(Parser)]
#[command(name = "lane-guard", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Policy(policy::PolicyCommand),
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    Run(run::Command),
    #[command(flatten)]
    Grants(grants::Command),
    #[command(flatten)]
    Record(record::Command),
    Airlock(airlock::Arguments),
    #[command(flatten)]
    Signing(signing::Command),
    #[command(flatten)]
    Manual(manual::Command),
    /// Relay one connection to a daemon; the fence starts this
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Relay,
}

fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Policy(command) => policy::run(command),
        Command::Setup(command) => setup::run(command),
        Command::Run(command) => run::run(command),
        Command::Grants(command) => grants::run(command),
        Command::Record(command) => record::run(command),
        Command::Airlock(arguments) => airlock::run(arguments),
        Command::Signing(command) => signing::run(command),
        Command::Manual(command) => manual::run(command),
        #[cfg(target_os = "linux")]
        Command::Relay => lane_guard_relay::main().map(|()| Outcome::Status(0)),
    }
}

pub fn main() -> ExitCode {
    // Only the fence's supervisor runs this, while a program waits, so it does without the parser.
    if std::env::args_os().skip(1).eq([lane_guard_enforce::fence::preflight::COMMAND]) {
        return finish(lane_guard_preflight::main().map(|()| Outcome::Status(0)).map_err(Into::into));
    }
    finish(run_command_line())
}

/// Runs the command line that this process stands for, which under an alias or the gateway's sudo is not as given.
fn run_command_line() -> anyhow::Result<Outcome> {
    let arguments: Vec<_> = std::env::args_os().collect();
    delegation::check_command(&arguments)?;
    match aliases::translate(arguments)? {
        Ok(arguments) => {
            run(Arguments::parse_from(delegation::restrict(leading_options::after_command(arguments))?).command)
        }
        Err(aliases::Usage(usage)) => output::refuse(usage, Format::Human),
    }
}

fn finish(result: anyhow::Result<Outcome>) -> ExitCode {
    result.map_or_else(
        |error| {
            // If standard error is closed, nobody is left to tell.
            let _ = writeln!(io::stderr(), "lane-guard: {}", terminal::block(&format!("{error:#}")));
            ExitCode::from(2)
        },
        ExitCode::from,
    )
}
