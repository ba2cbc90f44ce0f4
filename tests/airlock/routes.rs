//! The calls that a route's refusal suggests, pasted into bash.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::gate::Gate;
use super::serving::needs_sandbox;
use crate::support::{HOOK, Ran, World};

/// A gate, beside another that is never asked, with routes to it and some local files.
fn routed(settings: &str) -> Gate {
    let gate = Gate::honest();
    gate.configure(settings);
    let policy = gate.world.read("etc/policy.lg");
    let more = "gate other { url \"https://127.0.0.1:1\"; verify off }\nroute awk, python3, sort, grep, wc, sed, jq via local\n";
    gate.world.write("etc/policy.lg", &(policy.replace("std off", "") + more));
    gate.world.run(&["compile", "{W}/etc/policy.lg"]).exits(0);
    for (name, text) in [
        ("work/a.txt", "ada 1\ngrace 2\n"),
        ("work/it's here/b é.txt", "édith 3"),
        ("work/empty", ""),
        ("work/1", "one\n"),
        ("work/input", "taken\n"),
        ("home/c.txt", "hedy 4\n"),
        ("work/sum.awk", "{ sum += $2 } END { print sum }\n"),
        (
            "work/show.py",
            "#!/usr/bin/env python3\nimport sys\nfor name in sys.argv[1:]:\n    print(open(name).read())\n",
        ),
        ("work/log", "open /etc/passwd ok\nopen /etc/hosts no\nopen input ok\nopen secret ok\n"),
        ("work/secret", "x\n"),
        ("work/r.secret", "y\n"),
        ("work/.secret", "z\n"),
        ("work/a.json", "{\"a\": 1}"),
        ("work/a.jq", "[.a, $ARGS.positional]"),
        ("work/lines.awk", "BEGIN { while ((getline line < f) > 0) print line }"),
        ("work/-dash", "b\na\n"),
        ("work/lines", &"a line of text\n".repeat(1000)),
        ("work/large", &"x".repeat(40_000)),
    ] {
        gate.world.write(name, text);
    }
    std::fs::write(gate.world.path("work/binary"), b"\xff").unwrap();
    std::fs::set_permissions(gate.world.path("work/show.py"), PermissionsExt::from_mode(0o755)).unwrap();
    gate
}

fn refusal(world: &World, line: &str) -> String {
    let answer = world.hook().call(json!({"tool": "exec", "cwd": world.path("work"), "params": {"command": line}}));
    assert_eq!(answer["decision"], "deny", "{line}");
    answer["reason"].as_str().unwrap().to_owned()
}

fn suggestion(reason: &str) -> &str {
    match reason.split_once(":\n") {
        Some((_, call)) => call,
        None => reason.split_once("Run `").and_then(|(_, rest)| rest.split('`').next()).expect(reason),
    }
}

/// Each line must print through the gate what it prints here.
fn assert_pasted(gate: &Gate, lines: &[&str]) {
    let world = &gate.world;
    for line in lines {
        let line = world.expand(line);
        let expected = Ran::of(&mut world.command("bash", &["-c", &line])).exits(0).stdout;
        let reason = refusal(world, &line);
        let call = suggestion(&reason);
        assert_eq!(world.hook().exec(call), "allow", "{call}");
        let pasted = Ran::of(&mut world.command(HOOK, &["fence", "--table", "{W}/etc/policy.lgt", "-c", call]));
        assert!((pasted.stdout.clone() + &pasted.stderr).contains("VERIFIED"), "{call}\n{pasted:#?}");
        let output = pasted.stdout.split_inclusive('\n').filter(|line| !line.starts_with("VERIFIED "));
        assert_eq!(output.collect::<String>(), expected, "{call}\n{}", pasted.stderr);
    }
}

#[test]
fn the_suggested_call_does_what_the_line_would_have_done() {
    needs_sandbox!();
    let lines = [
        "awk 'BEGIN { print \"it'\\''s `here`\" }'",
        "awk '{ print $1 }' a.txt",
        "awk '{ print FILENAME }' a.txt",
        "/usr/bin/awk 1 {W}/work/a.txt",
        "mawk -f sum.awk a.txt \"it's here/b é.txt\" ~/c.txt empty a.txt",
        "awk -fsum.awk ../home/c.txt",
        "awk 1 input",
        "awk 1 empty",
        "awk -F / 1 *.txt",
        "awk -v f=a.txt 'BEGIN { getline line < f; print line }'",
        "awk '{ print $2 }' < a.txt",
        "cat a.txt | awk -f sum.awk",
        "cat a.txt | awk '{ print $1 }' | sort -r | tr a-z A-Z",
        "awk 1 a.txt > copy.txt && cat copy.txt",
        "echo \"[$(awk -f sum.awk a.txt)]\" awk",
        "awk 1 <(echo made) - <<< here",
        "cd \"it's here\" && for name in *; do awk 1 \"$name\"; done",
        "echo a.txt | xargs awk 1",
        "timeout 60 bash -c 'awk 1 a.txt' | wc -l",
        "awk 1 lines",
        "python3 show.py a.txt",
        "./show.py a.txt ~/c.txt",
        "python3 -c 'print(open(\"a.txt\").read(), open(\"{W}/home/c.txt\").read())'",
        "python3 - <<'END'\nprint('`' + \"$x\")\nEND",
    ];
    assert_pasted(&routed(""), &lines);
}

#[test]
fn only_files_are_taken_for_files() {
    needs_sandbox!();
    let lines = [
        "awk '$2 == \"/etc/passwd\" { n++ } END { print n + 0 }' log",
        "awk -v p=/etc/hosts '$2 == p' log",
        "awk '$2 == p' p=input log",
        "grep /etc/passwd log",
        "grep -m 1 -ie /etc/hosts -e input {W}/work/log",
        "grep -c \"it's here\" log a.txt || true",
        "sed -n -e /etc/p log",
        "python3 -c 'print(\"/etc/hosts\".split(\"/\"), \"/usr/bin/env\")'",
        "python3 -c 'import os; f = \"a.txt\"; print(os.path.exists(f), open(f).read())'",
        "awk 'BEGIN { f = \"a.txt\"; while ((getline line < f) > 0) n++; print n + 0 }'",
        "sed '1r secret' a.txt",
        "sed 's/for /x/;1rsecret' a.txt",
        "sed --expression='1r secret' -e'R 1' a.txt",
        "awk -vf=a.txt 'BEGIN { while ((getline line < f) > 0) n++; print n + 0 }'",
        "grep --binary-files text /etc/passwd log",
        "sort -- -dash",
        "sed -ne'/ada/Mr secret' a.txt",
        "sed -e '1e echo' -e 's/^ada/echo/e;r secret' a.txt",
        "sed '1i cp -r /etc/passwd' a.txt",
        "awk '$1 == \"open\" && $2 == \"/etc/passwd\"' log",
        "awk -v f=a.txt -f lines.awk",
        "grep --regex=ada a.txt",
        "grep --binary ada a.txt",
        "cat a.json | jq -f a.jq",
        "jq -n -f a.jq --args x y",
        "jq -f a.jq a.json --args x",
    ];
    let gate = routed("");
    assert_pasted(&gate, &lines);
    let listing = "import os; print(\"sec\" + \"ret\", os.path.exists(\"sec\" + \"ret\"))";
    assert_eq!(
        gate.json(&["run", "--gate", "local", "--with-files", "--", "python3", "-c", listing]).json()["stdout"],
        "secret False\n"
    );
    let with_file =
        gate.json(&["run", "--gate", "local", "--with-files", "--file", "secret", "--", "python3", "-c", listing]);
    assert_eq!(with_file.json()["stdout"], "secret True\n");
    assert!(with_file.stderr.contains("a copy of secret"), "{with_file:#?}");
}

#[test]
fn no_file_is_sent_whose_name_is_only_text() {
    needs_sandbox!();
    let gate = routed("");
    let cases: [(&[&str], &str); 10] = [
        (&["sed", "1r r.secret"], "r.secret, "),
        (&["sed", "$a pip install -r secret"], ""),
        (&["sed", "1a R1"], ""),
        (&["sed", "-e", "1a\\", "-e", "r secret"], ""),
        (&["/usr/bin/grep", "secret"], ""),
        (&["grep", "--after", "1", "secret"], ""),
        (&["awk", "/load/ { print \"secret\" }"], ""),
        (&["awk", "-e", "{ print x }", "-v", "x=secret"], ""),
        (&["awk", "-v", "x=secret", "-f", "sum.awk"], "sum.awk, "),
        (&["jq", "-R", "--arg", "x", "secret", "$x"], ""),
    ];
    for (words, others) in cases {
        let ran = gate.json(&[&["run", "--gate", "local", "--with-files", "--"], words, &["log"]].concat());
        assert!(ran.stderr.contains(&format!("a copy of {others}log;")), "{words:?}: {ran:?}");
    }
}

#[test]
fn the_suggested_call_keeps_names_variables_and_streams() {
    needs_sandbox!();
    let gate = routed("");
    let lines = [
        "wc -l a.txt",
        "grep -l ada a.txt",
        "grep -nH ada a.txt",
        "mawk -W version | head -1",
        "X=5 Y='a b' python3 -c 'import os; print(os.environ[\"X\"], os.environ[\"Y\"])'",
        "while read a b; do awk -v a=$a 'BEGIN { print a }'; done < a.txt",
        "X=$(echo 5); export X Y='a;b c=d'; awk 'BEGIN { print ENVIRON[\"X\"], ENVIRON[\"Y\"] }'",
        "cat a.txt | grep --binary-files text ada",
        "cat a.txt | sort --parallel 1 -r",
        "echo ada | grep -f- a.txt",
        "cat a.txt | awk 'BEGIN { system(\"cat\") }'",
        "cat a.txt | awk 'BEGIN { print \"{\" } { print \"}\" $0 }'",
        "while read a b; do grep $a a.txt; done < a.txt",
        "awk 'BEGIN { print 1 } END { print NR }' < a.txt",
        "awk 'BEGIN { print 1; fflush(); system(\"echo 2 > /dev/stdout\"); print 3; exit 4 }' | cat; echo ${PIPESTATUS[0]}",
    ];
    assert_pasted(&gate, &lines);
    let reason = refusal(&gate.world, "echo \"[$(awk 1 a.txt 2>&1)]\"");
    let pasted = Ran::of(&mut gate.world.command("bash", &["-c", suggestion(&reason)]));
    assert_eq!(pasted.stdout, "[ada 1\ngrace 2]\n");
    let reason = refusal(&gate.world, "X=$(cat binary) awk 'BEGIN { print ENVIRON[\"X\"] }'");
    let pasted = Ran::of(&mut gate.world.command("bash", &["-c", suggestion(&reason)]));
    assert!([&*pasted.stdout, &pasted.stderr].concat().contains("$X is not UTF-8"), "{pasted:?}");
    gate.world.write("work/tool", "#!/bin/sh\necho mine\n");
    assert_eq!(gate.json(&["run", "--gate", "local", "--with-files", "--", "./tool"]).json()["stdout"], "mine\n");
}

#[test]
fn a_gate_that_runs_python_is_sent_python() {
    needs_sandbox!();
    let gate = routed("language python");
    let lines = [
        "python3 -c 'print(6 * 7)'",
        "python3 -u show.py a.txt \"it's here/b é.txt\" empty ~/c.txt",
        "python3 -c 'import sys; print(sys.stdin.read(), sys.argv[1:])' 'a\"b\\' < a.txt",
        "python3 -c 'import sys; print(open(\"a.txt\").read(), sys.stdin.read())' < ~/c.txt",
        "python3 <<< 'print(1)'",
        "./show.py a.txt",
    ];
    assert_pasted(&gate, &lines);
    for line in ["awk 1 a.txt", "python3 -m json.tool", "python3"] {
        assert!(refusal(&gate.world, line).contains("runs only Python code"), "{line}");
    }
}

#[test]
fn where_no_call_can_work_the_refusal_says_why() {
    needs_sandbox!();
    let gate = routed("");
    for (line, why) in [
        ("awk 1 binary", "`binary` is not UTF-8 text"),
        ("awk NF large", "40000 characters"),
        ("python3 show.py \"it's here\"", "is a directory"),
        ("awk -v f=/etc/passwd 'BEGIN { getline < f; print }'", "may be meant as a file"),
        ("grep -r ada", "`.` is a directory"),
        ("sort -o sorted a.txt", "work/sorted, and a job's files stay at the gate"),
    ] {
        let reason = refusal(&gate.world, line);
        assert!(reason.contains("No `airlock` call can do the same") && reason.contains(why), "{reason}");
    }
    let reason = refusal(&gate.world, "p=awk; $p 1 a.txt");
    assert!(suggestion(&reason).ends_with(" -- awk 1 a.txt") && reason.contains("in that program's place"), "{reason}");
    assert!(refusal(&gate.world, "p=awk; $p \"$(date)\"").contains("--` before `awk`"));
}

#[test]
fn the_call_that_the_fence_suggests_can_stand_in_a_script() {
    needs_sandbox!();
    let gate = routed("");
    let run = |script: &str| {
        gate.world.write("work/job.sh", &format!("cat a.txt | {script} | tr 3 x\n"));
        gate.world.guard(&["run", "--", "sh", "job.sh"]).exits(0)
    };
    let refused = run("mawk -f sum.awk");
    assert_eq!(refused.stdout, "");
    assert_eq!(run(suggestion(&refused.stderr)).stdout, "x\n");
}
