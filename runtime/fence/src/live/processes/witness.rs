//! Tells whether a signal went to the whole process group.
//!
//! The command has had such a signal already, and must not get it again from the front: many programs take a second
//! Ctrl-C as an order to skip cleaning up. Nothing in a signal says whom else it went to, so an idle child with every
//! signal blocked stays in the group. The kernel serves a group's newer members first.
#![expect(unsafe_code, reason = "`clone` has no safe interface")]

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;

use rustix::fs::CWD;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, getppid, kill_process, set_parent_process_death_signal, waitpid,
};

use super::super::caller::Status;
use super::super::proc_ids::id_in_proc;
use crate::best_effort;
use crate::kernel::open_path;

const STACK_BYTES: usize = 32 << 10;

pub struct Witness {
    process: Pid,
    _stack: Box<[MaybeUninit<u128>]>,
}

impl Witness {
    pub fn start() -> io::Result<Witness> {
        /// It shares the front's memory and runs at the same time, so it makes bare system calls and nothing else.
        extern "C" fn idle(front: *mut c_void) -> c_int {
            best_effort(set_parent_process_death_signal(Some(Signal::KILL)));
            // Under our name, `pkill lane-guard` would look like a signal to the group.
            best_effort(rustix::thread::set_name(c"signal witness"));
            while getppid().is_some_and(|parent| parent.as_raw_pid() as usize == front as usize) {
                best_effort(rustix::event::poll(&mut [], None));
            }
            0
        }
        let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
        let (top, front) = (stack.as_mut_ptr_range().end, getpid().as_raw_pid() as usize);
        // SAFETY: the child touches only its own aligned stack, which is kept until it has been reaped.
        let child = unsafe { libc::clone(idle, top.cast(), libc::CLONE_VM | libc::CLONE_FILES, front as *mut c_void) };
        Ok(Witness { process: Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)?, _stack: stack })
    }

    /// The set of signals that it has been sent.
    pub fn signals_received(self) -> io::Result<u64> {
        Ok(Status::read(&open_path(CWD, c"/proc")?, id_in_proc(self.process)?)?.pending_for_process)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        best_effort(kill_process(self.process, Signal::KILL));
        best_effort(waitpid(Some(self.process), WaitOptions::from_bits_retain(libc::__WALL as u32)));
    }
}
