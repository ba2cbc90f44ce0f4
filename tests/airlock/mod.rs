//! The Airlock client, against recorded answers and a gate of our own.

mod answers;
pub mod gate;
mod proxies;
mod receipts;
mod routes;
mod runs;
mod transport;
mod vectors;
