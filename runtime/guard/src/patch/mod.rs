//! The paths that a patch writes: an `apply_patch` envelope, a unified diff or a git diff.

mod diff;
mod envelope;

use crate::Target;

const MAX_TARGETS: usize = 100_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    #[error("the patch names no file")]
    NoFile,
    #[error("the patch names more than {MAX_TARGETS} files")]
    TooManyFiles,
    #[error("line {0} of the patch names a file in a way that cannot be read")]
    BadName(usize),
}

/// Every path that a host could take from this patch. Where hosts read a header differently, all readings count.
pub fn targets(input: &str) -> Result<Vec<Target<'_>>, PatchError> {
    let mut reader = Reader { has_returns: input.contains('\r'), ..Reader::default() };
    let mut lines = input.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line)).zip(1..).peekable();
    while let Some((line, number)) = lines.next() {
        let next = lines.peek().map_or("", |(next, _)| next);
        reader
            .envelope_header(line, lines.clone().map(|(line, _)| line))
            .or_else(|| reader.diff_line(line, next))
            .unwrap_or(Ok(()))
            .map_err(|BadName| PatchError::BadName(number))?;
        if reader.targets.len() > MAX_TARGETS {
            return Err(PatchError::TooManyFiles);
        }
    }
    reader.targets.dedup();
    if reader.targets.is_empty() { Err(PatchError::NoFile) } else { Ok(reader.targets) }
}

struct BadName;

#[derive(Default)]
struct Reader<'a> {
    targets: Vec<Target<'a>>,
    /// The file that a `Move to` would move.
    updated: Option<&'a str>,
    /// Between an envelope's header and its end, `---` and `+++` lines are contents.
    in_envelope: bool,
    /// Hosts differ in whether those reach the file.
    has_returns: bool,
    /// How many old and new lines the current hunk of a diff still has.
    hunk: (usize, usize),
}
