//! `airlock receipt`, `last` and `verify`, which have a receipt and no output.

use std::path::Path;

use lane_guard_airlock::{
    Blocked, Keys, MAX_ANSWER_LENGTH, Reason, ReceiptId, fetch_receipt, judge_saved, kept, parse_object,
};
use lane_guard_table::Gate;

use super::answer::Answer;
use super::source;

pub fn fetch(gate: &Gate, hash: &str) -> Result<Answer, Blocked> {
    let id = ReceiptId::parse(&hash.trim().to_ascii_lowercase());
    let id = id.ok_or_else(|| Reason::Usage.because(format!("`{hash}` is not a receipt's hash of 64 hex digits")))?;
    Ok(Answer::of_receipt(&fetch_receipt(gate, &id)?))
}

pub fn last(gate: &Gate) -> Result<Answer, Blocked> {
    Ok(Answer::of_receipt(&kept::last(gate)?))
}

pub fn verify(gate: &Gate, file: &Path) -> Result<Answer, Blocked> {
    let keys = Keys::parse(&gate.keys)?;
    let bytes = source::read(file, MAX_ANSWER_LENGTH)?;
    let bytes = bytes.ok_or_else(|| Reason::Json.because(format!("{} is larger than 8 MiB", source::name(file))))?;
    let saved = parse_object(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))?;
    Ok(Answer::of_receipt(&judge_saved(saved, &keys)?))
}
