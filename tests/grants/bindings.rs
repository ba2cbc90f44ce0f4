//! `bind` and `unbind`, and state that cannot be used.

use std::fs;

use serde_json::{Value, json};

use super::{let_pass, may_write, status, stored};
use crate::support::World;

#[test]
fn a_binding_opens_one_lane_to_one_session_until_it_lapses() {
    let world = World::standard();
    let mut hook = world.hook();
    assert_eq!(world.guard(&["bind", "prod", "s1", "--format", "json"]).exits(0).json()["seconds"], 24 * 3600);
    assert!(may_write(&mut hook, &["s1"], "prod"));
    assert!(!may_write(&mut hook, &["s2"], "prod") && !may_write(&mut hook, &["s1"], "billing"));
    assert!(world.guard(&["bind", "billing", "s1", "--ttl=1h"]).exits(0).stdout.contains("in place of prod"));
    assert!(!may_write(&mut hook, &["s1"], "prod") && may_write(&mut hook, &["s1"], "billing"));
    let_pass(&world, 60);
    assert!(!may_write(&mut hook, &["s1"], "billing"));
    assert_eq!(world.guard(&["unbind", "s1"]).exits(0).stdout, "session s1 was not bound\n");
}

#[test]
fn a_grant_to_an_agent_covers_its_sessions_after_their_own() {
    let world = World::standard();
    let mut hook = world.hook();
    world.guard(&["bind", "billing", "agent:main"]).exits(0);
    world.guard(&["arm", "prod", "5m", "--session", "agent:ops"]).exits(0);
    let mut open = |keys: &[&str]| ["billing", "prod"].map(|lane| may_write(&mut hook, keys, lane));
    assert_eq!(open(&["agent:main:telegram:group:1"]), [true, false]);
    assert_eq!(open(&["agent:ops:subagent:1", "agent:main:main"]), [true, true]);
    assert_eq!([open(&["agent:mainly:main"]), open(&["my:agent:main:a"])], [[false, false]; 2]);
    world.guard(&["bind", "docs", "agent:main:main"]).exits(0);
    assert_eq!([open(&["agent:main:main"]), open(&["agent:main:main:1"])], [[false, false], [true, false]]);
    assert!(world.guard(&["status", "--session", "agent:main:other"]).stdout.contains("session agent:main "));
    for key in ["agent:Main", "agent:main:", "agent:main:*"] {
        assert!(world.guard(&["bind", "prod", key]).exits(1).stderr.contains("write `agent:main`"));
    }
}

/// The predecessor's bindings could only add access.
#[test]
fn only_closes_unprotected_lanes_and_ignores_arms_for_everyone() {
    let world = World::standard();
    let mut hook = world.hook();
    world.guard(&["arm", "prod", "5m"]).exits(0);
    let mut open = || ["billing", "prod", "prod/docs", "work"].map(|lane| may_write(&mut hook, &["child", "s1"], lane));
    world.guard(&["bind", "billing", "s1"]).exits(0);
    assert_eq!(open(), [true, true, true, true]);
    world.guard(&["bind", "billing", "s1", "--only"]).exits(0);
    assert_eq!(open(), [true, false, false, true]);
    world.guard(&["arm", "docs", "5m", "--session", "s1"]).exits(0);
    assert_eq!(open(), [true, false, true, true]);
    world.guard(&["bind", "docs", "s1", "--only"]).exits(0);
    assert_eq!(open(), [false, false, true, true]);
}

/// The predecessor copied a binding to the child, which then outlived it.
#[test]
fn children_look_up_their_nearest_ancestors_binding_at_each_call() {
    let world = World::standard();
    let mut hook = world.hook();
    let mut open = || ["prod", "billing"].map(|lane| may_write(&mut hook, &["leaf", "middle", "top"], lane));
    world.guard(&["bind", "prod", "top"]).exits(0);
    assert_eq!(open(), [true, false]);
    world.guard(&["bind", "billing", "middle"]).exits(0);
    assert_eq!(open(), [false, true]);
    assert_eq!(world.guard(&["unbind", "middle"]).exits(0).stdout, "unbound session middle from billing\n");
    assert_eq!(open(), [true, false]);
    world.guard(&["unbind", "top"]).exits(0);
    assert_eq!(open(), [false, false]);
}

/// The predecessor took a TTL of 100,000 hours, and reported success for one of zero.
#[test]
fn a_binding_is_capped_when_it_is_given_and_when_it_is_read() {
    let world = World::standard();
    assert!(world.guard(&["bind", "prod", "s1", "--ttl", "25h"]).exits(1).stderr.contains("bind-ttl"));
    for (ttl, status) in [("--ttl=100000h", 1), ("--ttl=0h", 1), ("--ttl=-1h", 2), ("--ttl=1.5", 2), ("--ttl=abc", 2)] {
        world.guard(&["bind", "prod", "s1", ttl]).exits(status);
    }
    world.guard(&["bind", "prod", " "]).exits(1);
    world.guard(&["bind", "prod", &"k".repeat(1025)]).exits(1);
    assert_eq!(stored(&world).bindings.len(), 0);

    world.guard(&["bind", "prod", "s1"]).exits(0);
    let_pass(&world, 61);
    world.compile("bind-ttl 1h", "lane prod \"{W}/prod\"");
    assert!(!may_write(&mut world.hook(), &["s1"], "prod"));
    assert_eq!(status(&world)["bindings"], json!([]));
}

/// For the predecessor, a binding whose expiry was missing or a string lasted for ever.
#[test]
fn a_binding_without_a_proper_term_opens_nothing() {
    let world = World::standard();
    world.guard(&["bind", "prod", "s1"]).exits(0);
    let good: Value = serde_json::from_str(&world.read("state/grants.json")).unwrap();
    for term in [Value::Null, json!({}), json!({"granted_at_ms": 0, "granted_at_uptime_ms": 0, "seconds": "9"})] {
        let mut bad = good.clone();
        bad["grants"]["bindings"]["s1"]["term"] = term;
        world.write("state/grants.json", &bad.to_string());
        assert!(!may_write(&mut world.hook(), &["s1"], "prod"));
    }
}

/// The predecessor reported success over a corrupt file.
#[test]
fn a_failed_write_never_reports_success() {
    let world = World::standard();
    world.write("state/grants.json", "{\"version\":1,");
    let changes = [&["arm", "prod", "5m"][..], &["disarm", "prod"], &["bind", "prod", "s1"], &["unbind", "s1"]];
    for change in changes {
        let failed = world.guard(change).exits(2);
        assert!(failed.stdout.is_empty() && failed.stderr.contains("corrupt"), "{failed:?}");
    }
    assert_eq!(world.read("state/grants.json"), "{\"version\":1,");
    let shown = world.guard(&["status"]).exits(1).stdout;
    assert!(shown.contains("every lane is closed") && !shown.contains("unprotected"), "{shown}");

    fs::remove_dir_all(world.path("state")).unwrap();
    world.write("state", "a file where a directory should be");
    changes.into_iter().for_each(|change| assert_eq!(world.guard(change).exits(2).stdout, ""));
}

#[test]
fn a_reboot_ends_every_grant() {
    let world = World::standard();
    world.guard(&["bind", "prod", "s1"]).exits(0);
    world.write("state/grants.json", &world.read("state/grants.json").replace("\"boot\":\"", "\"boot\":\"earlier"));
    assert!(!may_write(&mut world.hook(), &["s1"], "prod"));
    assert_eq!(status(&world)["bindings"], json!([]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_boot_without_an_id_is_never_the_same_boot() {
    use crate::support::{LANE_GUARD, Ran, skip};
    let world = World::standard();
    let without_id = |arguments: &str| {
        let script = format!(
            "mount -t tmpfs none /proc/sys/kernel/random && {LANE_GUARD} {arguments} --table ../etc/policy.lgt"
        );
        Ran::of(&mut world.command("unshare", &["-cm", "--keep-caps", "sh", "-c", &script]))
    };
    if without_id("status").status != Some(0) {
        return skip("namespaces are refused here");
    }
    assert!(without_id("arm prod 5m").exits(2).stderr.contains("boot_id"));

    world.guard(&["arm", "prod", "5m"]).exits(0);
    let mut grants: serde_json::Value = serde_json::from_str(&world.read("state/grants.json")).unwrap();
    grants["boot"] = "".into();
    world.write("state/grants.json", &grants.to_string());
    assert!(without_id("explain write {W}/prod/a").exits(1).stdout.contains("boot_id"));
}
