//! The gate's directory, across restarts, crashes and damage.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use super::gate::{AIRLOCK, Gate, blocked};
use super::protocol::chain;
use super::serving::{Serving, needs_sandbox};
use crate::support::World;

const RECEIPTS: &str = "gate/receipts.1.jsonl";

fn with_receipts(count: usize) -> (Gate, String) {
    let mut gate = Gate::honest();
    (0..count).for_each(|number| drop(gate.run(&format!("exit {number}"))));
    gate.serving = None;
    let stored = gate.world.read(RECEIPTS);
    (gate, stored)
}

#[test]
fn the_first_start_makes_private_files_and_later_ones_keep_them() {
    needs_sandbox!();
    let world = World::empty();
    let script = format!("umask 0; exec \"$0\" {}", Serving::arguments(&[]).join(" "));
    let first = Serving::of(&mut world.command("sh", &["-c", &script, AIRLOCK]));
    for name in ["", "token", "signing.key", "ca.key", "receipts.1.jsonl"] {
        assert_eq!(fs::metadata(world.path("gate").join(name)).unwrap().mode() & 0o077, 0, "{name}");
    }
    let files = || ["token", "signing.key", "ca.key", "ca.pem"].map(|name| world.read(&format!("gate/{name}")));
    let (made, block) = (files(), world.read("gate/gate.lg"));
    assert!(!block.contains(made[0].trim()));
    assert!(Serving::refusal(&world, &[]).contains("another gate is using it"));
    assert_eq!(world.read("gate/gate.lg"), block);
    let address = first.url["https://".len()..].to_owned();
    assert!(Serving::refusal(&World::empty(), &["--listen", &address]).contains("already in use"));

    drop(first);
    let _second = Serving::start(&world, &[]);
    assert_eq!(files(), made);
}

#[test]
fn every_answered_receipt_survives_kill_9() {
    needs_sandbox!();
    let (mut gate, mut answered, mut random) = (Gate::honest(), HashSet::new(), fastrand::Rng::with_seed(15));
    for _ in 0..8 {
        let start = |_| gate.command(&["run", "--format", "json", "true"]).stdout(Stdio::piped()).spawn().unwrap();
        let (mut clients, mut answers) = (Vec::from_iter((0..12).map(start)), Vec::new());
        answers.push(clients.remove(0).wait_with_output().unwrap());
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        gate.serving = None;
        answers.extend(clients.into_iter().map(|client| client.wait_with_output().unwrap()));
        let answers = answers.iter().map(|answer| serde_json::from_slice::<Value>(&answer.stdout).unwrap());
        answered.extend(answers.filter_map(|answer| Some(answer["receipt_id"].as_str()?.to_owned())));
        gate.restart(&[]);
    }
    assert!(!answered.is_empty() && chain(&gate).is_superset(&answered));
}

#[test]
fn a_line_cut_short_is_dropped_and_a_whole_one_is_kept() {
    needs_sandbox!();
    let (mut gate, stored) = with_receipts(3);
    let crlf = stored.replace('\n', "\r\n");
    for (text, count) in
        [(&stored[..stored.len() - 50], 2), (stored.trim_end(), 3), (&(stored.clone() + "\0\0"), 3), (&crlf, 3)]
    {
        gate.serving = None;
        gate.world.write(RECEIPTS, text);
        gate.restart(&[]);
        gate.run("true").exits(0);
        gate.restart(&[]);
        assert_eq!(chain(&gate).len(), count + 1);
    }
}

#[test]
fn a_damaged_chain_is_named_and_left_as_it_is() {
    needs_sandbox!();
    let (mut gate, stored) = with_receipts(3);
    let lines = Vec::from_iter(stored.split_inclusive('\n'));
    let signature = |line: usize| &lines[line].split_once("sig_ed25519\":\"").unwrap().1[..128];
    for (text, cause) in [
        ([lines[0], lines[2]].concat(), "line 2 does not follow"),
        ([lines[0], "{\n", lines[1]].concat(), "line 2 is not a receipt"),
        (stored.replace("\"exit_code\":2", "\"exit_code\":0"), "line 3: the receipt was altered"),
        (stored.replace("\"exit_code\":1", "\"exit_code\":0"), "line 2: the receipt was altered"),
        (stored.replace(signature(2), signature(1)), "last receipt does not verify"),
    ] {
        gate.world.write(RECEIPTS, &text);
        assert!(Serving::refusal(&gate.world, &[]).contains(cause), "{cause}");
        assert_eq!(gate.world.read(RECEIPTS), text);
    }
    gate.world.write(RECEIPTS, &format!("\u{feff}{stored}\n"));
    gate.restart(&[]);
    let first: Value = serde_json::from_str(lines[0]).unwrap();
    gate.json(&["receipt", first["hash"].as_str().unwrap()]).exits(0);
    gate.world.write(RECEIPTS, &format!("\u{feff}{}\n", stored.replace("\"exit_code\":1", "\"exit_code\":0")));
    let altered: Value = serde_json::from_str(lines[1]).unwrap();
    assert!(blocked(gate.json(&["receipt", altered["hash"].as_str().unwrap()]), "http", 75).contains("damaged"));
    fs::remove_file(gate.world.path(RECEIPTS)).unwrap();
    assert!(blocked(gate.run("true"), "http", 75).contains("their file is gone"));
    gate.serving = None;
    gate.world.write("gate/ca.pem", "junk");
    assert!(Serving::refusal(&gate.world, &[]).contains("not the certificate of ca.key"));
}

#[test]
fn an_authority_on_another_curve_is_kept() {
    needs_sandbox!();
    let mut gate = Gate::honest();
    gate.serving = None;
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap().serialize_pem();
    gate.world.write("gate/ca.key", &key);
    fs::remove_file(gate.world.path("gate/ca.pem")).unwrap();
    gate.restart(&[]);
    gate.run("true").exits(0);
    assert_eq!(gate.world.read("gate/ca.key"), key);
}

#[test]
fn a_key_that_is_lost_damaged_or_readable_is_never_replaced() {
    needs_sandbox!();
    let (mut gate, _) = with_receipts(1);
    for name in ["gate/signing.key", "gate/ca.key", "gate/token"] {
        let (path, text) = (gate.world.path(name), gate.world.read(name));
        let refused_for = |cause: &str| {
            let said = Serving::refusal(&gate.world, &[]);
            assert!(said.contains(name) && said.contains(cause), "{said}");
        };
        if name != "gate/token" {
            fs::remove_file(&path).unwrap();
            refused_for("it is missing");
        }
        lane_guard_disk::replace(&path, b"", 0o600).unwrap();
        refused_for("it is ");
        gate.world.write(name, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
        fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
        refused_for("chmod 600");
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    }
    gate.restart(&[]);
    gate.run("true").exits(0);
}

#[test]
fn a_receipt_that_cannot_be_stored_gives_no_result() {
    needs_sandbox!();
    let (mut gate, stored) = with_receipts(1);
    let limit = format!("--fsize={}", stored.len() + 100);
    let arguments = [&[&*limit, AIRLOCK], &Serving::arguments(&[])[..]].concat();
    gate.adopt(Serving::of(gate.world.command("prlimit", &arguments).stderr(Stdio::null())));
    assert!(blocked(gate.run("echo hi"), "http", 75).contains("cannot store a receipt"));
    assert_eq!((chain(&gate).len(), gate.world.read(RECEIPTS)), (1, stored));
}

#[test]
fn receipts_of_version_1_open() {
    needs_sandbox!();
    let (mut gate, _) = with_receipts(0);
    gate.world.write(RECEIPTS, include_str!("../../snapshots/formats/1-gate/receipts.1.jsonl"));
    gate.restart(&[]);
    gate.run("true").exits(0);
    assert_eq!(chain(&gate).len(), 3);
}
