//! The product, tested through its binaries.

mod adapters;
mod airlock;
mod binaries;
mod fence;
mod grants;
mod hook;
mod manual;
mod outputs;
mod policy;
mod readme;
mod reliability;
mod setup;
mod signing;
mod standard_grammar;
mod stored;
pub mod support;
