//! `arm`, `disarm` and what `status` says of them.

use serde_json::json;

use super::{change_terms, let_pass, may_write, status, stored};
use crate::support::{STANDARD_LANES, World};

#[test]
fn an_arm_opens_its_lane_from_the_next_call_until_it_lapses() {
    let world = World::standard();
    let mut hook = world.hook();
    assert!(!may_write(&mut hook, &["s1"], "prod"));
    let said = world.guard(&["arm", "prod", "60m"]).exits(0).stdout;
    assert!(said.starts_with("armed prod for everyone, for 1h, until 20") && said.ends_with("Z\n"), "{said}");
    assert!(may_write(&mut hook, &["s1"], "prod") && may_write(&mut hook, &["s2"], "prod"));
    assert!(!may_write(&mut hook, &["s1"], "billing"));
    let_pass(&world, 58);
    assert!(may_write(&mut hook, &["s1"], "prod"));
    let_pass(&world, 2);
    assert!(!may_write(&mut hook, &["s1"], "prod"));
    assert_eq!(status(&world)["arms"], json!([]));

    assert_eq!(stored(&world).arms.len(), 1);
    world.guard(&["bind", "billing", "s3"]).exits(0);
    assert_eq!(stored(&world).arms.len(), 0, "a write prunes what has lapsed");
}

#[test]
fn an_arm_lapses_by_the_real_clock() {
    let world = World::standard();
    world.guard(&["arm", "prod", "1s"]).exits(0);
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert!(!may_write(&mut world.hook(), &["s1"], "prod"));
}

#[test]
fn arming_again_replaces_the_earlier_arm() {
    let world = World::standard();
    world.guard(&["arm", "prod", "1h"]).exits(0);
    assert_eq!(world.guard(&["arm", "prod", "5m", "--format", "json"]).exits(0).json()["seconds"], 300);
    let_pass(&world, 5);
    assert!(!may_write(&mut world.hook(), &["s1"], "prod"));
}

/// The predecessor's arms were always for everyone.
#[test]
fn an_arm_can_be_for_one_session_tree() {
    let world = World::standard();
    let mut hook = world.hook();
    world.guard(&["arm", "prod", "5m", "--session", "parent"]).exits(0);
    assert!(may_write(&mut hook, &["parent"], "prod") && may_write(&mut hook, &["leaf", "child", "parent"], "prod"));
    assert!(!may_write(&mut hook, &["other"], "prod") && !may_write(&mut hook, &[""], "prod"));
    world.guard(&["arm", "prod", "5m", "--session", ""]).exits(1);
}

#[test]
fn disarm_ends_every_arm_of_the_lane_unless_a_session_narrows_it() {
    let world = World::standard();
    let mut hook = world.hook();
    for arm in [&["prod", "5m", "--session", "a"][..], &["prod", "5m", "--session", "b"], &["billing", "5m"]] {
        world.guard(&[&["arm"], arm].concat()).exits(0);
    }
    assert!(world.guard(&["disarm", "prod", "--session", "a"]).exits(0).stdout.contains("still open it (arms: 1,"));
    assert!(!may_write(&mut hook, &["a"], "prod") && may_write(&mut hook, &["b"], "prod"));
    world.guard(&["arm", "prod", "5m"]).exits(0);
    assert_eq!(world.guard(&["disarm", "prod"]).exits(0).stdout, "disarmed prod\n");
    assert!(!may_write(&mut hook, &["b"], "prod") && may_write(&mut hook, &["b"], "billing"));
    assert_eq!(world.guard(&["disarm", "prod"]).exits(0).stdout, "prod was not armed\n");

    world.compile("", "lane prod \"{W}/prod\"");
    assert_eq!(status(&world)["arms"], json!([]));
    assert_eq!(world.guard(&["disarm", "billing"]).exits(0).stdout, "disarmed billing\n");
}

/// The predecessor's script ignored the configured cap, in both directions.
#[test]
fn the_policys_caps_hold_when_an_arm_is_given_and_when_it_is_read() {
    let lanes = "lane prod \"{W}/prod\"\nlane billing \"{W}/billing\" {\n arm-max 10m\n}";
    let world = World::with("arm-max 2h", lanes);
    let mut hook = world.hook();
    assert!(world.guard(&["arm", "billing", "601s"]).exits(1).stderr.contains("over the cap of 10m"));
    assert!(!may_write(&mut hook, &["s1"], "billing"));
    world.guard(&["arm", "prod", "90m"]).exits(0);
    let_pass(&world, 70);
    assert!(may_write(&mut hook, &["s1"], "prod"));
    world.compile("", lanes);
    assert!(!may_write(&mut hook, &["s1"], "prod"));

    world.guard(&["arm", "billing", "10m"]).exits(0);
    change_terms(&world, |term| term.seconds = u64::MAX);
    assert!(status(&world)["arms"][0]["remaining_seconds"].as_u64().unwrap() <= 600);
}

#[test]
fn bad_arms_are_refused_and_write_nothing() {
    let world = World::standard();
    let malformed = ["0", "15", "-5m", "1.5h", "abc", "99999999999999999999999h"];
    for (durations, status) in [(&["0m", "", "5124095576030432h"][..], 1), (&malformed, 2)] {
        for duration in durations {
            assert_eq!(world.guard(&["arm", "prod", "--", duration]).exits(status).stdout, "", "{duration}");
        }
    }
    world.guard(&["arm", "prod"]).exits(2);
    world.guard(&["arm", "prod", "61m"]).exits(1);
    assert!(world.guard(&["arm", "docs", "5m"]).exits(1).stderr.contains("unprotected"));
    for command in [&["arm", "prdo", "5m"][..], &["bind", "Prod", "s1"], &["disarm", "prods"]] {
        assert!(world.guard(command).exits(1).stderr.contains("did you mean `prod`?"));
    }
    let refused = world.guard(&["arm", "nothing-like-it", "5m", "--format", "json"]).exits(1).json();
    assert!(refused["ok"] == false && refused["message"].as_str().unwrap().contains("`billing`"), "{refused}");
    assert_eq!((stored(&world).arms.len(), stored(&world).bindings.len()), (0, 0));
}

#[test]
fn an_arm_does_not_open_a_nested_lane() {
    let world = World::with("", &format!("{STANDARD_LANES}lane keys \"{{W}}/prod/keys\""));
    world.guard(&["arm", "prod", "5m"]).exits(0);
    assert!(!may_write(&mut world.hook(), &["s1"], "prod/keys"));
}

#[test]
fn status_says_what_is_open_to_whom_and_for_how_long() {
    let world = World::standard();
    world.guard(&["arm", "prod", "15m"]).exits(0);
    world.guard(&["bind", "prod", "deploy\u{1b}[2J", "--ttl", "8h", "--only"]).exits(0);
    let rows = |arguments: &[&str]| {
        let text = world.guard(&[&["status"], arguments].concat()).exits(0).stdout;
        let without_time = |row: &str| {
            row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).take(3).collect::<Vec<_>>().join("|")
        };
        text.lines().skip_while(|line| !line.starts_with("LANE")).skip(1).map(without_time).collect::<Vec<_>>()
    };
    let bound = "prod|bound, only|session deploy\\u{1b}[2J";
    assert_eq!(rows(&[]), ["prod|armed|everyone", bound, "docs|unprotected|everyone", "billing|closed"]);
    assert_eq!(
        rows(&["--session", "child", "--ancestor", "deploy\u{1b}[2J"]),
        [bound, "billing|closed", "docs|closed"]
    );
    assert_eq!(
        rows(&["--session", "other"]),
        ["prod|armed|everyone", "docs|unprotected|session other", "billing|closed"]
    );

    let status = status(&world);
    assert!((800..=900).contains(&status["arms"][0]["remaining_seconds"].as_u64().unwrap()), "{status}");
    assert_eq!(status["lanes"][0], json!({"name": "prod", "protected": true, "open": true}));
    assert_eq!(json!([status["bindings"][0]["only"], status["fault"]]), json!([true, null]));
}
