//! Denies a call before the host's own timeout can let it through. An alarm costs less than a thread.
#![allow(unsafe_code)]

use std::sync::OnceLock;

/// `install` gives each host 10 s, and Gemini's command line 8 s.
const SECONDS: u32 = 7;

static LAST_WORDS: OnceLock<(String, &str)> = OnceLock::new();

extern "C" fn expire(_signal: libc::c_int) {
    if let Some((output, reason)) = LAST_WORDS.get() {
        let _ = rustix::io::write(rustix::stdio::stdout(), output.as_bytes());
        let _ = rustix::io::write(rustix::stdio::stderr(), reason.as_bytes());
    }
    // SAFETY: `_exit` may be called from a signal handler.
    unsafe { libc::_exit(2) }
}

/// Unless cancelled in time, prints `output` and `reason` and exits with status 2.
pub fn start(output: String, reason: &'static str) {
    LAST_WORDS.get_or_init(|| (output, reason));
    // SAFETY: the handler only reads a value that is already set, writes and exits.
    unsafe {
        libc::signal(libc::SIGALRM, expire as *const () as libc::sighandler_t);
        libc::alarm(SECONDS);
    }
}

pub fn cancel() {
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(0) };
}
