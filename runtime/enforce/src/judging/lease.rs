//! How long something that was checked on the disk is taken to stay true.

use std::cell::Cell;
use std::time::{Duration, Instant};

const MAX_LENGTH: Duration = Duration::from_millis(250);

/// By default there is none, and everything is checked each time.
#[derive(Default)]
pub struct Lease {
    shortest: Option<Duration>,
    is_bounded: bool,
    until: Cell<Option<Instant>>,
}

impl Lease {
    pub fn new(shortest: Option<Duration>) -> Self {
        Lease { shortest, is_bounded: true, until: Cell::new(None) }
    }

    /// For a check that can take seconds.
    pub fn unbounded(shortest: Option<Duration>) -> Self {
        Lease { is_bounded: false, ..Lease::new(shortest) }
    }

    pub fn is_offered(&self) -> bool {
        self.shortest.is_some()
    }

    pub fn holds(&self) -> bool {
        self.until.get().is_some_and(|until| Instant::now() < until)
    }

    pub fn end(&self) {
        self.until.set(None);
    }

    /// Runs a check. If it succeeds the lease starts again, for thirty times as long as the check took.
    pub fn renew<T, E>(&self, check: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let Some(shortest) = self.shortest else { return check() };
        self.end();
        let start = Instant::now();
        let checked = check()?;
        let took = start.elapsed();
        let longest = if self.is_bounded { MAX_LENGTH } else { Duration::MAX };
        self.until.set(Some(start + took + (took * 30).min(longest).max(shortest)));
        Ok(checked)
    }
}
