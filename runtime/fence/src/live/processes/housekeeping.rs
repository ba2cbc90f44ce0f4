//! Keeps the front and the supervisor from being noticed through what they inherited.
#![expect(unsafe_code, reason = "`fork`, the command line's memory and inherited descriptors have no safe interface")]

use std::ffi::c_char;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{Mode, OFlags, RawDir, open};
use rustix::process::Pid;

use super::super::listener::checked;

unsafe extern "C" {
    /// The first argument, behind which the kernel has put the others.
    static program_invocation_name: *mut c_char;
}

/// The child's id, or `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the fence starts from a process with one thread. The trial's child only allocates and makes system
    // calls, which the C library keeps working after a fork with several.
    Ok(Pid::from_raw(checked(unsafe { libc::fork() })?))
}

/// Held to reap children, and to spawn one: if that fails, the standard library insists on reaping it itself.
pub fn reaping() -> MutexGuard<'static, ()> {
    static REAPING: Mutex<()> = Mutex::new(());
    REAPING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends without the exit handlers, which belong to the process that this one was forked from.
pub fn exit(status: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status) }
}

/// glibc would give each thread a heap of its own, which takes time to map and is never given back.
pub fn keep_to_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these are plain numbers.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

pub fn give_memory_back() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Overwrites the arguments, which hold the command. Otherwise `pkill -f server` would find us too.
pub fn hide_command_line() {
    const TITLE: &[u8] = b"lane-guard fence";
    let length: usize = std::env::args_os().map(|argument| argument.len() + 1).sum();
    // SAFETY: the arguments are writable and lie end to end, nothing borrows them, and there is one thread.
    let line = unsafe { std::slice::from_raw_parts_mut(program_invocation_name.cast::<u8>(), length) };
    line.fill(0);
    if length > TITLE.len() {
        line[..TITLE.len()].copy_from_slice(TITLE);
    }
}

/// Lets go of the working directory and of each inherited descriptor but `kept`, so that a pipe ends, a lock is
/// released and a volume can be unmounted as soon as the command is done with it.
pub fn release_inherited(kept: Option<RawFd>) -> io::Result<()> {
    rustix::process::chdir(c"/")?;
    let listing = open(c"/proc/self/fd", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 1024];
    let mut entries = RawDir::new(&listing, &mut buffer);
    while let Some(entry) = entries.next() {
        let number = entry?.file_name().to_str().ok().and_then(|name| name.parse().ok());
        // All that this program opens is closed on `exec`, so one that is not has no owner here. Its number stays
        // taken, by a descriptor on which any stray write fails.
        let Some(number) = number.filter(|&number| Some(number) != kept) else { continue };
        // SAFETY: neither call touches memory, or closes what anything here owns.
        unsafe {
            if libc::fcntl(number, libc::F_GETFD) == 0 {
                checked(libc::dup2(listing.as_raw_fd(), number))?;
            }
        }
    }
    Ok(())
}
