//! Copies files without filling their holes.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;

/// The parts of a file that are no holes.
pub fn data_in(file: &File) -> io::Result<Vec<Range<u64>>> {
    let (metadata, mut parts, mut end) = (file.metadata()?, Vec::new(), 0);
    if metadata.blocks() * 512 >= metadata.len() {
        parts.push(0..metadata.len());
        return Ok(parts);
    }
    while end < metadata.len() {
        let start = match seek(file, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => break,
            start => start?,
        };
        end = seek(file, SeekFrom::Hole(start))?;
        parts.push(start..end);
    }
    Ok(parts)
}

/// `to` is empty. The kernel shares the blocks where the file system can.
pub fn copy_file(from: &File, mut to: &File) -> io::Result<()> {
    for part in data_in(from)? {
        seek(from, SeekFrom::Start(part.start))?;
        seek(to, SeekFrom::Start(part.start))?;
        io::copy(&mut from.take(part.end - part.start), &mut to)?;
    }
    to.set_len(from.metadata()?.len())
}
