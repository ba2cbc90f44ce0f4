//! Our own commands. They are not in the grammar, because no policy may change what counts as granting oneself access.

use lane_guard_disk::LastLink;
use lane_guard_disk::locations::{ALIASES, CLI_NAME, HOOK_NAME, OWN_DIRECTORY_NAME, PROGRAMS, SHELL_NAME};
use lane_guard_table::WriteKind;

use crate::analyser::Analyser;
use crate::expand::Pattern;
use crate::state::State;
use crate::symbolic_text::{ANYTHING, file_name, has_hole};
use crate::writes::Writer;
use crate::{Result, named_paths};

/// What a subcommand of ours does to what is protected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Power {
    Reads,
    /// It writes the files that it is given, or runs a command, as `run_ours` spells out.
    Works,
    /// It changes the policy, table, grants or host settings, except as `run_ours` spells out.
    Administers,
}

/// A test holds this list to the program's own. A name that is not here is taken to administer.
pub const SUBCOMMANDS: [(Power, &str); 3] = [
    (Power::Reads, "airlock changes check completions diff doctor dump explain help log lsp map status"),
    (Power::Works, "fmt keygen man run"),
    (Power::Administers, "arm bind compile deploy disarm import include init install lane unbind undo uninstall"),
];

fn power_of(subcommand: &str) -> Option<Power> {
    SUBCOMMANDS.iter().find(|(_, names)| names.split(' ').any(|name| name == subcommand)).map(|(power, _)| *power)
}

const WITH_VALUE: [&str; 9] =
    ["--as", "--table", "--format", "--session", "--ancestor", "--sign", "--serial", "-o", "--output"];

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
        || words.windows(2).any(|pair| pair[0] == CLI_NAME && power_of(pair[1]) == Some(Power::Administers))
}

struct Arguments<'a> {
    operands: Vec<&'a str>,
    options: Vec<&'a str>,
    output: Option<&'a str>,
    table: Option<&'a str>,
    /// What follows `--`.
    rest: &'a [String],
}

fn split(mut words: &[String]) -> Arguments<'_> {
    let mut split = Arguments { operands: Vec::new(), options: Vec::new(), output: None, table: None, rest: &[] };
    while let Some(word) = words.split_off_first().filter(|word| *word != "--") {
        if word.len() < 2 || !word.starts_with('-') {
            split.operands.push(word);
            continue;
        }
        let value =
            if WITH_VALUE.contains(&word.as_str()) { words.split_off_first().map(String::as_str) } else { None };
        if let Some(attached) = word.strip_prefix("--output").or_else(|| word.strip_prefix("-o")) {
            split.output = value.or(Some(attached.strip_prefix('=').unwrap_or(attached)));
        }
        if let Some(attached) = word.strip_prefix("--table") {
            split.table = value.or(attached.strip_prefix('='));
        }
        split.options.push(word);
    }
    Arguments { rest: words, ..split }
}

impl Analyser<'_> {
    pub fn run_ours(&mut self, program: &str, words: &[String], state: &mut State) -> Result<()> {
        let Arguments { mut operands, options, output, table, rest } = split(words);
        let asks_for_help =
            matches!(options[..], ["--help" | "-h" | "--version" | "-V"]) && (program == CLI_NAME || words.len() == 1);
        let subcommand = operands.first().copied().or(rest.first().map(String::as_str)).unwrap_or("help");
        if matches!((program, subcommand), (CLI_NAME, "run") | (HOOK_NAME, "fence")) && !asks_for_help {
            let script = words.iter().skip_while(|word| *word != "-c").nth(1).filter(|_| rest.is_empty());
            return match script {
                Some(script) => self.run_shell(script, &[], state),
                None if rest.is_empty() => {
                    self.run_wrapped(&operands[1..].iter().map(ToString::to_string).collect::<Vec<_>>(), state)
                }
                None => self.run_wrapped(rest, state),
            };
        }
        if program == SHELL_NAME {
            return self.run_shell(words.last().map_or("", String::as_str), &[], state);
        }
        state.print(ANYTHING);
        operands.extend(rest.iter().map(String::as_str));
        let beside =
            operands.get(1).map(|policy| format!("{}.lgt", policy.rsplit_once('.').map_or(*policy, |(stem, _)| stem)));
        let written: Option<Vec<&str>> = match (program, subcommand) {
            _ if asks_for_help => Some(Vec::new()),
            ("airlock" | HOOK_NAME, _) => Some(Vec::new()),
            (CLI_NAME, _) if power_of(subcommand) == Some(Power::Reads) => Some(Vec::new()),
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
}
