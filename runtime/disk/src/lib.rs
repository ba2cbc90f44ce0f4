//! Path resolution, trusted reads and atomic writes for lane-guard.
#![forbid(unsafe_code)]

pub mod locations;
mod lookups;
mod resolve;
mod trust;
mod view;
mod write;

pub use lookups::Lookups;
pub use resolve::{LastLink, ResolveError, Resolved, ResolvedPath, is_within, resolve, resolve_on_disk};
pub use trust::{Owners, Stamp, TrustError, Trusted, open_trusted};
pub use view::{Disk, Entry, FileId, Listed, NoDisk, RealDisk};
pub use write::{Lock, create_directories, replace};
