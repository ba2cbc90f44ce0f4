//! What is sent to a gate: the user's code, behind the run tag and within the gate's limits.

use lane_guard_table::GateLanguage;

use crate::wire::{MAX_BODY_LENGTH, MAX_CODE_LENGTH, MAX_INPUT_LENGTH, STDOUT_ARTIFACT, Submission, TAG_ARTIFACT};
use crate::{Blocked, Reason, digest};

pub type Nonce = [u8; 16];

pub fn fresh_nonce() -> Result<Nonce, Blocked> {
    let mut nonce = Nonce::default();
    getrandom::fill(&mut nonce).map_err(|error| Reason::Usage.because(format!("no random numbers: {error}")))?;
    Ok(nonce)
}

#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    pub language: GateLanguage,
    pub code: &'a str,
    pub input: &'a str,
    /// With a nonce the job writes a run tag, which no earlier receipt can hold.
    pub nonce: Option<Nonce>,
    /// Sends standard output to a file, of which the gate returns more.
    pub long: bool,
}

/// A job as it goes over the wire.
#[derive(Clone, Debug)]
pub struct Request {
    pub language: &'static str,
    pub code: String,
    pub body: String,
    pub(crate) tag: Option<String>,
    pub(crate) long: bool,
}

impl Job<'_> {
    pub fn request(&self) -> Result<Request, Blocked> {
        Reason::Request.unless(!self.code.trim().is_empty(), "the command is empty")?;
        let language = match self.language {
            GateLanguage::Bash => "bash",
            GateLanguage::Python => "python",
        };
        let tag = self.nonce.map(|nonce| {
            let (nonce, code, input) = (hex::encode(nonce), digest(self.code), digest(self.input));
            digest(format!("lane-guard/1\n{nonce}\n{language}\n{code}\n{input}\n"))
        });
        let code = tag.as_deref().map(|tag| self.tag_line(tag)).unwrap_or_default() + &self.redirected_code();

        let own = self.code.chars().count();
        within("the command", own, MAX_CODE_LENGTH - (code.chars().count() - own), "characters")?;
        within("the input", self.input.chars().count(), MAX_INPUT_LENGTH, "characters")?;
        let input_text = (!self.input.is_empty()).then(|| self.input.to_owned());
        let submission = Submission { lang: self.language, code, input_text, mode: None };
        let (body, code) = (serde_json::json!(submission).to_string(), submission.code);
        within("the request, with command and input,", body.len(), MAX_BODY_LENGTH, "bytes")?;
        Ok(Request { language, code, body, tag, long: self.long })
    }

    fn tag_line(&self, tag: &str) -> String {
        match self.language {
            GateLanguage::Bash => format!("echo {tag} > /work/out/{TAG_ARTIFACT}\n"),
            GateLanguage::Python => format!("open(\"/work/out/{TAG_ARTIFACT}\",\"w\").write(\"{tag}\\n\")\n"),
        }
    }

    fn may_reopen_stdout(&self) -> bool {
        // Code of several lines may unpack a script from the input.
        let texts = [self.code, if self.code.contains('\n') { self.input } else { "" }];
        let has = |part| texts.iter().any(|text| text.contains(part));
        has("/dev/stdout") || has("/fd/") || has("/dev/stderr") && has(">&1")
    }

    fn redirected_code(&self) -> String {
        let code = self.code;
        match self.language {
            _ if !self.long => code.to_owned(),
            // Opening a file again would empty it, so such a job writes to a pipe. A default Airlock gate refuses this form.
            GateLanguage::Bash if self.may_reopen_stdout() => {
                format!("exit $({{ {{ (\n{code}\n) 3>&-; echo $? >&3; }} | cat > /work/out/{STDOUT_ARTIFACT}; }} 3>&1)")
            }
            GateLanguage::Bash => format!("{{\n{code}\n}} > /work/out/{STDOUT_ARTIFACT}"),
            GateLanguage::Python => {
                format!("import sys as lg_sys; lg_sys.stdout = open(\"/work/out/{STDOUT_ARTIFACT}\",\"w\")\n{code}")
            }
        }
    }
}

fn within(what: &str, length: usize, limit: usize, unit: &str) -> Result<(), Blocked> {
    Reason::Request.unless(length <= limit, &format!("{what} has {length} {unit}, and the gate's limit is {limit}"))
}
