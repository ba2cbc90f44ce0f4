//! Decides whether a tool call may go ahead.
//!
//! [`decide`] is a function of its arguments alone. [`Guard`] feeds it this machine's table, grants, clock and disk.
#![forbid(unsafe_code)]

mod call;
mod decide;
mod exec;
mod expand;
mod hard_links;
mod judge;
mod leave;
mod live;
mod on_disk;
mod own;
pub mod patch;
mod plan;
mod reach;
mod refusal;
mod unknown_writes;

pub use call::{Action, Call, Decision, Exec, Surroundings, Target};
pub use decide::decide;
pub use hard_links::walk_closed_files;
pub use judge::{Judge, Verdict};
pub use live::{Guard, Loaded};
pub use on_disk::matches_on_disk;
pub use own::OwnFiles;
pub use plan::plan;
pub use refusal::{Cause, Refusal};
