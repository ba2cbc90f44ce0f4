//! Keeps a command from writing to closed paths, through the kernel. It knows nothing of lanes.
//!
//! The [`live`] fence asks a judge about each write as it happens. The fixed one, [`enter`], is given a [`Plan`] of
//! paths, and leaves no supervisor behind.
#![deny(unused_must_use, clippy::let_underscore_must_use, clippy::unused_result_ok, clippy::disallowed_methods)]

mod exec;
mod execution;
#[cfg(target_os = "linux")]
mod fixed;
mod judge;
#[cfg(target_os = "linux")]
mod kernel;
mod launch;
mod mark;
mod plan;
#[cfg(target_os = "linux")]
pub mod sockets;
#[cfg(all(target_os = "linux", target_endian = "little", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[path = "live/mod.rs"]
mod supervision;
#[cfg(not(all(target_os = "linux", target_endian = "little", any(target_arch = "x86_64", target_arch = "aarch64"))))]
#[path = "live/unsupported.rs"]
mod supervision;

/// The live fence: a supervisor makes each change for the command, if a judge allows it.
pub mod live {
    pub use crate::execution::*;
    pub use crate::judge::*;
    pub use crate::launch::*;
    pub use crate::supervision::*;
}

use std::fmt;
use std::io;
use std::path::PathBuf;

pub use exec::exec;
#[cfg(target_os = "linux")]
pub use fixed::{could_create, enter, survey};
pub use mark::mark_as_fenced;
pub use plan::{Boundary, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Read-only mounts in a private mount namespace.
    Mounts,
    /// Holds neither modes nor times, and freezes the directories above what it closes.
    Landlock,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Backend::Mounts => "mount namespace",
            Backend::Landlock => "Landlock",
        })
    }
}

/// What [`enter`] would do for this user on this machine.
#[derive(Debug)]
pub struct Survey {
    pub backend: Backend,
    /// Under Landlock: why there is no mount namespace.
    pub namespace_refusal: Option<io::Error>,
    /// Under Landlock: the directories in which this user can create and remove names, but not when fenced.
    pub frozen: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum FenceError {
    #[error("there is no fence on this system, because it needs Linux; put `fence off` in the policy's settings")]
    Unsupported,
    #[error(
        "this process may not mount in a namespace of its own ({namespace}), and Landlock as of Linux 6.2 is not \
         available either; allow user namespaces, or put `fence off` in the policy's settings"
    )]
    Unavailable { namespace: io::Error },
    #[error("cannot {action} {path}: {cause}")]
    Failed { action: &'static str, path: PathBuf, cause: io::Error },
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_: &Plan, _: &[Boundary]) -> Result<Backend, FenceError> {
    Err(FenceError::Unsupported)
}

#[cfg(not(target_os = "linux"))]
pub fn survey(_: &Plan) -> Result<Survey, FenceError> {
    Err(FenceError::Unsupported)
}

#[cfg(not(target_os = "linux"))]
pub fn could_create(_: &std::path::Path) -> bool {
    true
}

/// For a step whose failure opens nothing and leaves nothing to do, such as a signal to a process that has ended.
pub fn best_effort<T, E>(result: Result<T, E>) {
    drop(result);
}
