//! Follows a script as bash would run it, along every branch.

mod branches;
mod builtins;
mod conditions;
mod declare;
mod directories;
mod loops;
mod printing;
mod read;
mod redirects;
mod simple;

use std::borrow::Cow;
use std::rc::Rc;

use crate::analyser::Analyser;
use crate::state::{Control, Function, Input, State, States, Status, join_alike};
use crate::symbolic_text::{self, ANYTHING};
use crate::syntax::{self, Command, Connector, Form, Pipeline, Script, Statement};
use crate::{Result, zsh};

fn may_change_shell(command: &Command) -> bool {
    let Form::Simple { words, .. } = &command.form else { return true };
    words.first().and_then(|word| syntax::bare(word)).is_some_and(|name| matches!(name, "read" | "cd" | "source" | "."))
}

impl Analyser<'_> {
    /// Parses and follows text in the current shell.
    pub fn run_text(&mut self, text: &str, mut state: State) -> Result<States> {
        self.spend_on(text)?;
        // What fills a hole could be any syntax.
        if symbolic_text::has_anything(text) {
            self.unknown(&state, "shell code with a part that cannot be known".into(), [text]);
            state.print(ANYTHING);
        }
        let respelled = if self.context.reads_scripts { zsh::respell(text) } else { text.into() };
        let text = if matches!(respelled, Cow::Owned(_)) && self.takes_zsh_reading() { &respelled } else { text };
        let parsed = syntax::parse(text)?;
        let states = self.run_script(&parsed.script, vec![state])?;
        if let Some(rejected) = parsed.rejected {
            states.iter().for_each(|state| self.unknown(state, "text that is not valid bash".into(), [rejected]));
        }
        Ok(states)
    }

    pub fn run_script(&mut self, script: &Script, mut states: States) -> Result<States> {
        for statement in script {
            states = self.run_each(states, |analyser, state| analyser.run_statement(statement, state))?;
        }
        Ok(states)
    }

    /// Takes each running state one step on. The others wait for the end of their loop, function or shell.
    fn run_each(
        &mut self,
        mut states: States,
        mut step: impl FnMut(&mut Self, State) -> Result<States>,
    ) -> Result<States> {
        if states.len() == 1 && states[0].control == Control::Running {
            return step(self, states.remove(0));
        }
        let mut next = States::new();
        for state in states {
            self.spend(
                1 + (state.overlay.size() + state.shell.variables.len()) / 8
                    + state.output.as_ref().map_or(0, String::len) / 128,
            )?;
            match state.control {
                Control::Running => next.extend(step(self, state)?),
                _ => next.push(state),
            }
        }
        Ok(join_alike(next))
    }

    fn run_statement(&mut self, statement: &Statement, mut state: State) -> Result<States> {
        if !statement.in_background {
            return self.run_list(statement, state);
        }
        self.in_subshell(&mut state, |analyser, inner| analyser.run_list(statement, inner))?;
        Ok(vec![state])
    }

    fn run_list(&mut self, statement: &Statement, state: State) -> Result<States> {
        let mut writers = self.writers;
        let mut states = self.run_pipeline(&statement.first, state)?;
        for (connector, pipeline) in &statement.rest {
            let wanted = if *connector == Connector::And { Status::Success } else { Status::Failure };
            // What writes is meant to succeed, unlike a test: after `mkdir x && cd x`, the shell is in x.
            let was_meant_to_pass =
                std::mem::replace(&mut writers, self.writers) < self.writers && wanted == Status::Success;
            let (mut ran, mut passed) = self.branch(states, wanted, |analyser, taken| {
                analyser.run_each(taken, |analyser, state| analyser.run_pipeline(pipeline, state))
            })?;
            for state in passed.iter_mut().filter(|_| was_meant_to_pass) {
                state.is_doubtful |= ran.iter().any(|other| other.shell != state.shell && !other.is_doubtful);
            }
            ran.extend(passed);
            states = join_alike(ran);
        }
        // `set -e` has too many exceptions to be sure that it ends the shell.
        for state in states.iter_mut().filter(|state| state.shell.options.errexit && statement.rest.is_empty()) {
            state.is_doubtful |= state.status == Status::Failure;
        }
        Ok(states)
    }

    fn run_pipeline(&mut self, pipeline: &Pipeline, mut state: State) -> Result<States> {
        let mut states = match pipeline.commands.as_slice() {
            [] => vec![state],
            [only] => self.run_command(only, state)?,
            [first @ .., last] => {
                let (input, output) = (state.input.clone(), state.output.take());
                for command in first {
                    state.output = Some(String::new());
                    self.in_subshell(&mut state, |analyser, inner| analyser.run_command(command, inner))?;
                    state.input = Input::new(state.output.take().unwrap_or_default());
                }
                state.output = output;
                // In zsh the last command runs in the shell itself, so what it reads stays.
                if may_change_shell(last) && self.takes_zsh_reading() {
                    let ends = self.run_command(last, state)?;
                    ends.into_iter().map(|end| State { input: input.clone(), ..end }).collect()
                } else {
                    self.in_subshell(&mut state, |analyser, inner| analyser.run_command(last, inner))?;
                    vec![State { input, ..state }]
                }
            }
        };
        for state in states.iter_mut().filter(|_| pipeline.is_negated) {
            state.status = state.status.negated();
        }
        Ok(states)
    }

    /// Follows something that can change the disk and print, but not the shell that started it.
    pub fn in_subshell(
        &mut self,
        state: &mut State,
        follow: impl FnOnce(&mut Self, State) -> Result<States>,
    ) -> Result<()> {
        let (output, overlay) = (state.output.take(), std::mem::take(&mut state.overlay));
        let mut inner = State { overlay, output: output.as_ref().map(|_| String::new()), ..state.clone() };
        inner.shell.traps.clear();
        let ends = self.nested(|analyser| follow(analyser, inner))?;
        let joined = self.run_traps(ends)?.into_iter().reduce(|mut joined, end| {
            joined.join(State { shell: joined.shell.clone(), ..end });
            joined
        });
        (state.output, state.status) = (output, Status::Either);
        if let Some(joined) = joined {
            state.overlay = joined.overlay;
            state.print(&joined.output.unwrap_or_default());
        }
        Ok(())
    }

    /// Follows the traps of a shell that is ending. They may also have fired earlier, in other states.
    pub fn run_traps(&mut self, mut states: States) -> Result<States> {
        for state in &mut states {
            for trap in std::mem::take(&mut state.shell.traps) {
                state.control = Control::Running;
                self.in_subshell(state, |analyser, inner| analyser.run_text(&trap, inner))?;
            }
        }
        Ok(states)
    }

    fn run_command(&mut self, command: &Command, state: State) -> Result<States> {
        self.nested(|analyser| match &command.form {
            Form::Simple { assignments, words } => analyser.run_simple(assignments, words, &command.redirects, state),
            form => {
                analyser.with_redirects(&command.redirects, state, |analyser, state| analyser.run_compound(form, state))
            }
        })
    }

    fn run_compound(&mut self, form: &Form, mut state: State) -> Result<States> {
        match form {
            Form::Group(body) => return self.run_script(body, vec![state]),
            Form::If { branches, otherwise } => return self.run_if(branches, otherwise, state),
            Form::Case { subject, arms } => return self.run_case(subject, arms, state),
            Form::While { condition, is_until, body } => {
                return self.run_while(Some(condition), *is_until, body, state);
            }
            Form::For { name, words, body } => return self.run_for(name, words.as_deref(), body, state),
            Form::CountedFor { header, body } => {
                self.evaluate(&mut state, header)?;
                return self.run_while(None, false, body, state);
            }
            Form::Subshell(body) => {
                self.in_subshell(&mut state, |analyser, inner| analyser.run_script(body, vec![inner]))?
            }
            Form::Coprocess(body) => {
                self.in_subshell(&mut state, |analyser, inner| analyser.run_command(body, inner))?
            }
            Form::Function { name, body } => {
                self.spend(state.shell.functions.len() / 4)?;
                if name.is_empty() || name == "command_not_found_handle" {
                    self.unknown(&state, "a function that is not called by its name".into(), [name]);
                }
                let function = Function { body: Rc::clone(body), is_exported: state.shell.options.allexport };
                Rc::make_mut(&mut state.shell.functions).insert(name.clone(), function);
            }
            Form::Test(words) => {
                let texts = words.iter().map(|word| self.expand_text(&mut state, word)).collect::<Result<Vec<_>>>()?;
                self.note_hidden_code(&state, &texts);
            }
            Form::Simple { assignments, words } => return self.run_simple(assignments, words, &[], state),
        }
        Ok(vec![state.with_status(Status::Either)])
    }
}
