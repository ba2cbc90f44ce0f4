//! The descriptor at which trapped calls arrive, and through which they are answered.
#![expect(unsafe_code, reason = "the seccomp ioctls have no safe interface")]

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result, retry_on_intr};

const SYNC_WAKE_UP: libc::c_ulong = 1;

pub type Notification = seccomp_notif;

/// How a call ends.
pub enum Reply {
    Value(i64),
    /// The kernel makes the call, as the caller. Its arguments may have changed meanwhile, so this is only for a call
    /// that Landlock or the kernel's own checks would stop if they had, and for `connect`, which writes nothing.
    Continue,
}

pub struct Listener(OwnedFd);

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Listener {
        // Hands the processor straight from the caller to us and back. Before Linux 6.6 calls are only slower.
        // SAFETY: the argument is a plain number.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Listener(descriptor)
    }

    /// Waits for a call. `None` once no process is left that could make one.
    pub fn receive(&self) -> Option<Notification> {
        loop {
            match self.try_receive() {
                None if !self.state().contains(PollFlags::HUP) => {}
                received => return received,
            }
        }
    }

    /// The same, but also `None` if the caller was interrupted before we got to it.
    pub fn try_receive(&self) -> Option<Notification> {
        // SAFETY: it is all integers, and the kernel wants them zero.
        let mut notification: Notification = unsafe { std::mem::zeroed() };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification).is_ok().then_some(notification)
    }

    pub fn has_backlog(&self) -> bool {
        self.state().contains(PollFlags::IN)
    }

    /// False once the caller has been killed.
    pub fn is_waiting(&self, mut call: u64) -> bool {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut call).is_ok()
    }

    /// Gives the caller a copy of a descriptor: under the lowest free number, or in place of the given one.
    pub fn give(&self, call: u64, descriptor: BorrowedFd, number: Option<i32>, close_on_exec: bool) -> Result<i32> {
        let mut request = seccomp_notif_addfd {
            id: call,
            flags: number.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: descriptor.as_raw_fd() as u32,
            newfd: number.unwrap_or(0) as u32,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        retry_on_intr(|| self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request))
    }

    pub fn reply(&self, call: u64, reply: Result<Reply>) {
        let (val, error, flags) = match reply {
            Ok(Reply::Value(value)) => (value, 0, 0),
            Ok(Reply::Continue) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(error) => (0, -error.raw_os_error(), 0),
        };
        let mut response = seccomp_notif_resp { id: call, val, error, flags };
        // A caller that has been killed needs no answer. Any other would wait for ever.
        while self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response).is_err_and(|error| error != Errno::NOENT) {
            std::thread::yield_now();
        }
    }

    fn state(&self) -> PollFlags {
        let mut listener = [PollFd::new(&self.0, PollFlags::IN)];
        poll(&mut listener, Some(&Timespec::default())).map_or(PollFlags::empty(), |_| listener[0].revents())
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<i32> {
        // SAFETY: each use above passes the structure that its request reads or fills.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) })
    }
}

/// The result of a call into the C library.
pub fn checked<T: Default + PartialOrd>(result: T) -> Result<T> {
    if result < T::default() { Err(errno_of(&std::io::Error::last_os_error())) } else { Ok(result) }
}

pub fn errno_of(error: &std::io::Error) -> Errno {
    Errno::from_io_error(error).unwrap_or(Errno::IO)
}
