//! Each gate's last receipt. It lives outside the state directory, which the fence closes.

use std::io;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, RealDisk, create_directories, locations, replace};
use lane_guard_table::Gate;
use serde_json::{Value, json};

use crate::{Blocked, Keys, MAX_ANSWER_LENGTH, Reason, Receipt, digest, parse_object};

const FORMAT_VERSION: u64 = 1;

/// Holds those receipts, and a log of runs.
pub fn directory() -> Option<PathBuf> {
    Some(locations::user_data()?.join("airlock"))
}

/// Two policies may give one name to different gates.
fn last_file(directory: &Path, gate: &Gate) -> PathBuf {
    directory.join(format!("last-{}.json", &digest(format!("{} {}", gate.name, gate.url))[..16]))
}

/// Keeps a run's receipt, if it had one. Gives the directory, which now exists.
pub fn keep(gate: &Gate, receipt: Option<&Receipt>) -> io::Result<PathBuf> {
    let directory = directory().ok_or_else(|| io::Error::other("there is no home directory"))?;
    create_directories(&directory, 0o700)?;
    if let Some(receipt) = receipt {
        let stored = json!({"version": FORMAT_VERSION, "receipt": receipt.as_json()});
        replace(&last_file(&directory, gate), stored.to_string().as_bytes(), 0o600)?;
    }
    Ok(directory)
}

/// The last receipt, checked again.
pub fn last(gate: &Gate) -> Result<Receipt, Blocked> {
    let read = directory().map_or(Ok(None), |directory| RealDisk.read(&last_file(&directory, gate), MAX_ANSWER_LENGTH));
    let text = read.map_err(|cause| Reason::NoReceipt.because(cause.to_string()))?;
    let none = || Reason::NoReceipt.because(format!("no run through the gate `{}` has left a receipt", gate.name));
    let stored = Value::from(parse_object(text.ok_or_else(none)?.as_bytes())?);
    match stored["receipt"].as_object() {
        Some(receipt) if stored["version"] == FORMAT_VERSION => {
            Receipt::check(receipt.clone(), Keys::if_pinned(gate)?.as_ref())
        }
        _ => Err(Reason::Format.because(format!("the kept receipt does not have format version {FORMAT_VERSION}"))),
    }
}
