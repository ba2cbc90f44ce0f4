//! What the hook writes for a shell wrapper that never sees its answer: tokens and tickets.
//!
//! Both are in the user's own state directory, which the fence closes, under a hash of what they are for.

pub mod approval;
mod expiring_files;
mod tickets;
mod tokens;

pub(crate) use expiring_files::digest;
pub use expiring_files::secret;
pub use tickets::{Permit, Run, Subject, Tickets};
pub use tokens::{Bearer, TOKEN_LIFE};
