//! The kernel's mechanisms that both fences use.

mod child;
mod landlock;
mod privileges;

pub use child::{ProbeChild, start_sharing_memory};
pub use landlock::{Rules, open_path};
pub use privileges::Privileges;

/// For a step whose failure opens nothing and leaves nothing to do, such as a signal to a process that has ended.
pub fn best_effort<T, E>(result: Result<T, E>) {
    drop(result);
}
