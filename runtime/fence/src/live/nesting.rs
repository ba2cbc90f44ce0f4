//! A fence inside the live fence. A process tree has one supervisor, so the inner one asks it to close more.
//!
//! The supervisor tells the inner fence's processes by a mark that they inherit and cannot shed: their hard limit on
//! file locks, which Linux has not enforced since 2.4 and which the filter keeps them from setting.
#![expect(unsafe_code, reason = "a `prctl` that only the supervisor knows")]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::FromRawFd;

use super::listener::checked;
use crate::judge::Scope;

/// The `prctl` option that carries a request: "LANE".
pub const ASK: u32 = 0x4c41_4e45;
pub const MAX_REQUEST_LENGTH: usize = 256 << 10;

/// Puts a request to the judge of the live fence around this process. `None` if there is no such fence.
pub fn ask_supervisor(request: &[u8]) -> io::Result<Option<Vec<u8>>> {
    loop {
        // SAFETY: the kernel rejects the option, and a supervisor only reads the request.
        match checked(unsafe { libc::prctl(ASK as i32, request.as_ptr(), request.len(), 0usize, 0usize) }) {
            Err(rustix::io::Errno::INTR) => {}
            Err(rustix::io::Errno::NOSYS) => return Err(io::Error::other("its supervisor has been killed")),
            // Other sandboxes refuse the options that they do not know.
            Err(rustix::io::Errno::INVAL | rustix::io::Errno::PERM) => return Ok(None),
            answer => {
                let mut reply = Vec::new();
                // SAFETY: the supervisor has just made this descriptor for us.
                unsafe { File::from_raw_fd(answer?) }.read_to_end(&mut reply)?;
                return Ok(Some(reply));
            }
        }
    }
}

/// Scopes count down from the limit that the outermost command started with, since lowering one needs no privilege.
pub struct Marks {
    top: u64,
}

impl Marks {
    pub fn new(initial_limit: Option<u64>) -> Marks {
        Marks { top: initial_limit.unwrap_or(u64::MAX).min(i64::MAX as u64) }
    }

    pub fn limit_for(&self, scope: Scope) -> Option<u64> {
        self.top.checked_sub(scope.into())
    }

    pub fn scope_of(&self, limit: u64) -> Scope {
        self.top.saturating_sub(limit).try_into().unwrap_or(Scope::MAX)
    }
}
