//! The refusal of a routed program, with the `airlock` call that does its work instead.

use std::collections::BTreeSet;
use std::path::Path;

use lane_guard_disk::locations::CLI_NAME;
use lane_guard_disk::{Disk, Entry, LastLink, RealDisk, ResolvedPath, resolve};
use lane_guard_enforce::fence::Stopped;
use lane_guard_enforce::routes::Routed;
use lane_guard_shell::quote;
use lane_guard_table::{Gate, GateLanguage, Route};

use super::job::{Local, LocalCommand, pack};
use crate::refusal::{NO_WORKAROUND, table_option};
use crate::{Cause, Refusal};

/// Longer output than this can be verified only with `--long`, and output is often as long as the input.
const SHORT_LENGTH: usize = 2048;
const CLIENT_NAME: &str = "airlock";

/// A routed program's part of a command.
pub struct RoutedCommand<'a> {
    pub route: &'a Route,
    pub language: GateLanguage,
    /// As the gate is to run them.
    pub words: Vec<String>,
    pub directory: Option<&'a Path>,
    pub has_input: bool,
}

/// What the line around a routed program asks of the call that takes its place.
#[derive(Default)]
pub struct Surrounding<'a> {
    /// Another program or a file gets its output.
    pub is_captured: bool,
    /// And its standard error with that.
    pub joins_streams: bool,
    /// Those that the line sets before it.
    pub variables: BTreeSet<&'a str>,
}

/// How to start our client. It need not be on `PATH`, and `install` copies only `lane-guard`.
pub fn client(table: Option<&Path>, search: Option<String>) -> String {
    let (Some(table), Ok(this)) = (table, std::env::current_exe()) else { return format!("{CLIENT_NAME} run") };
    let mut on_path = search.iter().flat_map(std::env::split_paths).map(|directory| directory.join(CLIENT_NAME));
    let is_ours = |found: std::path::PathBuf| found.with_file_name(CLI_NAME).exists();
    let program = match this.with_file_name(CLIENT_NAME) {
        _ if on_path.find_map(|path| path.canonicalize().ok()).is_some_and(is_ours) => CLIENT_NAME.to_owned(),
        beside if beside.exists() => quote(&beside.to_string_lossy()).into_owned(),
        _ => format!("{} {CLIENT_NAME}", quote(&this.with_file_name(CLI_NAME).to_string_lossy())),
    };
    format!("{program} run{}", table_option(table))
}

/// The program's name for the gate, whose files are not this machine's, and its arguments.
pub fn words_for_gate(routed: &Routed) -> Vec<String> {
    let arguments = routed.arguments.iter().map(|word| word.to_string_lossy().into_owned());
    [routed.name.clone()].into_iter().chain(arguments).collect()
}

impl RoutedCommand<'_> {
    /// What to put before the words, or why no call can do the same.
    pub fn prefix(&self, client: &str, disk: &dyn Disk, around: &Surrounding) -> Result<String, String> {
        let command = LocalCommand { words: &self.words, ..LocalCommand::default() };
        let has_input = self.has_input && command.may_read_stdin();
        // A script that is still to come is taken to be there.
        let command = LocalCommand { stdin: has_input.then_some(""), ..command };
        let job = pack(command, self.language, &mut |name| Ok(self.look(disk, name)))?;
        let (start, table) = client.split_at(client.find(" --table ").unwrap_or(client.len()));
        let options = [
            (" --stdin", has_input),
            (" --raw", around.is_captured),
            (" --quiet", around.is_captured && around.joins_streams),
            (" --long", has_input || around.is_captured || job.input.len() > SHORT_LENGTH),
        ];
        let mut options: String = options.iter().filter(|(_, is_needed)| *is_needed).map(|(name, _)| *name).collect();
        options.extend(around.variables.iter().flat_map(|name| [" --env ", *name]));
        Ok(format!("{start} --gate {}{table} --with-files{options} --", quote(&self.route.gate)))
    }

    /// What cannot be looked at is left for the client to report.
    fn look(&self, disk: &dyn Disk, name: &str) -> Local {
        let path = self.directory.unwrap_or("".as_ref()).join(name);
        if name.is_empty() || !path.is_absolute() {
            return Local::Nothing;
        }
        let Ok(found) = resolve(&ResolvedPath::root(), &path, LastLink::Follow, |step| disk.entry(step)) else {
            return Local::Nothing;
        };
        match found.entry {
            Entry::Directory => Local::Directory,
            Entry::File { .. } => match disk.read(&found.path, (Gate::MAX_INPUT_LENGTH * char::MAX_LEN_UTF8) as u64) {
                Ok(text) => text.map_or(Local::Unsendable, Local::Text),
                Err(_) => Local::Nothing,
            },
            _ => Local::Nothing,
        }
    }

    /// A whole command, unless its words cannot be shown.
    pub fn call(&self, prefix: &str) -> Option<String> {
        let is_hidden = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
        let call = self.words.iter().fold(prefix.to_owned(), |call, word| call + " " + &quote(word));
        (call.len() <= 2 * Gate::MAX_CODE_LENGTH && !call.contains(is_hidden)).then_some(call)
    }
}

pub enum Remedy {
    /// It does what the whole command would have done.
    Call(String),
    /// It does the routed program's part.
    PartialCall(String),
    /// What to put before the program.
    Prefix(String),
    /// Why there is none.
    None(String),
}

pub fn refusal(route: &Route, remedy: Remedy) -> Box<Refusal> {
    const TERMS: &str = "The job gets copies of the files that the command names, and nothing else from this machine: \
                         add --file NAME for each other file that it reads. Only its output comes back. \
                         The tool airlock_run, if you have it, also runs a command there.";
    let (program, gate) = (&route.program, &route.gate);
    let summary = format!("`{program}` may not run on this machine: it goes through the gate `{gate}`.");
    let run = |call: &str, place: &str| match call.contains(['`', '\n']) {
        true => format!("{TERMS} Run this {place}:\n{call}"),
        false => format!("Run `{call}` {place}. {TERMS}"),
    };
    let advice = match remedy {
        Remedy::Call(call) => run(&call, "instead"),
        Remedy::PartialCall(call) => run(&call, "in that program's place"),
        Remedy::Prefix(prefix) => format!("Put `{prefix}` before `{program}`. {TERMS}"),
        Remedy::None(why) => {
            format!("No `airlock` call can do the same, because {why}. Do without it, or ask the owner.")
        }
    };
    let mut refusal = Refusal::new(Cause::Routed, summary, &format!("{NO_WORKAROUND} {advice}"));
    refusal.lines.push(route.line.clone());
    refusal
}

/// For a program that the live fence has kept from starting.
pub fn explain_stopped(stopped: &Stopped) -> String {
    let Stopped { routed, language, table, directory, has_input, is_command } = stopped;
    let (route, directory) = (&routed.route, directory.as_deref());
    let part =
        RoutedCommand { route, language: *language, words: words_for_gate(routed), directory, has_input: *has_input };
    let around = Surrounding { is_captured: !is_command, ..Surrounding::default() };
    let remedy = match part.prefix(&client(Some(table), std::env::var("PATH").ok()), &RealDisk, &around) {
        Ok(prefix) => match part.call(&prefix) {
            Some(call) if *is_command => Remedy::Call(call),
            Some(call) => Remedy::PartialCall(call),
            None => Remedy::Prefix(prefix),
        },
        Err(why) => Remedy::None(why),
    };
    let mut reason = refusal(route, remedy).reason;
    if *is_command {
        let option = format!("--unrouted {}", quote(&route.program));
        reason +=
            &format!("\nlane-guard: if this is the agent itself, its owner can give `lane-guard run` `{option}`.");
    }
    reason
}
