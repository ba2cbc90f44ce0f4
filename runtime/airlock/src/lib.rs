//! A client for Airlock gates that verifies their receipts.
//!
//! [`Client`] carries bytes and decides nothing. [`judge`] and [`Receipt`] decide, and know no network, disk or clock.
#![forbid(unsafe_code)]

mod blocked;
mod client;
mod gate;
mod job;
mod json;
pub mod kept;
mod key_exchange;
mod output;
mod proxy;
mod receipt;
mod step;
mod tls;
mod token;
pub mod wire;

pub use blocked::{Blocked, Reason};
pub use client::{Client, Health, MAX_ANSWER_LENGTH};
pub use gate::{choose_gate, fetch_receipt, run};
pub use job::{Job, Nonce, Request, fresh_nonce};
pub use json::{Object, parse_object};
pub use key_exchange::crypto_provider;
pub use output::Finished;
pub use proxy::Proxy;
pub use receipt::{Keys, Receipt, ReceiptId};
pub use step::{Judgement, judge, judge_saved};
pub use token::Token;

use sha2::{Digest, Sha256};

/// SHA-256 in lowercase hex, as receipts write it.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
