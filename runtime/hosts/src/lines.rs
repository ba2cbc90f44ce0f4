//! One answer for each line of input, until it ends.

use std::io::{self, BufRead, Read, Write};

use crate::{fail_closed, json};

/// The longest call, in bytes.
pub const MAX_CALL_LENGTH: usize = 64 << 20;
/// After a large call the buffer shrinks to this, so that the hook's memory stays flat.
const KEPT_CAPACITY: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
#[error("it is longer than {} MiB", MAX_CALL_LENGTH >> 20)]
pub struct TooLong;

/// Appends the answer to a line, as [`serve`] expects.
pub type Answerer<'a> = Box<dyn FnMut(Result<&[u8], TooLong>, &mut Vec<u8>) + 'a>;

/// [`serve`]s the hook's own input and output, with a denial for a call that panics or takes too long.
pub(crate) fn serve_standard_streams(mut answer: impl FnMut(Result<&[u8], TooLong>, &mut Vec<u8>)) -> io::Result<u8> {
    fail_closed::prepare(json::plain_denial(fail_closed::REASON).get().to_owned() + "\n", 2);
    serve(io::stdin().lock(), io::stdout().lock(), |line, reply| fail_closed::in_time(|| answer(line, reply)))?;
    Ok(0)
}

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
