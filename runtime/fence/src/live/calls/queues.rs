//! `mq_open`. A message queue is in no lane, but Landlock takes it for a file, and no rule can name it.
#![expect(unsafe_code, reason = "rustix does not wrap this system call")]

use std::ffi::CString;
use std::os::fd::{FromRawFd, OwnedFd};

use rustix::io::{Errno, Result};

use super::super::listener::{Reply, checked};
use super::Server;

impl Server {
    pub(super) fn open_queue(&mut self, name: u64, flags: i32, mode: u32, limits: u64) -> Result<Reply> {
        if !self.caller.shares_namespace("ipc")? {
            return Ok(Reply::Continue);
        }
        let limits: Option<[i64; 8]> = (limits != 0).then(|| self.caller.longs(limits)).transpose()?;
        let name = CString::new(self.caller.path(name)?).map_err(|_| Errno::INVAL)?;
        let queue = self.caller.create(|| {
            let limits = limits.as_ref().map_or(std::ptr::null(), |limits| limits.as_ptr());
            // SAFETY: the kernel only reads the name and the limits, and makes a new descriptor for us.
            unsafe {
                let queue = checked(libc::syscall(libc::SYS_mq_open, name.as_ptr(), flags, mode, limits))?;
                Ok(OwnedFd::from_raw_fd(queue as i32))
            }
        })?;
        self.hand_over(queue, true)
    }
}
