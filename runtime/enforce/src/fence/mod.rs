//! Starts a command inside the fence, and judges its writes while it runs.

mod authority;
#[cfg(target_os = "linux")]
mod daemons;
mod fixed;
mod fresh;
mod in_force;
mod known_links;
mod layer;
mod live_judge;
mod neighbours;
pub mod preflight;
mod processes;
mod quiet;
mod recording;
mod refusals;
mod relay_judge;
mod requests;
mod routing;
mod runs;
mod start;

#[cfg(target_os = "linux")]
pub use daemons::is_daemon;
pub use in_force::{FixedBecause, InForce};
pub use processes::{Process, if_visible};
pub use refusals::{Blocker, Explain, ONLY_ON_FAILURE, Refused, Report};
pub use relay_judge::{Edge, Protocol, RelayConfig, RelayJudge};
pub use requests::{enclosing_session, log_through_supervisor};
pub use routing::Stopped;
pub use runs::{Run, running};
pub use start::{CANNOT_RUN, Fence, GrantHolder, NotStarted};
