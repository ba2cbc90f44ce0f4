//! Programs: which one a name runs, and what the command grammar says that it does with its arguments.

mod arguments;
mod git;
mod output;
mod own_commands;
mod roles;
mod scripts;
mod side_files;
mod transfer;
mod uses;
mod volumes;
mod wrappers;

pub use own_commands::{OPTIONS_WITH_VALUE, SUBCOMMANDS, mentions_administration};
pub use uses::Run;

use std::rc::Rc;

use lane_guard_disk::locations::SYSTEM_DIRECTORIES;
use lane_guard_disk::{Entry, LastLink};

use crate::analyser::Analyser;
use crate::state::State;
use crate::symbolic_text::{ANYTHING, file_name, has_hole};
use crate::{Program, Result};

/// Each wrapper in a chain would keep a copy of all that follows it.
const MAX_WORDS_KEPT: usize = 64;

/// Whether a variable makes programs load, run or write things that their arguments do not show.
fn affects_any_program(name: &str, value: &str) -> bool {
    let plain_git =
        ["AUTHOR_", "COMMITTER_", "DIR", "WORK_TREE", "TERMINAL_PROMPT", "OPTIONAL_LOCKS", "CONFIG_NOSYSTEM"];
    if name.ends_with("PAGER") || name.ends_with("EDITOR") {
        return !matches!(value, "" | "cat" | "true" | ":");
    }
    name.strip_prefix("GIT_").is_some_and(|rest| !plain_git.iter().any(|start| rest.starts_with(start)))
        || name.starts_with("LD_")
        || name.starts_with("BASH_")
        || name.ends_with("_OPTIONS")
        || matches!(
            name,
            "ENV" | "PS4" | "SHELLOPTS" | "GCONV_PATH" | "LESSOPEN" | "RIPGREP_CONFIG_PATH" | "ZIPOPT" | "UNZIP"
        )
}

impl Analyser<'_> {
    /// Follows a program, which can change the disk and print, but not the shell.
    pub fn run_program(&mut self, words: &[String], state: &mut State) -> Result<()> {
        let Some((written, arguments)) = words.split_first() else { return Ok(()) };
        let directory = &state.shell.directory;
        self.found.programs.push(Program {
            name: written.as_str().into(),
            words: if words.len() <= MAX_WORDS_KEPT || file_name(written) == "git" {
                words.to_vec()
            } else {
                Vec::new()
            },
            variables: git::exported_settings(state),
            directory: directory.is_known.then(|| directory.physical.clone()),
            has_input: !state.input.is_inherited && state.input.offset == 0 && !state.input.text.is_empty(),
            in_script: self.is_in_script,
        });
        self.spend(1 + state.shell.variables.len() / 8)?;
        let mut exported = state.shell.variables.iter().filter(|(_, variable)| variable.is_exported);
        if let Some((name, variable)) =
            exported.find(|(name, variable)| variable.values.iter().any(|value| affects_any_program(name, value)))
        {
            let texts = variable.values.iter().map(|value| &**value).chain(arguments.iter().map(String::as_str));
            self.unknown(state, format!("`{written}` with {name} set"), texts);
        }

        let path = self.search_changed_path(state, written);
        let path = path.as_deref().unwrap_or(written);
        let real = self.real_path(state, path);
        if let Some(name) =
            [Some(path), real.as_deref()].into_iter().flatten().find_map(|path| own_commands::program(file_name(path)))
        {
            return self.nested(|analyser| analyser.run_own_command(name, arguments, state));
        }
        self.found.administers = self.found.administers.take().or_else(|| (self.context.host_command)(words));
        let installed = [Some(path), real.as_deref()].into_iter().flatten().find(|path| self.is_installed(path));
        if let Some(name) = installed.map(file_name) {
            if self.run_pure(name, arguments, state)? {
                return Ok(());
            }
            if let Some(rule) = self.context.table.command(name)?.filter(|_| !name.contains(' ')) {
                return self.nested(|analyser| analyser.apply_rule(rule, words, state));
            }
        }
        self.run_unknown(path, words, state)
    }

    /// Whether the grammar's word on this name can be taken for the program at this path.
    fn is_installed(&self, path: &str) -> bool {
        let Some((directory, _)) = path.rsplit_once('/') else { return !has_hole(path) };
        let is_searched =
            || (self.context.inherited)("PATH").is_some_and(|search| search.split(':').any(|entry| entry == directory));
        !has_hole(path) && (SYSTEM_DIRECTORIES.contains(&directory) || directory.starts_with('/') && is_searched())
    }

    fn real_path(&self, state: &State, path: &str) -> Option<String> {
        let found = path.contains('/').then(|| self.locate(state, path, LastLink::Follow))??;
        found.path.to_str().map(str::to_owned)
    }

    /// Where a bare name leads, if the line has put something of its own on `PATH`.
    fn search_changed_path(&self, state: &State, name: &str) -> Option<String> {
        let search = state.shell.variables.get("PATH").filter(|_| !name.contains('/'))?.values.first()?;
        let mut candidates =
            search.split(':').map(|entry| format!("{}/{name}", if entry.is_empty() { "." } else { entry }));
        candidates.find(|path| {
            has_hole(path)
                || self
                    .locate(state, path, LastLink::Follow)
                    .is_some_and(|found| matches!(found.entry, Entry::File { .. }))
        })
    }

    fn run_unknown(&mut self, path: &str, words: &[String], state: &mut State) -> Result<()> {
        let is_path = path.contains('/');
        // A bare name is looked up on PATH, so it names nothing in the current directory.
        self.unknown_program(
            state,
            &words[0],
            format!("`{}`", words[0]),
            words[1..].iter().map(String::as_str).chain(is_path.then_some(path)),
        );
        if is_path {
            self.look_into_executable(path, &words[1..], state)?;
        }
        state.print(ANYTHING);
        Ok(())
    }

    /// Records a program as unknown, with its input among the texts that may name paths.
    pub fn unknown_program<'t>(
        &mut self,
        state: &State,
        written: &str,
        what: String,
        texts: impl IntoIterator<Item = &'t str>,
    ) {
        self.unknown(state, what, texts);
        if let Some(unknown) = self.found.unknowns.last_mut() {
            unknown.program = Some(written.into());
            unknown.texts.push(Rc::clone(&state.input.text));
        }
    }
}
