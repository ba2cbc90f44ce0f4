//! The lane-guard policy language: parser, syntax tree, formatter and standard command grammar.
#![forbid(unsafe_code)]

mod duration;
mod error;
mod format;
mod keywords;
mod limits;
mod parser;
mod size;
mod standard;
mod suggestion;
mod text;
mod tokens;
pub mod tree;

pub use duration::{DurationError, format_duration, parse_duration};
pub use error::SyntaxError;
pub use format::format;
pub use keywords::{Block, Keyword};
pub use limits::past_limit;
pub use parser::parse;
pub use size::{format_size, parse_size};
pub use standard::STANDARD_GRAMMAR;
pub use suggestion::{did_you_mean, nearest, one_of};
pub use text::{Span, Text, line_ending, quote};
pub use tokens::{Token, TokenKind, tokens};
