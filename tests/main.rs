//! The product, tested through its binaries.

mod airlock;
mod grants;
mod manual;
pub mod support;
