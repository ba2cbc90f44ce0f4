//! The protocols that agent hosts speak to the lane-guard hook.

pub mod fenced;
pub mod lines;
pub mod native;
