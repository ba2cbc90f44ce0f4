//! One way that the shell may stand at some point in a line.

use std::collections::BTreeMap;
use std::rc::Rc;

use lane_guard_disk::ResolvedPath;

use crate::overlay::Overlay;
use crate::symbolic_text::{self, ANYTHING};
use crate::syntax::Command;

/// Past this many, states are widened into one.
const MAX_STATES: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub struct Directory {
    /// As `$PWD` has it, through symlinks.
    pub logical: String,
    /// If the directory is not known, the last one that was.
    pub physical: ResolvedPath,
    pub is_known: bool,
}

impl Directory {
    pub fn lost(&self) -> Rc<Directory> {
        Rc::new(Directory { logical: ANYTHING.into(), physical: self.physical.clone(), is_known: false })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// One for a scalar, none if it is unset.
    pub values: Vec<Rc<str>>,
    pub is_exported: bool,
    /// It has an attribute that changes or refuses what is assigned to it.
    pub is_opaque: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Function {
    pub body: Rc<Command>,
    pub is_exported: bool,
}

/// What a subshell cannot change for its parent.
#[derive(Clone, PartialEq, Eq)]
pub struct Shell {
    pub directory: Rc<Directory>,
    pub directory_stack: Vec<Rc<Directory>>,
    pub variables: Rc<BTreeMap<String, Variable>>,
    /// What the running function's `local`s hide.
    pub hidden: Vec<(String, Option<Variable>)>,
    /// `$0`, then `$1` and on.
    pub positional: Rc<[Rc<str>]>,
    pub functions: Rc<BTreeMap<String, Function>>,
    pub traps: Vec<Rc<str>>,
    pub options: Options,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Options {
    pub errexit: bool,
    pub allexport: bool,
    pub dotglob: bool,
    pub globstar: bool,
    pub nocaseglob: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success,
    Failure,
    Either,
    Probably { succeeds: bool },
}

impl Status {
    pub fn negated(self) -> Status {
        match self {
            Status::Success => Status::Failure,
            Status::Failure => Status::Success,
            Status::Either => Status::Either,
            Status::Probably { succeeds } => Status::Probably { succeeds: !succeeds },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Running,
    Break,
    Continue,
    Return,
    Exit,
}

/// Standard input, and how much of it has been read.
#[derive(Clone, PartialEq, Eq)]
pub struct Input {
    pub text: Rc<str>,
    pub offset: usize,
    /// It is the line's own, and comes from no pipe or redirect.
    pub is_inherited: bool,
}

impl Input {
    pub fn new(text: impl Into<Rc<str>>) -> Input {
        Input { text: text.into(), offset: 0, is_inherited: false }
    }

    pub fn rest(&self) -> &str {
        &self.text[self.offset..]
    }
}

#[derive(Clone)]
pub struct State {
    pub shell: Shell,
    pub overlay: Overlay,
    pub input: Input,
    /// Standard output so far, if anything will look at it.
    pub output: Option<String>,
    pub status: Status,
    pub control: Control,
    /// This point is probably not reached this way, so what is written from it is not certain.
    pub is_doubtful: bool,
}

/// All the ways that the shell may stand.
pub type States = Vec<State>;

impl Shell {
    pub fn new(directory: Rc<Directory>) -> Shell {
        let (directory_stack, variables, hidden, functions, traps, options) = Default::default();
        Shell {
            directory,
            directory_stack,
            variables,
            hidden,
            positional: ["bash".into()].into(),
            functions,
            traps,
            options,
        }
    }

    /// What a new shell started from this one inherits.
    pub fn child(&self) -> Shell {
        let (variables, functions) = (Rc::clone(&self.variables), Rc::clone(&self.functions));
        let mut child = Shell { variables, functions, ..Shell::new(Rc::clone(&self.directory)) };
        Rc::make_mut(&mut child.variables).retain(|_, variable| variable.is_exported);
        Rc::make_mut(&mut child.functions).retain(|_, function| function.is_exported);
        child
    }

    /// Puts back a variable as it was before something hid it.
    pub fn restore(&mut self, name: &str, old: Option<Variable>) {
        let variables = Rc::make_mut(&mut self.variables);
        match old {
            Some(variable) => variables.insert(name.to_owned(), variable),
            None => variables.remove(name),
        };
    }

    /// Keeps only what is true of both.
    fn widen(&mut self, other: &Shell) {
        if self.directory != other.directory || self.directory_stack != other.directory_stack {
            self.directory = self.directory.lost();
            self.directory_stack.fill(Rc::clone(&self.directory));
        }
        if self.positional != other.positional {
            self.positional = [ANYTHING.into(), ANYTHING.into()].into();
        }
        let names: Vec<String> = self.variables.keys().chain(other.variables.keys()).cloned().collect();
        for name in names {
            let (ours, theirs) = (self.variables.get(&name), other.variables.get(&name));
            if ours != theirs {
                let both =
                    ours.zip(theirs).into_iter().flat_map(|(ours, theirs)| ours.values.iter().chain(&theirs.values));
                let values = vec![symbolic_text::any_of(both.map(|value| &**value)).into()];
                let is_exported = ours.into_iter().chain(theirs).any(|variable| variable.is_exported);
                self.restore(&name, Some(Variable { values, is_exported, is_opaque: false }));
            }
        }
        if self.functions != other.functions {
            Rc::make_mut(&mut self.functions).retain(|name, function| other.functions.get(name) == Some(function));
        }
        self.traps.extend(other.traps.iter().filter(|trap| !self.traps.contains(trap)).cloned().collect::<Vec<_>>());
    }
}

impl State {
    pub fn print(&mut self, text: &str) {
        if let Some(output) = &mut self.output {
            output.push_str(text);
        }
    }

    pub fn with_status(mut self, status: Status) -> State {
        self.status = status;
        self
    }

    /// Becomes a state that stands for this one and the other.
    pub fn join(&mut self, other: State) {
        if self.shell != other.shell {
            self.shell.widen(&other.shell);
        }
        self.overlay.merge(other.overlay);
        if self.input != other.input {
            self.input = Input::new(ANYTHING);
        }
        if let (Some(ours), Some(theirs)) = (&mut self.output, other.output) {
            // A branch that printed more may have done so; two that disagree tell us nothing.
            if theirs.starts_with(&*ours) && symbolic_text::has_hole(&theirs) {
                *ours = theirs;
            } else if *ours != theirs && !(ours.starts_with(&theirs) && symbolic_text::has_hole(ours)) {
                *ours = ANYTHING.into();
            }
        }
        if self.status != other.status {
            self.status = Status::Either;
        }
        if self.control != other.control {
            self.control = Control::Running;
        }
        self.is_doubtful &= other.is_doubtful;
    }
}

/// Joins the states that are alike, and bounds how many there are.
pub fn join_alike(states: States) -> States {
    if states.len() < 2 {
        return states;
    }
    let mut settled = States::new();
    for state in states {
        let is_full = settled.len() >= MAX_STATES;
        let is_twin = |known: &&mut State| known.control == state.control && known.shell == state.shell;
        if let Some(twin) = settled.iter_mut().find(is_twin) {
            twin.join(state);
        } else if let Some(last) = settled.iter_mut().rfind(|known| is_full && known.control == state.control) {
            last.join(state);
        } else {
            settled.push(state);
        }
    }
    settled
}
