//! The process that has started this one.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

/// Each word ends in a NUL. The parent's id comes from `/proc`, which may be another pid namespace's.
pub fn command_line() -> io::Result<Vec<u8>> {
    let status = String::from_utf8_lossy(&fs::read("/proc/self/status")?).into_owned();
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap_or_default().trim();
    fs::read(["/proc/", parent, "/cmdline"].concat())
}

/// The name that it was started by.
pub fn program() -> io::Result<OsString> {
    let arguments = command_line()?;
    let name = arguments.split(|&byte| byte == 0).next().unwrap_or_default();
    Ok(OsStr::from_bytes(name.strip_prefix(b"-").unwrap_or(name)).into())
}
