//! Sizes as the policy writes them: `512KiB`, `200MiB`, `1GiB`.

const UNITS: [(&str, u64); 4] = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

/// The bytes, or what is wrong in words.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let amount = UNITS.iter().find_map(|(unit, size)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(*size));
    match amount {
        Some(0) => Err("a size must be more than zero".into()),
        Some(bytes) => Ok(bytes),
        None => Err(format!("`{text}` is not a size")),
    }
}

/// In the largest unit that divides it.
pub fn format_size(bytes: u64) -> String {
    let (unit, size) = UNITS.into_iter().find(|(_, size)| bytes.is_multiple_of(*size)).unwrap_or(("B", 1));
    format!("{}{unit}", bytes / size)
}
