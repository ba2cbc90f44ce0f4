//! The Airlock client and gate.

mod answers;
pub mod gate;
#[cfg(target_os = "linux")]
mod protocol;
mod proxies;
mod receipts;
mod routes;
mod runs;
#[cfg(target_os = "linux")]
mod sandbox;
pub mod serving;
#[cfg(target_os = "linux")]
mod storage;
mod transport;
mod vectors;
