//! The command grammar: what a program reads, writes and runs, given its arguments.

use serde::{Deserialize, Serialize};

use crate::{Role, SourceLine};

/// Everything known of one program or subcommand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Command {
    /// The program and its subcommands, joined by single spaces: `git stash list`.
    pub name: String,
    /// Whether longer names start with this one. If so, the first operand may pick one.
    pub has_subcommands: bool,
    /// `read-only` rules. One that holds settles the matter, whatever the fields below say.
    pub read_only: Vec<ReadOnly>,
    pub syntax: Syntax,
    pub options: Vec<CommandOption>,
    /// The first that fits applies. If none does, the command is unknown.
    pub operands: Vec<Operands>,
    /// All that hold apply.
    pub effects: Vec<Effect>,
    /// If any holds (a dry run, say), operands and effects write and run nothing.
    pub harmless: Vec<Conditions>,
    pub line: SourceLine,
    /// Groups of options that undo each other: of each, only the last that is given counts. A record of its own.
    #[serde(skip)]
    pub modes: Vec<Vec<Condition>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReadOnly {
    /// Options that void the rule, in any spelling: bundled, abbreviated or with `=value`.
    pub except: Vec<String>,
    pub line: SourceLine,
}

/// How the arguments are spelled, where that differs from GNU `getopt_long`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Syntax {
    /// `ordered`: options end at the first operand.
    pub ordered: bool,
    /// `words`: `-name` is one option, never a bundle, and nothing is abbreviated.
    pub words: bool,
    /// `dashless`: a first argument without a dash is a bundle of letters, as in `tar xzf FILE`.
    pub dashless: bool,
    /// `numeric`: `-20` is a flag.
    pub numeric: bool,
    /// `loose`: an argument that is no known option is an operand, as in `chmod -x`.
    pub loose: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CommandOption {
    /// The spellings of one option. A name that ends in `=`, such as dd's `of=`, takes the rest of its word.
    pub names: Vec<String>,
    pub arity: Arity,
    /// What happens to the value; with [`Arity::Pair`], to the second.
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Arity {
    /// `flag`: no value.
    Flag,
    /// `attached`: an optional value, in the same word.
    Attached,
    /// `value`: one value, in the same word or the next.
    Value,
    /// `pair`: the next two words.
    Pair,
    /// `list`: one value in the same word, or else all the words up to the next option or `@`.
    List,
}

/// One shape that the operands may have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Operands {
    pub roles: Vec<Role>,
    /// The index of the role that takes any number of operands, or none.
    pub repeated: Option<u32>,
    pub conditions: Conditions,
}

/// Something the program does that no argument names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Effect {
    pub role: Role,
    /// Relative to the program's directory, or starting with `~/`. `.` unless given. See [`crate::path_pieces`].
    pub path: String,
    pub conditions: Conditions,
}

/// Holds when each `when` group has a member that is present, and no member of `unless` is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Conditions {
    pub when: Vec<Vec<Condition>>,
    pub unless: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// `-i`: the option with this name, in any of its spellings.
    Option(String),
    /// `--format=json`: that option with exactly this value.
    Value(String, String),
    /// `operands`: at least one operand.
    Operands,
}
