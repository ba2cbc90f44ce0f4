//! Lanes and exclusions that lead through symlinks.

use crate::support::World;

/// Compiles the policy with these symlinks in place, and checks the hook's decision on each path.
#[track_caller]
fn assert_decisions(links: &[(&str, &str)], policy: &str, closed: &[&str], open: &[&str]) -> String {
    let world = World::standard();
    ["sites", "data/v1/secrets"].into_iter().for_each(|name| world.make_directory(name));
    links.iter().for_each(|(link, target)| world.symlink(&format!("{{W}}/{target}"), link));
    world.compile("", &policy.replace(" \"", " \"{W}/"));
    let mut hook = world.hook();
    for (paths, decision) in [(closed, "deny"), (open, "allow")] {
        paths.iter().for_each(|path| assert_eq!(hook.write(&format!("{{W}}/{path}")), decision, "{path}"));
    }
    let told = world.run(&["compile", "{W}/etc/policy.lg"]).stderr;
    told.split_inclusive('\n').filter(|line| !line.contains("no host is installed")).collect()
}

#[test]
fn a_lane_is_guarded_under_its_real_path_with_all_that_is_nested_in_it() {
    let policy = r#"lane prod "live"; lane docs "live/docs" unprotected; exclude "live/tmp", "live/**/*.log""#;
    let open = ["prod/docs/a", "prod/tmp/a", "prod/x/a.log", "live/tmp/a", "work/a"];
    assert_eq!(assert_decisions(&[("live", "prod")], policy, &["prod/a", "live/a"], &open), "");
    assert_decisions(&[("live", "hop"), ("hop", "prod")], policy, &["prod/a"], &open);
}

#[test]
fn an_exclusion_may_use_the_real_path_of_a_linked_lane() {
    let policy = r#"lane prod "live"; exclude "prod/tmp", "work""#;
    let warned = assert_decisions(&[("live", "prod")], policy, &["prod/a"], &["live/tmp/a"]);
    assert_eq!(warned.matches("useless-exclusion").count(), 1, "{warned}");
}

#[test]
fn a_link_that_a_wildcard_matches_or_that_dangles_is_followed() {
    assert_decisions(&[("sites/a", "data/v1")], r#"lane s "sites/*/secrets""#, &["data/v1/secrets/k"], &["data/v1/a"]);
    assert_decisions(&[("live", "data/v2")], r#"lane live "live/new""#, &["data/v2/new/a"], &["data/v2/a"]);
    assert_decisions(&[("loop", "loop")], r#"lane loop "loop", "prod""#, &["prod/a"], &["work/a"]);
}

#[test]
fn the_narrower_lane_wins_under_the_real_path_too() {
    let policy = r#"lane all "live/*"; lane docs "live/docs" unprotected"#;
    assert_decisions(&[("live", "prod")], policy, &["prod/a"], &["prod/docs/a"]);
    let policy = r#"lane all "sites/*"; lane mine "sites/a" unprotected"#;
    assert_decisions(&[("sites/a", "work"), ("sites/b", "prod")], policy, &["prod/a"], &["work/a"]);
}

#[test]
fn a_link_that_an_agent_could_plant_opens_nothing() {
    let warned = assert_decisions(
        &[("prod/cache", "billing")],
        r#"lane a "prod", "billing"; exclude "prod/cache""#,
        &["billing/a"],
        &[],
    );
    assert!(warned.contains("unfollowed-link"), "{warned}");
    assert_decisions(&[("prod/a.log", "prod")], r#"lane a "prod"; exclude "prod/*.log""#, &["prod/a"], &[]);
    assert_decisions(&[("prod/cache", "")], r#"lane a "prod"; exclude "prod/cache""#, &["prod/a"], &[]);
    assert_decisions(
        &[("sites/a", "prod/docs")],
        r#"lane a "prod"; lane b "sites/*" unprotected"#,
        &["prod/docs/a"],
        &[],
    );
    let policy = r#"lane prod "prod"; lane s "sites/*/secrets"; exclude "sites/*/tmp", "sites/*/secrets/tmp""#;
    assert_decisions(&[("sites/a", "prod")], policy, &["prod/tmp/a", "prod/secrets/a"], &["prod/secrets/tmp/a"]);
    let policy = r#"lane prod "live"; lane b "sites/b" unprotected"#;
    assert_decisions(&[("live", "prod"), ("sites/b", "prod/docs")], policy, &["prod/docs/a"], &[]);
}

#[test]
fn two_lanes_that_are_one_directory_do_not_compile() {
    let world = World::standard();
    world.symlink("prod", "live");
    for flag in ["", "unprotected"] {
        world.write(
            "etc/two.lg",
            &format!("settings {{ state-dir \"../state\" }}\nlane a \"../prod\"\nlane b \"../live\" {flag}"),
        );
        world.run(&["check", "{W}/etc/two.lg", "--deny-warnings"]).exits(0);
        assert!(world.run(&["compile", "{W}/etc/two.lg"]).exits(1).stderr.contains("one directory through a symlink"));
    }
}
