//! `airlock run`.

use std::path::{Path, PathBuf};

use clap::Args;
use lane_guard_airlock::{Blocked, Client, Job, Keys, MAX_CODE_LENGTH, MAX_INPUT_LENGTH, Reason, fresh_nonce};
use lane_guard_table::{Gate, GateLanguage};

use super::answer::Answer;
use super::{record, source};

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

fn read_text(file: &Path, most_characters: usize) -> Result<String, Blocked> {
    let refuse = |fault: &str| Reason::Request.because(format!("{} {fault}", source::name(file)));
    let bytes = source::read(file, (most_characters * char::MAX_LEN_UTF8) as u64)?;
    let bytes = bytes.ok_or_else(|| refuse(&format!("is over the gate's limit of {most_characters} characters")))?;
    String::from_utf8(bytes).map_err(|_| refuse("is not UTF-8 text, and a gate takes nothing else"))
}

pub fn run(gate: &Gate, arguments: &Arguments) -> Answer {
    send(gate, arguments).unwrap_or_else(|unsent| Answer::of_run(unsent.into(), false))
}

fn send(gate: &Gate, arguments: &Arguments) -> Result<Answer, Blocked> {
    let keys = gate.verify.then(|| Keys::parse(&gate.keys)).transpose()?;
    let code = arguments.code(gate.language)?;
    let input = arguments.input.as_ref().map(|file| read_text(file, MAX_INPUT_LENGTH)).transpose()?.unwrap_or_default();
    // A tag that nobody checks would only use up room.
    let nonce = (gate.tag && gate.verify).then(fresh_nonce).transpose()?;
    let job = Job { language: gate.language, code: &code, input: &input, nonce, long: arguments.long };
    let request = job.request()?;

    let judgement = Client::new(gate)?.run(&request, keys.as_ref());
    let receipt = judgement.receipt.clone();
    let answer = Answer::of_run(judgement, gate.verify);
    record::keep(gate, &job, &answer, receipt.as_ref());
    Ok(answer)
}
