//! Runs one job in bubblewrap. All that a receipt says of it is observed from outside, except that a denied program
//! was started: a job can hide that, but not make the program run.

mod artifacts;
mod command;
mod denied;
mod filter;
mod pipes;
mod running;
mod usage;
mod view;

use std::path::Path;

use anyhow::{Context, bail};
use jiff::Timestamp;
use lane_guard_airlock::wire::{KilledBy, Submission};
use lane_guard_table::GateLanguage;

use crate::{Limits, Settings};
use artifacts::Artifacts;
use command::Bubblewrap;
use pipes::Captured;
use running::{LeftoverFiles, Running};
use view::View;

pub struct Sandbox {
    limits: Limits,
    denied: Vec<String>,
    view: View,
    filter: Vec<u8>,
}

pub enum Outcome {
    /// The job started this program.
    Denied(String),
    Ran(Box<Run>),
}

pub struct Run {
    pub started: Timestamp,
    pub ended: Timestamp,
    pub exit_code: i32,
    pub killed_by: Option<KilledBy>,
    /// It came to its own end.
    pub is_complete: bool,
    /// `None` if it ended before it was first measured.
    pub peak_memory: Option<u64>,
    pub stdout: Captured,
    pub stderr: Captured,
    pub artifacts: Artifacts,
    _leftovers: LeftoverFiles,
}

impl Sandbox {
    /// Fails unless a trial job runs. No job can see `private`.
    pub fn new(settings: &Settings, private: &Path) -> anyhow::Result<Sandbox> {
        command::withhold_inherited_descriptors().context("the sandbox needs Linux 5.14 or later")?;
        let (view, filter) = (View::new(&settings.exposed, private)?, filter::compile()?);
        let sandbox = Sandbox { limits: settings.limits, denied: settings.denied.clone(), view, filter };
        let trial = Submission { lang: GateLanguage::Bash, code: ":".into(), input_text: None, mode: None };
        match sandbox.run(&trial)? {
            Outcome::Ran(run) if run.exit_code == 0 => Ok(sandbox),
            Outcome::Ran(run) if run.killed_by.is_some() => bail!("the limits are too low for an empty job"),
            Outcome::Ran(run) => bail!("an empty job fails in the sandbox: {}", run.stderr.text()),
            Outcome::Denied(program) => bail!("`{program}` cannot be denied, since every job needs it"),
        }
    }

    /// An error means that the job has no result.
    pub fn run(&self, submission: &Submission) -> anyhow::Result<Outcome> {
        let mut command = Bubblewrap::new()?;
        command.isolate(&self.filter)?;
        self.view.lay_out(&mut command, self.limits.disk)?;
        denied::cover(&mut command, &self.denied, &self.view)?;
        let running = Running::start(command.with_job(submission, self.limits.processes)?)?;
        running.finish(self.limits, &self.denied)
    }
}
