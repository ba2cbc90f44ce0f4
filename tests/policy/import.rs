//! `import`, from the predecessor's configuration and bindings.

use lane_guard_disk::Owners;
use lane_guard_state::Store;
use serde_json::{Value, json};

use super::snapshot;
use crate::support::{Ran, World};

fn import(world: &World, config: &str, arguments: &[&str]) -> Ran {
    world.write("work/config.json", config);
    world.run(&[&["import", "config.json"], arguments].concat())
}

#[test]
fn a_configuration_becomes_a_policy_with_its_meaning() {
    let world = World::empty();
    let config = json!({
        "lanes": [
            {"name": "prod", "path": "/w/prod/", "description": "the \"live\"\nsite"},
            {"name": "docs", "path": "/w/prod/docs", "protected": false},
            {"name": "odd", "path": "/w/[a]*", "protected": "false"},
        ],
        "excludePaths": ["/w/prod/tmp/"],
        "stateDir": "/w/state",
        "armMaxMinutes": 90.5,
        "exludePaths": [],
    });
    let imported = import(&world, &format!("\u{feff}{config:#}").replace('\n', "\r\n"), &[]).exits(0);
    snapshot(&world, "import", &format!("{}---\n{}", imported.stdout, imported.stderr));
    let expectations = "expect deny write \"/w/prod/a\"\nexpect deny write \"/w/[a]*/a\"\nexpect allow write \"/w/ab\"";
    world.write("work/policy.lg", &(imported.stdout + expectations));
    world.run(&["check", "policy.lg", "--deny-warnings"]).exits(0);
}

/// With each of these the predecessor ran, and left lanes unguarded.
#[test]
fn what_failed_open_is_named_and_nothing_is_written() {
    let world = World::empty();
    let lane = json!({"name": "a", "path": "/a"});
    for (config, cause) in [
        (json!([]), "not a JSON object"),
        (json!({"stateDir": "/s"}), "no `lanes`"),
        (json!({"lanes": {"a": "/a"}}), "`lanes` must be an array"),
        (json!({"lanes": ["/a"]}), "`lanes[0]` must be an object"),
        (json!({"lanes": [{"path": "/a"}]}), "`lanes[0]` needs a `name`"),
        (json!({"lanes": [{"name": "a b", "path": "/a"}]}), "`lanes[0].name` cannot be"),
        (json!({"lanes": [lane, {"name": "b", "path": "~/b"}]}), "`lanes[1].path` must be an absolute path"),
        (json!({"lanes": [{"name": "a", "path": "/b", "protected": false}, lane]}), "two lanes are named `a`"),
        (json!({"lanes": [lane], "excludePaths": [""]}), "`excludePaths[0]` must be an absolute path"),
        (json!({"lanes": [lane], "excludePaths": ["/"]}), "lane `a` owns nothing"),
        (json!({"lanes": [lane], "armMaxMinutes": "10"}), "`armMaxMinutes` must be a number"),
    ] {
        let refused = import(&world, &config.to_string(), &["-o", "policy.lg"]).exits(1);
        assert!(refused.stderr.contains(cause) && !world.path("work/policy.lg").exists(), "{refused:?}");
    }
    assert!(import(&world, "{\n\"lanes\": [],\n}", &[]).exits(1).stderr.contains("line 3"));
    world.run(&["import", "absent.json"]).exits(2);
}

#[test]
fn live_bindings_are_carried_over_under_the_cap() {
    let world = World::standard();
    let config = r#"{"stateDir": "{W}/state", "lanes": [{"name": "prod", "path": "{W}/prod"}]}"#;
    let row = |lane: &str, end: Value| json!({"lane": lane, "boundAt": "2026-01-31T12:00:00Z", "expiresAt": end});
    let in_hours = |hours: i64| json!(lane_guard_state::wall_ms() as i64 + hours * 3_600_000 + 30_000);
    let bindings = json!({
        "soon": row("prod", in_hours(1)),
        "far": row("prod", in_hours(100_000)),
        "endless": row("prod", json!("never")),
        "expired": row("prod", in_hours(-1)),
        "stray": row("gone", in_hours(1)),
    });
    world.write("state/bindings.json", &bindings.to_string());
    let hours_left = || {
        let bindings = Store::new(world.path("state"), Owners::RootOrMe).read().unwrap().bindings;
        bindings.into_iter().map(|(session, binding)| (session, json!(binding.term.seconds / 3600))).collect::<Value>()
    };

    import(&world, config, &["--no-bindings"]).exits(0);
    assert!(import(&world, config, &["-o", "{W}/etc/policy.lg"]).exits(1).stderr.contains("--force"));
    assert_eq!(hours_left(), json!({}));
    import(&world, config, &["-o", "{W}/etc/policy.lg", "--force"]).exits(0);
    assert_eq!(hours_left(), json!({"soon": 1, "far": 24, "endless": 24}));
    world.run(&["compile", "{W}/etc/policy.lg"]).exits(0);
    let decide =
        |session| world.hook().decide(json!({"tool": "write", "params": {"path": "{W}/prod/a"}, "session": session}));
    assert_eq!([decide("soon"), decide("expired")], ["allow", "deny"]);

    world.write("state/bindings.json", "{");
    assert!(import(&world, config, &[]).exits(0).stderr.contains("no binding is carried over"));
}
