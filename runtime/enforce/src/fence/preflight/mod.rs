//! Finds out whether a program would be refused a write, before that leaves its work half done.
//!
//! What it would write is worked out by a helper, `lane-guard preflight`, and judged here. That can only add a
//! refusal: each write of a program that goes on is judged as ever.

mod channel;
mod programs;
mod server;
mod supervised;
mod typed;

pub use channel::{JudgeClient, Task};
pub use programs::{CheckedProgram, git_command_index, needs_preflight};
pub(super) use supervised::{admit, standard_error};
pub use typed::hits_of_typed;

/// The helper's one argument.
pub const COMMAND: &str = "preflight";
