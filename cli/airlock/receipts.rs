//! `airlock receipt`, `last` and `verify`, which have a receipt and no output.

use std::path::Path;

use lane_guard_airlock::{
    Blocked, Client, Keys, MAX_ANSWER_LENGTH, Reason, Receipt, ReceiptId, judge_saved, parse_object,
};
use lane_guard_table::Gate;

use super::answer::Answer;
use super::{record, source};

/// Whoever asks about a receipt wants it checked, so a pinned key is used even under `verify off`.
fn keys_if_pinned(gate: &Gate) -> Result<Option<Keys>, Blocked> {
    (gate.verify || !gate.keys.is_empty()).then(|| Keys::parse(&gate.keys)).transpose()
}

pub fn fetch(gate: &Gate, hash: &str) -> Result<Answer, Blocked> {
    let id = ReceiptId::parse(&hash.trim().to_ascii_lowercase());
    let id = id.ok_or_else(|| Reason::Usage.because(format!("`{hash}` is not a receipt's hash of 64 hex digits")))?;
    let keys = keys_if_pinned(gate)?;
    let receipt = Receipt::check(Client::new(gate)?.receipt(&id)?, keys.as_ref())?;
    if *receipt.id() != id {
        return Err(Reason::Mismatch.because(format!("the gate answered with another receipt, {}", receipt.id())));
    }
    Ok(Answer::of_receipt(&receipt))
}

pub fn last(gate: &Gate) -> Result<Answer, Blocked> {
    let receipt = Receipt::check(record::last_receipt(gate)?, keys_if_pinned(gate)?.as_ref())?;
    Ok(Answer::of_receipt(&receipt))
}

pub fn verify(gate: &Gate, file: &Path) -> Result<Answer, Blocked> {
    let keys = Keys::parse(&gate.keys)?;
    let bytes = source::read(file, MAX_ANSWER_LENGTH)?;
    let bytes = bytes.ok_or_else(|| Reason::Json.because(format!("{} is larger than 8 MiB", source::name(file))))?;
    let saved = parse_object(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))?;
    Ok(Answer::of_receipt(&judge_saved(saved, &keys)?))
}
