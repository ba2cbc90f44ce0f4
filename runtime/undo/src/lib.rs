//! Reads the record of what agents changed in open lanes, and takes those changes back.
#![forbid(unsafe_code)]
#![deny(unused_must_use, clippy::let_underscore_must_use, clippy::unused_result_ok, clippy::disallowed_methods)]

mod changes;
mod history;
mod pinned;
mod plan;
mod restore;
mod users;
mod version;
mod writers;

pub use changes::{Change, ChangeKind, Filter, GrantChanges};
pub use history::{Gap, History};
pub use plan::{Obstacle, Plan, Selection};
pub use restore::{Restored, restore};
pub use users::for_each_user;
pub use version::{Contents, Version};
pub use writers::{Writer, open_for_writing};
