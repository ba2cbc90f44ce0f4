//! The product, tested through its binaries.

mod airlock;
mod fence;
mod grants;
mod manual;
mod signing;
pub mod support;
