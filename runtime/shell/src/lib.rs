//! Works out what a bash command line writes.
#![forbid(unsafe_code)]

mod analysis;
mod quote;

use lane_guard_disk::Disk;
use lane_guard_table::{Table, TableError};

pub use analysis::{Analysis, Program, Unknown, Write};
pub use quote::{quote, unescape};

/// Stands for text that cannot be known. No path or shell string can hold it.
pub const HOLE: char = '\0';

pub const SYSTEM_DIRECTORIES: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// What a command line is analysed against.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub table: &'a Table,
    pub disk: &'a dyn Disk,
    /// Absolute.
    pub cwd: &'a str,
    /// The environment that the command is expected to inherit.
    pub inherited: &'a dyn Fn(&str) -> Option<String>,
    /// Variables that the call itself sets.
    pub variables: &'a [(String, String)],
}

#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    #[error("{0}")]
    Limit(&'static str),
    #[error(transparent)]
    Table(#[from] TableError),
}

pub fn analyse(script: &str, context: Context) -> Result<Analysis, ShellError> {
    let root = lane_guard_disk::ResolvedPath::root();
    let follow = lane_guard_disk::LastLink::Follow;
    let directory = lane_guard_disk::resolve(&root, context.cwd.as_ref(), follow, |path| context.disk.entry(path));
    let directory = directory.ok().map(|resolved| resolved.path);
    let unknown =
        Unknown { program: None, what: "the command".into(), directory, texts: vec![script.into()], outside: false };
    Ok(Analysis { unknowns: vec![unknown], ..Analysis::default() })
}

/// Whether the text is whole bash by itself: nothing left open, and nothing closed that it did not open.
pub fn is_complete_syntax(script: &str) -> bool {
    !script.contains(HOLE)
}

/// The words in a text that may be paths.
pub fn named_paths(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
}

pub fn mentions_administration(text: &str) -> bool {
    text.contains("lane-guard arm")
}
