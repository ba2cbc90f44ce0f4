//! A limit on requests in any one minute.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Rate {
    admitted: VecDeque<Instant>,
}

impl Rate {
    /// The error is the number of seconds to wait.
    pub fn admit(&mut self, now: Instant, per_minute: u32) -> Result<(), u64> {
        while self.admitted.pop_front_if(|oldest| now - *oldest >= WINDOW).is_some() {}
        match self.admitted.front() {
            Some(oldest) if self.admitted.len() >= per_minute as usize => {
                Err((WINDOW - (now - *oldest)).as_secs_f64().ceil() as u64)
            }
            _ => {
                self.admitted.push_back(now);
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_slides() {
        let (mut rate, start) = (Rate::default(), Instant::now());
        let answers =
            [0, 20_500, 30_000, 60_000, 61_000, 80_500].map(|ms| rate.admit(start + Duration::from_millis(ms), 2));
        assert_eq!(answers, [Ok(()), Ok(()), Err(30), Ok(()), Err(20), Ok(())]);
    }
}
