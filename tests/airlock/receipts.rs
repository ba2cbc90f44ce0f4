//! `receipt`, `last` and `verify`, and what is kept of a run.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use lane_guard_airlock::digest;
use serde_json::{Value, json};

use super::gate::{Gate, Request, blocked, deny, execute, reply, sign};
use super::serving::needs_sandbox;
use crate::support::Ran;

fn request(code: &str) -> Request {
    Request { head: String::new(), body: json!({"lang": "bash", "code": code}) }
}

#[test]
fn verify_takes_a_receipt_as_people_paste_it() {
    needs_sandbox!();
    let gate = Gate::watched();
    let answer = sign(execute(&request("echo hi; exit 3")), 1);
    let pretty = format!("{:#}", answer["receipt"]);
    for pasted in [pretty.clone(), format!("\u{feff}\r\n{}\r\n", pretty.replace('\n', "\r\n\t")), answer.to_string()] {
        gate.world.write("work/pasted", &pasted);
        let piped = Ran::of(gate.command(&["verify", "-"]).stdin(File::open(gate.world.path("work/pasted")).unwrap()));
        assert!(piped.exits(0).stdout.starts_with("VERIFIED (receipt only) the gate ran a job at 20"));
        let shown = gate.json(&["verify", "pasted"]).exits(0).json();
        let fields = ["status", "reason", "exit_code", "stdout", "receipt_id"].map(|name| shown[name].clone());
        assert_eq!(json!(fields), json!(["VERIFIED", "ok", 3, "", answer["receipt_id"]]));
    }
    assert_eq!(gate.requests().len(), 0);
}

#[test]
fn verify_blocks_what_is_denied_altered_or_unreadable() {
    needs_sandbox!();
    let gate = Gate::honest();
    let unsigned = execute(&request("echo hi"));
    let answer = sign(unsigned.clone(), 1);
    for (pasted, reason, status) in [
        (sign(deny(&request("curl"), "no"), 1)["receipt"].to_string(), "denied", 126),
        (sign(unsigned, 2)["receipt"].to_string(), "signature", 74),
        (answer["receipt"].to_string().replace("\"exit_code\":0", "\"exit_code\":1"), "hash", 74),
        (answer.to_string().replace("\"hi\\n\"", "\"ho\\n\""), "output", 74),
        ("{}".to_owned(), "format", 74),
        (String::new(), "json", 74),
    ] {
        gate.world.write("work/pasted", &pasted);
        blocked(gate.json(&["verify", "pasted"]), reason, status);
        assert!(gate.text(&["verify", "pasted"]).stdout.starts_with("BLOCKED "));
    }
    blocked(gate.json(&["verify", "/dev/zero"]), "json", 74);
    blocked(gate.json(&["verify", "absent"]), "usage", 2);
}

#[test]
fn a_fetched_receipt_must_be_the_one_asked_for() {
    needs_sandbox!();
    let answer = sign(execute(&request("true")), 1);
    let id = answer["receipt_id"].as_str().unwrap().to_owned();
    let gate = Gate::serving(move |request, stream| {
        let status = if request.head.contains(&"0".repeat(64)) { 404 } else { 200 };
        reply(stream, status, "", &format!("{:#}", answer["receipt"]));
    });
    assert!(gate.text(&["receipt", &id.to_uppercase()]).exits(0).stdout.starts_with("VERIFIED (receipt only)"));
    assert!(gate.requests()[0].head.starts_with(&format!("GET /api/receipt/{id} ")));
    blocked(gate.json(&["receipt", &"1".repeat(64)]), "mismatch", 74);
    blocked(gate.json(&["receipt", &"0".repeat(64)]), "no_receipt", 74);
    blocked(gate.json(&["receipt", "../pubkey"]), "usage", 2);
    assert_eq!(gate.requests().len(), 3);
}

fn moody_gate() -> Gate {
    Gate::answering(|request| match request.body["code"].as_str().unwrap().lines().last().unwrap() {
        "curl" => sign(deny(request, "no"), 1),
        "false" => sign(execute(request), 2),
        _ => sign(execute(request), 1),
    })
}

#[test]
fn last_is_the_latest_authentic_receipt_and_is_checked_again() {
    needs_sandbox!();
    let gate = moody_gate();
    blocked(gate.json(&["last"]), "no_receipt", 74);
    let id = gate.run("true").exits(0).json()["receipt_id"].clone();
    blocked(gate.run("false"), "signature", 74);
    let last = gate.json(&["last"]).exits(0);
    assert_eq!(last.json()["receipt_id"], id);
    gate.world.write("work/kept", &last.stdout);
    gate.json(&["verify", "kept"]).exits(0);

    gate.run("curl").exits(126);
    blocked(gate.json(&["last"]), "denied", 126);
    gate.world.write("work/kept", &gate.json(&["last"]).stdout);
    blocked(gate.json(&["verify", "kept"]), "denied", 126);

    let directory = gate.world.path("home/.local/share/lane-guard/airlock");
    assert_eq!(fs::metadata(&directory).unwrap().mode() & 0o077, 0);
    for file in fs::read_dir(directory).unwrap().map(|file| file.unwrap().path()) {
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o077, 0, "{file:?}");
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("\"deny\"", "\"allow\"")).unwrap();
    }
    blocked(gate.json(&["last"]), "hash", 74);
}

#[test]
fn runs_are_logged_without_their_text() {
    needs_sandbox!();
    let gate = moody_gate();
    gate.world.write("work/data", "private input");
    let id = gate.json(&["run", "--input", "data", "--", "echo private command"]).exits(0).json()["receipt_id"].clone();
    gate.run("curl").exits(126);
    let log = gate.world.guard(&["log", "--event", "airlock", "--format", "json"]).exits(0);
    let runs: Vec<Value> = log.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let details: Vec<&str> = runs.iter().map(|run| run["detail"].as_str().unwrap()).collect();
    assert!(details[0].starts_with("VERIFIED ok") && details[0].contains(id.as_str().unwrap()), "{details:?}");
    assert!(details[1].starts_with("BLOCKED denied"), "{details:?}");

    let field = |name| details[0].split(' ').find_map(|word| word.strip_prefix(name)).unwrap();
    let tag = digest(format!("lane-guard/1\n{}\nbash\n{}\n{}\n", field("nonce="), field("code="), field("input=")));
    assert!(gate.requests()[0].body["code"].as_str().unwrap().contains(&tag), "the tag can be computed again");
    assert!(!log.stdout.contains("private"));
}

#[test]
fn a_record_that_cannot_be_kept_changes_no_result() {
    needs_sandbox!();
    let gate = Gate::honest();
    gate.world.write("home/.local", "a file where a directory should be");
    let ran = gate.run("echo hi").exits(0);
    assert_eq!(ran.json()["stdout"], "hi\n");
    assert!(ran.stderr.contains("could not be recorded"), "{ran:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_inside_the_fence_is_recorded_although_the_log_is_closed() {
    needs_sandbox!();
    let gate = Gate::honest();
    let script = "! touch {W}/state/users/*/log.jsonl && exec \"$0\" run --table {W}/etc/policy.lgt --format json true";
    let ran = gate.world.guard(&["run", "--", "sh", "-c", script, super::gate::AIRLOCK]);
    if ran.status == Some(126) {
        return crate::support::skip(&ran.stderr);
    }
    let id = ran.exits(0).json()["receipt_id"].clone();
    assert_eq!(gate.json(&["last"]).exits(0).json()["receipt_id"], id);
    assert!(gate.world.guard(&["log"]).stdout.contains(id.as_str().unwrap()));
}
