//! Programs that run other commands.

use lane_guard_table::Role;

use super::uses::Run;
use crate::Result;
use crate::analyser::Analyser;
use crate::state::{Input, State};
use crate::symbolic_text::{ANYTHING, has_anything};
use crate::syntax::is_name;

impl Analyser<'_> {
    /// Follows whatever the program runs. False if it runs nothing, so that what is printed is its own.
    pub fn run_inner(&mut self, run: &Run, state: &mut State) -> Result<bool> {
        let owned = |role| run.values(role).map(str::to_owned).collect::<Vec<_>>();
        if run.invocation.shape().is_some_and(|shape| shape.roles.contains(&Role::Find))
            && !run.invocation.only_asks_for_help
        {
            return self.run_find(&run.words[1..], state).map(|()| true);
        }
        if run.has(Role::Command) {
            self.run_wrapped(&owned(Role::Command), state)?;
        }
        if run.has(Role::CommandPerInput) {
            self.run_per_input(run, &owned(Role::CommandPerInput), state)?;
        }
        if run.has(Role::ShellWords) {
            self.run_shell(&owned(Role::ShellWords).join(" "), &[], state)?;
        }
        for (at, used) in run.uses.iter().enumerate() {
            let following = || {
                run.uses[at + 1..]
                    .iter()
                    .filter(|next| used.is_operand && next.is_operand)
                    .map(|next| next.value.to_string())
                    .collect::<Vec<_>>()
            };
            match used.role {
                Role::Shell => self.run_shell(&used.value, &following(), state)?,
                Role::ShellFile => self.run_shell_file(run, &used.value, &following(), state)?,
                _ => {}
            }
        }
        Ok([Role::Command, Role::CommandPerInput, Role::ShellWords, Role::Shell, Role::ShellFile]
            .into_iter()
            .any(|role| run.has(role)))
    }

    /// A command after any `NAME=value` words.
    pub fn run_wrapped(&mut self, words: &[String], state: &mut State) -> Result<()> {
        // flock takes `-c SCRIPT` where the command would stand.
        if let [option, script] = words
            && matches!(option.as_str(), "-c" | "--command")
        {
            return self.run_shell(script, &[], state);
        }
        self.in_subshell(state, |analyser, mut inner| {
            let mut rest = words;
            while let Some((name, value)) =
                rest.first().and_then(|word| word.split_once('=')).filter(|(name, _)| is_name(name))
            {
                analyser.export(&mut inner, name, value)?;
                rest = &rest[1..];
            }
            if rest.is_empty() {
                inner.print(ANYTHING);
            }
            analyser.run_program(rest, &mut inner)?;
            Ok(vec![inner])
        })
    }

    fn run_per_input(&mut self, run: &Run, words: &[String], state: &mut State) -> Result<()> {
        let input = std::mem::replace(&mut state.input, Input::new(""));
        let text = if run.has(Role::Program) || has_anything(input.rest()) { ANYTHING } else { input.rest() };
        self.spend_on(text)?;
        let placeholder = run.values(Role::Placeholder).last().filter(|placeholder| !placeholder.is_empty());
        let takes_lines = placeholder.is_some() || run.invocation.has("-0") || run.invocation.has("-d");
        let items = text.split(|character: char| character == '\n' || !takes_lines && character.is_whitespace());
        let items: Vec<&str> = items.filter(|item| !item.is_empty()).collect();
        match placeholder {
            Some(placeholder) => self.run_for_each(words, placeholder, &items, state)?,
            None => self.run_program(
                &words.iter().cloned().chain(items.into_iter().map(str::to_owned)).collect::<Vec<_>>(),
                state,
            )?,
        }
        state.input = input;
        Ok(())
    }

    /// Runs a command once for each item, with the item in place of the placeholder.
    pub fn run_for_each(
        &mut self,
        words: &[String],
        placeholder: &str,
        mut items: &[&str],
        state: &mut State,
    ) -> Result<()> {
        while let [first, others @ ..] = items {
            let summary = (!self.is_within_budget()).then(|| crate::symbolic_text::any_of(items.iter().copied()));
            let item = summary.as_deref().unwrap_or(first);
            self.spend(words.iter().map(|word| 1 + word.len() * (1 + item.len()) / 1024).sum())?;
            self.run_program(&words.iter().map(|word| word.replace(placeholder, item)).collect::<Vec<_>>(), state)?;
            items = if summary.is_some() { &[] } else { others };
        }
        Ok(())
    }
}
