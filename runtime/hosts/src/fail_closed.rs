//! What the hook says when it panics or overruns. Hosts let a call through after most failures of a hook,
//! so both end in a denial and an exit. An alarm costs less than a thread.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub const REASON: &str = "lane-guard: this call is refused because deciding on it failed or took too long.";
/// Shorter than the time that any host is told to wait.
const SECONDS: u32 = 6;

/// Calls that start this soon after the alarm was set share it, which saves each a system call.
const SHARED_FOR: Duration = Duration::from_millis(100);

static IS_WORKING: AtomicBool = AtomicBool::new(false);
static DENIAL: OnceLock<(String, i32)> = OnceLock::new();

/// The alarm is never cancelled. Between calls it interrupts only a read or a write, which then goes on.
extern "C" fn on_alarm(_signal: libc::c_int) {
    if IS_WORKING.load(Ordering::SeqCst) {
        deny_and_exit()
    }
}

fn deny_and_exit() {
    let (output, status) = DENIAL.get().map_or(("", 2), |(output, status)| (output, *status));
    let _ = rustix::io::write(rustix::stdio::stdout(), output.as_bytes());
    for text in [REASON, "\n"] {
        let _ = rustix::io::write(rustix::stdio::stderr(), text.as_bytes());
    }
    // SAFETY: `_exit` may be called from a signal handler.
    unsafe { libc::_exit(status) }
}

/// From now on a panic prints `output`, puts [`REASON`] on standard error, and exits with `status`.
pub fn exit_on_panic(output: String, status: u8) {
    DENIAL.get_or_init(|| (output, status.into()));
    std::panic::set_hook(Box::new(|panic| {
        // The message could quote the call, which may be secret.
        let _ = panic.location().map(|place| writeln!(std::io::stderr(), "lane-guard: panic at {place}"));
        deny_and_exit()
    }));
}

/// The same for an overrun too. Not for a process that will become a command, which inherits an ignored signal.
pub fn prepare(output: String, status: u8) {
    exit_on_panic(output, status);
    // SAFETY: the handler only reads values that are already set, writes and exits.
    unsafe { libc::signal(libc::SIGALRM, on_alarm as *const () as libc::sighandler_t) };
    // A host that has stopped reading one stream must still get the exit status, not a signal.
    // SAFETY: this installs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// Does the work, unless that takes too long.
pub fn in_time<T>(work: impl FnOnce() -> T) -> T {
    thread_local!(static ALARM_SET: Cell<Option<Instant>> = const { Cell::new(None) });
    if ALARM_SET.get().is_none_or(|set| set.elapsed() > SHARED_FOR) {
        ALARM_SET.set(Some(Instant::now()));
        // SAFETY: `alarm` has no preconditions.
        unsafe { libc::alarm(SECONDS) };
    }
    IS_WORKING.store(true, Ordering::SeqCst);
    let result = work();
    IS_WORKING.store(false, Ordering::SeqCst);
    result
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn an_alarm_between_calls_does_nothing_and_one_during_a_call_denies() {
        const IS_CHILD: &str = "LANE_GUARD_TEST_ALARMS";
        if std::env::var_os(IS_CHILD).is_some() {
            // SAFETY: `raise` has no preconditions, and returns after the handler.
            let ring = || unsafe { libc::raise(libc::SIGALRM) };
            prepare("the denial\n".into(), 42);
            in_time(|| ());
            ring();
            println!("still running");
            in_time(ring);
            return;
        }
        let mut this_test = Command::new(std::env::current_exe().unwrap());
        let output = this_test.args(["an_alarm_between_calls", "--nocapture"]).env(IS_CHILD, "1").output().unwrap();
        assert_eq!(output.status.code(), Some(42));
        assert!(output.stdout.ends_with(b"still running\nthe denial\n"));
    }

    #[test]
    fn a_panic_is_a_denial() {
        const IS_CHILD: &str = "LANE_GUARD_TEST_PANICS";
        if std::env::var_os(IS_CHILD).is_some() {
            prepare("the denial\n".into(), 42);
            in_time(|| panic!("a secret"));
        }
        let mut this_test = Command::new(std::env::current_exe().unwrap());
        let output = this_test.args(["a_panic_is_a_denial", "--nocapture"]).env(IS_CHILD, "1").output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(42));
        assert!(stdout.ends_with("the denial\n"), "{stdout}");
        assert!(stderr.contains(REASON) && !stderr.contains("a secret"), "{stderr}");
    }
}
