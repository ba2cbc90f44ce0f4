//! The threads that receive calls.
//!
//! The kernel wakes every waiting thread for each call, so one alone is quickest. While calls are flowing the main
//! thread looks in now and then, and adds a worker if they are queueing or if all are held up. A worker that has been
//! needless for a while steps back.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::SyncSender;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};

use super::calls::{Server, Shared};
use super::processes::give_memory_back;
use crate::best_effort;

/// How long a call can wait behind one that is held up, at most twice over.
const TICK: Duration = Duration::from_millis(2);
const STACK_BYTES: usize = 1 << 20;
/// For calls that are only slow. Those that are held up get a worker each.
const MAX_FOR_BACKLOG: usize = 8;
/// After so many calls in a row with another worker idle, this one steps back.
const NEEDLESS_CALLS: u32 = 32;
/// Workers that have stepped back keep what their judges have learnt, up to this many.
const MAX_PARKED: usize = 3;

pub struct Workers {
    pub shared: Shared,
    /// Becomes readable when calls flow again after [`Workers::look_in`] has said that there is nothing to watch.
    pub alarm: OwnedFd,
    is_watched: AtomicBool,
    receiving: AtomicUsize,
    working: AtomicUsize,
    calls: AtomicU64,
    calls_at_last_look: AtomicU64,
    parked: Mutex<Parked>,
    unparked: Condvar,
}

#[derive(Default)]
struct Parked {
    waiting: usize,
    called_back: usize,
}

impl Workers {
    /// Starts the first, which makes what they share. It sends itself, or why it cannot work.
    pub fn start(
        prepare: impl FnOnce() -> io::Result<Shared> + Send + 'static,
        started: SyncSender<io::Result<&'static Workers>>,
    ) -> io::Result<()> {
        let first = move || {
            let workers = prepare().and_then(Workers::new);
            let working = workers.as_ref().map(|workers| *workers).map_err(drop);
            best_effort(started.send(workers));
            best_effort(working.map(Workers::work));
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(first).map(drop)
    }

    fn new(shared: Shared) -> io::Result<&'static Workers> {
        Ok(Box::leak(Box::new(Workers {
            shared,
            alarm: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            is_watched: AtomicBool::new(false),
            receiving: AtomicUsize::new(1),
            working: AtomicUsize::new(0),
            calls: AtomicU64::new(0),
            calls_at_last_look: AtomicU64::new(0),
            parked: Mutex::default(),
            unparked: Condvar::new(),
        })))
    }

    /// Adds a worker if one is needed. Gives the time until the next look, or `None` to wait for the alarm.
    pub fn look_in(&'static self, was_alarmed: bool) -> Option<Duration> {
        if was_alarmed {
            best_effort(rustix::io::read(&self.alarm, &mut [0; 8]));
            self.calls_at_last_look.store(self.calls.load(SeqCst), SeqCst);
            return Some(TICK);
        }
        let calls = self.calls.load(SeqCst);
        let is_still = self.calls_at_last_look.swap(calls, SeqCst) == calls;
        if self.receiving.load(SeqCst) == 0 {
            if is_still || self.working.load(SeqCst) < MAX_FOR_BACKLOG && self.shared.listener.has_backlog() {
                // If there can be no more threads, the next look tries again.
                best_effort(self.add());
            }
        } else if is_still {
            self.is_watched.store(false, SeqCst);
            // A call that came just now has not raised the alarm.
            if self.calls.load(SeqCst) == calls {
                return None;
            }
        }
        Some(TICK)
    }

    fn add(&'static self) -> io::Result<()> {
        self.receiving.fetch_add(1, SeqCst);
        let mut parked = self.parked.lock().unwrap_or_else(PoisonError::into_inner);
        if parked.waiting > parked.called_back {
            parked.called_back += 1;
            self.unparked.notify_one();
            return Ok(());
        }
        let started = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| self.work());
        started.map(drop).inspect_err(|_| _ = self.receiving.fetch_sub(1, SeqCst))
    }

    fn work(&'static self) {
        let (mut server, mut needless) = (None, 0);
        while let Some(notification) = self.shared.listener.receive() {
            self.calls.fetch_add(1, SeqCst);
            self.receiving.fetch_sub(1, SeqCst);
            self.working.fetch_add(1, SeqCst);
            if !self.is_watched.load(SeqCst) && !self.is_watched.swap(true, SeqCst) {
                best_effort(rustix::io::write(&self.alarm, &1u64.to_ne_bytes()));
            }
            let serve = || server.get_or_insert_with(|| Server::new(&self.shared)).serve(&notification);
            // A worker that died alone would leave its caller waiting. Without a supervisor, every write fails.
            let reply =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(serve)).unwrap_or_else(|_| std::process::abort());
            self.working.fetch_sub(1, SeqCst);

            // The answer hands the processor to the caller, whose next call must not look like a queue.
            let idle = self.receiving.load(SeqCst);
            needless = if idle == 0 { 0 } else { needless + 1 };
            let stays = needless < NEEDLESS_CALLS && idle < MAX_PARKED;
            self.receiving.fetch_add(stays.into(), SeqCst);
            self.shared.listener.reply(notification.id, reply);
            if !stays {
                if !self.park() {
                    drop(server);
                    return give_memory_back();
                }
                needless = 0;
            }
        }
    }

    /// Waits until [`Workers::add`] calls this worker back. False if enough are waiting already.
    fn park(&self) -> bool {
        let mut parked = self.parked.lock().unwrap_or_else(PoisonError::into_inner);
        if parked.waiting == MAX_PARKED {
            return false;
        }
        parked.waiting += 1;
        let woken = self.unparked.wait_while(parked, |parked| parked.called_back == 0);
        parked = woken.unwrap_or_else(PoisonError::into_inner);
        (parked.waiting, parked.called_back) = (parked.waiting - 1, parked.called_back - 1);
        true
    }
}
