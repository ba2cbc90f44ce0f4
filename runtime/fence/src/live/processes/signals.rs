//! Signals, which the front and the supervisor read from a descriptor and the command must find as they were.
#![expect(unsafe_code, reason = "signal masks and dispositions have no safe interface")]

use std::ffi::c_int;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use super::super::listener::checked;

/// Cuts short a wait in one of the supervisor's own threads.
pub const INTERRUPT: c_int = libc::SIGURG;

/// `None` stands for every signal.
fn set_of(signal: Option<c_int>) -> libc::sigset_t {
    // SAFETY: zeroes are the empty set, and these calls only fill it in.
    unsafe {
        let mut set = std::mem::zeroed();
        match signal {
            Some(signal) => libc::sigaddset(&mut set, signal),
            None => libc::sigfillset(&mut set),
        };
        set
    }
}

/// Changes this thread's mask, and gives the one from before.
fn mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut earlier = *set;
    // SAFETY: it reads one set and fills the other, and cannot fail with a valid `how`.
    unsafe { libc::pthread_sigmask(how, set, &mut earlier) };
    earlier
}

/// For a child, which would inherit a supervisor's mask.
pub fn unblock_all() {
    mask(libc::SIG_UNBLOCK, &set_of(None));
}

/// What the process was started with.
#[derive(Clone, Copy)]
pub struct Inherited {
    mask: libc::sigset_t,
    on_child: libc::sighandler_t,
}

impl Inherited {
    /// Blocks every signal. An ignored `SIGCHLD` would also throw exit statuses away.
    pub fn set_aside() -> Inherited {
        let mask = mask(libc::SIG_SETMASK, &set_of(None));
        // SAFETY: this installs no handler.
        let on_child = unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        Inherited { mask, on_child }
    }

    pub fn restore(&self) {
        // SAFETY: it is what was in force before.
        unsafe { libc::signal(libc::SIGCHLD, self.on_child) };
        mask(libc::SIG_SETMASK, &self.mask);
    }
}

/// The blocked signals of this process, as they arrive.
pub struct SignalFd(pub OwnedFd);

impl SignalFd {
    /// `None` stands for every signal.
    pub fn of(signal: Option<c_int>) -> io::Result<SignalFd> {
        // SAFETY: the kernel only reads the set, and makes a new descriptor for us.
        unsafe {
            let descriptor = checked(libc::signalfd(-1, &set_of(signal), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
            Ok(SignalFd(OwnedFd::from_raw_fd(descriptor)))
        }
    }

    pub fn next(&self) -> Option<libc::signalfd_siginfo> {
        let mut bytes = [0u8; size_of::<libc::signalfd_siginfo>()];
        // SAFETY: the structure is all integers, and the kernel has filled it whole.
        rustix::io::read(&self.0, &mut bytes).is_ok().then(|| unsafe { std::mem::transmute(bytes) })
    }

    pub fn all(&self) -> Vec<libc::signalfd_siginfo> {
        std::iter::from_fn(|| self.next()).collect()
    }
}

/// Sends any signal, real-time ones included, to a process or to the group with the negated id.
pub fn try_send(target: i32, signal: c_int) -> rustix::io::Result<()> {
    // SAFETY: these are plain numbers.
    checked(unsafe { libc::kill(target, signal) }).map(drop)
}

/// 0 for a group that began outside this process namespace, and less for a process that is gone.
pub fn group_of(process: i32) -> i32 {
    // SAFETY: it takes and gives plain numbers.
    unsafe { libc::getpgid(process) }
}

pub fn leads_group(process: i32) -> bool {
    group_of(process) == process
}

/// A process that is gone needs no signal.
pub fn send(target: i32, signal: c_int) {
    crate::best_effort(try_send(target, signal));
}

/// Lets a blocked signal that is pending do what it does by default: end this process, or stop it for a while.
pub fn take_default_action(signal: c_int) {
    // SAFETY: this installs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    let blocked = mask(libc::SIG_UNBLOCK, &set_of(Some(signal)));
    mask(libc::SIG_SETMASK, &blocked);
}

/// From now on [`INTERRUPT`] makes a call of this thread fail with `EINTR`.
pub fn allow_interruption() {
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: zeroes are a valid `sigaction`, without `SA_RESTART`, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = do_nothing as *const () as libc::sighandler_t;
        libc::sigaction(INTERRUPT, &action, std::ptr::null_mut());
    }
    mask(libc::SIG_UNBLOCK, &set_of(Some(INTERRUPT)));
}
