//! What must be right for a closed lane to stay closed. It knows nothing of commands, patches or hosts.
#![forbid(unsafe_code)]
#![deny(unused_must_use, clippy::let_underscore_must_use, clippy::unused_result_ok, clippy::disallowed_methods)]

pub mod credentials;
pub mod fence;
pub mod grants;
pub mod judging;
pub mod leaving;
pub mod record;
pub mod routes;
