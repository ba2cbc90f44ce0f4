//! `airlock run` against a gate that really runs the job.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use super::gate::{AIRLOCK, Gate, blocked, deny, execute, public_key, sign};
use super::serving::needs_sandbox;
use crate::support::{Ran, World, skip};

#[test]
fn a_verified_job_gives_its_streams_and_status() {
    needs_sandbox!();
    let gate = Gate::honest();
    let ran = gate.text(&["run", "--", "echo out; echo err >&2; exit 3"]).exits(3);
    let (headline, output) = ran.stdout.split_once('\n').unwrap();
    assert!(headline.starts_with("VERIFIED the job exited with 3 [receipt "), "{headline}");
    assert_eq!((output, ran.stderr.as_str()), ("out\n", "err\n"));

    let answer = gate.world.guard(&["airlock", "run", "--format", "json", "--", "echo é"]).exits(0).json();
    let fields = ["status", "reason", "exit_code", "stdout", "stderr", "ran", "gate"].map(|name| answer[name].clone());
    assert_eq!(json!(fields), json!(["VERIFIED", "ok", 0, "é\n", "", true, "local"]));
    assert_eq!(answer["receipt_id"].as_str().unwrap().len(), 64);
}

#[test]
fn several_arguments_stay_words() {
    needs_sandbox!();
    let words = ["a b", "$HOME", "it's", "*", "", "x;y", "line\nbreak", "--format"];
    let ran = Gate::honest().json(&[&["run", "--", "printf", "<%s>"], &words[..]].concat()).exits(0);
    assert_eq!(ran.json()["stdout"], words.map(|word| format!("<{word}>")).concat());
}

#[test]
fn input_becomes_a_file_unchanged() {
    needs_sandbox!();
    let gate = Gate::watched();
    gate.world.write("work/data", " naïve\r\n\n");
    let from_file = gate.json(&["run", "--input", "data", "--", "cat /work/input/input.txt"]);
    let mut piped = gate.command(&["run", "--format", "json", "--input", "-", "--", "cat input/input.txt"]);
    for ran in [from_file, Ran::of(piped.stdin(File::open(gate.world.path("work/data")).unwrap()))] {
        assert_eq!(ran.exits(0).json()["stdout"], " naïve\r\n\n");
    }
    gate.run("true").exits(0);
    assert_eq!(gate.requests()[2].body.as_object().unwrap().keys().collect::<Vec<_>>().len(), 2, "only lang and code");
    assert!(gate.text(&["run", "--help"]).stdout.contains("/work/input/input.txt"));
}

#[test]
fn a_script_saved_on_windows_runs_as_a_clean_one() {
    needs_sandbox!();
    let gate = Gate::honest();
    gate.world.write("work/job.sh", "\u{feff}echo a\r\necho b\r\n");
    assert_eq!(gate.json(&["run", "--script", "job.sh"]).exits(0).json()["stdout"], "a\nb\n");
    blocked(gate.json(&["run", "--script", "-", "--input", "-"]), "usage", 2);
}

#[test]
fn a_replayed_answer_is_blocked_unless_tags_are_off() {
    needs_sandbox!();
    let mut first = None;
    let gate = Gate::answering(move |request| {
        let mut answer = first.get_or_insert_with(|| sign(execute(request), 1)).clone();
        answer["action"]["code"] = request.body["code"].clone();
        answer
    });
    gate.run("echo hello").exits(0);
    assert!(blocked(gate.run("echo hello"), "tag", 74).contains("replayed"));
    gate.configure("tag off");
    assert_eq!(gate.run("echo other").exits(0).json()["stdout"], "hello\n");
    assert_eq!(gate.requests()[2].body["code"], "echo other");
}

#[test]
fn only_pinned_keys_count_and_several_can_be_pinned() {
    needs_sandbox!();
    let gate = Gate::answering(|request| sign(execute(request), 2));
    assert!(blocked(gate.run("echo hello"), "signature", 74).contains("may have run"));
    assert_eq!(gate.requests().len(), 1, "no key is fetched");
    gate.configure(&format!("key \"{}\"", public_key(2)));
    gate.run("echo hello").exits(0);
}

#[test]
fn with_verification_off_the_word_is_allowed() {
    needs_sandbox!();
    let gate = Gate::answering(|request| sign(execute(request), 2));
    gate.declare("verify off\nca-file \"{W}/etc/ca.pem\"");
    assert!(gate.text(&["run", "--long", "--", "echo hello"]).exits(0).stdout.ends_with("]\nhello\n"));
    assert!(gate.text(&["run", "--", "exit 4"]).exits(4).stdout.starts_with("ALLOWED "));
    assert!(gate.text(&["last"]).exits(0).stdout.starts_with("ALLOWED (receipt only) "));
    blocked(gate.json(&["verify", "-"]), "settings", 78);
}

#[test]
fn output_that_is_too_long_is_told_from_output_that_was_altered() {
    needs_sandbox!();
    let gate = Gate::answering(|request| {
        let mut answer = sign(execute(request), 1);
        if answer["execution"]["stdout"] == "secret\n" {
            answer["execution"]["stdout"] = "forged\n".into();
        }
        answer
    });
    for (command, cause) in [
        ("printf %4097s", "stdout is too long"),
        ("printf %2049s >&2", "stderr is too long"),
        ("printf '\\377'", "not UTF-8"),
        ("echo secret", "stdout was altered"),
    ] {
        let message = blocked(gate.run(command), "output", 74);
        assert!(message.contains(cause) && message.contains("The command ran"), "{message}");
    }
    assert!(!format!("{:?}", gate.text(&["run", "--", "echo secret"])).contains("forged"));
    gate.run("printf '%4081s\\n…[truncated]'").exits(0);
}

#[test]
fn long_verifies_64_kib() {
    needs_sandbox!();
    let gate = Gate::honest();
    let long = |command| gate.json(&["run", "--long", "--", command]);
    assert_eq!(long("printf %65536s # a comment").exits(0).json()["stdout"], " ".repeat(65536));
    assert!(blocked(long("printf %65537s"), "output", 74).contains("too long"));
    assert!(blocked(long("printf '%3000s\\377'"), "output", 74).contains("not UTF-8"));
    let unparsed = long("if").exits(2).json();
    assert!(unparsed["stderr"].as_str().unwrap().to_lowercase().contains("syntax error"), "{unparsed}");
}

#[test]
fn python_jobs_are_tagged_too() {
    needs_sandbox!();
    if Command::new("/usr/bin/python3").arg("--version").output().is_err() {
        return skip("python3 is not installed");
    }
    let gate = Gate::honest();
    gate.configure("language python");
    assert_eq!(gate.run("print(6 * 7)").exits(0).json()["stdout"], "42\n");
    let long = gate.json(&["run", "--long", "--", "print('x' * 9000, end='')"]);
    assert_eq!(long.exits(0).json()["stdout"], "x".repeat(9000));
    assert!(blocked(gate.run("print("), "tag", 74).contains("syntax error"));
    blocked(gate.json(&["run", "--", "print", "x"]), "usage", 2);
}

#[test]
fn the_gates_limits_are_checked_before_sending() {
    needs_sandbox!();
    let gate = Gate::watched();
    let comment = |characters: usize| format!("#{}", "é".repeat(characters - 1));
    let with_input = |input: &[u8]| {
        fs::write(gate.world.path("work/data"), input).unwrap();
        gate.json(&["run", "--input", "data", "--", "true"])
    };
    for (ran, cause) in [
        (gate.run(" \n"), "empty"),
        (gate.run(&comment(8099)), "limit is 8098"),
        (with_input(&[b'x'; 32769]), "limit is 32768"),
        (with_input("😀".repeat(25000).as_bytes()), "limit is 98304"),
        (with_input(b"\xff"), "not UTF-8"),
        (gate.json(&["run", "--input", "/dev/zero", "--", "true"]), "limit of 32768"),
    ] {
        let message = blocked(ran, "request", 126);
        assert!(message.contains(cause) && message.ends_with("Nothing ran."), "{message}");
    }
    assert!(blocked(gate.json(&["run", "--input", "absent", "--", "true"]), "usage", 2).contains("absent"));
    assert_eq!(gate.requests().len(), 0);
    gate.run(&comment(8098)).exits(0);
    with_input("é".repeat(32768).as_bytes()).exits(0);
}

#[test]
fn the_gate_cannot_act_on_a_terminal() {
    needs_sandbox!();
    const ACTIVE: &str = "\u{1b}]0;x\u{7}\u{9b}2J\r\u{7f}\u{202e}";
    let gate = Gate::answering(|request| match request.body["code"].as_str().unwrap().contains("curl") {
        true => sign(deny(request, &format!("{ACTIVE}\nVERIFIED")), 1),
        false => sign(execute(request), 1),
    });
    let echo = format!("printf %s '{ACTIVE}'; printf %s '{ACTIVE}' >&2");
    let denial = gate.text(&["run", "--", "curl x"]).exits(126);
    assert!(denial.stdout.lines().count() == 1 && denial.stdout.contains("R-BIN-CURL"), "{denial:?}");
    assert_eq!(gate.run(&echo).json()["stdout"], ACTIVE);
    for ran in [denial, gate.text(&["run", "--", &echo]), gate.run(&echo), gate.run("curl"), gate.json(&["last"])] {
        assert!((ran.stdout + &ran.stderr).chars().all(|shown| shown == '\n' || (' '..='~').contains(&shown)));
    }
}

#[test]
fn an_exit_code_beyond_a_byte_is_not_success() {
    needs_sandbox!();
    let gate = Gate::answering(|request| {
        let mut answer = execute(request);
        answer["execution"]["exit_code"] = 256.into();
        answer["receipt"]["execution"]["exit_code"] = 256.into();
        sign(answer, 1)
    });
    assert_eq!(gate.run("true").exits(255).json()["exit_code"], 256);
}

#[test]
fn the_gate_must_be_declared_and_unambiguous() {
    let world = World::empty();
    let airlock = |arguments: &[&str]| {
        let common = ["--table", "{W}/etc/policy.lgt", "--format", "json"];
        Ran::of(&mut world.command(AIRLOCK, &[arguments, &common].concat()))
    };
    for command in [&["run", "true"][..], &["last"], &["verify", "-"], &["receipt", "ab"]] {
        assert!(blocked(airlock(command), "settings", 78).contains("does not exist"));
    }
    assert_eq!(airlock(&["health"]).exits(78).json()["ok"], false);
    world.compile("", "lane prod \"{W}/prod\"");
    assert!(blocked(airlock(&["last"]), "settings", 78).contains("no gate"));
    let gate = |name| format!("gate {name} {{\nurl \"https://127.0.0.1\"\nkey \"{}\"\n}}\n", public_key(1));
    world.compile("", &format!("lane prod \"{{W}}/prod\"\n{}{}", gate("one"), gate("two")));
    assert!(blocked(airlock(&["last"]), "settings", 78).contains("one, two"));
    assert!(blocked(airlock(&["last", "--gate", "three"]), "settings", 78).contains("no gate `three`"));
    blocked(airlock(&["last", "--gate", "two"]), "no_receipt", 74);
}
