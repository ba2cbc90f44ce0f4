//! Who may write a path, and which closed places a write reaches.
//!
//! [`Judge`] gives the verdict on a path, by every name that it has: through a symlink that a lane leads through, in a
//! second mount, or in another letter case. [`AffectedPaths`] adds hard links, what lies below a directory, and what a closed
//! lane allows.

mod affected_paths;
mod allowances;
mod any_depth;
pub mod creations;
mod error;
mod granted;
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
mod start_up;
mod survey;
mod walker;

pub use affected_paths::{AffectedPaths, Hit, Via};
pub use allowances::{Allowance, AllowedCreation};
pub use any_depth::KERNEL_DIRECTORIES;
pub use error::JudgeError;
pub use granted::Grant;
pub use hard_links::walk_closed_files;
pub use judge::{Judge, Verdict};
pub(crate) use lease::Lease;
pub use loaded::{CurrentTable, Loaded, UnusableTable};
pub use own::{Own, OwnFiles};
pub use plan::{plan, plan_without_search};
pub use roots::{existing_roots, missing_lanes};
pub use start_up::start_up_names;
pub use walker::{Found, Patterns, Step, walk};
