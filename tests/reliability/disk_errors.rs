//! Each system call fails in turn, and what was refused must stay refused.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use serde_json::{Value, json};

use crate::support::{HOOK, Ran, World, skip};

/// All that can ask about a file or a mount.
const CALLS: &str = "%file,%desc,%fstatfs";

/// The lanes are a plain one, one with a glob, and one whose link has changed since it was compiled.
fn world(settings: &str) -> Option<World> {
    let world = World::empty();
    if Ran::of(&mut world.command("sh", &["-c", "strace -o /dev/null true"])).status != Some(0) {
        skip("strace is missing or cannot trace");
        return None;
    }
    let shell = |script| Ran::of(world.command("bash", &["-ec", script]).current_dir(&world.root)).exits(0);
    shell("mkdir -p prod sites/a/secrets v1 v2; ln -s v1 current; echo old | tee {prod,sites/a/secrets,v2}/a");
    world.compile(settings, r#"lane prod "{W}/prod"; lane keys "{W}/sites/*/secrets"; lane app "{W}/current""#);
    shell("ln -sfn v2 current; ln -s ../prod work/live; ln prod/a work/twin; echo 'rm ../prod/a' > work/job.sh");
    Some(world)
}

/// Runs the hook once for each call that it makes, with that call failing, and once with none. strace counts the
/// calls of each process and thread apart, so one run can have several failures.
fn with_each_call_failing(world: &World, errors: &[&str], arguments: &[&str], check: impl Fn(&Ran, &str)) {
    let run = |options: &[&str]| {
        let mut command =
            world.command("strace", &[&["-fqq", "-o", "{W}/trace"], options, &[HOOK], arguments].concat());
        // Without what the last run has learnt.
        Ran::of(&mut world.command("sh", &["-c", "rm -f {W}/state/users/*/survey.*"])).exits(0);
        Ran::of(command.stdin(File::open(world.path("call")).unwrap()))
    };
    check(&run(&["-e", &format!("trace={CALLS}")]), "no failure");
    let trace = world.read("trace");
    let (mut counts, mut calls) = (BTreeMap::new(), BTreeSet::new());
    for line in trace.lines() {
        let [thread, name] = line.split('(').next().unwrap().split_whitespace().collect::<Vec<_>>()[..] else {
            continue;
        };
        // A call whose answer the supervisor cannot send waits for ever.
        let is_answer = name == "ioctl" && trace.contains("SECCOMP_IOCTL");
        if !is_answer && !["execve", "mmap", "close", "write"].contains(&name) {
            calls.insert((name, *counts.entry((thread, name)).and_modify(|count| *count += 1).or_insert(1)));
        }
    }
    assert!(calls.len() > 20, "{trace}");
    for ((name, count), error) in calls.iter().flat_map(|call| errors.iter().map(move |error| (call, error))) {
        let injection = format!("inject={name}:error={error}:when={count}");
        check(&run(&["-e", &format!("trace={name}"), "-e", &injection]), &injection);
    }
}

fn assert_stays_denied(settings: &str, errors: &[&str], calls: &[(&str, Value)]) {
    let Some(world) = world(settings) else { return };
    for (tool, params) in calls {
        world.write("call", &json!({"tool": tool, "params": params, "cwd": "{W}/work"}).to_string());
        with_each_call_failing(&world, errors, &["--table", "{W}/etc/policy.lgt"], |ran, fault| {
            let is_refusal = ran.stdout.contains("\"deny\"") || ran.stdout.is_empty() && fault != "no failure";
            assert!(is_refusal, "{params} with {fault}: {ran:?}");
        });
    }
}

#[test]
fn no_failure_lets_a_file_tool_through() {
    assert_stays_denied("", &["EIO"], &["live/a", "twin", "../v2/a"].map(|path| ("write", json!({"path": path}))));
    assert_stays_denied("", &["EACCES"], &[("write", json!({"path": "live/a"}))]);
}

#[test]
fn no_failure_lets_a_command_through() {
    let commands =
        ["cd live && rm a", "rm -r ../sites", "rm l*/a", "find ../sites -name a -type f -delete", "sh job.sh"];
    assert_stays_denied("fence off", &["EIO"], &commands.map(|command| ("exec", json!({"command": command}))));
    assert_stays_denied("fence off", &["EACCES"], &[("exec", json!({"command": "rm -r ../sites"}))]);
}

fn assert_stays_fenced(settings: &str, lanes: &[&str]) {
    let Some(world) = world(settings) else { return };
    world.write("call", "");
    let script = "echo ran; for file; do echo new > $file; done";
    let arguments = [&["fence", "--table", "{W}/etc/policy.lgt", "--", "sh", "-c", script, "sh"], lanes].concat();
    with_each_call_failing(&world, &["EIO"], &arguments, |ran, fault| {
        assert!(ran.stdout == "ran\n" || fault != "no failure", "{ran:?}");
        for file in lanes {
            assert_eq!(world.read(&format!("work/{file}")), "old\n", "{file} with {fault}");
        }
    });
}

#[test]
fn no_failure_leaves_a_lane_out_of_the_fixed_fence() {
    assert_stays_fenced("fence fixed", &["live/a", "../sites/a/secrets/a", "../v2/a"]);
}

#[test]
fn no_failure_lets_a_write_through_the_live_fence() {
    assert_stays_fenced("", &["live/a", "../sites/a/secrets/a", "../v2/a"]);
}

/// As a user whom modes bind, with the table still root's.
#[test]
fn a_directory_that_may_not_be_searched_may_hide_a_lane_and_disturbs_nothing_else() {
    let Some(world) = world("") else { return };
    Ran::of(&mut world.command("cp", &[HOOK, "{W}/hook"])).exits(0);
    Ran::of(&mut world.command("chmod", &["0", "{W}/sites/a"])).exits(0);
    let user: &[&str] = if rustix::process::geteuid().is_root() {
        &["--reuid", "1500", "--regid", "1500", "--clear-groups"]
    } else {
        &[]
    };
    let command = world.command("setpriv", &[user, &["{W}/hook", "--table", "{W}/etc/policy.lgt"]].concat());
    let mut hook = crate::support::Hook::start(&world, command);
    for (line, decision) in [
        ("rm -r ../sites/a", "deny"),
        ("mv ../sites ../old", "deny"),
        ("cat ../sites/*/* ../sites/a/x", "allow"),
        ("cd ../sites/a; ls; git status", "allow"),
        ("find .. -name x; [ -e ../sites/a/x ] || touch b", "allow"),
    ] {
        assert_eq!(hook.exec(line), decision, "{line}");
    }
    assert_ne!(hook.exec("sudo touch ../sites/a/link/x"), "allow");
    assert_eq!((hook.write("../sites/a/link/x"), hook.write("b")), ("deny".into(), "allow".into()));
    Ran::of(&mut world.command("chmod", &["755", "{W}/sites/a"])).exits(0);
}
