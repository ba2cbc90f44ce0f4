//! A recogniser for bash, as `bash -c` reads it: no aliases, no history and no extended globs.
//!
//! It is our own because rable's tree can leave out commands that bash runs, with nothing in the tree to show
//! it. `tests/differential.rs` has the cases.

mod compound;
mod condition;
mod cursor;
mod expansions;
mod heredoc;
mod lists;
mod simple;
mod tree;
mod words;

pub use tree::*;

use cursor::{Parser, Stop};

use crate::ShellError;

pub const MAX_SCRIPT_LENGTH: usize = 16 << 20;

pub struct Parsed<'a> {
    /// The statements before any error. Bash, too, runs the lines before one.
    pub script: Script,
    /// The text from the statement that has a syntax error.
    pub rejected: Option<&'a str>,
    /// It ends inside a here-document or after a backslash, so it would swallow what was appended to it.
    pub is_open_ended: bool,
}

pub fn parse(text: &str) -> Result<Parsed<'_>, ShellError> {
    if text.len() > MAX_SCRIPT_LENGTH {
        return Err(ShellError::Limit("the command is longer than 16 MiB"));
    }
    let mut parser = Parser::new(text);
    let mut script = Script::new();
    let rejected = match parser.whole(&mut script) {
        Ok(()) => None,
        Err(Stop::Syntax) => Some(&text[parser.statement_start..]),
        Err(Stop::Limit(limit)) => return Err(ShellError::Limit(limit)),
    };
    Ok(Parsed { script, rejected, is_open_ended: parser.is_open_ended })
}

pub fn is_name(text: &str) -> bool {
    text.bytes().next().is_some_and(|first| !first.is_ascii_digit()) && text.bytes().all(is_name_byte)
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
