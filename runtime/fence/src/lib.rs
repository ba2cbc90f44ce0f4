//! Makes closed lanes read-only for a process, through the kernel.
//!
//! [`raise`] confines the calling process and all that it starts, for good. No supervisor stays behind and nothing
//! is created on disk. The crate knows paths only: which are closed is the caller's decision, given as a [`Plan`].

mod exec;
#[cfg(target_os = "linux")]
mod linux;
mod plan;

use std::fmt;
use std::io;
use std::path::PathBuf;

pub use exec::exec;
#[cfg(target_os = "linux")]
pub use linux::{raise, survey};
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

/// What [`raise`] would do for this user on this machine.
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
pub fn raise(_: &Plan, _: &[Boundary]) -> Result<Backend, FenceError> {
    Err(FenceError::Unsupported)
}

#[cfg(not(target_os = "linux"))]
pub fn survey(_: &Plan) -> Result<Survey, FenceError> {
    Err(FenceError::Unsupported)
}
