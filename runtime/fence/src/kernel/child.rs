//! Child processes that share this one's memory and descriptors, and so cost little to start.
#![expect(unsafe_code, reason = "`clone` has no safe interface")]

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;

use rustix::process::{Pid, WaitOptions, waitpid};

use crate::best_effort;

/// Runs `task` in a child, and suspends this thread until the child has ended or has become another program.
pub fn start_sharing_memory(flags: c_int, stack_bytes: usize, mut task: &mut dyn FnMut()) -> io::Result<Pid> {
    extern "C" fn start(task: *mut c_void) -> c_int {
        // SAFETY: this is the `task` below, whose owner is suspended while this child uses it.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() };
        0
    }
    let mut stack = Box::<[u128]>::new_uninit_slice(stack_bytes / size_of::<u128>());
    let top: *mut MaybeUninit<u128> = stack.as_mut_ptr_range().end;
    let flags = flags | libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES;
    // SAFETY: the child has an aligned stack of its own. With CLONE_VFORK this thread sleeps until the child has
    // let go of the memory, so the two never use this thread's memory at once.
    let child = unsafe { libc::clone(start, top.cast(), flags, (&raw mut task).cast()) };
    Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)
}

/// A child that has done one task, with namespaces, ids, a umask or a directory of its own.
/// Its files under `/proc` last until this is dropped.
pub struct ProbeChild(Pid);

impl ProbeChild {
    const STACK_BYTES: usize = 64 * 1024;

    pub fn run<T>(namespaces: c_int, task: impl Fn() -> io::Result<T>) -> io::Result<(ProbeChild, T)> {
        let mut outcome = None;
        // No exit signal is named, so nobody finds a SIGCHLD pending.
        let child = ProbeChild(start_sharing_memory(namespaces, Self::STACK_BYTES, &mut || outcome = Some(task()))?);
        Ok((child, outcome.ok_or_else(|| io::Error::other("the process that tried it was killed"))??))
    }
}

impl Drop for ProbeChild {
    fn drop(&mut self) {
        best_effort(waitpid(Some(self.0), WaitOptions::from_bits_retain(libc::__WALL as u32)));
    }
}
