//! The processes around a command.
//!
//! ```text
//! front              what the host started and waits for; stands in for the command
//! ├── witness        tells a signal to the process group from one to the front alone
//! └── supervisor     in a session of its own; adopts orphans, and ends with the last of them
//!     └── command    in the front's process group and session
//! ```
//!
//! Yama lets only an ancestor read a process's memory, and background jobs outlive the command that the host waits
//! for. So the supervisor can be neither the front nor a sibling.

mod events;
pub mod front;
mod housekeeping;
pub mod signals;
pub mod supervisor;
mod witness;

pub use events::Event;
pub use housekeeping::{give_memory_back, reaping};
