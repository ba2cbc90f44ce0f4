//! Many writers at once, with hooks deciding throughout.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::grants::{may_write, status};
use crate::support::{LANE_GUARD, STANDARD_LANES, World};

const EACH: usize = 17;

/// Asks what no writer changes. A half-written table or state would turn one of the answers.
fn decide_until(world: &World, is_over: &AtomicBool) {
    let mut hook = world.hook();
    loop {
        let answers = ["prod", "billing", "prod/docs"].map(|lane| may_write(&mut hook, &["steady"], lane));
        assert_eq!(answers, [true, false, true]);
        assert!(may_write(&mut world.hook(), &["steady"], "prod"), "a hook that has just started");
        if is_over.load(Ordering::Relaxed) {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn fifty_concurrent_changes_lose_nothing_and_hooks_never_see_half_of_one() {
    let world = World::with("std off", STANDARD_LANES);
    world.guard(&["bind", "prod", "steady"]).exits(0);
    let changes = (0..EACH).flat_map(|n| {
        [
            format!("arm billing 1h --session armed{n}"),
            format!("bind billing bound{n}"),
            format!("lane add new{n} {{W}}/new{n}"),
        ]
    });
    let is_over = AtomicBool::new(false);
    let outputs: Vec<_> = std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| decide_until(&world, &is_over));
        }
        let start = |change: String| {
            let arguments: Vec<&str> = change.split(' ').chain(["--table", "{W}/etc/policy.lgt"]).collect();
            world.command(LANE_GUARD, &arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()
        };
        let started: Vec<_> = changes.map(start).collect();
        let outputs = started.into_iter().map(|child| child?.wait_with_output()).collect();
        is_over.store(true, Ordering::Relaxed);
        outputs
    });
    for output in outputs.into_iter().map(Result::unwrap) {
        assert!(output.status.success(), "{output:?}");
    }

    let (mut hook, policy) = (world.hook(), world.read("etc/policy.lg"));
    for n in 0..EACH {
        assert!(may_write(&mut hook, &[&format!("armed{n}")], "billing"), "arm {n}");
        assert!(may_write(&mut hook, &[&format!("bound{n}")], "billing"), "binding {n}");
        assert!(!may_write(&mut hook, &["steady"], &format!("new{n}")), "lane {n}");
        assert!(policy.contains(&format!("/new{n}\"")), "{policy}");
    }
    assert_eq!(status(&world)["lanes"].as_array().unwrap().len(), 3 + EACH);
    assert_eq!(world.guard(&["log", "--lane", "billing", "--event", "arm,bind"]).stdout.lines().count(), 2 * EACH);
}
