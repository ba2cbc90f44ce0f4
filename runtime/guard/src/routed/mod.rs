//! Programs that a `route` sends to a gate: finding them in a line, and the call to make instead.

mod advice;
mod job;
mod line;

pub use advice::explain_stopped;
pub use job::{Job, Local, pack};
pub use line::check_routes;
