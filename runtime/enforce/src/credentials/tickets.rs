//! A ticket lets one run of one command leave the fence, or arm its lanes.
//!
//! Hosts do not report a human's answer, so a question's ticket is written before it. Two things keep a declined one
//! from use: it takes a secret that only the call asked about carries, and the next call withdraws it.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use lane_guard_state::Session;
use serde::{Deserialize, Serialize};

use super::expiring_files::{ExpiringFiles, digest, remove};

/// Between the hook and the wrapper, the host may be waiting for a human.
const LIFE: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Permit {
    /// Run outside the fence, with the `PATH` by which the programs were found. A `line` takes the command's place.
    Leave { line: Option<String>, path: Option<String> },
    /// Arm these lanes, each for so many seconds, and run inside it.
    Arm(Vec<(String, u64)>),
}

/// The one run that a ticket is good for.
pub struct Run<'a> {
    pub command: &'a str,
    pub directory: &'a Path,
    /// Empty where the call carries none.
    pub secret: &'a str,
}

impl Run<'_> {
    fn digest(&self) -> io::Result<String> {
        let (directory, secret) = (self.directory.canonicalize()?, digest(&[self.secret.as_bytes()]));
        Ok(digest(&[directory.as_os_str().as_bytes(), secret.as_bytes(), self.command.as_bytes()]))
    }
}

/// What a ticket can be withdrawn by, without knowing its secret or its directory.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Command(&'a str),
    /// The agent or subagent on whose call a human was asked.
    Agent(&'a str),
}

/// One session's tickets, each in a file named by three hashes: `SESSION-SUBJECT-RUN`.
pub struct Tickets<'a> {
    files: ExpiringFiles<'a>,
    session: String,
}

impl<'a> Tickets<'a> {
    pub fn of(state: &'a Path, session: &Session) -> Self {
        Tickets {
            files: ExpiringFiles { state, name: "tickets", life: LIFE },
            session: digest(&[session.key.as_bytes()]),
        }
    }

    fn name_up_to_run(&self, subject: Subject) -> String {
        let (kind, text) = match subject {
            Subject::Command(command) => ("command", command),
            Subject::Agent(agent) => ("agent", agent),
        };
        format!("{}-{}-", self.session, digest(&[kind.as_bytes(), text.as_bytes()]))
    }

    pub fn issue(&self, subject: Subject, run: &Run, permit: &Permit) -> io::Result<()> {
        self.files.remove_expired()?;
        self.files.put(&(self.name_up_to_run(subject) + &run.digest()?), permit)
    }

    /// Without a subject, all of the session's.
    pub fn withdraw(&self, subject: Option<Subject>) -> io::Result<()> {
        let start = subject.map_or_else(|| self.session.clone(), |subject| self.name_up_to_run(subject));
        for file in self.files.files(|name| name.starts_with(&start))? {
            // One that has expired may stay, as it must where the state is read-only.
            if let Err(cause) = remove(&file)
                && self.files.read::<Permit>(&file)?.is_some()
            {
                return Err(cause);
            }
        }
        Ok(())
    }

    /// Takes the ticket. Only whoever removes it may use it, which nothing inside the fence can.
    pub fn redeem(&self, run: &Run) -> io::Result<Option<Permit>> {
        let files = self.files.files(|name| name.starts_with(&self.session))?;
        if files.is_empty() {
            return Ok(None);
        }
        let run = run.digest()?;
        let Some(file) = files.iter().find(|file| file.as_os_str().as_bytes().ends_with(run.as_bytes())) else {
            return Ok(None);
        };
        let permit = self.files.read(file)?;
        Ok(if remove(file)? { permit } else { None })
    }
}
