//! What the hook writes for a shell wrapper that never sees its answer: tokens and tickets.
//!
//! Both lie in the user's corner of the state directory, which the fence closes, under a hash of what they are for.

pub mod approval;
mod stored;
mod tickets;
mod tokens;

pub(crate) use stored::digest;
pub use stored::secret;
pub use tickets::{Permit, Run, Subject, Tickets};
pub use tokens::{Bearer, TOKEN_LIFE};
