//! One answer for each line of input, until it ends.

use std::io::{self, BufRead, Read, Write};

/// The longest call, in bytes.
pub const MAX_CALL_LENGTH: usize = 64 << 20;
/// After a large call the buffer shrinks to this, so that the hook's memory stays flat.
const KEPT_CAPACITY: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
#[error("it is longer than {} MiB", MAX_CALL_LENGTH >> 20)]
pub struct TooLong;

/// `answer` appends its reply to the buffer, without a line end.
pub fn serve(
    mut input: impl BufRead,
    mut output: impl Write,
    mut answer: impl FnMut(Result<&[u8], TooLong>, &mut Vec<u8>),
) -> io::Result<()> {
    let (mut line, mut reply) = (Vec::new(), Vec::with_capacity(1024));
    while input.by_ref().take(MAX_CALL_LENGTH as u64 + 1).read_until(b'\n', &mut line)? > 0 {
        if line.len() > MAX_CALL_LENGTH && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            answer(Err(TooLong), &mut reply);
        } else {
            answer(Ok(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)), &mut reply);
        }
        reply.push(b'\n');
        output.write_all(&reply)?;
        output.flush()?;
        for buffer in [&mut line, &mut reply] {
            buffer.clear();
            buffer.shrink_to(KEPT_CAPACITY);
        }
    }
    Ok(())
}
