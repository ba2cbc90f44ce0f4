//! Decides whether a tool call may go ahead.
//!
//! [`decide`] is a function of its arguments alone. [`Guard`] feeds it this machine's table, grants, clock and disk.
#![forbid(unsafe_code)]

mod call;
mod decide;
mod edit;
mod exec;
mod fence_report;
mod file_tools;
mod leave;
mod live;
pub mod patch;
mod preflight;
mod recording;
mod refusal;
mod routed;
mod seen_writes;
mod unknown_writes;

pub use call::{Action, Call, Decision, Exec, Surroundings, Target};
pub use decide::decide;
pub use edit::Edit;
pub use fence_report::{explain_fence, explain_refused};
pub use lane_guard_table::WriteKind;
pub use live::Guard;
pub use refusal::{Cause, Refusal};
pub use routed::{Local, LocalCommand, PackedJob, SentFile, pack};
