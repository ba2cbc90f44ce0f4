//! Simple commands: assignments, then a function, a builtin or a program.

use std::rc::Rc;

use super::declare;
use crate::Result;
use crate::analyser::Analyser;
use crate::state::{Control, Input, State, States, Status};
use crate::symbolic_text::ANYTHING;
use crate::syntax::{Assignment, Command, Redirect, Word, bare};

/// How often a function or script may be in progress at once before the rest is called unknown.
const MAX_RECURSION: usize = 3;

impl Analyser<'_> {
    pub fn run_simple(
        &mut self,
        assignments: &[Assignment],
        words: &[Word],
        redirects: &[Redirect],
        mut state: State,
    ) -> Result<States> {
        let declaring = words.first().and_then(|word| bare(word)).filter(|name| declare::BUILTINS.contains(name));
        if let Some(builtin) =
            declaring.filter(|name| assignments.is_empty() && !state.shell.functions.contains_key(*name))
        {
            let declarations = self.expand_declarations(&mut state, &words[1..])?;
            return self
                .with_redirects(redirects, state, |analyser, state| analyser.declare(builtin, declarations, state));
        }
        let arguments = self.expand_words(&mut state, words)?;
        if arguments.is_empty() {
            for assignment in assignments {
                self.assign(&mut state, assignment)?;
            }
            return self.with_redirects(redirects, state, |_, state| Ok(vec![state.with_status(Status::Either)]));
        }
        let mut states = self.with_redirects(redirects, state, |analyser, mut state| {
            let hidden: Vec<_> = assignments
                .iter()
                .map(|given| (&given.name, state.shell.variables.get(&given.name).cloned()))
                .collect();
            for assignment in assignments {
                analyser.variable(&mut state, &assignment.name)?.is_exported = true;
                analyser.assign(&mut state, assignment)?;
            }
            let mut states = match state.shell.functions.get(&arguments[0]).map(|function| Rc::clone(&function.body)) {
                Some(body) => analyser.call(&body, &arguments, state)?,
                None => analyser.run_builtin_or_program(&arguments, state)?,
            };
            for state in &mut states {
                hidden.iter().rev().for_each(|(name, old)| state.shell.restore(name, old.clone()));
            }
            Ok(states)
        })?;
        // A bare `exec` keeps its redirects for the rest of the shell's life.
        if arguments == ["exec"] {
            for state in &mut states {
                state.input = Input::new(ANYTHING);
                state.print(ANYTHING);
            }
        }
        Ok(states)
    }

    /// Follows a function or script, unless it is already in progress several times over.
    pub fn recursing(
        &mut self,
        name: &str,
        arguments: &[String],
        mut state: State,
        follow: impl FnOnce(&mut Self, State) -> Result<States>,
    ) -> Result<States> {
        if self.calls.iter().filter(|call| ***call == *name).count() >= MAX_RECURSION {
            self.unknown(&state, format!("the recursion of `{name}`"), arguments);
            state.print(ANYTHING);
            return Ok(vec![state.with_status(Status::Either)]);
        }
        self.calls.push(name.into());
        let states = follow(self, state);
        self.calls.pop();
        let mut states = states?;
        states
            .iter_mut()
            .filter(|state| state.control == Control::Return)
            .for_each(|state| state.control = Control::Running);
        Ok(states)
    }

    fn call(&mut self, body: &Command, arguments: &[String], mut state: State) -> Result<States> {
        let shell = &mut state.shell;
        let given =
            shell.positional.first().cloned().into_iter().chain(arguments[1..].iter().map(|text| text.as_str().into()));
        let given = given.collect();
        let (positional, hidden) = (std::mem::replace(&mut shell.positional, given), std::mem::take(&mut shell.hidden));
        let mut states =
            self.recursing(&arguments[0], arguments, state, |analyser, state| analyser.run_command(body, state))?;
        for state in &mut states {
            state.shell.positional = Rc::clone(&positional);
            for (name, old) in std::mem::replace(&mut state.shell.hidden, hidden.clone()).into_iter().rev() {
                state.shell.restore(&name, old);
            }
        }
        Ok(states)
    }
}
