//! The job that stands in for a routed command is within a gate's limits, and each of its words stays one word.

use lane_guard_guard::{Local, LocalCommand, pack};
use lane_guard_shell::{HOLE, is_complete_syntax};
use lane_guard_table::{Gate, GateLanguage};

use crate::seeds_of;
use crate::site::analysis;

/// The input is the command's words, with `|` between them. Any name with `.txt` in it is a file.
pub fn run(input: &[u8]) -> bool {
    let Some(text) = str::from_utf8(input).ok().filter(|text| !text.contains(['\0', HOLE])) else { return false };
    let mut words: Vec<String> = text.split('|').map(String::from).collect();
    let job = |words: &[String], language| {
        let mut look = |name: &str| match name {
            "." => Ok(Local::Directory),
            "binary" => Ok(Local::Unsendable),
            _ => Ok(if name.contains(".txt") { Local::Text("é\n".into()) } else { Local::Nothing }),
        };
        let stdin = text.len().is_multiple_of(2).then_some("in");
        let job = pack(LocalCommand { words, stdin, ..LocalCommand::default() }, language, &mut look).ok()?;
        assert!(
            job.code.chars().count() <= Gate::MAX_CODE_LENGTH && job.input.chars().count() <= Gate::MAX_INPUT_LENGTH
        );
        Some(job)
    };
    let is_python = job(&words, GateLanguage::Python).is_some();
    let _ = job(&words, GateLanguage::Bash);

    // The analysis knows nothing of this program, and keeps only so many words of a command.
    words[0] = "cobol".into();
    let Some(job) = job(&words, GateLanguage::Bash).filter(|_| text.len() < 100) else { return is_python };
    assert!(is_complete_syntax(&job.code), "{}", job.code);
    let Some(found) = analysis(&job.code, false) else { return is_python };
    let (last, unpacking) = found.programs.split_last().unwrap();
    assert!(unpacking.iter().all(|program| ["mkdir", "head", "tail"].contains(&&*program.name)), "{}", job.code);
    assert_eq!(last.words.len(), words.len(), "{}", job.code);
    let is_kept = |(sent, word): (&String, &String)| sent == word || word.contains(".txt");
    assert!(last.words.iter().zip(&words).all(is_kept), "{}", job.code);
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "awk|-F|.|{ print $1 }|data.txt",
        "jq|--slurpfile|a|../a b.txt|-fq.txt|--from=input/c.txt",
        "python3|-u|-c|print(open(\"d/a.txt\").read())|it's",
        "grep|-m1|-ie|/a.txt|--file=b.txt|--|-c.txt",
        "python3|job.txt|$(id)|*|~",
    ])
}
