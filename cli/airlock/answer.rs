//! The word that an answer earned, as text, as JSON and as an exit status.

use std::io::{IsTerminal, Write};

use lane_guard_airlock::{Blocked, Finished, Judgement, Reason, Receipt, ReceiptId};
use serde::Serialize;
use serde_json::Value;

use crate::common::{Format, Outcome};
use crate::{output, terminal};

#[derive(Debug, Serialize)]
pub struct Answer {
    pub status: &'static str,
    pub reason: &'static str,
    pub message: String,
    /// The job's if it is trusted, else our own, so that a script that tests only this never reads BLOCKED as 0.
    pub exit_code: Option<i64>,
    pub stdout: String,
    pub stderr: String,
    pub receipt_id: Option<ReceiptId>,
    pub ran: Option<bool>,
    pub retry_after: Option<u64>,
    pub gate: Option<String>,
    /// Present when the receipt is itself the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Value>,
    #[serde(skip)]
    pub exit_status: u8,
    /// Standard output is the job's alone, byte for byte.
    #[serde(skip)]
    pub is_raw: bool,
    /// So is standard error, if the job has a result.
    #[serde(skip)]
    pub is_quiet: bool,
}

impl From<Blocked> for Answer {
    fn from(blocked: Blocked) -> Self {
        let exit_status = blocked.reason.exit_status();
        Answer {
            status: "BLOCKED",
            reason: blocked.reason.code(),
            exit_code: Some(exit_status.into()),
            ran: blocked.ran,
            retry_after: blocked.retry_after,
            exit_status,
            ..Answer::trusted(false, blocked.message)
        }
    }
}

impl Answer {
    fn trusted(is_verified: bool, message: String) -> Answer {
        let (status, reason) = if is_verified { ("VERIFIED", "ok") } else { ("ALLOWED", "unverified") };
        Answer {
            status,
            reason,
            message,
            exit_code: None,
            stdout: String::new(),
            stderr: String::new(),
            receipt_id: None,
            ran: None,
            retry_after: None,
            gate: None,
            receipt: None,
            exit_status: 0,
            is_raw: false,
            is_quiet: false,
        }
    }

    pub fn of_run(judgement: Judgement, is_verified: bool) -> Answer {
        let answer = match judgement.result {
            Ok(Finished { exit_code, stdout, stderr }) => {
                let caveat = if is_verified { "" } else { ", says the gate; verification is off" };
                Answer {
                    exit_code: Some(exit_code),
                    stdout,
                    stderr,
                    ran: Some(true),
                    // Cut to a byte, 256 would read as success.
                    exit_status: u8::try_from(exit_code).unwrap_or(u8::MAX),
                    ..Answer::trusted(is_verified, format!("the job exited with {exit_code}{caveat}"))
                }
            }
            Err(mut blocked) => {
                blocked.message += match (blocked.reason, blocked.ran) {
                    (Reason::Killed, _) => ". The command ran, but left no result that can be trusted.",
                    (Reason::Denied, Some(true)) => ". It was stopped there, and nothing of it is kept.",
                    (_, Some(true)) => ". The command ran, but the answer cannot be trusted, so no output is shown.",
                    (_, Some(false)) => ". Nothing ran.",
                    (Reason::Http, None) => ". The command may have run, so it was not sent again.",
                    (_, None) => ". The command may have run, but the answer cannot be trusted.",
                };
                blocked.into()
            }
        };
        Answer { receipt_id: judgement.receipt.map(|receipt| receipt.id().clone()), ..answer }
    }

    pub fn of_receipt(receipt: &Receipt) -> Answer {
        let answer = match receipt.require_allow() {
            Err(denial) => denial.into(),
            Ok(()) => {
                let when = receipt.started().map(|time| format!(" at {time}")).unwrap_or_default();
                let (ran, mut message) = match (receipt.require_complete_run(), receipt.exit_code()) {
                    (Ok(()), Some(code)) => (Some(true), format!("the gate ran a job{when}, which exited with {code}")),
                    (fault, _) => fault.err().map(|fault| (fault.ran, fault.message)).unwrap_or_default(),
                };
                if !receipt.is_authentic() {
                    message += "; no key is pinned, so the signature was not checked";
                }
                Answer { exit_code: receipt.exit_code(), ran, ..Answer::trusted(receipt.is_authentic(), message) }
            }
        };
        Answer { receipt_id: Some(receipt.id().clone()), receipt: Some(receipt.as_json().clone()), ..answer }
    }

    pub fn print(&self, format: Format) -> anyhow::Result<Outcome> {
        match format {
            Format::Json => output::print_json(self)?,
            Format::Human => {
                let (headline, stdout) = (self.headline() + "\n", terminal::block(&self.stdout));
                output::print(&match self.is_raw {
                    true if std::io::stdout().is_terminal() => stdout.into(),
                    true => self.stdout.clone(),
                    false => format!("{headline}{stdout}"),
                })?;
                let is_told = self.is_raw && !(self.is_quiet && self.status != "BLOCKED");
                let stderr = format!("{}{}", if is_told { &headline } else { "" }, terminal::block(&self.stderr));
                // There is nowhere left to report a failure of standard error.
                let _ = std::io::stderr().write_all(stderr.as_bytes());
            }
        }
        Ok(Outcome::Status(self.exit_status))
    }

    /// One line, so that everything after it is the job's. The word stands alone, for `read` and `cut`.
    fn headline(&self) -> String {
        let scope = if self.receipt.is_some() && self.exit_status == 0 { " (receipt only)" } else { "" };
        let receipt = self.receipt_id.as_ref().map(|id| format!(" [receipt {id}]")).unwrap_or_default();
        format!("{}{scope} {}{receipt}", self.status, terminal::line(&self.message))
    }
}
