//! Grants and the log of lane-guard.
//!
//! ```text
//! STATE/grants.json               arms and bindings; written by the owner, read by the hook
//! STATE/users/UID/log.jsonl       refusals; private to the user that wrote it, with log.1.jsonl before it
//! STATE/users/UID/changes.jsonl   grants, policy changes and installs, with changes.1.jsonl before it
//! STATE/users/UID/seen.1/         the sessions that have called lately
//! ```
#![cfg_attr(not(target_os = "macos"), forbid(unsafe_code))]
#![deny(unused_must_use, clippy::let_underscore_must_use, clippy::unused_result_ok, clippy::disallowed_methods)]

mod access;
mod clock;
mod ending;
mod grants;
mod in_place;
mod log;
mod seen;
mod store;
mod users;

pub use access::{Access, ClosedReason, Opening, Session};
pub use clock::{Now, Term, wall_ms};
pub use ending::{Ended, Ending};
pub use grants::{Arm, Binding, Grants};
pub use log::{Event, EventKind, Log, LogReader};
pub use seen::{Seen, SeenSessions};
pub use store::{GrantsCache, StateError, Store};
pub use users::{existing_user_directory, user_directory, user_directory_path, users_directory_path};
