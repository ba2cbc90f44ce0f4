//! `airlock …`, which is also `lane-guard airlock …`.

mod answer;
mod health;
mod receipts;
mod run;
#[cfg(target_os = "linux")]
mod serve;
mod source;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use lane_guard_airlock::{Blocked, Reason, choose_gate};
use lane_guard_table::Gate;

use crate::common::{FormatArgument, Outcome, TableArgument};
use answer::Answer;

const STATUSES: &str = "\
Every answer begins with VERIFIED, ALLOWED (verification is off) or BLOCKED.
`run` exits with the job's status if it ran and is trusted. Otherwise:
  126  denied    74  not verified    75  unreachable or busy    78  bad settings

Examples:
  airlock serve --dir ~/gate
  airlock health
  airlock run --input access.log -- 'grep -c \" 500 \" input/input.txt'
  airlock last";

/// Run commands in an Airlock gate's sandbox, and verify its signed receipts
#[derive(Parser)]
#[command(name = "airlock", version, after_help = STATUSES)]
pub struct Arguments {
    #[command(flatten)]
    gate: GateArgument,
    #[command(flatten)]
    format: FormatArgument,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
    /// Ask whether the gate is up, and show the keys that the policy pins for it
    #[command(after_help = "Example:\n  airlock health --gate sandbox")]
    Health,
    /// Fetch a receipt from the gate and verify it
    #[command(after_help = "Example:\n  airlock receipt \"$(airlock last --format json | jq -r .receipt_id)\"")]
    Receipt {
        /// The receipt's hash: 64 hex digits
        hash: String,
    },
    /// Verify the receipt of your latest run again, without the network
    #[command(after_help = "Example:\n  airlock last --format json > kept.json")]
    Last,
    /// Verify a saved or pasted receipt, without the network
    #[command(after_help = "Example:\n  airlock verify receipt.json")]
    Verify {
        /// The receipt as JSON, or - for standard input
        file: PathBuf,
    },
    #[cfg(target_os = "linux")]
    Serve(serve::Arguments),
}

#[derive(Args)]
struct GateArgument {
    #[command(flatten)]
    table: TableArgument,
    /// The gate to use, if the policy declares more than one
    #[arg(long = "gate", value_name = "NAME", global = true)]
    name: Option<String>,
}

impl GateArgument {
    fn find(&self) -> Result<Gate, Blocked> {
        let gates = self.table.open().and_then(|(table, _)| Ok(table.gates()?));
        choose_gate(gates.map_err(|error| Reason::Settings.because(format!("{error:#}")))?, self.name.as_deref())
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let (gate, format) = (arguments.gate.find(), arguments.format.format);
    let answer = match (arguments.command, &gate) {
        #[cfg(target_os = "linux")]
        (Command::Serve(settings), _) => return serve::serve(&settings, format),
        (Command::Health, _) => return health::report(gate, format),
        (Command::Run(job), Err(blocked)) => Ok(Answer { is_raw: job.raw, ..blocked.clone().into() }),
        (_, Err(blocked)) => Err(blocked.clone()),
        (Command::Run(job), Ok(gate)) => Ok(run::run(gate, &job)),
        (Command::Receipt { hash }, Ok(gate)) => receipts::fetch(gate, &hash),
        (Command::Last, Ok(gate)) => receipts::last(gate),
        (Command::Verify { file }, Ok(gate)) => receipts::verify(gate, &file),
    };
    Answer { gate: gate.ok().map(|gate| gate.name), ..answer.unwrap_or_else(Answer::from) }.print(format)
}

/// The `airlock` binary, which links nothing of the other commands.
pub fn main() -> ExitCode {
    crate::finish(run(Arguments::parse()))
}
