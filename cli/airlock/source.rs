//! Reads a file named on the command line, where `-` is standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use lane_guard_airlock::{Blocked, Reason};

pub fn is_stdin(file: &Path) -> bool {
    file == "-"
}

pub fn name(file: &Path) -> String {
    if is_stdin(file) { "standard input".to_owned() } else { file.display().to_string() }
}

/// `None` if there are more than `limit` bytes, which is found without reading them all.
pub fn read(file: &Path, limit: u64) -> Result<Option<Vec<u8>>, Blocked> {
    let mut bytes = Vec::with_capacity(8 << 10);
    let length = match is_stdin(file) {
        true => io::stdin().take(limit + 1).read_to_end(&mut bytes),
        false => File::open(file).and_then(|opened| opened.take(limit + 1).read_to_end(&mut bytes)),
    };
    let length = length.map_err(|error| Reason::Usage.because(format!("cannot read {}: {error}", name(file))))?;
    Ok((length as u64 <= limit).then_some(bytes))
}
