//! `explain`.

use serde_json::{Value, json};

use crate::support::{LANE_GUARD, Ran, STANDARD_LANES, World, skip};

fn explain(world: &World, arguments: &[&str]) -> Ran {
    world.guard(&[&["explain", "--format", "json"], arguments].concat())
}

/// The first two words of each cited line, which must be that line of the policy.
fn cited(world: &World, explanation: &Value) -> Vec<String> {
    let policy = world.read("etc/policy.lg");
    let check = |cited: &Value| {
        let line = policy.lines().nth(cited["line"].as_u64().unwrap() as usize - 1).unwrap();
        assert_eq!(cited["text"].as_str().unwrap().trim(), line.trim());
        line.split_whitespace().take(2).collect::<Vec<_>>().join(" ")
    };
    explanation["lines"].as_array().unwrap().iter().map(check).collect()
}

#[test]
fn allows_and_denials_both_point_at_policy_lines() {
    let world = World::standard();
    let exclusion = world.expand("exclude \"{W}/prod/tmp\"");
    for (path, status, why, lines) in [
        ("../prod/a", 1, "neither armed nor bound", &["lane prod"][..]),
        ("{W}/prod/docs/a", 0, "unprotected", &["lane docs"]),
        ("{W}/prod/tmp/a", 0, "excluded from the lane `prod`", &[&exclusion, "lane prod"]),
        ("a", 0, "in no lane", &[]),
        ("{W}/etc/policy.lgt", 1, "own files", &[]),
    ] {
        let explanation = explain(&world, &["write", path]).exits(status).json();
        assert_eq!(explanation["decision"], world.hook().write(path));
        assert!(explanation["paths"][0]["why"].as_str().unwrap().contains(why), "{explanation}");
        assert_eq!(cited(&world, &explanation), lines);
    }
    let text = world.guard(&["explain", "write", "a", "--cwd", "../prod"]).exits(1).stdout;
    assert!(text.starts_with("deny: ") && text.contains(&world.expand("{W}/etc/policy.lg:6: lane prod")), "{text}");
}

#[test]
fn grants_are_named_and_nothing_is_logged() {
    let world = World::standard();
    world.guard(&["bind", "prod", "top"]).exits(0);
    world.guard(&["arm", "billing", "5m"]).exits(0);
    let why = |arguments: &[&str]| explain(&world, arguments).exits(0).json()["paths"][0]["why"].to_string();
    assert!(why(&["write", "../prod/a", "--session", "child", "--ancestor", "top"]).contains("bound to session top"));
    assert!(why(&["write", "../billing/a"]).contains("armed for everyone"));
    explain(&world, &["write", "../prod/a", "--session", "child"]).exits(1);
    assert_eq!(world.guard(&["log", "--event", "deny"]).exits(0).stdout, "");
}

#[test]
fn a_command_is_explained_with_its_writes_and_unknown_parts() {
    let world = World::standard();
    let denied = explain(&world, &["exec", "rm -rf ../prod"]).exits(1).json();
    assert_eq!(json!([denied["decision"], denied["lane"], denied["cause"]]), json!(["deny", "prod", "closed-lane"]));
    assert_eq!(cited(&world, &denied), ["lane prod"]);

    let allowed = explain(&world, &["exec", "./mystery > ../prod/docs/out"]).exits(0).json();
    assert!(allowed["fenced"] == true && allowed["unknown"][0].as_str().unwrap().contains("mystery"), "{allowed}");
    assert_eq!(cited(&world, &allowed), ["lane docs"]);
    assert_eq!(explain(&world, &["exec", "lane-guard arm prod 5m", "--owner"]).exits(1).json()["decision"], "ask");
}

#[test]
fn the_owners_command_rules_are_cited() {
    let world = World::with("", &format!("{STANDARD_LANES}read-only mytool show\n"));
    assert_eq!(cited(&world, &explain(&world, &["exec", "mytool show ../prod"]).exits(0).json()), ["read-only mytool"]);
}

#[test]
fn without_a_table_it_denies_as_the_hook_does() {
    let explanation = explain(&World::empty(), &["write", "a"]).exits(1).json();
    assert_eq!(json!([explanation["decision"], explanation["cause"]]), json!(["deny", "fault"]));
}

#[test]
fn status_and_explain_say_when_the_policy_is_not_what_was_compiled() {
    let world = World::standard();
    let says = |words: &str| {
        [&["status"][..], &["explain", "write", "a"]]
            .map(|command| world.guard(command).exits(0).stdout.contains(words))
    };
    let policy = world.read("etc/policy.lg");
    world.write("etc/policy.lg", &policy);
    assert_eq!(says("compile"), [false; 2]);
    world.write("etc/policy.lg", &format!("{policy}lane work \"{{W}}/work\"\n"));
    assert_eq!(says("run `lane-guard compile`"), [true; 2]);
    std::fs::remove_file(world.path("etc/policy.lg")).unwrap();
    assert_eq!(says("is gone"), [true; 2]);
    world.make_directory("etc/policy.lg");
    assert_eq!(says("cannot be read"), [true; 2]);
}

#[test]
fn a_closed_path_that_is_left_to_the_fence_is_not_called_written() {
    let world = World::with("", "lane prod \"{W}/prod\"\nlane keys \"{W}/keys\" strict");
    let said = world.guard(&["explain", "exec", "cd ../prod && ./build.sh"]).exits(0).stdout;
    assert!(said.contains("may reach") && !said.contains("nothing closed") && !said.contains("  writes"), "{said}");
}

#[test]
fn status_names_the_fence_in_force_and_the_key_of_a_run() {
    for kind in ["off", "fixed"] {
        let world = World::with(&format!("fence {kind}"), STANDARD_LANES);
        assert_eq!(super::status(&world)["fence_in_force"], kind);
        assert!(world.guard(&["status"]).stdout.contains(&format!("; fence {kind}\n")));
    }
    let world = World::standard();
    if let Some(cause) = super::status(&world)["fence_fallback"].as_str() {
        return skip(cause);
    }
    let inside = world.guard(&["run", "--", LANE_GUARD, "status", "--format", "json", "--table", "{W}/etc/policy.lgt"]);
    let status = inside.exits(0).json();
    assert!(status["fence_in_force"] == "live" && status["runs"][0]["program"] == LANE_GUARD, "{status}");
    assert_eq!(super::status(&world)["runs"], serde_json::json!([]));
}
