//! Programs that a `route` sends to a gate: finding them in a line, and the call to make instead.

mod advice;
mod job;
mod line;
mod operands;

pub use advice::explain_stopped;
pub use job::{Local, LocalCommand, PackedJob, SentFile, pack};
pub use line::check_routes;
