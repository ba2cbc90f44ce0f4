//! From text to a shell word, and from escapes to text.

use std::borrow::Cow;

use crate::symbolic_text::ANYTHING;

/// A word that any POSIX shell reads as exactly this text.
pub fn quote(text: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'+' | b':' | b',' | b'.' | b'/' | b'@')
    };
    if !text.is_empty() && text.bytes().all(is_plain) {
        return text.into();
    }
    // Codex applies its rules to a line with `'"'"'` in it, but not to one with `'\''`.
    ["'", &text.replace('\'', r#"'"'"'"#), "'"].concat().into()
}

/// As [`quote`], for bash alone. Linux limits an argument to 128 KiB, so in long text a quote costs one byte, not four.
pub fn quote_compactly(text: &str) -> Cow<'_, str> {
    const LONG: usize = 16 << 10;
    let count = |byte| memchr::memchr_iter(byte, text.as_bytes()).count();
    if text.len() < LONG || count(b'\\') >= count(b'\'') * 3 {
        return quote(text);
    }
    format!("$'{}'", text.replace('\\', r"\\").replace('\'', r"\'")).into()
}

/// Decodes C-style backslash escapes, as in `$'…'`. The result ends at a NUL, and bytes that are not UTF-8 are holes.
pub fn unescape(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let number = |skip: usize, radix: u32, most: usize| {
            let digits = escape[skip..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
            u32::from_str_radix(&escape[skip..skip + digits], radix).ok().map(|value| (value, skip + digits))
        };
        let first = escape.bytes().next().unwrap_or_default();
        let named = b"abeEfnrtv\\'\"?".iter().position(|&name| name == first);
        let decoded = match first {
            b'0'..=b'7' => number(0, 8, 3),
            b'x' => number(1, 16, 2),
            b'u' => number(1, 16, 4),
            b'U' => number(1, 16, 8),
            b'c' => escape.as_bytes().get(1).copied().filter(u8::is_ascii).map(|letter| (u32::from(letter & 0x1f), 2)),
            _ => named.map(|index| (b"\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\"?"[index].into(), 1)),
        };
        let (value, length) = decoded.unwrap_or((b'\\'.into(), 0));
        match char::from_u32(value).filter(|_| matches!(first, b'u' | b'U')) {
            Some(character) if value != 0 => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            _ if value as u8 == 0 => return lossy(&bytes),
            _ => bytes.push(value as u8),
        }
        rest = &escape[length..];
    }
    bytes.extend_from_slice(rest.as_bytes());
    lossy(&bytes)
}

/// The bytes as text, with a hole for each run that is not UTF-8.
pub fn lossy(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let pieces =
        bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), if chunk.invalid().is_empty() { "" } else { ANYTHING }]);
    pieces.collect()
}
