//! The syntax tree, with only the distinctions that matter for what a line writes.

use std::cell::OnceCell;
use std::rc::Rc;

pub type Script = Vec<Statement>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug, PartialEq, Eq)]
pub struct Statement {
    pub first: Pipeline,
    pub rest: Vec<(Connector, Pipeline)>,
    pub in_background: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    And,
    Or,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Pipeline {
    pub is_negated: bool,
    pub commands: Vec<Command>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Command {
    pub form: Form,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Form {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Subshell(Script),
    Group(Script),
    If {
        branches: Vec<(Script, Script)>,
        otherwise: Script,
    },
    While {
        condition: Script,
        is_until: bool,
        body: Script,
    },
    /// Also `select`. Without words it takes the positional parameters.
    For {
        name: String,
        words: Option<Vec<Word>>,
        body: Script,
    },
    CountedFor {
        header: Word,
        body: Script,
    },
    Case {
        subject: Word,
        arms: Vec<Arm>,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
    /// `[[ … ]]` and `(( … ))`: words that are expanded for a status.
    Test(Vec<Word>),
    Coprocess(Box<Command>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: Script,
    /// It ends in `;&` or `;;&`, so later arms can run after it.
    pub goes_on: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Assignment {
    pub name: String,
    pub subscript: Option<Word>,
    pub appends: bool,
    pub value: Word,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Redirect {
    /// `None` for `{name}>`, which opens a descriptor of bash's choosing.
    pub descriptor: Option<u32>,
    pub flow: Flow,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Flow {
    Read(Word),
    Write(Word),
    Append(Word),
    ReadWrite(Word),
    /// `>&`, whose word is a descriptor, or else a file to write.
    DuplicateOutput(Word),
    DuplicateInput(Word),
    HereString(Word),
    /// Filled in when the line ends.
    HereDocument(Rc<OnceCell<Word>>),
}

pub type Word = Vec<Part>;

#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    /// Text in which braces, tildes and globs are special.
    Bare(String),
    Quoted(String),
    Parameter {
        parameter: Box<Parameter>,
        is_quoted: bool,
    },
    Substitution {
        script: Script,
        is_quoted: bool,
    },
    /// `<(…)` and `>(…)`.
    Process(Script),
    Arithmetic(Word),
    /// The `(…)` of `name=(…)`.
    Array(Vec<Word>),
    /// Code that bash parses only when it gets there, and that we could not.
    Unparsed(String),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub subscript: Option<Word>,
    pub operation: Operation,
    pub is_braced: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Operation {
    None,
    Length,
    /// `-`, `=`, `?` or `+`, after a colon if an empty value counts as unset.
    Fallback {
        sign: u8,
        or_empty: bool,
        word: Word,
    },
    /// `#`, `##`, `%` and `%%`.
    Trim {
        from_end: bool,
        is_longest: bool,
        pattern: Word,
    },
    Replace {
        all: bool,
        pattern: Word,
        replacement: Word,
    },
    /// Any other, with what is left in the braces.
    Other(Word),
}

/// The text of a word that is one piece with no quotes or expansions.
pub fn bare(word: &[Part]) -> Option<&str> {
    if let [Part::Bare(text)] = word { Some(text) } else { None }
}
