//! What is kept of runs. It lives outside the state directory, which the fence closes.

use std::io;
use std::path::{Path, PathBuf};

use lane_guard_airlock::{Blocked, Job, MAX_ANSWER_LENGTH, Object, Reason, Receipt, digest, parse_object};
use lane_guard_disk::{Disk, RealDisk, create_directories, locations, replace};
use lane_guard_state::{Event, EventKind, Log};
use lane_guard_table::Gate;
use serde_json::{Value, json};

use super::answer::Answer;
use crate::output;

const FORMAT_VERSION: u64 = 1;

/// Holds a [`Log`] of runs, and each gate's last receipt.
pub fn directory() -> Option<PathBuf> {
    Some(locations::user_data()?.join("airlock"))
}

/// Two policies may give one name to different gates.
fn last_file(directory: &Path, gate: &Gate) -> PathBuf {
    directory.join(format!("last-{}.json", &digest(format!("{} {}", gate.name, gate.url))[..16]))
}

/// The job has run by now, so a failure here is a warning and changes no result.
pub(super) fn keep(gate: &Gate, job: &Job, answer: &Answer, receipt: Option<&Receipt>) {
    let write = |directory: PathBuf| {
        create_directories(&directory, 0o700)?;
        if let Some(receipt) = receipt {
            let stored = json!({"version": FORMAT_VERSION, "receipt": receipt.as_json()});
            replace(&last_file(&directory, gate), stored.to_string().as_bytes(), 0o600)?;
        }
        Log::in_directory(directory).append(Event::now(EventKind::Airlock, describe(gate, job, answer)))
    };
    if let Err(error) = directory().ok_or_else(|| io::Error::other("there is no home directory")).and_then(write) {
        output::note(&format!("the run could not be recorded: {error}"));
    }
}

/// Enough to compute the run tag again, and nothing of the command's text.
fn describe(gate: &Gate, job: &Job, answer: &Answer) -> String {
    let mut detail = format!("{} {} gate={} exit={}", answer.status, answer.reason, gate.name, answer.exit_status);
    if let Some(id) = &answer.receipt_id {
        detail += &format!(" receipt={id}");
    }
    if let Some(nonce) = job.nonce {
        detail += &format!(" nonce={} code={} input={}", hex::encode(nonce), digest(job.code), digest(job.input));
    }
    detail
}

pub(super) fn last_receipt(gate: &Gate) -> Result<Object, Blocked> {
    let text = directory().and_then(|directory| RealDisk.read(&last_file(&directory, gate), MAX_ANSWER_LENGTH).ok()?);
    let none = || Reason::NoReceipt.because(format!("no run through the gate `{}` has left a receipt", gate.name));
    let stored = Value::from(parse_object(text.ok_or_else(none)?.as_bytes())?);
    match stored["receipt"].as_object() {
        Some(receipt) if stored["version"] == FORMAT_VERSION => Ok(receipt.clone()),
        _ => Err(Reason::Format.because(format!("the kept receipt does not have format version {FORMAT_VERSION}"))),
    }
}
