//! How times, audiences and tables of text are shown.

use std::time::Duration;

use jiff::Timestamp;
use lane_guard_grammar::format_duration;

use crate::terminal;

/// Rounded up, so that what is still open never shows as 0.
pub fn whole_seconds(duration: Duration) -> u64 {
    duration.as_millis().div_ceil(1000) as u64
}

pub fn time_left(remaining: Duration) -> String {
    format_duration(whole_seconds(remaining))
}

pub fn timestamp(milliseconds: u64) -> Timestamp {
    milliseconds.try_into().ok().and_then(|time| Timestamp::from_millisecond(time).ok()).unwrap_or(Timestamp::MAX)
}

/// In UTC, to the second.
pub fn expiry(now_ms: u64, remaining: Duration) -> String {
    format!("{:.0}", timestamp(now_ms.saturating_add(remaining.as_millis() as u64)))
}

pub fn audience(session: Option<&str>) -> String {
    session.map_or("everyone".to_owned(), |session| format!("session {session}"))
}

/// Rows with their columns aligned, safe for a terminal.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    /// One long cell must not push every row to the right.
    const WIDEST: usize = 48;
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST);
    let widths: [usize; N] = std::array::from_fn(width);
    let mut text = String::new();
    for row in rows {
        for (cell, width) in row.iter().zip(widths).filter(|(_, width)| *width > 0) {
            text += &terminal::line(cell);
            text.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.chars().count()) + 2));
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}
