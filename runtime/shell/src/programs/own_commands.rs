//! Our own commands. They are not in the grammar, because no policy may change what counts as granting oneself access.

use lane_guard_disk::LastLink;
use lane_guard_disk::locations::{ALIASES, CLI_NAME, HOOK_NAME, OWN_DIRECTORY_NAME, PROGRAMS, SHELL_NAME};
use lane_guard_table::WriteKind;

use crate::analyser::Analyser;
use crate::expand::Pattern;
use crate::state::State;
use crate::symbolic_text::{ANYTHING, file_name, has_hole, starts_with_anything};
use crate::writes::Writer;
use crate::{Result, named_paths};

/// What a subcommand of ours does to what is protected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Impact {
    Reads,
    /// It writes the files that it is given, or runs a command, as `run_own_command` spells out.
    WritesOrRuns,
    /// It changes the policy, table, grants or host settings, except as `run_own_command` spells out.
    Administers,
}

/// A test holds this list to the program's own. A name that is not here is taken to administer.
pub const SUBCOMMANDS: [(Impact, &str); 3] = [
    (Impact::Reads, "changes check completions diff doctor dump explain help log lsp map status"),
    (Impact::WritesOrRuns, "airlock fmt keygen man run"),
    (Impact::Administers, "arm bind compile deploy disarm import include init install lane unbind undo uninstall"),
];

fn impact_of(subcommand: &str) -> Option<Impact> {
    SUBCOMMANDS.iter().find(|(_, names)| names.split(' ').any(|name| name == subcommand)).map(|(impact, _)| *impact)
}

/// The options that take the next word, in the subcommands whose operands matter. A test holds this list to their help.
pub const OPTIONS_WITH_VALUE: &str =
    "--ancestor --as --close --dir --format --gate --output --serial --session --sign --table --unrouted -o";

fn takes_value(option: &str) -> bool {
    OPTIONS_WITH_VALUE.split(' ').any(|name| name == option)
}

/// Which of our programs a file name is, or could be if it is a glob that matched nothing here.
pub fn program(name: &str) -> Option<&'static str> {
    let could_be = |alias: &&str| {
        name.len() <= 64 && name.contains(['*', '?', '[']) && Pattern::new(name, |_| true).matches(alias)
    };
    PROGRAMS.into_iter().find(|program| *program == name).or_else(|| ALIASES.into_iter().find(could_be))
}

/// Whether text that we cannot parse looks as if it ran one of our commands that change something.
pub fn mentions_administration(text: &str) -> bool {
    if !text.contains(CLI_NAME) {
        return false;
    }
    let words: Vec<&str> = named_paths(text).map(file_name).collect();
    words.iter().any(|word| ALIASES.contains(word))
        || words.windows(2).any(|pair| pair[0] == CLI_NAME && impact_of(pair[1]) == Some(Impact::Administers))
}

#[derive(Default)]
struct Arguments<'a> {
    operands: Vec<&'a str>,
    options: Vec<&'a str>,
    output: Option<&'a str>,
    table: Option<&'a str>,
    directory: Option<&'a str>,
    /// What follows `--`.
    rest: &'a [String],
}

fn split(mut words: &[String]) -> Arguments<'_> {
    let mut split = Arguments::default();
    while let Some(word) = words.split_off_first().filter(|word| *word != "--") {
        if word.len() < 2 || !word.starts_with('-') {
            split.operands.push(word);
            continue;
        }
        let value = if takes_value(word) { words.split_off_first().map(String::as_str) } else { None };
        if let Some(attached) = word.strip_prefix("--output").or_else(|| word.strip_prefix("-o")) {
            split.output = value.or(Some(attached.strip_prefix('=').unwrap_or(attached)));
        }
        if let Some(attached) = word.strip_prefix("--table") {
            split.table = value.or(attached.strip_prefix('='));
        }
        if let Some(attached) = word.strip_prefix("--dir") {
            split.directory = value.or(attached.strip_prefix('='));
        }
        split.options.push(word);
    }
    Arguments { rest: words, ..split }
}

impl Analyser<'_> {
    pub fn run_own_command(&mut self, program: &str, words: &[String], state: &mut State) -> Result<()> {
        if let Some((subcommand, rest)) = words.split_first()
            && matches!((program, subcommand.as_str()), (CLI_NAME, "run") | (HOOK_NAME, "fence"))
        {
            return self.run_fenced(rest, state);
        }
        if program == SHELL_NAME {
            // Which argument is the script, and whether it names a file, depends on the host that it was installed for.
            self.unknown_program(state, program, format!("`{program}`"), words.iter().map(String::as_str));
            let mut scripts = words.iter().filter(|word| !word.starts_with('-'));
            return scripts.try_for_each(|script| self.run_shell(script, &[], state));
        }
        let Arguments { mut operands, options, output, table, directory, rest } = split(words);
        let asks_for_help =
            matches!(options[..], ["--help" | "-h" | "--version" | "-V"]) && (program == CLI_NAME || words.len() == 1);
        let subcommand = operands.first().copied().or(rest.first().map(String::as_str)).unwrap_or("help");
        if !asks_for_help && (program == "airlock" || (program, subcommand) == (CLI_NAME, "airlock")) {
            let verb = operands.get(usize::from(program == CLI_NAME)).copied().unwrap_or_default();
            // A job runs at the gate. Only the gate itself writes a place that it is given.
            if verb == "serve" || has_hole(verb) {
                if words.iter().any(|word| starts_with_anything(word)) {
                    self.unknown(state, "an argument of `airlock`".into(), words);
                }
                self.write(state, directory.unwrap_or_default(), WriteKind::Inside, &Writer::new("airlock serve"))?;
            }
        }
        state.print(ANYTHING);
        operands.extend(rest.iter().map(String::as_str));
        let beside =
            operands.get(1).map(|policy| format!("{}.lgt", policy.rsplit_once('.').map_or(*policy, |(stem, _)| stem)));
        let written: Option<Vec<&str>> = match (program, subcommand) {
            _ if asks_for_help => Some(Vec::new()),
            ("airlock" | HOOK_NAME, _) | (CLI_NAME, "airlock") => Some(Vec::new()),
            (CLI_NAME, _) if impact_of(subcommand) == Some(Impact::Reads) => Some(Vec::new()),
            _ if words.iter().any(|word| has_hole(word)) => None,
            (CLI_NAME, "fmt") if options.contains(&"--check") => Some(Vec::new()),
            (CLI_NAME, "fmt" | "man") if operands.len() > 1 => Some(operands.split_off(1)),
            (CLI_NAME, "init") if table.is_none() => output.map(|policy| vec![policy]),
            (CLI_NAME, "import") if options.contains(&"--no-bindings") => Some(output.into_iter().collect()),
            (CLI_NAME, "keygen") => Some(vec![output.unwrap_or("deploy.key")]),
            (CLI_NAME, "compile") => output.or(table).or(beside.as_deref()).map(|table| vec![table]),
            _ => None,
        };
        // A table that is not live now becomes so by being where the hook looks first.
        let could_go_live = |path: &&str| {
            self.locate(state, path, LastLink::Follow)
                .is_none_or(|found| found.path.parent().is_some_and(|parent| parent.ends_with(OWN_DIRECTORY_NAME)))
        };
        let name = if program == CLI_NAME {
            format!("{program} {}", crate::symbolic_text::flatten(subcommand))
        } else {
            program.to_owned()
        };
        let Some(written) = written.filter(|paths| !paths.iter().any(could_go_live)) else {
            self.found.administers.get_or_insert(name);
            return Ok(());
        };
        let writer = Writer { is_us: true, ..Writer::new(&name) };
        written
            .into_iter()
            .filter(|path| *path != "-")
            .try_for_each(|path| self.write(state, path, WriteKind::Contents, &writer).map(drop))
    }

    /// What follows `lane-guard run`. Its options end at the program, and under `fence off` nothing contains that.
    fn run_fenced(&mut self, mut words: &[String], state: &mut State) -> Result<()> {
        let mut script = None;
        while words.first().is_some_and(|word| word.starts_with('-'))
            && let Some(option) = words.split_off_first().filter(|option| *option != "--")
        {
            let (name, attached) = match option.strip_prefix("-c").filter(|attached| !attached.is_empty()) {
                Some(attached) => ("-c", Some(attached.strip_prefix('=').unwrap_or(attached))),
                None => option.split_once('=').map_or((option.as_str(), None), |(name, value)| (name, Some(value))),
            };
            let mut value = || attached.or_else(|| words.split_off_first().map(String::as_str));
            match name {
                "-c" | "--in-this-shell" => script = value(),
                "--start-up" => drop((value(), value())),
                _ if takes_value(name) => drop(value()),
                _ => {}
            }
        }
        match script {
            Some(script) => self.run_shell(script, words, state),
            None => self.run_program(words, state),
        }
    }
}
