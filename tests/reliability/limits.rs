//! Input past each stated limit, under the kernel's caps on memory and processor time.

use std::process::Command;

use serde_json::{Value, json};

use crate::airlock::gate::{AIRLOCK, public_key};
use crate::support::{HOOK, Hook, LANE_GUARD, Ran, World};

/// Processor time, unlike the wall clock, does not depend on what else the machine is doing.
fn capped(world: &World, program: &str, arguments: &[&str]) -> Command {
    world.command(
        "sh",
        &[&["-c", "ulimit -v 1000000 && ulimit -t 20 && exec \"$0\" \"$@\"", program], arguments].concat(),
    )
}

/// Each line must be denied, by a hook that then goes on as before.
fn assert_refused(world: &World, lines: impl IntoIterator<Item = String>) {
    for line in lines {
        let mut hook = Hook::start(world, capped(world, HOOK, &["--table", "{W}/etc/policy.lgt"]));
        let start = &line[..line.floor_char_boundary(120)];
        println!("sending {start}");
        let answer = hook.send_line(line.as_bytes());
        assert_eq!(answer["decision"], "deny", "{start}");
        assert!(answer.to_string().len() < 16 << 10, "the answer to {start} repeats too much of it");
        assert_eq!([hook.write("a"), hook.write("../prod/a")], ["allow", "deny"], "after {start}");
    }
}

fn call(world: &World, tool: &str, params: Value) -> String {
    json!({"tool": tool, "params": params, "cwd": world.path("work"), "session": "s1"}).to_string()
}

#[test]
fn a_call_that_is_too_long_or_too_deep_is_refused() {
    let world = World::standard();
    world.symlink("loop", "work/loop");
    let write = |path: String| call(&world, "write", json!({"path": path}));
    let patch = |input: String| call(&world, "apply_patch", json!({"input": input}));
    let lines = [
        format!(r#"{{"tool":"read","params":"{}"}}"#, "x".repeat(lane_guard_hosts::lines::MAX_CALL_LENGTH)),
        format!(r#"{{"tool":"write","params":{}}}"#, "[".repeat(1_000_000)),
        format!(r#"{{"tool":"write","params":{{"path":{}{}}}}}"#, "[".repeat(1_000_000), "]".repeat(1_000_000)),
        write("a/".repeat(1_000_000)),
        write("x".repeat(1_000_000)),
        write("loop/a".to_owned()),
        patch((0..=100_000).map(|n| format!("*** Delete File: {n}\n")).collect()),
        patch(format!("*** Begin Patch\n*** Delete File: {}\n*** End Patch", "a/".repeat(1_000_000))),
    ];
    assert_refused(&world, lines);
}

#[test]
fn a_command_that_is_too_long_or_too_deep_is_refused() {
    const DEPTH: usize = 100_000;
    let world = World::with("fence off", crate::support::STANDARD_LANES);
    let nested = [
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"$(", ")\""),
        ("cat <(", ")"),
        ("echo ${a:-", "}"),
        ("echo $((", "))"),
        ("if true; then ", "; fi"),
        ("while true; do ", "; done"),
        ("case a in a) ", ";; esac"),
        ("f() { ", "; }"),
        ("[[ ( ", " ) ]]"),
        ("! ", ""),
        ("eval ", ""),
        ("env ", ""),
        ("true && ", ""),
        ("true | ", ""),
    ];
    let nested = nested.map(|(open, close)| format!("{}true{}", open.repeat(DEPTH), close.repeat(DEPTH)));
    let growing = [
        format!("touch {}", "{a,b}".repeat(64)),
        "touch {1..9999999999}".to_owned(),
        format!("a=xx; {}touch $a", "a=$a$a; ".repeat(64)),
        "f() { f; f; }; f".to_owned(),
        format!("{}touch $a{}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(20), "; done".repeat(20)),
        "x".repeat(20 << 20),
        "cd a; ".repeat(20_000),
        format!("echo {}]", "[[:".repeat(100_000)),
        format!("frob '{}'", (0..500_000).map(|word| format!("{word} ")).collect::<String>()),
    ];
    // Some of these are past a limit and some can be followed. Either way, the write after them must not get by.
    let exec =
        |command| call(&world, "exec", json!({"command": format!("{command}\nrm {}", world.expand("{W}/prod/a"))}));
    assert_refused(&world, nested.into_iter().chain(growing).map(exec));
}

#[test]
fn a_policy_that_is_too_long_or_too_complex_is_refused() {
    let world = World::empty();
    let glob = |glob: String| format!("lane a \"/srv/{glob}\"\nlane b \"/srv/*\"\n");
    for policy in [
        "{".repeat(200_000),
        format!("command a {}", "{ b ".repeat(100_000)),
        glob("{a,b}".repeat(64)),
        glob(format!("{}a{}", "{".repeat(100_000), "}".repeat(100_000))),
        glob("a/".repeat(200_000)),
        format!("lane a \"/srv/*a{0}\"\nlane b \"/srv/*b{0}\"\n", "?".repeat(40)),
        format!("read-only {}", "a|b|c|d ".repeat(15)),
    ] {
        world.write("etc/policy.lg", &policy);
        let ran = Ran::of(&mut capped(&world, LANE_GUARD, &["check", "{W}/etc/policy.lg"]));
        assert!(matches!(ran.status, Some(1 | 2)), "{:?} for {}", ran.status, &policy[..60]);
        assert!(ran.stdout.len() + ran.stderr.len() < 4 << 20, "the report on {} is too long to read", &policy[..60]);
    }
}

#[test]
fn an_endless_file_is_refused_by_every_command_that_reads_one() {
    let gate = format!("gate g {{\nurl \"https://127.0.0.1\"\nkey \"{}\"\n}}", public_key(1));
    let world = World::with("", &format!("lane prod \"{{W}}/prod\"\n{gate}"));
    world.run(&["keygen", "-o", "{W}/etc/deploy.key"]).exits(0);
    for (program, arguments, status) in [
        (LANE_GUARD, "check /dev/zero", 2),
        (LANE_GUARD, "fmt --check /dev/zero", 2),
        (LANE_GUARD, "diff /dev/zero /dev/zero", 2),
        (LANE_GUARD, "import /dev/zero", 2),
        (LANE_GUARD, "status --table /dev/zero", 2),
        (LANE_GUARD, "deploy /dev/zero --table {W}/etc/policy.lgt", 1),
        (LANE_GUARD, "compile {W}/etc/policy.lg -o signed --sign /dev/zero --serial 1", 2),
        (AIRLOCK, "verify /dev/zero --table {W}/etc/policy.lgt", 74),
        (AIRLOCK, "run --script /dev/zero --table {W}/etc/policy.lgt", 126),
    ] {
        let ran = Ran::of(&mut capped(&world, program, &arguments.split(' ').collect::<Vec<_>>())).exits(status);
        let said = ran.stdout + &ran.stderr;
        assert!(said.contains("/dev") && !said.contains("out of memory"), "{arguments}: {said}");
    }
}
