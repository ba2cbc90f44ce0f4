//! Checks, compares and lowers lane-guard policies.
#![forbid(unsafe_code)]

mod checks;
mod finding;
mod ground;
mod lower;
mod machine;
mod sets;
mod source;

pub use checks::{Checked, check};
pub use finding::{Code, Finding, Label, Severity, Site};
pub use lower::{Context, Spans, escape, literal_path, literal_rule, name_fault, written};
pub use machine::localise;
pub use source::{Source, read_text};
