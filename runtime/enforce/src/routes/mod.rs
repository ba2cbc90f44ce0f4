//! Whether a program that is about to start is one that a `route` sends to a gate.
//!
//! It goes by the file: its name, the files that a route's name leads to, and copies of those. It also follows what runs
//! a file without another `execve`: a `#!` line, the dynamic loader, an interpreter and a multi-call binary.

mod installed;
mod names;
mod recognise;

pub use names::{is_named, is_shell};
pub use recognise::{Routed, Routes};
