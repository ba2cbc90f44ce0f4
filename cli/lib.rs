//! Argument parsing and printing for `lane-guard` and `airlock`.

pub mod common;
pub mod output;
pub mod policy;
mod run;
pub mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use common::Outcome;

/// Keeps AI agents from writing to the directories you cannot afford to lose.
#[derive(Parser)]
#[command(name = "lane-guard", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Policy(policy::PolicyCommand),
    #[command(flatten)]
    Run(run::Command),
}

fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Policy(command) => policy::run(command),
        Command::Run(command) => run::run(command),
    }
}

pub fn main() -> ExitCode {
    finish(run(Arguments::parse().command))
}

fn finish(result: anyhow::Result<Outcome>) -> ExitCode {
    result.map_or_else(
        |error| {
            eprintln!("lane-guard: {}", terminal::block(&format!("{error:#}")));
            ExitCode::from(2)
        },
        ExitCode::from,
    )
}
