//! Works out what a bash command line writes, without running it.
//!
//! [`syntax`] parses the line. [`run`] follows it as bash would, along every branch, with [`expand`] turning words
//! into text that has holes ([`symbolic_text`]) where it cannot be known. [`programs`] applies the table's command grammar to each
//! program, and [`languages`] looks into the small languages that some programs take as arguments.
#![forbid(unsafe_code)]

mod analyser;
mod analysis;
mod expand;
mod languages;
mod named_paths;
mod overlay;
mod programs;
mod quote;
mod run;
mod state;
mod symbolic_text;
mod syntax;
mod writes;
mod zsh;

use lane_guard_disk::{Disk, DiskError};
use lane_guard_table::{Table, TableError};

pub use analyser::analyse;
pub use analysis::{Analysis, ContainedBy, Program, Unknown, Write};
pub use languages::sed::files_read_by_sed;
pub use named_paths::named_paths;
pub use programs::{OPTIONS_WITH_VALUE, SUBCOMMANDS, mentions_administration};
pub use quote::{quote, quote_compactly, unescape};
pub use symbolic_text::{HOLE, file_name, has_hole, join_as_text};
pub use syntax::is_name;
pub use writes::last_link;

/// Names the command of an agent host that these words run, if it could unload the guard or act for the owner.
pub type HostCommand = fn(&[String]) -> Option<String>;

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
    /// Look into the scripts on disk that the line runs, and at what zsh would do. That is wasted where a fence will contain them.
    pub reads_scripts: bool,
    pub host_command: HostCommand,
}

#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    #[error("{0}")]
    Limit(&'static str),
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Disk(#[from] DiskError),
}

type Result<T> = std::result::Result<T, ShellError>;

/// Whether the text is whole bash by itself: nothing left open, and nothing closed that it did not open.
pub fn is_complete_syntax(script: &str) -> bool {
    !script.contains(HOLE)
        && syntax::parse(script).is_ok_and(|parsed| parsed.rejected.is_none() && !parsed.is_open_ended)
}
