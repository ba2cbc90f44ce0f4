//! Starts a command inside the fence, and judges its writes while it runs.

mod authority;
mod fixed;
mod fresh;
mod in_force;
mod known_links;
mod layer;
mod live_judge;
mod neighbours;
pub mod preflight;
mod quiet;
mod refusals;
mod requests;
mod runs;
mod start;

pub use in_force::{FixedBecause, InForce};
pub use refusals::{Blocker, Explain, Refused, Report};
pub use requests::{enclosing_session, log_through_supervisor};
pub use runs::{Run, running};
pub use start::{CANNOT_RUN, Fence, NotStarted, Whose};
