//! How long something that was checked on the disk is taken to stay true.

use std::cell::Cell;
use std::time::{Duration, Instant};

const MAX_LENGTH: Duration = Duration::from_millis(250);

/// By default there is none, and everything is checked each time.
#[derive(Default)]
pub struct Lease {
    shortest: Option<Duration>,
    until: Cell<Option<Instant>>,
}

impl Lease {
    pub fn new(shortest: Option<Duration>) -> Self {
        Lease { shortest, until: Cell::new(None) }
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
        self.until.set(Some(start + took + (took * 30).min(MAX_LENGTH).max(shortest)));
        Ok(checked)
    }
}
