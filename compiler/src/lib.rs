//! Checks, compares and lowers lane-guard policies.
#![forbid(unsafe_code)]

mod checks;
mod code;
mod diff;
mod edit;
mod finding;
mod import;
mod include;
mod lane_edit;
mod lower;
mod machine;
mod ownership;
mod path_index;
mod sets;
mod source;
mod starter;
mod subsumption;
mod usual_lanes;
mod witness;

pub use checks::{Checked, Findings, check};
pub use code::{Code, Severity};
pub use diff::{Diff, Difference, Direction, Subject, diff, diff_of_tables};
pub use edit::{glob_for_argument, is_same_glob, lane_statement, with_protection, with_statement};
pub use finding::{Finding, Label, Site};
pub use import::{ImportPaths, Imported, LiveBinding, import, live_bindings};
pub use include::{PROJECT_FILE_NAME, only_includes, with_include};
pub use lane_edit::{Edited, LaneEdit, NewLane};
pub use lower::{Context, Spans, absolute_glob, escape, literal_path, literal_rule, name_fault, written};
pub use machine::{fit_signed, localise};
pub use ownership::{Ownership, ownership};
pub use source::Source;
pub use starter::{Proposal, starter};
pub use usual_lanes::{USUAL_NAMES, usual_lanes};
