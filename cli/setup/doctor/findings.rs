//! What `doctor` and `install` have to say.

use serde::Serialize;

use crate::common::Outcome;
use crate::terminal;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Something that this set-up cannot hold, or that could not be tried.
    Note,
    Fault,
}

#[derive(Serialize)]
struct Finding {
    status: Status,
    subject: &'static str,
    message: String,
    fix: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn ok(&mut self, subject: &'static str, message: impl Into<String>) {
        self.0.push(Finding { status: Status::Ok, subject, message: message.into(), fix: None });
    }

    pub fn note(&mut self, subject: &'static str, message: impl Into<String>, cure: impl Into<String>) {
        self.0.push(Finding { status: Status::Note, subject, message: message.into(), fix: Some(cure.into()) });
    }

    pub fn fault(&mut self, subject: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding { status: Status::Fault, subject, message: message.into(), fix: Some(fix.into()) });
    }

    pub fn outcome(&self) -> Outcome {
        if self.0.iter().any(|finding| finding.status == Status::Fault) { Outcome::Refused } else { Outcome::Success }
    }

    pub fn for_human(&self) -> String {
        let mut text = String::new();
        for Finding { status, subject, message, fix } in &self.0 {
            let (status, label) = match status {
                Status::Ok => ("ok", ""),
                Status::Note => ("note", "cure"),
                Status::Fault => ("FAULT", "fix"),
            };
            text += &format!("{status:<5} {subject}: {}\n", terminal::line(message));
            text.extend(fix.iter().map(|fix| format!("      {label}: {}\n", terminal::line(fix))));
        }
        text
    }
}
