//! Holds the lexer of plain lines against real bash.

use std::process::{Command, Stdio};

use lane_guard_enforce::leaving::{SHELL_WORDS, plain_commands};

#[rustfmt::skip]
const PIECES: [&str; 58] = [
    "a", "b", "a", "b", " ", " ", " ", " ", " a", " b", "\t", "é", "-", "=", "%", ",", "2", "1", "'", "'", "\"", "\"", "\\",
    "' '", "\"\"", "'$a'", "\"\\$\"", "\"\\a\"", ";", "|", "&&", "&", " 2>&1", " >/dev/null", " 2> /dev/null", ">&2", "</dev/null",
    ">", "<", "$", "`", "!", "#", "*", "?", "~", "{", "}", "[", "]", "(", ")", "\n", "\r", "\u{1}", "\u{a0}", "+", ":",
];

fn bash(script: &str, directory: &std::path::Path) -> String {
    let mut bash = Command::new("/bin/bash");
    let output = bash.args(["-c", script]).env_clear().current_dir(directory).stdin(Stdio::null()).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn bash_runs_exactly_the_commands_that_the_lexer_sees() {
    let rounds: usize = std::env::var("LANE_GUARD_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut seed = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % bound
    };
    let scratch = tempfile::tempdir().unwrap();
    std::fs::write(scratch.path().join("ab"), "").unwrap();
    let mut checked = 0;
    while checked < 600 * rounds {
        let line: String = (0..2 + below(14)).map(|_| PIECES[below(PIECES.len())]).collect();
        let Some(commands) = plain_commands(&line) else { continue };
        for word in commands.iter().flatten() {
            let alone = plain_commands(&format!("a {} a", &line[word.span.clone()])).unwrap();
            assert_eq!((alone[0].len(), &alone[0][1].text), (3, &word.text), "{line:?}");
        }
        let commands: Vec<Vec<String>> =
            commands.into_iter().map(|words| words.into_iter().map(|word| word.text).collect()).collect();
        if commands.iter().any(|words| words[0].contains('/') || words[0] == ":") {
            continue;
        }
        // No program is found, so each command prints its words, in one write.
        let script = format!(
            "exec 9>&1; PATH=/none
             command_not_found_handle() {{ printf -v all '%s\u{1f}' \"$@\"; printf '%s\u{1e}' \"${{all//$'\\n'/N}}\" >&9; }}\n{line}"
        );
        let printed = bash(&script, scratch.path());
        let mut ran: Vec<&str> = printed.split_terminator('\u{1e}').collect();
        let mut seen: Vec<String> =
            commands.iter().map(|words| words.join("\u{1f}").replace('\n', "N") + "\u{1f}").collect();
        // The commands of a pipeline run at once.
        ran.sort_unstable();
        seen.sort_unstable();
        assert_eq!(ran, seen, "{line:?}");
        assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 1, "{line:?} made a file");
        checked += 1;
    }
}

#[test]
fn every_word_that_bash_runs_itself_is_known() {
    let harmless = ["echo", "false", "kill", "pwd", "true"];
    let words = bash("compgen -b -k", "/".as_ref());
    assert!(words.lines().count() > 50);
    for word in words.lines() {
        assert!(SHELL_WORDS.split(' ').chain(harmless).any(|known| known == word), "{word}");
    }
}
