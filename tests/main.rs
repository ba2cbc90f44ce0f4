//! The product, tested through its binaries.

pub mod support;
