//! Who may write a path, and which closed places a write reaches.

mod affected_paths;
mod error;
mod expand;
mod hard_links;
mod judge;
mod loaded;
mod on_disk;
mod own;
mod plan;

pub use affected_paths::{Hit, Reach, Via};
pub use error::JudgeError;
pub use hard_links::walk_closed_files;
pub use judge::{Judge, Verdict};
pub use loaded::{CurrentTable, Loaded, UnusableTable};
pub use on_disk::matches_on_disk;
pub use own::OwnFiles;
pub use plan::plan;
