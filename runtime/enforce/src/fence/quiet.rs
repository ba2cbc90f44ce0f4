//! Which refusals are worth telling. Programs that only read also try to write caches, and shrug off a failure.
//! This decides no verdict: all of these are refused all the same.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::Path;

use lane_guard_disk::locations::HOOK_NAME;
use lane_guard_disk::no_follow;
use lane_guard_fence::live::Operation;

use super::live_judge::path_in;
use super::preflight::git_command_index;

/// Their programs work as well without.
const IDLE_CACHES: [&str; 3] = ["__pycache__", ".pytest_cache", "pytest-cache-files-"];
/// Their programs may give up without.
const NEEDED_CACHES: [&str; 5] = [".mypy_cache", ".ruff_cache", ".hypothesis", ".eslintcache", ".rubocop_cache"];
/// They refresh the index if they can lock it.
const GIT_READERS: [&[u8]; 3] = [b"status", b"diff", b"describe"];

#[derive(Clone, Copy, PartialEq)]
pub enum ReportLevel {
    Quiet,
    /// Told only if the command fails.
    Doubtful,
    Told,
}

pub fn report_level(thread: u32, operation: Operation, state: &Path) -> ReportLevel {
    let Some(path) = path_in(operation) else { return ReportLevel::Told };
    let is_in = |starts: &[&str]| {
        path.iter().any(|name| starts.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())))
    };
    match operation {
        // A hook inside the fence finds its own state closed.
        _ if path.starts_with(state) && runs(thread, HOOK_NAME) => ReportLevel::Quiet,
        Operation::Create { .. } if is_in(&IDLE_CACHES) => ReportLevel::Quiet,
        Operation::Create { .. } if path.ends_with("index.lock") && is_git_reading(thread) => ReportLevel::Quiet,
        Operation::Create { .. } | Operation::Write { .. } if is_in(&NEEDED_CACHES) => ReportLevel::Doubtful,
        // `git clone` links objects if it can, and else copies them.
        Operation::Link(_) if path.iter().any(|name| name == "objects") => ReportLevel::Quiet,
        // git touches an object that it has already, and if it cannot, goes on as for a new one.
        Operation::SetAttribute(_) if path.iter().any(|name| name == "objects") => ReportLevel::Doubtful,
        // SQLite opens each database for writing first.
        Operation::Write { may_only_read: true, .. } if is_sqlite(path) => ReportLevel::Doubtful,
        _ => ReportLevel::Told,
    }
}

fn runs(thread: u32, program: &str) -> bool {
    fs::read_link(format!("/proc/{thread}/exe")).is_ok_and(|path| path.file_name() == Some(OsStr::new(program)))
}

fn is_git_reading(thread: u32) -> bool {
    let Ok(line) = fs::read(format!("/proc/{thread}/cmdline")) else { return false };
    let words: Vec<&[u8]> = line.split(|&byte| byte == 0).collect();
    git_command_index(&words).is_some_and(|index| GIT_READERS.contains(&words[index]))
}

/// A database, or the log or index that SQLite keeps beside one.
fn is_sqlite(path: &Path) -> bool {
    const START: [u8; 16] = *b"SQLite format 3\0";
    let mut start = [0; START.len()];
    let file = no_follow().read(true).open(path);
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b"-wal")
        || name.ends_with(b"-shm")
        || file.and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == START
}
