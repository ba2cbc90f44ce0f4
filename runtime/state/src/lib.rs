//! Grants and the log of lane-guard.
//!
//! ```text
//! STATE/grants.json             arms and bindings; written by the owner, read by the hook
//! STATE/users/UID/log.jsonl     private to the user that wrote it, with log.1.jsonl before it
//! ```
#![forbid(unsafe_code)]

mod access;
mod clock;
mod grants;
mod log;
mod store;
mod users;

pub use access::{Access, ClosedReason, Opening, Session};
pub use clock::{Now, Term};
pub use grants::{Arm, Binding, Grants};
pub use log::{Event, EventKind, Log};
pub use store::{GrantsCache, StateError, Store};
pub use users::user_directory;
