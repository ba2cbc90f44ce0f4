//! What `doctor` and `install` have to say.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Something that this set-up cannot enforce, or that could not be tried.
    Note,
    Fault,
}

#[derive(Serialize)]
pub struct Finding {
    pub status: Status,
    pub subject: &'static str,
    pub message: String,
    pub fix: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn ok(&mut self, subject: &'static str, message: impl Into<String>) {
        self.0.push(Finding { status: Status::Ok, subject, message: message.into(), fix: None });
    }

    pub fn note(&mut self, subject: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding { status: Status::Note, subject, message: message.into(), fix: Some(fix.into()) });
    }

    pub fn fault(&mut self, subject: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding { status: Status::Fault, subject, message: message.into(), fix: Some(fix.into()) });
    }

    pub fn has_fault(&self) -> bool {
        self.0.iter().any(|finding| finding.status == Status::Fault)
    }
}
