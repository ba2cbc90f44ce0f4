//! Durations as the policy and the command line write them: `90s`, `15m`, `1h30m`, `7d`.

const UNITS: [(char, u64); 4] = [('d', 24 * 60 * 60), ('h', 60 * 60), ('m', 60), ('s', 1)];
/// Ten years: far enough, and far from any overflow.
const MAX_LENGTH: u64 = 3650 * UNITS[0].1;

/// What is wrong with a duration, in words.
#[derive(Debug, PartialEq, Eq)]
pub enum DurationError {
    Malformed(String),
    OutOfRange(String),
}

impl From<DurationError> for String {
    fn from((DurationError::Malformed(cause) | DurationError::OutOfRange(cause)): DurationError) -> String {
        cause
    }
}

/// The seconds.
pub fn parse_duration(text: &str) -> Result<u64, DurationError> {
    let mut seconds = 0u64;
    for part in text.split_inclusive(|character: char| !character.is_ascii_digit()) {
        let amount =
            UNITS.iter().find_map(|(unit, size)| Some((part.strip_suffix(*unit)?.parse::<u64>().ok()?, *size)));
        let Some((count, size)) = amount else {
            return Err(DurationError::Malformed(match text.bytes().all(|byte| byte.is_ascii_digit()) {
                true => format!("the duration `{text}` has no unit"),
                false => format!("`{text}` is not a duration"),
            }));
        };
        seconds = seconds.saturating_add(count.saturating_mul(size));
    }
    match seconds {
        0 => Err(DurationError::OutOfRange("a duration must be at least one second".into())),
        1..=MAX_LENGTH => Ok(seconds),
        _ => Err(DurationError::OutOfRange(format!("a duration can be at most {}", format_duration(MAX_LENGTH)))),
    }
}

pub fn format_duration(mut seconds: u64) -> String {
    let mut text = String::new();
    for (unit, size) in UNITS {
        if seconds >= size || unit == 's' && text.is_empty() {
            text += &format!("{}{unit}", seconds / size);
            seconds %= size;
        }
    }
    text
}
