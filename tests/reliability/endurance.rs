//! One hook over a long life.

use std::fs;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::{HOOK, STANDARD_LANES, World};

const ROUNDS: usize = 20;
const CALLS_A_ROUND: usize = 50_000;
/// Room for the allocator to settle in. A leak of one byte a call would be twice this.
const SLACK_KIB: u64 = 450;

/// No two are alike, so a cache without a bound would grow. Even ones are denied.
fn call(root: &str, n: usize) -> String {
    let exec = |command: String| ("exec", json!({"command": command}));
    let (tool, params) = match n % 8 {
        0 => ("write", json!({"path": format!("{root}/billing/{n}")})),
        1 => ("edit", json!({"path": format!("../prod/docs/{n}")})),
        2 => exec(format!("cd ../billing && rm -rf old{n}")),
        3 => exec(format!("grep -r x{n} ../prod | sort -u > out{n}; program{n} --flag")),
        4 => (
            "apply_patch",
            json!({"input": format!("*** Begin Patch\n*** Delete File: ../billing/{n}\n*** End Patch")}),
        ),
        5 => ("read", json!({"path": n.to_string()})),
        6 => ("write", json!({"unreadable": n})),
        _ => exec(format!("for f in a b; do git -C ../prod log -{n} -- $f; done")),
    };
    json!({"tool": tool, "params": params, "cwd": format!("{root}/work"), "session": format!("s{n}")}).to_string()
}

/// Resident kilobytes that no file backs, and open descriptors.
fn footprint(pid: u32) -> (u64, usize) {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let resident =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
    (resident.unwrap(), fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count())
}

#[test]
#[ignore = "slow: .ci/run runs it with LANE_GUARD_HOOK naming a release build"]
fn a_million_calls_leave_memory_and_descriptors_flat() {
    let world = World::standard();
    let program = std::env::var("LANE_GUARD_HOOK").map_or(HOOK.into(), |given| fs::canonicalize(given).unwrap());
    let mut command = world.command(program.to_str().unwrap(), &["--table", "{W}/etc/policy.lgt"]);
    let mut hook = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut calls = BufWriter::new(hook.stdin.take().unwrap());
    let mut answers = BufReader::new(hook.stdout.take().unwrap()).lines();
    let root = world.root.to_str().unwrap();

    let mut footprints = Vec::new();
    for round in 0..ROUNDS {
        // The table and the grants are replaced under the hook, as they are in life.
        world.compile("", &format!("{STANDARD_LANES}lane extra \"{{W}}/extra{round}\""));
        world.guard(&["arm", "prod", "5m"]).exits(0);
        let numbers = round * CALLS_A_ROUND..(round + 1) * CALLS_A_ROUND;
        let wrong = std::thread::scope(|scope| {
            scope.spawn(|| {
                numbers.clone().for_each(|n| writeln!(calls, "{}", call(root, n)).unwrap());
                calls.flush().unwrap();
            });
            let is_wrong = |(n, answer): &(usize, String)| answer.contains(r#""decision":"deny""#) != (n % 2 == 0);
            numbers.clone().zip(answers.by_ref().map(Result::unwrap)).filter(is_wrong).last()
        });
        assert_eq!(wrong, None);
        footprints.push(footprint(hook.id()));
    }
    drop(calls);
    assert!(hook.wait().unwrap().success());

    let (settled_memory, settled_descriptors) = footprints[1];
    let is_flat = |&(memory, descriptors): &(u64, usize)| {
        memory <= settled_memory + SLACK_KIB && descriptors == settled_descriptors
    };
    assert!(footprints[1..].iter().all(is_flat), "{footprints:?}");
    let log = fs::read_dir(world.path(&format!("state/users/{}", rustix::process::geteuid().as_raw()))).unwrap();
    assert!(log.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 5 << 20, "the log is bounded");
}
