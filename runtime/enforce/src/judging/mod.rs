//! Who may write a path, and which closed places a write reaches.
//!
//! [`Judge`] gives the verdict on a path, by every name that it has: through a symlink that a lane leads through, in a
//! second mount, or in another letter case. [`Reach`] adds hard links, and what lies below a directory.

mod affected_paths;
mod error;
mod hard_links;
mod judge;
mod lease;
mod links;
mod loaded;
mod machine;
mod other_names;
mod own;
mod plan;
mod roots;
mod spelling;
mod survey;
mod walker;

pub use affected_paths::{Hit, Reach, Via};
pub use error::JudgeError;
pub use hard_links::walk_closed_files;
pub use judge::{Judge, Verdict};
pub use loaded::{CurrentTable, Loaded, UnusableTable};
pub use own::OwnFiles;
pub use plan::plan;
pub use roots::{existing_roots, missing_lanes};
pub use walker::{Found, Patterns, Step, walk};
