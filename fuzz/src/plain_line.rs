//! In a line that may leave the fence, the lexer sees the commands and words that the full parser sees.

use lane_guard_enforce::leaving::plain_commands;
use lane_guard_shell::{HOLE, is_complete_syntax};

use crate::seeds_of;
use crate::site::analysis;

pub fn run(input: &[u8]) -> bool {
    // The analysis keeps only so many words of a command.
    let Some(line) = str::from_utf8(input).ok().filter(|line| line.len() < 100 && !line.contains(HOLE)) else {
        return false;
    };
    let Some(commands) = plain_commands(line) else { return false };
    // Each command becomes the arguments of a program that means nothing to the analysis.
    let mut marked = line.to_owned();
    for words in commands.iter().rev() {
        marked.insert_str(words[0].span.start, "unknown ");
    }
    assert!(is_complete_syntax(&marked), "{marked:?}");
    let found = analysis(&marked, true).unwrap();
    assert!(found.writes.iter().all(|write| write.target.path.starts_with("/dev/null")), "{:?}", found.writes);
    let mut parsed: Vec<Vec<&String>> =
        found.programs.iter().map(|program| program.words[1..].iter().collect()).collect();
    let mut lexed: Vec<Vec<&String>> =
        commands.iter().map(|words| words.iter().map(|word| &word.text).collect()).collect();
    for commands in [&mut parsed, &mut lexed] {
        commands.sort();
        commands.dedup();
    }
    assert_eq!(parsed, lexed, "{line:?}");
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "sudo -n systemctl restart a@b.service 2>&1 | tail -5;",
        "a 'b $c' \"d\\\"\\$\\e\" f\\ g '' >/dev/null && é --h=i:j,k+ 2> /dev/null\n",
        "\n a\t\"b\nc\" </dev/null; d 1>&2 e >&2",
    ])
}
