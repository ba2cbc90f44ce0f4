//! `lane-guard preflight`: finds out what git or a package manager would write, while the fence holds it.
//!
//! This runs outside the fence, on words that the agent has chosen. So it starts programs only in a rehearsal or in a
//! fence, and writes nothing itself.

mod checker;
mod git;
pub mod packages;

use std::io;
use std::path::Path;

use lane_guard_disk::if_present;
use lane_guard_enforce::fence::preflight::{CheckedProgram, JudgeClient};

pub fn main() -> io::Result<()> {
    let (mut client, task) = JudgeClient::open()?;
    let outcome = match CheckedProgram::of(&task.launch) {
        Some(CheckedProgram::Git { command, start, rest }) => {
            git::Git::new(&task, command, start, rest).check(&mut client)
        }
        Some(CheckedProgram::Packages { manager, command, rest }) => {
            packages::check(&task.launch, manager, command, rest, &mut client)
        }
        None => Ok(()),
    };
    client.end(outcome)
}

/// `None` unless there is a regular file.
fn contents_of(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let status = if_present(path, path.metadata()).map_err(io::Error::other)?;
    status.filter(|status| status.is_file()).map(|_| std::fs::read(path)).transpose()
}
