//! Reads the body of a request to run a job.

use lane_guard_airlock::parse_object;
use lane_guard_airlock::wire::{MAX_CODE_LENGTH, MAX_INPUT_LENGTH, Submission};

/// The error says what is wrong, in words.
pub fn parse_submission(body: &[u8]) -> Result<Submission, String> {
    let members = parse_object(body).map_err(|blocked| blocked.message)?;
    // serde would take `{"bash": null}` for a name too.
    if let Some((name, _)) = members.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
        return Err(format!("`{name}` is not a string"));
    }
    let submission: Submission = serde_json::from_value(members.into()).map_err(|error| error.to_string())?;
    if !(1..=MAX_CODE_LENGTH).contains(&submission.code.chars().count()) {
        return Err(format!("`code` must have 1 to {MAX_CODE_LENGTH} characters"));
    }
    if submission.input_text.as_ref().is_some_and(|input| input.chars().count() > MAX_INPUT_LENGTH) {
        return Err(format!("`input_text` can have at most {MAX_INPUT_LENGTH} characters"));
    }
    Ok(submission)
}
