use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::*;
use crate::support::{HOOK, Ran, STANDARD_LANES, World, skip};

#[test]
fn each_line_gets_one_answer_and_the_end_of_input_is_success() {
    let world = World::standard();
    let write = world.expand(r#"{"tool":"write","params":{"path":"a"},"cwd":"{W}/work","session":"s"}"#);
    let mut command = world.command(HOOK, &["--table", "{W}/etc/policy.lgt"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(format!("\u{feff}{write}\r\nnonsense\n\n{write}").as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let decision = |line: &str| serde_json::from_str::<Value>(line).unwrap()["decision"].clone();
    let decisions: Vec<Value> = String::from_utf8(output.stdout).unwrap().lines().map(decision).collect();
    assert_eq!((output.status.code(), json!(decisions)), (Some(0), json!(["allow", "deny", "deny", "allow"])));
}

#[test]
fn a_call_that_cannot_be_read_is_denied() {
    let world = World::standard();
    let mut hook = world.hook();
    for call in [
        json!({"tool": "write"}),
        json!({"tool": "write", "params": ["a"]}),
        json!({"tool": "write", "params": {"path": 3}}),
        json!({"tool": "write", "params": {"path": ""}}),
        json!({"tool": "write", "params": {"path": "a\0b"}}),
        json!({"tool": "write", "params": {"path": "a"}, "cwd": "work"}),
        json!({"tool": "write", "params": {"path": "a"}, "owner": "yes"}),
        json!({"tool": "write", "params": {"path": "/proc/self/cwd/a"}}),
        json!({"tool": "exec", "params": {"command": "ls\0"}}),
        json!({"tool": "exec", "params": {"command": "ls", "workdir": 1}}),
        json!({"tool": 7}),
        json!({"params": {}}),
        patch("no patch at all"),
    ] {
        assert_eq!(hook.decide(call.clone()), "deny", "{call}");
    }
    let twice = world.expand(r#"{"tool":"write","params":{"path":"{W}/work/a","path":"{W}/work/b"}}"#);
    for line in [twice.as_bytes(), b"[\"read\"]", b"{\"tool\":\"\xff\"}"] {
        assert_eq!(hook.send_line(line)["decision"], "deny");
    }
    assert_eq!(hook.write("a"), "allow");
}

#[test]
fn the_command_in_a_reason_opens_the_lane_for_that_session_alone() {
    let world = World::with("arm-max 90s", STANDARD_LANES);
    let mut hook = world.hook();
    let call = json!({"tool": "write", "params": {"path": "../prod/a"}, "session": "-it's $(odd)"});
    let answer = hook.call(call.clone());
    let reason = answer["reason"].as_str().unwrap();
    assert_eq!(answer["lane"], "prod");
    assert!(reason.contains(&world.expand("{W}/prod/a")) && reason.contains("Do not try to get around"), "{reason}");

    let opener = reason.split_once("another terminal: lane-guard").unwrap().1;
    Ran::of(&mut world.command("bash", &["-c", &format!("{}{opener}", crate::support::LANE_GUARD)])).exits(0);
    assert_eq!((hook.decide(call), hook.write("../prod/a")), ("allow".into(), "deny".into()));
}

#[test]
fn a_long_command_full_of_quotes_still_fits_and_runs_unchanged() {
    let world = World::standard();
    let text = "print('a', 'é\\n', \"$b\")\n".repeat(4000);
    let answer = world.hook().call(exec(&format!("cat > out <<'EOF'\n{text}EOF")));
    let ran = Ran::of(&mut world.command("bash", &["-c", answer["command"].as_str().unwrap()]));
    if ran.status == Some(126) {
        return skip(&ran.stderr);
    }
    assert!(world.read("work/out") == text);
}

#[test]
fn with_on_closed_ask_only_closed_lanes_become_questions() {
    let world = World::with("on-closed ask", STANDARD_LANES);
    let mut hook = world.hook();
    let answer = hook.call(exec("touch ../prod/a ../billing/a"));
    assert_eq!((&answer["decision"], &answer["lane"]), (&json!("ask"), &json!("prod")));
    assert!(answer["reason"].as_str().unwrap().contains("`billing`") && answer["command"].is_string(), "{answer}");
    assert_commands(&mut hook, "work", "deny", &["touch ../prod/a ../etc/policy.lg", "touch ../prod/a; sudo make"]);
}

#[test]
fn the_log_holds_no_contents_and_no_secrets() {
    let world = World::standard();
    let mut command = world.command(HOOK, &["--table", "{W}/etc/policy.lgt"]);
    command.env("TOKEN", "hunter2");
    let mut hook = Hook::start(&world, command);
    assert_eq!(hook.exec("echo hunter2 > \"../prod/$TOKEN\""), "deny");
    assert_eq!(hook.decide(json!({"tool": "write", "params": {"path": "../prod/a", "content": "hunter2"}})), "deny");
    assert_eq!(hook.decide(json!({"tool": "write", "params": "hunter2"})), "deny");
    let log = world.guard(&["log", "--format", "json"]).exits(0).stdout;
    assert!(log.matches("\"deny\"").count() == 3 && !log.contains("hunter2"), "{log}");
}

#[test]
fn a_log_that_cannot_be_written_changes_no_decision() {
    let world = World::standard();
    std::fs::remove_dir_all(world.path("state/users")).unwrap();
    world.write("state/users", "in the way");
    let mut hook = world.hook();
    assert_eq!((hook.write("../prod/a"), hook.write("../prod/docs/a")), ("deny".into(), "allow".into()));
}

#[test]
fn the_log_is_bounded_and_keeps_the_newest() {
    let world = World::standard();
    let mut hook = world.hook();
    let directory = "d/".repeat(400);
    for number in 0..6000 {
        hook.write(&format!("../prod/{directory}{number}"));
    }
    let logs = world.path("state/users").read_dir().unwrap().next().unwrap().unwrap().path();
    let size: u64 = logs.read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!((2 << 20..(4 << 20) + 4096).contains(&size), "{size}");
    assert!(std::fs::read_to_string(logs.join("log.jsonl")).unwrap().contains("/5999\""));
}
