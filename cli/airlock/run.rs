//! `airlock run`.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use clap::Args;
use lane_guard_airlock::wire::{MAX_CODE_LENGTH, MAX_INPUT_LENGTH};
use lane_guard_airlock::{Blocked, Job, Reason, digest, kept};
use lane_guard_disk::if_present;
use lane_guard_guard::{Local, LocalCommand, SentFile};
use lane_guard_state::{Event, EventKind, Log};
use lane_guard_table::{Gate, GateLanguage};

use super::answer::Answer;
use super::source;
use crate::output;

/// A longer word is code, and the kernel would not look it up.
const MAX_PATH_LENGTH: usize = 4095;
const EXAMPLES: &str = "\
Examples:
  airlock run -- 'echo hello | tr a-z A-Z'
  airlock run --input names.txt -- sort -u input/input.txt
  airlock run --with-files -- awk -f totals.awk jan.csv feb.csv
  git log --format=%an | airlock run --input - --long -- 'sort input/input.txt | uniq -c'";

/// Run a command in the gate's sandbox, and print its output if the receipt vouches for it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[group(id = "job")]
pub struct Arguments {
    /// UTF-8 text for the job, which finds it at /work/input/input.txt and not on its standard input; - reads ours
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Run the command as if here: send a copy of each file that its words name
    #[arg(long, conflicts_with_all = ["input", "script"])]
    with_files: bool,
    /// With --with-files: send our standard input as the command's
    #[arg(long, requires = "with_files")]
    stdin: bool,
    /// With --with-files: also send this file, which the command reads without naming it
    #[arg(long = "file", value_name = "NAME", requires = "with_files")]
    files: Vec<String>,
    /// With --with-files: also send this environment variable, if it is set
    #[arg(long = "env", value_name = "NAME", requires = "with_files", value_parser = variable)]
    variables: Vec<String>,
    /// Print only the job's exact output, for a pipe or a file; the first line goes to standard error
    #[arg(long)]
    pub raw: bool,
    /// With --raw: print nothing of our own, unless the answer is BLOCKED
    #[arg(long, requires = "raw")]
    quiet: bool,
    /// Verify up to 64 KiB of output instead of 4 KiB
    #[arg(long)]
    long: bool,
    /// Read the script from a file instead of the command line; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    script: Option<PathBuf>,
    /// One argument is the script as written; several are quoted as words
    #[arg(required_unless_present = "script")]
    command: Vec<String>,
}

fn variable(name: &str) -> Result<String, &'static str> {
    if lane_guard_shell::is_name(name) { Ok(name.into()) } else { Err("give only the variable's name") }
}

/// `None` if the variable is not set.
fn with_value(name: &str) -> Option<Result<(String, String), Blocked>> {
    let not_text = |_| Reason::Request.because(format!("${name} is not UTF-8 text, and a gate takes nothing else"));
    Some(std::env::var_os(name)?.into_string().map(|value| (name.into(), value)).map_err(not_text))
}

impl Arguments {
    /// The job's code and its input.
    fn job(&self, language: GateLanguage) -> Result<(String, String), Blocked> {
        if self.with_files {
            let variables =
                &self.variables.iter().filter_map(|name| with_value(name)).collect::<Result<Vec<_>, _>>()?;
            let stdin = self.stdin.then(|| read_text("-".as_ref(), MAX_INPUT_LENGTH)).transpose()?;
            let command = LocalCommand { words: &self.command, stdin: stdin.as_deref(), files: &self.files, variables };
            let job = lane_guard_guard::pack(command, language, &mut look);
            let job = job.map_err(|why| Reason::Request.because(why))?;
            if !self.quiet && !job.files.is_empty() {
                let names = Vec::from_iter(job.files.iter().map(name_of)).join(", ");
                output::note(&format!("the job gets a copy of {names}; files that it writes stay at the gate"));
            }
            return Ok((job.code, job.input));
        }
        let code = self.code(language)?;
        let input = self.input.as_ref().map(|file| read_text(file, MAX_INPUT_LENGTH)).transpose()?;
        Ok((code, input.unwrap_or_default()))
    }

    fn code(&self, language: GateLanguage) -> Result<String, Blocked> {
        match (&self.script, self.command.as_slice(), language) {
            (Some(file), ..) if source::is_stdin(file) && self.input.as_deref().is_some_and(source::is_stdin) => {
                Err(Reason::Usage.because("--script and --input cannot both read standard input"))
            }
            (Some(file), ..) => {
                Ok(read_text(file, MAX_CODE_LENGTH)?.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
            }
            (None, [script], _) => Ok(script.clone()),
            (None, words, GateLanguage::Bash) => {
                Ok(words.iter().map(|word| lane_guard_shell::quote(word)).collect::<Vec<_>>().join(" "))
            }
            (None, _, GateLanguage::Python) => {
                Err(Reason::Usage.because("this gate runs Python: give the whole script as one argument"))
            }
        }
    }
}

fn name_of(SentFile { local_name, name_at_gate, .. }: &SentFile) -> String {
    if local_name == name_at_gate { local_name.clone() } else { format!("{local_name} (as {name_at_gate})") }
}

fn read_text(file: &Path, max_characters: usize) -> Result<String, Blocked> {
    let refuse = |fault: &str| Reason::Request.because(format!("{} {fault}", source::name(file)));
    let bytes = source::read(file, (max_characters * char::MAX_LEN_UTF8) as u64)?;
    let bytes = bytes.ok_or_else(|| refuse(&format!("is over the gate's limit of {max_characters} characters")))?;
    String::from_utf8(bytes).map_err(|_| refuse("is not UTF-8 text, and a gate takes nothing else"))
}

/// A pipe is read too, for `<(…)`. A job has standard streams and devices of its own.
fn look(name: &str) -> Result<Local, String> {
    let path = Path::new(name);
    if source::is_stdin(path) || name.starts_with("/dev/std") || name.len() > MAX_PATH_LENGTH {
        return Ok(Local::Nothing);
    }
    Ok(match if_present(path, path.metadata()).map_err(|error| error.to_string())?.map(|found| found.file_type()) {
        Some(kind) if kind.is_dir() => Local::Directory,
        Some(kind) if kind.is_file() || kind.is_fifo() => {
            Local::Text(read_text(path, MAX_INPUT_LENGTH).map_err(|blocked| blocked.message)?)
        }
        _ => Local::Nothing,
    })
}

pub fn run(gate: &Gate, arguments: &Arguments) -> Answer {
    let answer = send(gate, arguments).unwrap_or_else(|unsent| Answer::of_run(unsent.into(), false));
    Answer { is_raw: arguments.raw, is_quiet: arguments.quiet, ..answer }
}

fn send(gate: &Gate, arguments: &Arguments) -> Result<Answer, Blocked> {
    let (code, input) = arguments.job(gate.language)?;
    let (job, judgement) = lane_guard_airlock::run(gate, &code, &input, arguments.long)?;
    let kept = kept::keep(gate, judgement.receipt.as_ref());
    let answer = Answer::of_run(judgement, gate.verify);
    let event = Event::now(EventKind::Airlock, describe(gate, &job, &answer));
    // The job has run by now, so a failure here changes no result.
    if let Err(error) = kept.and_then(|directory| Log::in_directory(directory).append(event)) {
        output::note(&format!("the run could not be recorded: {error}"));
    }
    Ok(answer)
}

/// Enough to compute the run tag again, and nothing of the command's text.
fn describe(gate: &Gate, job: &Job, answer: &Answer) -> String {
    let mut detail = format!("{} {} gate={} exit={}", answer.status, answer.reason, gate.name, answer.exit_status);
    if let Some(id) = &answer.receipt_id {
        detail += &format!(" receipt={id}");
    }
    if let Some(nonce) = job.nonce {
        detail += &format!(" nonce={} code={} input={}", hex::encode(nonce), digest(job.code), digest(job.input));
    }
    detail
}
