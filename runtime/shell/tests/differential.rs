//! The parser and the expansions, held against real bash.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

use lane_guard_disk::RealDisk;
use lane_guard_shell::{Analysis, Context, analyse, is_complete_syntax};
use lane_guard_table::{Policy, Table, freeze};

/// How many lines to generate. `LANE_GUARD_ROUNDS` multiplies it.
fn rounds(usual: usize) -> usize {
    usual * std::env::var("LANE_GUARD_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

fn bash_accepts(script: &str) -> bool {
    let output = Command::new("bash").args(["-n", "-c", "--", script]).env_clear().output().unwrap();
    // Bash reports an error in `[[ ]]`, or a here-document left open, and still exits 0.
    output.status.success() && output.stderr.is_empty()
}

const VALID: &[&str] = &[
    "ls -l | grep x |& wc -l && echo ok || echo no &",
    "if a; then b; elif c; then d; else e; fi > out 2>&1",
    "for f in a b; do echo $f; done; for f; do :; done; for f do :; done",
    "for ((i = 0; i < 3; i++)); do :; done; for ((;;)) { :; }",
    "while read -r x; do :; done < <(ls); until false; do :; done",
    "case $x in a|b) c;; (d) e;& *) ;;& esac; case x in esac",
    "echo $(case x in x) echo y;; esac)",
    "f() { :; }; function g { :; }; function h() ( : ); i() if a; then b; fi",
    "( ( rm x ) ); ((a) ); ((a = 1 << 2)); echo $(( (1 + 2) * 3 )) $((a) ) $[1 + 2]",
    "[[ -f a && ( b == @(c|d)* || ! e =~ ^(f g|h)$ ) && i < j && 1 -lt 2 ]]",
    "a=(1 2\n# comment\n3) b+=x c[1 + 2]=y; declare -A m=([k]=v)",
    "cat <<A <<-'B' | wc\n$(date) \\$x\nA\n\t)'\"\n\tB\necho done",
    "x=$(cat <<E\n)'\nE\n)",
    "echo \"a $(echo \"b ) c\") ${d:-\"e } f\"} `echo \\`g\\``\" $'h\\'i' $\"j\"",
    "echo ${#a} ${!b} ${c[@]:1:2} ${d//\\//-} ${e%%.*} ${#} ${$} ${f@Q} ${g,,}",
    "exec {fd}>f 3<&- 4>&1- 5<>g; echo a >|b &>c &>>d <<<e",
    "time -p ! ls; ! ; time; coproc ls; coproc n { ls; }; select x in a; do :; done",
    "ec\\\nho a &\\\n& echo b # c \\\necho a#b \\# { } if then",
    "{ (a) }; if (a) then (b) fi; { { a; } }",
    "echo é 'ü' \"ß\" ñ\\ñ",
];

const INVALID: &[&str] = &[
    "ls > ; rm x",
    "true ); x; ( true",
    "ls |",
    "| ls",
    "ls && && ls",
    "ls ;; ls",
    "ls & ; ls",
    "if a; then fi",
    "if a; then b",
    "for x in a b do :; done",
    "while a; do b; od",
    "case x in a) b; esac )",
    "{ ls }",
    "{ }",
    "( )",
    "f() ls",
    "echo (a)",
    "echo 'a",
    "echo \"a",
    "echo $(a",
    "echo $(if)",
    "echo ${a",
    "echo `a",
    "[[ a b ]]",
    "[[ -f ]]",
    "a=(1",
    "ls | ! wc",
    "done",
    "rm !(a)",
    "cat <<E\nnever closed",
];

#[test]
fn agrees_with_bash_on_chosen_lines() {
    for (scripts, is_valid) in [(VALID, true), (INVALID, false)] {
        for script in scripts {
            assert_eq!((bash_accepts(script), is_complete_syntax(script)), (is_valid, is_valid), "{script:?}");
        }
    }
}

#[test]
fn agrees_with_bash_on_damaged_lines() {
    let pieces = [
        ";", "&", "|", "&&", "(", ")", "{ ", " }", "'", "\"", "`", "$(", "${", "\n", " ", "\\\n", "<", ">", "<<E",
        " fi", " do ", " done", "#", "!", "=", "a",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let (mut accepted, mut too_lax, mut too_strict) = (0, Vec::new(), Vec::new());
    for _ in 0..rounds(1000) {
        let mut script = random.choice(VALID).unwrap().to_string();
        let at = script.floor_char_boundary(random.usize(..script.len()));
        let end = script.floor_char_boundary(at + random.usize(..4));
        script.replace_range(at..end, if random.bool() { random.choice(pieces).unwrap() } else { "" });
        match (bash_accepts(&script), is_complete_syntax(&script)) {
            (false, true) => too_lax.push(script),
            (true, false) => too_strict.push(script),
            (is_valid, _) => accepted += usize::from(is_valid),
        }
    }
    assert!(too_lax.is_empty(), "bash rejects {too_lax:#?}");
    // What we reject is unknown, and so safe. Bash leaves a few errors for when it runs the line.
    assert!(accepted > 0 && too_strict.len() * 25 <= accepted, "{accepted} accepted, but not {too_strict:#?}");
}

fn analysed(script: &str, directory: &Path) -> Analysis {
    let table = Table::from_bytes(freeze(&Policy::default()).unwrap()).unwrap();
    let cwd = directory.to_str().unwrap();
    let inherited = &|name: &str| (name == "HOME").then(|| cwd.to_owned());
    analyse(
        script,
        Context {
            table: &table,
            disk: &RealDisk,
            cwd,
            inherited,
            variables: &[],
            reads_scripts: false,
            host_command: |_| None,
        },
    )
    .unwrap()
}

/// Runs the script in a new directory: the files that we said it writes there, and those that it made.
fn foreseen_and_made(script: &str) -> (Analysis, BTreeSet<String>, BTreeSet<String>) {
    let scratch = tempfile::tempdir().unwrap();
    let directory = scratch.path().canonicalize().unwrap();
    let analysis = analysed(script, &directory);
    let name = |path: &Path| path.strip_prefix(&directory).unwrap_or(path).display().to_string();
    let foreseen = analysis.writes.iter().filter(|write| write.certain).map(|write| name(&write.target.path)).collect();
    let mut bash = Command::new("bash");
    bash.args(["-c", "--", script]).current_dir(&directory).env_clear().env("HOME", &directory).env("LANG", "C.UTF-8");
    bash.stdin(Stdio::null()).output().unwrap();
    let made = directory.read_dir().unwrap().map(|entry| name(&entry.unwrap().path())).collect();
    (analysis, foreseen, made)
}

#[test]
fn expands_words_as_bash_does() {
    let start = "a='x y'; b=p.q.r; e=; l=(m 'n o'); set -- s 't u'; ";
    let pieces = [
        "-w",
        "é",
        "$a",
        "\"$a\"",
        "${b}",
        "${b%.*}",
        "${b%%.*}",
        "${b#*.}",
        "${b##*.}",
        "${b/./-}",
        "${b//[pq]/z}",
        "$e",
        "\"\"",
        "${e:-d f}",
        "\"${e:-d f}\"",
        "${e-d}",
        "${b:+k}",
        "${l[1]}",
        "\"${l[@]}\"",
        "\"${l[*]}\"",
        "\"$@\"",
        "$*",
        "$2",
        "{1,2}",
        "{a..c}",
        "{08..10}",
        "{x}",
        "{g,{h,i}}",
        "'$a'",
        "\\ ",
        "$'\\x41\\u00e9'",
        "$(echo c  d)",
        "\"$(printf %s-%s 1 2)\"",
        "`echo v`",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..rounds(150) {
        let word: String = (0..random.usize(1..4)).map(|_| random.choice(pieces).unwrap()).collect();
        // Braces are expanded as text, so they can lengthen the name of a variable before them. We call that unknown.
        let script = format!("{start}for f in {word}; do : > \"_$f\"; done");
        let (analysis, foreseen, made) = foreseen_and_made(&script);
        assert!(
            foreseen == made || !analysis.unknowns.is_empty() && word.contains('{'),
            "{word}: {foreseen:?} {made:?}"
        );
    }
}

const DISGUISES: [&str; 12] = [
    "echo \"${x:-$(: >hit)}\"",
    "echo \"${x:-'$(: >hit)'}\"",
    "echo $(( $(: >hit) 1 ))",
    "echo $((: >hit) )",
    "a[$(: >hit)1]=1",
    "echo `echo \\`: >hit\\``",
    "echo $(echo $(echo $(: >hit)))",
    ": <<E\n$(: >hit)\nE",
    ": <<EOF\nEO\\\nF\n: >hit\nEOF",
    "echo $$'\\'; : >hit #'",
    "x=$(:)#; : >hit",
    "[[ a == $(: >hit) ]]",
];

/// Lines on which rable succeeds, with a tree in which the command is mere text and nothing looks amiss.
const HIDDEN_FROM_RABLE: [&str; 2] = [": <<$'E'\nE\n: >hit\n$E", ": <<$\"E\"\nE\n: >hit\n$E"];

#[test]
fn finds_every_command_that_bash_runs() {
    for script in DISGUISES.iter().chain(&HIDDEN_FROM_RABLE) {
        let (_, foreseen, made) = foreseen_and_made(script);
        assert!(made.contains("hit") && foreseen == made, "{script:?}: {foreseen:?} {made:?}");
    }
}

/// Why the parser is our own. If this fails, rable has improved and is worth another look.
#[test]
fn rable_takes_commands_that_bash_runs_for_text() {
    for script in HIDDEN_FROM_RABLE {
        let nodes = rable::parse(script, false).unwrap();
        let [rable::Node { kind: rable::NodeKind::Command { redirects, .. }, .. }] = nodes.as_slice() else {
            panic!("{nodes:?}")
        };
        assert!(
            matches!(&redirects[0].kind, rable::NodeKind::HereDoc { content, quoted: true, .. } if content.contains(">hit"))
        );
    }
}
