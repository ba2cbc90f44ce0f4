//! The product, tested through its binaries.

mod airlock;
mod fence;
mod grants;
mod hook;
mod manual;
mod reliability;
mod signing;
mod standard_grammar;
pub mod support;
