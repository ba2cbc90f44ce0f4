//! `lane-guard-shell`, for hosts that can start their commands through a program of ours. It never sees the hook's
//! answer, so it fences everything for which the hook has written no ticket.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use lane_guard_disk::locations::SHELL_NAME;
use lane_guard_enforce::credentials::{Permit, Run, Tickets};
use lane_guard_fence::exec;
use lane_guard_state::Session;

use crate::Setup;
use crate::fenced::{CANNOT_RUN, NotStarted};

/// A login shell's name has a `-` in front.
pub fn is_called_as(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().as_bytes();
    name.strip_prefix(b"-").unwrap_or(name) == SHELL_NAME.as_bytes()
}

pub fn main(arguments: Vec<OsString>) -> u8 {
    let setup = match env::current_exe().and_then(|program| Setup::beside(&program)) {
        Ok(setup) => setup,
        Err(cause) => return refuse(format!("{cause}; run `lane-guard install` again")),
    };
    match setup.host.adapter().shell {
        Some(shell) => shell(&setup, &arguments),
        None => refuse(format!("{} starts no command through {SHELL_NAME}", setup.host.name())),
    }
}

/// Says why the command does not start, and gives the status to exit with.
pub fn refuse(cause: String) -> u8 {
    NotStarted { status: CANNOT_RUN, message: format!("the command was not run, because {cause}") }.report()
}

/// Tells whoever reads the command's output why it has less than it was given.
pub fn warn(text: &str) {
    // If standard error is closed, nobody is left to tell.
    let _ = writeln!(io::stderr(), "lane-guard: {text}");
}

/// The ticket for a run in this directory. Without one the command stays inside the fence, so a failure only warns.
pub fn redeem(state: &Path, session: &Session, command: &str, secret: &str) -> Option<Permit> {
    let redeemed = Tickets::of(state, session).redeem(&Run { command, directory: Path::new("."), secret });
    let problem = match redeemed {
        Ok(None) if !secret.is_empty() => "has been used, has been withdrawn or has expired".to_owned(),
        Ok(permit) => return permit,
        Err(cause) => format!("cannot be taken ({cause})"),
    };
    warn(&format!("this command's ticket {problem}, so it runs inside the fence with nothing opened"));
    None
}

pub fn bash(setup: &Setup) -> Command {
    let mut command = Command::new(&setup.bash);
    command.args(["--noprofile", "--norc"]);
    command
}

pub fn start_unfenced(command: &mut Command) -> u8 {
    let cause = exec(command);
    refuse(format!("{} cannot be started: {cause}", command.get_program().display()))
}
