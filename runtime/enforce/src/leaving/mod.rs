//! Which lines may run outside the fence with no human's approval.
//!
//! A line must be plain, and each of its programs, with or without sudo, one that the owner listed as `unfenced` or a
//! filter. No rule of the command grammar has a say, so a wrong one cannot let a line out.

mod plain;
mod search;
mod sudo;
mod writes;

use std::path::Path;

use lane_guard_disk::locations::SYSTEM_DIRECTORIES;
use lane_guard_disk::{ResolveError, is_within};
use lane_guard_table::Unfenced;

pub use plain::plain_commands;
pub use search::ProgramSearch;
pub use writes::is_in_full_view;

/// No argument makes these write a file or run a program.
const FILTERS: [&str; 6] = ["cat", "head", "tail", "grep", "wc", "echo"];
const SUDO: &str = "sudo";
/// What bash runs itself, whatever file has the name, and that can run commands or change what later ones mean.
pub const SHELL_WORDS: &str = ". : [ [[ ]] { } ! alias bg bind break builtin caller case cd command compgen complete \
    compopt continue coproc declare dirs disown do done elif else enable esac eval exec exit export fc fg fi for function \
    getopts hash help history if in jobs let local logout mapfile popd printf pushd read readarray readonly return \
    select set shift shopt source suspend test then time times trap type typeset ulimit umask unalias unset until wait \
    while";

/// Why a line stays inside the fence.
#[derive(Debug, PartialEq)]
pub enum Obstacle {
    NotPlain,
    /// It has only filters, which work as well inside.
    NoNeed,
    /// The call sets this variable, which could make a program load or run anything.
    Variable(String),
    /// This argument of sudo, which is empty if sudo has no command.
    Sudo(String),
    /// A builtin or keyword, which no `unfenced` line can stand for.
    ShellWord(&'static str),
    /// These programs, as written, are neither unfenced nor filters.
    NotListed(Vec<String>),
    /// This name is allowed, but it would run something else, or what it runs cannot be looked up.
    OtherFile(String),
    /// Some path that the line writes, or what lies below it, cannot be looked up.
    HiddenWrite,
    /// One command could put a program where another would find it.
    Replaceable,
}

/// The number of commands in a line that may leave as far as its text and its programs go.
/// What is left for the caller is that no write is to a closed lane or to what `search` consulted, and that each
/// [`is_in_full_view`].
pub fn admit(
    line: &str,
    variables: &[(String, String)],
    rules: &[Unfenced],
    search: &mut ProgramSearch,
) -> Result<usize, Obstacle> {
    let commands = plain_commands(line).ok_or(Obstacle::NotPlain)?;
    let mut programs = Vec::new();
    for words in &commands {
        if file_name(&words[0]) == SUDO {
            let command = sudo::command_in(&words[1..]).map_err(|argument| Obstacle::Sudo(argument.into()))?;
            programs.push(Program { name: &words[0], is_built_in: true, is_under_sudo: false });
            programs.push(Program::new(&command[0], true));
        } else {
            programs.push(Program::new(&words[0], false));
        }
    }
    programs.sort_unstable();
    programs.dedup();

    let is_listed = |program: &Program| program.rules(rules).next().is_some();
    if !programs.iter().any(|program| program.is_under_sudo || is_listed(program)) {
        return Err(Obstacle::NoNeed);
    }
    if let Some((name, _)) = variables.first() {
        return Err(Obstacle::Variable(name.clone()));
    }
    if let Some(word) = commands.iter().find_map(|words| SHELL_WORDS.split(' ').find(|word| *word == words[0])) {
        return Err(Obstacle::ShellWord(word));
    }
    let unlisted = programs.iter().filter(|program| !program.is_built_in && !is_listed(program));
    let mut unlisted: Vec<String> = unlisted.map(|program| program.name.into()).collect();
    unlisted.dedup();
    if !unlisted.is_empty() {
        return Err(Obstacle::NotListed(unlisted));
    }
    match programs.iter().find(|program| program.is_what_it_seems(rules, search) != Ok(true)) {
        Some(program) => Err(Obstacle::OtherFile(program.name.into())),
        None => Ok(commands.len()),
    }
}

fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Program<'a> {
    name: &'a str,
    /// It needs no rule: a filter, or the sudo that starts a command.
    is_built_in: bool,
    is_under_sudo: bool,
}

impl<'a> Program<'a> {
    fn new(name: &'a str, is_under_sudo: bool) -> Self {
        Program { name, is_built_in: FILTERS.contains(&file_name(name)), is_under_sudo }
    }

    /// None for a second sudo, whose options and command have not been looked at.
    fn rules<'r>(&self, rules: &'r [Unfenced]) -> impl Iterator<Item = &'r Unfenced> {
        rules.iter().filter(|rule| rule.program == file_name(self.name) && rule.program != SUDO)
    }

    fn is_what_it_seems(&self, rules: &[Unfenced], search: &mut ProgramSearch) -> Result<bool, ResolveError> {
        let directory = self.name.rsplit_once('/').map(|(directory, _)| directory);
        let is_in_system = directory.is_none_or(|directory| SYSTEM_DIRECTORIES.contains(&directory));
        let may_be_system = is_in_system && (self.is_built_in || self.rules(rules).any(|rule| rule.path.is_none()));
        // Whether sudo searches PATH or its own `secure_path` is in a file that we cannot read.
        let by_sudo = if self.is_under_sudo && directory.is_none() { search.in_system(self.name)? } else { None };
        let first_step = search.consulted.len();
        let found = [search.as_shell(self.name)?, by_sudo];
        for real in found.iter().flatten() {
            // A link or a detour of the agent's choosing could be pointed elsewhere before the line runs.
            let is_direct = is_in_system || search.consulted[first_step..].iter().all(|step| is_within(real, step));
            let is_recorded = self.rules(rules).any(|rule| {
                rule.path.as_deref().map(Path::new) == Some(real)
                    && (is_direct || rule.line.text.contains(&format!("\"{}\"", self.name)))
            });
            if !(is_recorded || may_be_system && search.is_system(file_name(self.name), real)?) {
                return Ok(false);
            }
        }
        // A bare name that no file has runs nothing.
        let is_recorded = || self.rules(rules).any(|rule| rule.path.as_deref() == Some(self.name));
        Ok(found.iter().any(Option::is_some) || directory.is_none() || may_be_system || is_recorded())
    }
}
