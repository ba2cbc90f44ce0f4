//! A size or a duration that is accepted is written in a form that means the same.

use lane_guard_grammar::{format_duration, format_size, parse_duration, parse_size, past_limit};

use crate::seeds_of;

pub fn run(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    assert!(past_limit(text).is_none() || text.len() > 1_000_000, "a short policy is past a limit");
    let size = parse_size(text).map(|bytes| assert_eq!(parse_size(&format_size(bytes)), Ok(bytes)));
    let duration =
        parse_duration(text).map(|seconds| assert_eq!(parse_duration(&format_duration(seconds)).ok(), Some(seconds)));
    size.is_ok() || duration.is_ok()
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&["512KiB", "2048MiB", "16777215TiB", "1d2h30m5s", "90m", "a \"b\\\"\" # c\r\n"])
}
