//! The limits on a policy's size, which bound the memory that reading it takes.

use crate::{Span, SyntaxError};

const MAX_LINES: usize = 1_000_000;
/// Punctuation counts too.
const MAX_WORDS: usize = 1_000_000;
const MAX_WORD_BYTES: usize = 16 << 20;

/// The first limit that the text is past, found in one pass that keeps nothing.
pub fn past_limit(source: &str) -> Option<SyntaxError> {
    let bytes = source.as_bytes();
    let (mut at, mut lines, mut words, mut word_bytes) = (0, 0, 0, 0);
    let run = |from: usize, ends: &[u8]| from + bytes[from..].iter().take_while(|byte| !ends.contains(byte)).count();
    while at < bytes.len() {
        let start = at;
        at = match bytes[at] {
            b'#' => run(at, b"\r\n"),
            b'"' => end_of_string(bytes, at + 1),
            b'\r' if bytes.get(at + 1) == Some(&b'\n') => at + 2,
            _ => run(at, b" \t\r\n\"#{};,|").max(at + 1),
        };
        match bytes[start] {
            b' ' | b'\t' | b'#' => continue,
            b'\r' | b'\n' => lines += 1,
            _ => (words, word_bytes) = (words + 1, word_bytes + at - start),
        }
        let limit = match () {
            () if lines > MAX_LINES => format!("{MAX_LINES} lines"),
            () if words > MAX_WORDS => format!("{MAX_WORDS} words"),
            () if word_bytes > MAX_WORD_BYTES => format!("{} MiB outside comments", MAX_WORD_BYTES >> 20),
            () => continue,
        };
        let (message, span) = (format!("a policy can have at most {limit}"), Span { start, end: start });
        return Some(SyntaxError { message, span, help: "make it shorter: one glob can stand for many paths".into() });
    }
    None
}

fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    loop {
        match bytes[at..] {
            [b'\\', b'"' | b'\\', ..] => at += 2,
            [b'"', ..] => return at + 1,
            [] | [b'\r' | b'\n', ..] => return at,
            _ => at += 1,
        }
    }
}
