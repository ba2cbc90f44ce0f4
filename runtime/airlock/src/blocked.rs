//! Why there is no result.

/// The check that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The gate's settings, token or certificates cannot be used.
    Settings,
    /// The arguments are wrong, or name a file that cannot be read.
    Usage,
    /// The gate would refuse the request, so it was not sent.
    Request,
    Http,
    Json,
    NoReceipt,
    Format,
    Hash,
    Signature,
    Mismatch,
    Denied,
    NotExecuted,
    Killed,
    Tag,
    Output,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocked {
    pub reason: Reason,
    /// May quote the gate, so it is not yet safe for a terminal.
    pub message: String,
    /// Whether the command ran; `None` if that cannot be told.
    pub ran: Option<bool>,
    /// Seconds that the gate asks us to wait.
    pub retry_after: Option<u64>,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Blocked {
        let ran = match self {
            Reason::Settings | Reason::Usage | Reason::Request | Reason::Denied | Reason::NotExecuted => Some(false),
            Reason::Killed | Reason::Output => Some(true),
            _ => None,
        };
        Blocked { reason: self, message: message.into(), ran, retry_after: None }
    }

    pub(crate) fn unless(self, holds: bool, message: &str) -> Result<(), Blocked> {
        if holds { Ok(()) } else { Err(self.because(message)) }
    }

    /// The `reason` of the JSON output.
    pub fn code(self) -> &'static str {
        match self {
            Reason::Settings => "settings",
            Reason::Usage => "usage",
            Reason::Request => "request",
            Reason::Http => "http",
            Reason::Json => "json",
            Reason::NoReceipt => "no_receipt",
            Reason::Format => "format",
            Reason::Hash => "hash",
            Reason::Signature => "signature",
            Reason::Mismatch => "mismatch",
            Reason::Denied => "denied",
            Reason::NotExecuted => "not_executed",
            Reason::Killed => "killed",
            Reason::Tag => "tag",
            Reason::Output => "output",
        }
    }

    pub fn exit_status(self) -> u8 {
        match self {
            Reason::Usage => 2,
            Reason::Http => 75,
            Reason::Settings => 78,
            Reason::Denied | Reason::Request => 126,
            _ => 74,
        }
    }
}

/// The start of a text from the gate, short enough to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_LENGTH: usize = 400;
    match text.char_indices().nth(MAX_LENGTH) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
