//! Reading and setting variables.

use std::rc::Rc;

use crate::analyser::Analyser;
use crate::state::{State, Variable};
use crate::symbolic_text::{ANYTHING, NAMES};
use crate::syntax::{Assignment, Part, Word, is_name, is_name_byte};
use crate::{Result, ShellError};

pub const DEFAULT_IFS: &str = " \t\n";
const MAX_VARIABLES: usize = 2000;

/// Bash sets these to numbers or plain names of its own.
const SELF_SET: [&str; 15] = [
    "#",
    "?",
    "$",
    "!",
    "-",
    "RANDOM",
    "SRANDOM",
    "SECONDS",
    "LINENO",
    "BASHPID",
    "PPID",
    "UID",
    "EUID",
    "EPOCHSECONDS",
    "HOSTNAME",
];

impl Analyser<'_> {
    /// A variable's elements: none if it is unset. `None` if the line does not set it and we did not inherit it.
    pub fn lookup(&self, state: &State, name: &str) -> Option<Vec<Rc<str>>> {
        let shell = &state.shell;
        if let Some(variable) = shell.variables.get(name) {
            return Some(if variable.is_opaque { vec![ANYTHING.into()] } else { variable.values.clone() });
        }
        if let Ok(index) = name.parse::<usize>() {
            let is_widened = shell.positional.last().is_some_and(|last| **last == *ANYTHING);
            return Some(
                shell
                    .positional
                    .get(index)
                    .or(shell.positional.last().filter(|_| is_widened))
                    .cloned()
                    .into_iter()
                    .collect(),
            );
        }
        let value: Rc<str> = match name {
            "@" | "*" => return Some(shell.positional.iter().skip(1).cloned().collect()),
            "BASH_SOURCE" => Rc::clone(shell.positional.first()?),
            "PWD" => shell.directory.logical.as_str().into(),
            "IFS" => DEFAULT_IFS.into(),
            "OLDPWD" | "_" => ANYTHING.into(),
            _ if SELF_SET.contains(&name) => NAMES.into(),
            _ => {
                let value = (self.context.inherited)(name)?;
                // What is not a path may be a secret, which must reach neither a reason nor the log.
                if value.starts_with('/') || matches!(name, "USER" | "LOGNAME") {
                    value.into()
                } else {
                    ANYTHING.into()
                }
            }
        };
        Some(vec![value])
    }

    pub fn scalar(&self, state: &State, name: &str) -> Rc<str> {
        self.lookup(state, name).map_or(ANYTHING.into(), |values| values.into_iter().next().unwrap_or_default())
    }

    pub fn variable<'s>(&mut self, state: &'s mut State, name: &str) -> Result<&'s mut Variable> {
        let count = state.shell.variables.len();
        if count >= MAX_VARIABLES {
            return Err(ShellError::Limit("the command sets more than 2,000 variables"));
        }
        self.spend(1 + count / 8)?;
        if !state.shell.variables.contains_key(name) {
            let is_exported =
                state.shell.options.allexport || name == "PATH" || (self.context.inherited)(name).is_some();
            let values =
                if is_exported { self.lookup(state, name) } else { None }.unwrap_or_else(|| vec![ANYTHING.into()]);
            state.shell.restore(name, Some(Variable { values, is_exported, is_opaque: false }));
        }
        Ok(Rc::make_mut(&mut state.shell.variables).entry(name.to_owned()).or_default())
    }

    pub fn set(&mut self, state: &mut State, name: &str, values: Vec<Rc<str>>) -> Result<()> {
        self.note_hidden_code(state, &values);
        self.variable(state, name)?.values = values;
        Ok(())
    }

    pub fn export(&mut self, state: &mut State, name: &str, value: &str) -> Result<()> {
        self.variable(state, name)?.is_exported = true;
        self.set(state, name, vec![value.into()])
    }

    /// Bash runs a substitution in a subscript wherever text is taken for a variable's name or for a number.
    pub fn note_hidden_code(&mut self, state: &State, texts: &[impl AsRef<str>]) {
        let hides_code =
            |text: &&str| text.split_once('[').is_some_and(|(_, rest)| rest.contains("$(") || rest.contains('`'));
        if let Some(text) = texts.iter().map(AsRef::as_ref).find(hides_code) {
            self.unknown(state, "a subscript with a command in it".into(), [text]);
        }
    }

    pub fn assign(&mut self, state: &mut State, assignment: &Assignment) -> Result<()> {
        let Assignment { name, subscript, appends, value } = assignment;
        let mut old =
            if *appends { self.lookup(state, name).unwrap_or_else(|| vec![ANYTHING.into()]) } else { Vec::new() };
        match (subscript, value.as_slice()) {
            (Some(subscript), _) => {
                self.evaluate(state, subscript)?;
                self.expand_text(state, value)?;
                old = vec![ANYTHING.into()];
            }
            (None, [Part::Array(elements)]) => old.extend(self.array(state, elements)?),
            (None, _) => {
                let text =
                    old.first().map(ToString::to_string).unwrap_or_default() + &self.expand_text(state, value)?;
                old.splice(..old.len().min(1), [text.into()]);
            }
        }
        self.set(state, name, old)
    }

    pub fn array(&mut self, state: &mut State, elements: &[Word]) -> Result<Vec<Rc<str>>> {
        let values = self.expand_words(state, elements)?;
        self.note_hidden_code(state, &values);
        let is_keyed = values.iter().any(|value| value.starts_with('[') && value.contains("]="));
        Ok(if is_keyed { vec![ANYTHING.into()] } else { values.into_iter().map(Rc::from).collect() })
    }

    /// Arithmetic: whatever it may assign to becomes some number.
    pub fn evaluate(&mut self, state: &mut State, expression: &[Part]) -> Result<()> {
        let text = self.expand_text(state, expression)?;
        self.evaluate_text(state, &text)
    }

    pub fn evaluate_text(&mut self, state: &mut State, text: &str) -> Result<()> {
        self.note_hidden_code(state, &[text]);
        if text.contains('=') || text.contains("++") || text.contains("--") {
            for name in text
                .split(|character: char| !character.is_ascii() || !is_name_byte(character as u8))
                .filter(|name| is_name(name))
            {
                self.set(state, name, vec![NAMES.into()])?;
            }
        }
        Ok(())
    }
}
