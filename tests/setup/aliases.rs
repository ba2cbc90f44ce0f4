//! The predecessor's three commands, with its arguments.

use serde_json::json;

use crate::support::{LANE_GUARD, Ran, World};

fn alias(world: &World, name: &str, arguments: &[&str]) -> Ran {
    if !world.path(name).exists() {
        world.symlink(LANE_GUARD, name);
    }
    Ran::of(&mut world.command(&format!("{{W}}/{name}"), &[arguments, &["--table", "{W}/etc/policy.lgt"]].concat()))
}

#[test]
fn arm_takes_minutes_and_then_a_lane() {
    let world = World::standard();
    let bad: [&[&str]; 8] = [
        &[],
        &["30"],
        &["0", "prod"],
        &["+5", "prod"],
        &["1.5", "prod"],
        &["61", "prod"],
        &["5", "docs"],
        &["5", "nowhere"],
    ];
    for arguments in bad {
        assert_eq!(alias(&world, "lane-guard-arm", arguments).exits(1).stdout, "", "{arguments:?}");
    }
    assert_eq!(world.hook().write("../prod/a"), "deny");
    for (arguments, length) in [(&["30", "prod"][..], "30m"), (&["", "prod"], "1h"), (&["prod"], "1h")] {
        let said = alias(&world, "lane-guard-arm", arguments).exits(0).stdout;
        assert!(said.lines().count() == 1 && said.contains("prod") && said.contains(length), "{said}");
    }
    assert_eq!(world.hook().write("../prod/a"), "allow");
}

#[test]
fn bind_takes_a_lane_a_session_and_hours() {
    let world = World::standard();
    let bind = |arguments: &[&str]| alias(&world, "lane-guard-bind", arguments);
    for hours in ["0", "-1", "1.5", "abc", "100000"] {
        bind(&["prod", "s1", "--ttl-hours", hours]).exits(1);
    }
    for arguments in [&["prod"][..], &["nowhere", "s1"], &["--unbind"], &["prod", ""]] {
        bind(arguments).exits(1);
    }
    assert_eq!(world.hook().write("../prod/a"), "deny");
    assert!(bind(&["prod", "s1", "--ttl-hours", "2"]).exits(0).stdout.contains("2h"));
    assert!(bind(&["prod", "s1", "--ttl-hours=3"]).exits(0).stdout.contains("3h"));
    bind(&["docs", "s2"]).exits(0);
    assert_eq!(world.hook().write("../prod/a"), "allow");
    for _ in 0..2 {
        bind(&["--unbind", "s1"]).exits(0);
    }
    assert_eq!(world.hook().write("../prod/a"), "deny");
}

#[test]
fn lane_adds_a_new_name_and_flips_a_known_one() {
    let world = World::standard();
    let lane = |arguments: &[&str]| alias(&world, "lane-guard-lane", arguments);
    let policy = world.read("etc/policy.lg");
    let bad: [&[&str]; 5] = [
        &["new", "/new"],
        &["New", "/new", "true"],
        &["new", "new", "true"],
        &["new", "/new", "yes"],
        &["new", "{W}/prod", "true"],
    ];
    bad.iter().for_each(|arguments| drop(lane(arguments).exits(1)));
    assert!(lane(&["--config", "config.json", "new", "/new", "true"]).exits(2).stderr.contains("import"));
    lane(&["--config", "{W}/missing.lg", "new", "/new", "true"]).exits(2);
    assert_eq!(world.read("etc/policy.lg"), policy);

    lane(&["--config", "{W}/etc/policy.lg", "new", "{W}/[new]/", "true", "a \"quoted\" word"]).exits(0);
    let refusal = world.hook().call(json!({"tool": "write", "params": {"path": "{W}/[new]/a"}}));
    assert!(refusal["reason"].as_str().unwrap().contains("a \"quoted\" word"), "{refusal}");
    lane(&["new", "/ignored", "false"]).exits(0);
    assert_eq!(world.hook().write("{W}/[new]/a"), "allow");
}
