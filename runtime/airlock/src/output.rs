//! Checks a job's unsigned output against the signed digests.

use serde_json::Value;

use crate::receipt::elements;
use crate::wire::{CUT_MARKER, MAX_ARTIFACT_TEXT_LENGTH, STDOUT_ARTIFACT};
use crate::{Blocked, Reason, digest};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    pub exit_code: i64,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// What the answer's unsigned `execution` claims.
    pub(crate) fn claimed(execution: &Value) -> Result<Finished, Blocked> {
        match (execution["exit_code"].as_i64(), execution["stdout"].as_str(), execution["stderr"].as_str()) {
            (Some(exit_code), Some(stdout), Some(stderr)) => {
                Ok(Finished { exit_code, stdout: stdout.to_owned(), stderr: stderr.to_owned() })
            }
            _ => Err(Reason::Mismatch.because("the answer lacks a well-formed exit code, stdout or stderr")),
        }
    }

    pub(crate) fn check_streams(&self, signed: &Value) -> Result<(), Blocked> {
        check_stream("stdout", &self.stdout, signed)?;
        check_stream("stderr", &self.stderr, signed)
    }

    /// Adds what a `long` job wrote to its output file. `signed` is `None` when verification is off.
    pub(crate) fn add_long_output(&mut self, claimed: &Value, signed: Option<&Value>) -> Result<(), Blocked> {
        let witness = signed.unwrap_or(claimed);
        let Some(recorded) = artifacts(witness, STDOUT_ARTIFACT).next() else {
            // After a syntax error the file is never opened, and the streams are the whole result.
            let failed_early = self.exit_code != 0 && elements(&witness["artifacts_dropped"]).next().is_none();
            return Reason::Output.unless(failed_early, "the gate did not keep the file that holds the output");
        };
        let file = artifacts(claimed, STDOUT_ARTIFACT).next().unwrap_or(&Value::Null);
        let is_whole = |text: &&str| recorded["sha256"] == digest(text);
        // Older gates send only a preview, which is the whole of a short file.
        let whole = [&file["text"], &file["preview"]].into_iter().filter_map(Value::as_str).find(is_whole);
        let text = whole.or(file["text"].as_str().filter(|_| signed.is_none())).ok_or_else(|| {
            Reason::Output.because(match file["size"].as_u64() {
                Some(size) if size > MAX_ARTIFACT_TEXT_LENGTH as u64 => {
                    format!("stdout is too long to verify: the gate returns at most {MAX_ARTIFACT_TEXT_LENGTH} bytes")
                }
                Some(_) if file["text"].is_null() => {
                    "the gate did not return stdout: it is not UTF-8 text, or the gate is too old for --long".into()
                }
                _ => altered("stdout"),
            })
        })?;
        self.stdout.insert_str(0, text);
        Ok(())
    }
}

pub(crate) fn artifacts<'a>(execution: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    elements(&execution["artifacts"]).filter(move |artifact| artifact["name"] == name)
}

fn altered(stream: &str) -> String {
    format!("{stream} was altered on the way: it does not match the signed digest")
}

fn check_stream(name: &str, text: &str, signed: &Value) -> Result<(), Blocked> {
    let is_truncated = signed[format!("{name}_truncated")] == true;
    let signed_digest = &signed[format!("{name}_sha256")];
    if !is_truncated && *signed_digest == digest(text) {
        return Ok(());
    }
    // A job can print the marker too, so it only words the message.
    let message = if is_truncated || text.ends_with(CUT_MARKER) {
        let remedy = if name == "stdout" { "print less, or use --long for up to 64 KiB" } else { "print less" };
        let length = text.strip_suffix(CUT_MARKER).unwrap_or(text).len();
        format!("{name} is too long to verify: the gate returned only {length} bytes of it ({remedy})")
    } else if !signed_digest.is_string() {
        format!("the receipt has no digest of {name}")
    } else if text.contains(char::REPLACEMENT_CHARACTER) {
        format!("{name} is not UTF-8 text, which the gate cannot return exactly")
    } else {
        altered(name)
    };
    Err(Reason::Output.because(message))
}
