//! What the hook's two hand-parsed command lines share.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// The name and the attached value of `--name=value`.
pub fn split(argument: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = argument.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}
