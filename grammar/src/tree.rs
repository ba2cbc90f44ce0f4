//! The syntax tree. Its words are as written: the compiler says whether they mean anything.

use crate::{Span, Text};

#[derive(Clone, Debug, Default)]
pub struct Tree<'a> {
    pub settings: Vec<Property<'a>>,
    pub lanes: Vec<Lane<'a>>,
    pub exclusions: Vec<Text<'a>>,
    pub includes: Vec<Include<'a>>,
    pub read_only: Vec<ReadOnly<'a>>,
    pub commands: Vec<Command<'a>>,
    pub tools: Vec<Tool<'a>>,
    pub unfenced: Vec<Text<'a>>,
    pub gates: Vec<Gate<'a>>,
    pub routes: Vec<Route<'a>>,
    pub expectations: Vec<Expectation<'a>>,
}

/// A keyword and its values, such as `arm-max 10m` or `strict`.
#[derive(Clone, Debug)]
pub struct Property<'a> {
    pub key: Text<'a>,
    pub values: Vec<Text<'a>>,
}

#[derive(Clone, Debug)]
pub struct Lane<'a> {
    pub name: Text<'a>,
    pub paths: Vec<Text<'a>>,
    /// Those after the paths, then those in the block.
    pub properties: Vec<Property<'a>>,
}

#[derive(Clone, Debug)]
pub struct Include<'a> {
    pub paths: Vec<Text<'a>>,
    /// What follows `as`.
    pub prefix: Option<Text<'a>>,
}

/// Words joined by `|`.
pub type Alternatives<'a> = Vec<Text<'a>>;

#[derive(Clone, Debug, Default)]
pub struct ReadOnly<'a> {
    /// The program, then its subcommands.
    pub name: Vec<Alternatives<'a>>,
    pub except: Vec<Text<'a>>,
    pub overrides: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Command<'a> {
    /// The program, then its subcommands.
    pub name: Vec<Alternatives<'a>>,
    pub syntax: Vec<Text<'a>>,
    pub options: Vec<Options<'a>>,
    pub operands: Vec<Clause<'a>>,
    pub effects: Vec<Clause<'a>>,
    pub harmless: Vec<Clause<'a>>,
    pub modes: Vec<Vec<Text<'a>>>,
    pub overrides: bool,
}

/// A `flag`, `attached`, `value` or `pair` line.
#[derive(Clone, Debug)]
pub struct Options<'a> {
    pub arity: Text<'a>,
    /// The spellings of each option.
    pub options: Vec<Alternatives<'a>>,
    pub role: Option<Text<'a>>,
}

/// An `operands`, `effect` or `harmless` line.
#[derive(Clone, Debug, Default)]
pub struct Clause<'a> {
    pub roles: Vec<Text<'a>>,
    pub path: Option<Text<'a>>,
    pub when: Vec<Alternatives<'a>>,
    pub unless: Vec<Text<'a>>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Tool<'a> {
    pub names: Alternatives<'a>,
    /// Each a role with the parameters that have it.
    pub lines: Vec<Property<'a>>,
}

#[derive(Clone, Debug)]
pub struct Gate<'a> {
    pub name: Text<'a>,
    pub properties: Vec<Property<'a>>,
}

#[derive(Clone, Debug)]
pub struct Route<'a> {
    pub programs: Vec<Text<'a>>,
    pub gate: Text<'a>,
}

#[derive(Clone, Debug)]
pub enum Expectation<'a> {
    Closed(Text<'a>),
    Decision { verdict: Text<'a>, action: Text<'a>, subject: Text<'a>, directory: Option<Text<'a>> },
}
