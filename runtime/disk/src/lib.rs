//! Path resolution, trusted reads and atomic writes for lane-guard.
#![forbid(unsafe_code)]
#![deny(unused_must_use, clippy::let_underscore_must_use, clippy::unused_result_ok, clippy::disallowed_methods)]

mod error;
pub mod locations;
mod lookups;
mod resolve;
mod text;
mod trust;
mod view;
mod write;

pub use error::{DiskError, if_present};
pub use lookups::Lookups;
pub use resolve::{LastLink, ResolveError, Resolved, ResolvedPath, is_within, resolve, resolve_on_disk};
pub use text::read_text;
pub use trust::{Owners, Stamp, TrustError, Trusted, open_trusted};
pub use view::{Disk, Entry, FileId, Listed, NoDisk, RealDisk};
pub use write::{Lock, create_directories, replace};
