//! Shell code in arguments, in standard input and in files.
//!
//! A file that the line itself writes is as plain to see as the line. One on disk stays unknown, since it can change
//! before it runs; what we find in it only tells where it may write.

use std::rc::Rc;

use super::uses::Run;
use crate::Result;
use crate::analyser::Analyser;
use crate::state::{Input, State, States, Status};
use crate::symbolic_text::{ANYTHING, file_name, has_anything};

fn is_for_a_shell(script: &str) -> bool {
    let Some(interpreter) = script.strip_prefix("#!").and_then(|rest| rest.lines().next()) else { return true };
    interpreter.split_whitespace().any(|word| matches!(file_name(word), "sh" | "bash" | "dash" | "ksh" | "zsh"))
}

impl Analyser<'_> {
    /// A new shell. `positional` starts with its `$0`.
    pub fn run_shell(&mut self, script: &str, positional: &[String], state: &mut State) -> Result<()> {
        self.in_subshell(state, |analyser, mut inner| {
            analyser.spend(inner.shell.variables.len() / 4)?;
            inner.shell = inner.shell.child();
            if !positional.is_empty() {
                inner.shell.positional = positional.iter().map(|text| text.as_str().into()).collect();
            }
            analyser.run_text(script, inner)
        })
    }

    pub fn run_shell_file(&mut self, run: &Run, path: &str, arguments: &[String], state: &mut State) -> Result<()> {
        if matches!(path, "-" | "/dev/stdin") {
            let input = std::mem::replace(&mut state.input, Input::new(ANYTHING));
            return self.run_shell(input.rest(), &[&["bash".to_owned()], arguments].concat(), state);
        }
        if self.written_text(state, path).is_none_or(|text| has_anything(&text)) {
            self.unknown_run(run, format!("the script `{path}`"), state);
            state.print(ANYTHING);
        }
        let Some((text, is_on_disk)) = self.text_of(state, path) else { return Ok(()) };
        self.run_script_file(path, &text, is_on_disk, arguments, state)
    }

    /// A program that is named by its path, and may be a script.
    pub fn look_into_executable(&mut self, path: &str, arguments: &[String], state: &mut State) -> Result<()> {
        match self.text_of(state, path) {
            Some((text, is_on_disk)) if is_for_a_shell(&text) => {
                self.run_script_file(path, &text, is_on_disk, arguments, state)?
            }
            Some((text, _)) => self.add_to_last_unknown(text),
            None => {}
        }
        Ok(())
    }

    /// A file of code in some other language.
    pub fn look_into_program(&mut self, run: &Run, path: &str, state: &State) {
        self.unknown_run(run, format!("the program that `{}` runs", run.program()), state);
        if let Some((text, _)) = self.text_of(state, path) {
            self.add_to_last_unknown(text);
        }
    }

    fn add_to_last_unknown(&mut self, text: Rc<str>) {
        if let Some(unknown) = self.found.unknowns.last_mut() {
            unknown.texts.push(text);
        }
    }

    /// A file's text, and whether it came from the disk and not from the line.
    fn text_of(&self, state: &State, path: &str) -> Option<(Rc<str>, bool)> {
        let written = self.written_text(state, path).filter(|text| **text != *ANYTHING);
        written.map(|text| (text, false)).or_else(|| Some((self.script_text(state, path)?.into(), true)))
    }

    fn run_script_file(
        &mut self,
        path: &str,
        text: &str,
        is_on_disk: bool,
        arguments: &[String],
        state: &mut State,
    ) -> Result<()> {
        let positional = [&[path.to_owned()], arguments].concat();
        self.in_subshell(state, |analyser, inner| {
            analyser.following_file(path, is_on_disk, arguments, inner, |analyser, mut inner| {
                analyser.run_shell(text, &positional, &mut inner).map(|()| vec![inner])
            })
        })
    }

    fn following_file(
        &mut self,
        path: &str,
        is_on_disk: bool,
        arguments: &[String],
        state: State,
        follow: impl FnOnce(&mut Self, State) -> Result<States>,
    ) -> Result<States> {
        let was_in_script = self.is_in_script;
        self.is_in_script |= is_on_disk;
        let states = self.recursing(path, arguments, state, follow);
        self.is_in_script = was_in_script;
        states
    }

    pub fn source(&mut self, words: &[String], mut state: State) -> Result<States> {
        let Some((path, arguments)) = words.split_first() else { return Ok(vec![state]) };
        let text =
            if path == "/dev/stdin" { Some((state.input.rest().into(), false)) } else { self.text_of(&state, path) };
        if let Some((text, false)) = &text {
            return self
                .following_file(path, false, arguments, state, |analyser, state| analyser.run_text(text, state));
        }
        self.unknown(&state, format!("the script `{path}`"), words);
        if let Some((text, _)) = text {
            self.in_subshell(&mut state, |analyser, inner| {
                analyser.following_file(path, true, arguments, inner, |analyser, inner| analyser.run_text(&text, inner))
            })?;
        }
        state.print(ANYTHING);
        Ok(vec![state.with_status(Status::Either)])
    }
}
