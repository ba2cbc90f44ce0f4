//! The kernel's mechanisms that both fences use.

mod child;
mod landlock;
mod privileges;

pub use child::{ProbeChild, start_sharing_memory};
pub use landlock::{Rules, open_path};
pub use privileges::Privileges;
