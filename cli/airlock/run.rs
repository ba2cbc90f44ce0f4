//! `airlock run`.

use std::path::{Path, PathBuf};

use clap::Args;
use lane_guard_airlock::{Blocked, Job, MAX_CODE_LENGTH, MAX_INPUT_LENGTH, Reason, digest, kept};
use lane_guard_state::{Event, EventKind, Log};
use lane_guard_table::{Gate, GateLanguage};

use super::answer::Answer;
use super::source;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  airlock run -- 'echo hello | tr a-z A-Z'
  airlock run --input names.txt -- sort -u input/input.txt
  git log --format=%an | airlock run --input - --long -- 'sort input/input.txt | uniq -c'";

/// Run a command in the gate's sandbox, and print its output if the receipt vouches for it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[group(id = "job")]
pub struct Arguments {
    /// UTF-8 text for the job, which finds it at /work/input/input.txt and not on its standard input; - reads ours
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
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

impl Arguments {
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

fn read_text(file: &Path, max_characters: usize) -> Result<String, Blocked> {
    let refuse = |fault: &str| Reason::Request.because(format!("{} {fault}", source::name(file)));
    let bytes = source::read(file, (max_characters * char::MAX_LEN_UTF8) as u64)?;
    let bytes = bytes.ok_or_else(|| refuse(&format!("is over the gate's limit of {max_characters} characters")))?;
    String::from_utf8(bytes).map_err(|_| refuse("is not UTF-8 text, and a gate takes nothing else"))
}

pub fn run(gate: &Gate, arguments: &Arguments) -> Answer {
    send(gate, arguments).unwrap_or_else(|unsent| Answer::of_run(unsent.into(), false))
}

fn send(gate: &Gate, arguments: &Arguments) -> Result<Answer, Blocked> {
    let code = arguments.code(gate.language)?;
    let input = arguments.input.as_ref().map(|file| read_text(file, MAX_INPUT_LENGTH)).transpose()?.unwrap_or_default();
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
