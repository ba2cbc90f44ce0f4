//! How times are shown. A moment is in UTC, as RFC 3339 writes it.

use std::time::Duration;

use jiff::Timestamp;
use lane_guard_grammar::format_duration;

fn timestamp(milliseconds: u64) -> Timestamp {
    milliseconds.try_into().ok().and_then(|time| Timestamp::from_millisecond(time).ok()).unwrap_or(Timestamp::MAX)
}

/// To the second.
pub fn utc(milliseconds: u64) -> String {
    format!("{:.0}", timestamp(milliseconds))
}

/// Always with three digits after the second, so that these sort as text.
pub fn exact_utc(milliseconds: u64) -> String {
    format!("{:.3}", timestamp(milliseconds))
}

pub fn expiry(now_ms: u64, remaining: Duration) -> String {
    utc(now_ms.saturating_add(remaining.as_millis() as u64))
}

/// Rounded up, so that what is still open never shows as 0.
pub fn whole_seconds(duration: Duration) -> u64 {
    duration.as_millis().div_ceil(1000) as u64
}

pub fn time_left(remaining: Duration) -> String {
    format_duration(whole_seconds(remaining))
}

/// The wall clock in milliseconds, that many seconds ago.
pub fn ago(seconds: u64) -> u64 {
    lane_guard_state::wall_ms().saturating_sub(seconds.saturating_mul(1000))
}
