//! Opens that wait for another process, as a FIFO's does.
//!
//! Once we have received a call, only a fatal signal wakes its caller. So that an alarm or Ctrl-C still interrupts
//! such an open, and so that we stop being a writer when the caller dies, a second thread waits while this one watches.
#![expect(unsafe_code, reason = "interrupting a thread takes a signal")]

use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;

use rustix::io::{Errno, Result};

use super::super::listener::errno_of;
use super::super::processes::signals;
use super::Server;

/// The kernel's own code for a call that a signal cut short. It restarts the call or makes this `EINTR`, as the
/// caller's handler asks.
const RESTART: i32 = 512;
const FIRST_LOOK: Duration = Duration::from_millis(1);
const MAX_WAIT: Duration = Duration::from_millis(16);
const STACK_BYTES: usize = 64 << 10;

impl Server {
    /// Runs `open` with this thread's ids, until it ends or the caller has something else to do.
    pub(super) fn interruptibly(&mut self, open: impl FnOnce() -> Result<OwnedFd> + Send) -> Result<OwnedFd> {
        let (sender, receiver) = mpsc::channel();
        let opener = &AtomicI32::new(0);
        std::thread::scope(|scope| {
            let wait = move || {
                signals::allow_interruption();
                opener.store(rustix::thread::gettid().as_raw_pid(), SeqCst);
                sender.send(open())
            };
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, wait).map_err(|e| errno_of(&e))?;
            let (mut patience, mut cause) = (FIRST_LOOK, None);
            loop {
                match receiver.recv_timeout(patience) {
                    Ok(Err(Errno::INTR)) | Err(mpsc::RecvTimeoutError::Disconnected) => {
                        return Err(cause.unwrap_or(Errno::INTR));
                    }
                    Ok(opened) => return opened,
                    Err(mpsc::RecvTimeoutError::Timeout) => cause = cause.or_else(|| self.interruption()),
                }
                patience = if cause.is_some() { FIRST_LOOK } else { MAX_WAIT.min(patience * 2) };
                if cause.is_some() {
                    // SAFETY: these are plain numbers, and the signal's handler does nothing.
                    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), opener.load(SeqCst), signals::INTERRUPT) };
                }
            }
        })
    }

    fn interruption(&mut self) -> Option<Errno> {
        let Some(status) = self.caller.fresh_status().ok().filter(|_| self.shared.listener.is_waiting(self.id)) else {
            return Some(Errno::INTR);
        };
        // The kernel gives a process's signal to its first thread if it can. Only a thread that has one may restart.
        let shared = if status.process == self.caller.id_in_proc { status.pending_for_process } else { 0 };
        let has_signal = (status.pending_for_thread | shared) & !status.blocked != 0;
        // When a process stops, each of its threads is told to.
        (has_signal || self.caller.is_process_stopped(status.process)).then(|| Errno::from_raw_os_error(RESTART))
    }
}
