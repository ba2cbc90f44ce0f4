//! Tables that are compiled and signed in one place, and deployed on many machines.

mod deploy;
mod envelope;
mod keys;
mod sign;

use std::path::PathBuf;

use clap::Subcommand;

use crate::common::{FormatArgument, Outcome, TableArgument};
pub use envelope::Envelope;
pub use sign::{Signature, compile};

#[derive(Subcommand)]
pub enum Command {
    /// Make a key pair for signing tables
    #[command(after_help = "Examples:\n  lane-guard keygen\n  lane-guard keygen -o ci.key")]
    Keygen {
        /// The secret key's file; the public key goes beside it, ending in .pub. Neither may exist
        #[arg(short, long, value_name = "FILE", default_value = "deploy.key")]
        output: PathBuf,
        #[command(flatten)]
        format: FormatArgument,
    },
    /// Install a signed table, if it verifies under the deploy.pub beside the live table
    #[command(after_help = "Example:\n  sudo lane-guard deploy policy.lgs --table /etc/lane-guard/policy.lgt")]
    Deploy {
        /// What `compile --sign` wrote
        #[arg(value_name = "TABLE")]
        signed: PathBuf,
        #[command(flatten)]
        table: TableArgument,
        #[command(flatten)]
        format: FormatArgument,
    },
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Keygen { output, format } => keys::generate(&output, format.format),
        Command::Deploy { signed, table, format } => deploy::deploy(&signed, &live_table(table), format.format),
    }
}

/// A machine's first deployment has a key pinned and no table yet, so the key tells where the table belongs.
fn live_table(table: TableArgument) -> PathBuf {
    let system = lane_guard_disk::locations::system_table();
    let is_pinned = crate::policy::compile::pinned_key(&system).exists();
    if table.given.is_none() && is_pinned { system } else { table.path() }
}
