//! The agent hosts. All that we know of one is in its folder; the other modules are what hosts have in common.

mod claude;
mod codex;
mod gemini;
mod openclaw;
mod opencode;

mod call_context;
mod fail_closed;
pub mod fenced;
pub mod hook;
mod host;
pub mod installer;
mod json;
pub mod lines;
mod mcp;
pub mod native;
mod one_shot;
mod options;
pub mod outdated;
mod parent;
mod paths;
mod question;
mod repository;
mod rewrite;
mod setup;
mod shell_variables;
mod start_up;
mod tickets;
mod wrapper;

pub use host::{Host, host_command};
pub use setup::Setup;

include!(concat!(env!("OUT_DIR"), "/hosts.rs"));

/// An error is an adapter's own reason to deny the call.
type Outcome<T> = Result<T, Box<lane_guard_guard::Refusal>>;
