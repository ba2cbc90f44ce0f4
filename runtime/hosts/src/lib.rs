//! The protocols that agent hosts speak to the lane-guard hook, and each host's way into the fence.

mod aftermath;
mod approval;
mod call_context;
mod claude;
mod codex;
mod fail_closed;
pub mod fenced;
mod gemini;
pub mod hook;
mod host;
mod json;
pub mod lines;
mod mcp;
pub mod native;
mod one_shot;
mod openclaw;
mod options;
mod passes;
mod paths;
mod rewrite;
mod setup;
pub mod wrapper;

pub use claude::PREFIX_VARIABLE;
pub use host::{GATEWAY_AGENT_FILES, GATEWAY_STATE_FILES, Host, resolved};
pub use setup::Setup;

/// An error is an adapter's own reason to deny the call.
type Outcome<T> = Result<T, Box<lane_guard_guard::Refusal>>;
