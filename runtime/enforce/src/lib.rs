//! What must be right for a closed lane to stay closed. It knows nothing of commands, patches or hosts.
#![forbid(unsafe_code)]

pub mod fence;
pub mod grants;
pub mod judging;
pub mod leaving;
pub mod passes;
