//! Which lines may run outside the fence with no human's approval.
//!
//! A line must be plain, and each of its programs, with or without sudo, one that the owner listed as `unfenced` or a
//! filter. No rule of the command grammar has a say, so a wrong one cannot let a line out.
//!
//! What leaves is the line with each program's absolute path in place of its name. So neither a shell function nor a
//! file that turns up in `PATH` afterwards can stand in for one.

mod plain;
mod search;
mod sudo;
mod writes;

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use lane_guard_disk::locations::SYSTEM_DIRECTORIES;
use lane_guard_disk::{Owners, ResolveError, Resolved, is_within, open_trusted};
use lane_guard_table::Unfenced;

pub use plain::plain_commands;
pub use search::ProgramSearch;
pub use writes::is_in_full_view;

/// No argument makes these write a file or run a program.
const FILTERS: [&str; 6] = ["cat", "head", "tail", "grep", "wc", "echo"];
const MAX_PROGRAMS: usize = 256;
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

/// A line that may leave as far as its text and its programs go.
pub struct Admitted<'a> {
    line: &'a str,
    pub commands: usize,
    /// Each program's name, in order, and the words that start the very file that was judged.
    programs: Vec<(Range<usize>, Vec<String>)>,
}

impl Admitted<'_> {
    /// The line to run in place of the original.
    pub fn line(&self, quote: fn(&str) -> Cow<str>) -> String {
        let (mut line, mut end) = (String::new(), 0);
        for (name, words) in &self.programs {
            line.push_str(&self.line[end..name.start]);
            line.push_str(&Vec::from_iter(words.iter().map(|word| quote(word))).join(" "));
            end = name.end;
        }
        line + &self.line[end..]
    }
}

/// What is left for the caller is that no write is to a closed lane or to what `search` consulted, and that each
/// [`is_in_full_view`].
pub fn admit<'a>(
    line: &'a str,
    variables: &[(String, String)],
    rules: &[Unfenced],
    search: &mut ProgramSearch,
) -> Result<Admitted<'a>, Obstacle> {
    let commands = plain_commands(line).ok_or(Obstacle::NotPlain)?;
    // Each program once, and each word that names one.
    let (mut programs, mut uses) = (Vec::new(), Vec::new());
    for words in &commands {
        let (mut word, is_under_sudo) = (&words[0], file_name(&words[0].text) == SUDO);
        if is_under_sudo {
            uses.push((word, Program { name: &word.text, is_built_in: true, is_under_sudo: false }));
            word = &sudo::command_in(&words[1..]).map_err(|argument| Obstacle::Sudo(argument.into()))?[0];
        }
        uses.push((word, Program::new(&word.text, is_under_sudo)));
    }
    for (_, program) in &uses {
        if !programs.contains(program) {
            programs.push(*program);
        }
        if programs.len() > MAX_PROGRAMS {
            return Err(Obstacle::NotPlain);
        }
    }

    let is_listed = |program: &Program| program.rules(rules).next().is_some();
    if !programs.iter().any(|program| program.is_under_sudo || is_listed(program)) {
        return Err(Obstacle::NoNeed);
    }
    if let Some((name, _)) = variables.first() {
        return Err(Obstacle::Variable(name.clone()));
    }
    if let Some(word) = commands.iter().find_map(|words| SHELL_WORDS.split(' ').find(|word| *word == words[0].text)) {
        return Err(Obstacle::ShellWord(word));
    }
    let unlisted = programs.iter().filter(|program| !program.is_built_in && !is_listed(program));
    let mut unlisted: Vec<String> = unlisted.map(|program| program.name.into()).collect();
    unlisted.dedup();
    if !unlisted.is_empty() {
        return Err(Obstacle::NotListed(unlisted));
    }
    let mut starts = Vec::new();
    for program in programs {
        let Ok(Some(words)) = program.start(rules, search) else {
            return Err(Obstacle::OtherFile(program.name.into()));
        };
        starts.push((program, words));
    }
    let programs = uses.iter().flat_map(|(word, program)| {
        starts.iter().filter(move |start| start.0 == *program).map(|(_, words)| (word.span.clone(), words.clone()))
    });
    Ok(Admitted { line, commands: commands.len(), programs: programs.collect() })
}

fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

#[derive(Clone, Copy, PartialEq)]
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

    /// The words that start it, unless its name may lead to another file than the one that is allowed.
    fn start(&self, rules: &[Unfenced], search: &mut ProgramSearch) -> Result<Option<Vec<String>>, ResolveError> {
        let name = file_name(self.name);
        let directory = self.name.rsplit_once('/').map(|(directory, _)| directory);
        let is_in_system = directory.is_none_or(|directory| SYSTEM_DIRECTORIES.contains(&directory));
        let may_be_system = is_in_system && (self.is_built_in || self.rules(rules).any(|rule| rule.path.is_none()));
        // Whether sudo searches PATH or its own `secure_path` is in a file that we cannot read.
        let by_sudo = if self.is_under_sudo && directory.is_none() { search.in_system(self.name)? } else { None };
        let first_step = search.consulted.len();
        let mut start = None;
        for found in [search.as_shell(self.name)?, by_sudo].iter().flatten() {
            let real = &found.path;
            // A link or a detour of the agent's choosing is not the program that the owner named.
            let is_direct = is_in_system || search.consulted[first_step..].iter().all(|step| is_within(real, step));
            let is_recorded = self.rules(rules).any(|rule| {
                rule.path.as_deref().map(Path::new) == Some(real)
                    && (is_direct || rule.line.text.contains(&format!("\"{}\"", self.name)))
            });
            start = match search.system_path(name, real)? {
                Some(path) if is_recorded && is_roots(path.as_ref()) || !is_recorded && may_be_system => {
                    Some(vec![path])
                }
                _ if is_recorded => Some(start_recorded(name, found)),
                _ => return Ok(None),
            };
        }
        // A name that no file has must go on running nothing.
        let is_recorded = || self.rules(rules).any(|rule| rule.path.as_deref() == Some(self.name));
        Ok(start.or_else(|| match directory {
            None => Some(vec![format!("/usr/bin/{name}")]),
            Some(_) => (may_be_system || is_recorded()).then(|| vec![self.name.into()]),
        }))
    }
}

/// Whether only root can change where the path leads.
fn is_roots(path: &Path) -> bool {
    open_trusted(path, Owners::Root).is_ok()
}

/// The real file is closed to the agent, but a link to it may not be, and a program can act on the name that it is given.
fn start_recorded(name: &str, found: &Resolved) -> Vec<String> {
    let real = found.path.to_string_lossy().into_owned();
    if found.path.ends_with(name) {
        return vec![real];
    }
    let is_fixed = |link: &Path| !rustix::process::geteuid().is_root() && is_roots(link);
    let mut links = found.links.iter().filter(|(link, rest)| link.ends_with(name) && rest.as_os_str().is_empty());
    match links.find_map(|(link, _)| link.to_str().filter(|_| is_fixed(link))) {
        Some(link) => vec![link.into()],
        // With `-p`, bash takes no function from the environment.
        None => ["/bin/bash", "-pc", r#"exec -a "$0" "$@""#, name, &real].map(String::from).into(),
    }
}
