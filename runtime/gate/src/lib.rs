//! An Airlock gate: it runs each job in bubblewrap, and answers over TLS with a signed receipt.
#![cfg(target_os = "linux")]

mod certificates;
mod chain;
mod directory;
mod gate;
mod rate;
mod routes;
mod sandbox;
mod server;
mod settings;
mod step;
mod submission;

pub use chain::Chain;
pub use directory::Directory;
pub use gate::Gate;
pub use server::Server;
pub use settings::{Limits, Settings};
pub use submission::parse_submission;

fn random<const N: usize>() -> anyhow::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
    Ok(bytes)
}
