//! Path resolution, trusted reads and atomic writes for lane-guard.
#![forbid(unsafe_code)]
#![deny(unused_must_use, clippy::let_underscore_must_use, clippy::unused_result_ok, clippy::disallowed_methods)]

mod alternatives;
mod block_devices;
mod error;
mod impatient;
mod letter_case;
pub mod locations;
mod lookups;
mod mounts;
mod resolve;
mod sorted;
mod stamp;
mod text;
mod trust;
mod view;
mod volume;
mod watch;
mod write;

pub use alternatives::alternatives_to;
pub use block_devices::mount_points_on;
pub use error::{DiskError, if_present, unless_barred};
pub use impatient::ImpatientDisk;
pub use letter_case::{fold_name, fold_text, ignores_case};
pub use lookups::Lookups;
pub use mounts::{Mounts, unescape_mount_path};
pub use resolve::{LastLink, ResolveError, Resolved, ResolvedPath, is_within, resolve, resolve_on_disk};
pub use sorted::sorted;
pub use stamp::{DirectoryStamp, Stamp};
pub use text::read_text;
pub use trust::{Owners, TrustError, Trusted, no_follow, open_trusted};
pub use view::{Disk, Entry, FileId, Listed, NoDisk, RealDisk};
pub use watch::Watch;
pub use write::{Lock, create_directories, lock_within, replace, survive_file_size_limit};
