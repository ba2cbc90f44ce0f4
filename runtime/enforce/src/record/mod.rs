//! Saves what agents are about to change in open lanes, so that `undo` can put it back.
//!
//! ```text
//! STATE/users/UID/record.1/GRANT/lane      the lane's name
//!                               /journal   each path's state before and after; see [`Entry`]
//!                               /kept/     earlier contents
//!                               /size      how many bytes those take
//!                               /gaps      there if some change is missing from the journal
//!                               /unfenced  there if a command outside the fence may have changed more
//!                               /containers   those that could write the lane, a line each
//!                         /undone-TIME/    what one `undo` replaced
//! ```
//!
//! Nothing here can refuse a write. What cannot be saved is noted, so that nobody counts on getting it back.

mod containers;
mod copying;
mod journal;
mod journal_writer;
mod recorder;
mod state;
mod store;
mod writers;

pub use containers::Container;
pub use copying::copy_file;
pub use journal::{Entry, Event, Loss, entries_in};
pub use recorder::{Author, Effect, PendingChange, Recorder};
pub use state::{Inode, Kind, MAX_TEXT_LENGTH, State, Time, sum_of_lines};
pub use store::{GrantFolder, RecordStore};
