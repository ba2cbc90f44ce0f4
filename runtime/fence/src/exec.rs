//! Hands this process over to a command, as the caller would have started it.
#![expect(unsafe_code, reason = "signal dispositions and code before `main` have no safe interface")]

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);
static CLOSED_STREAMS: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// Rust's runtime ignores SIGPIPE and opens closed standard streams before `main`, so this looks earlier still.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static AT_START: extern "C" fn() = note_what_was_inherited;

extern "C" fn note_what_was_inherited() {
    let mut streams = [0, 1, 2].map(|fd| libc::pollfd { fd, events: 0, revents: 0 });
    // SAFETY: zeroes are a valid `sigaction`, and both calls only fill in the memory that they are given.
    let sigpipe = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        libc::poll(streams.as_mut_ptr(), 3, 0);
        action.sa_sigaction
    };
    IGNORED_SIGPIPE.store(sigpipe == libc::SIG_IGN, Relaxed);
    for (closed, stream) in CLOSED_STREAMS.iter().zip(streams) {
        // SAFETY: asks about a number, and touches no memory. `poll` alone also disowns some open descriptors.
        let is_closed = stream.revents & libc::POLLNVAL != 0 && unsafe { libc::fcntl(stream.fd, libc::F_GETFD) } < 0;
        closed.store(is_closed, Relaxed);
    }
}

/// Replaces this process with the command, which inherits what this process did. Returns only on failure.
pub fn exec(command: &mut Command) -> io::Error {
    // SAFETY: nothing forks, so the closure runs in this very process. It installs no handler and closes nothing.
    unsafe {
        command.pre_exec(|| {
            if IGNORED_SIGPIPE.load(Relaxed) {
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            }
            for (fd, _) in (0..).zip(&CLOSED_STREAMS).filter(|(_, closed)| closed.load(Relaxed)) {
                libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        })
    };
    command.exec()
}
