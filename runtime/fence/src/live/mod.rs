//! The live fence.
//!
//! Landlock takes the right to write away from the command, and a seccomp filter sends each call that changes a file
//! to a supervisor. That copies the arguments once, resolves the path to a descriptor, asks the judge, and makes the
//! change itself through that descriptor. So changing a path after it was judged gains nothing, and if the supervisor
//! dies every write fails.

mod caller;
mod calls;
mod confinement;
mod file_status;
mod filter;
mod listener;
mod lookup;
mod name_lock;
mod naming;
mod nesting;
mod proc_ids;
mod processes;
mod workers;

use std::io;
use std::process::Command;

pub use caller::Status as ThreadStatus;
pub use calls::Rehearsal;
pub use nesting::ask_supervisor;

use crate::Plan;
use crate::judge::{Authority, NotStarted};
use crate::kernel::Privileges;
use confinement::Confinement;
use processes::{front, supervisor};

/// Runs the command inside the fence, and ends as it does. This process must have one thread.
///
/// `plan` is given if [`needs_plan`] says so, and holds the processes whose calls the supervisor cannot read.
pub fn supervise(command: &mut Command, authority: &'static dyn Authority, plan: Option<&Plan>) -> NotStarted {
    front::run(|link| supervisor::supervise(link, command, authority, plan))
}

/// Runs the command with no further fence, and ends as it does, after printing what `report` gives.
/// That is told whether the command failed.
pub fn watch(command: &mut Command, report: &dyn Fn(bool) -> String) -> NotStarted {
    front::run(|link| supervisor::watch(link, command, report))
}

/// Whether this process could start children that it cannot inspect, as root in a Docker container can.
pub fn needs_plan() -> io::Result<bool> {
    Ok(Privileges::current()?.can_lose_sight_of_children())
}

/// Finds out whether [`supervise`] would work, and leaves this process as it is.
pub fn trial() -> io::Result<()> {
    front::trial(|| Confinement::prepare(Privileges::current()?, None)?.0.enforce(true, true).map(drop))
}
