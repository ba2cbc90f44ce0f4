//! What a policy means, however it is saved or typed.

use std::fs;

use serde_json::{Value, json};

use super::{KEY, codes, findings};
use crate::support::{LANE_GUARD, Ran, World};

fn dumped(world: &World, policy: &str) -> Value {
    world.compile("std off", policy);
    world.guard(&["dump"]).exits(0).json()
}

#[test]
fn paths_are_made_absolute_and_normal() {
    let world = World::empty();
    for (written, expected) in [
        ("/srv/prod/", "/srv/prod"),
        ("//srv/./prod//", "/srv/prod"),
        ("/srv/other/../prod", "/srv/prod"),
        ("/", "/"),
        ("~", "{W}/home"),
        ("~/a", "{W}/home/a"),
        ("a/b", "{W}/etc/a/b"),
        ("../work/*/", "{W}/work/*"),
        ("/srv/naïve café", "/srv/naïve café"),
        ("/srv/\\[a\\]", "/srv/[[]a[]]"),
        ("/srv/[!a-c]?", "/srv/[!a-c]?"),
    ] {
        let table = dumped(&world, &format!("lane a \"{written}\""));
        assert_eq!(table["lanes"][0]["paths"][0]["patterns"], json!([world.expand(expected)]), "{written}");
    }
}

#[test]
fn the_policys_directory_and_the_home_are_no_globs() {
    let world = World::empty();
    world.write("a[1]*/policy.lg", "lane a \"data/*\", \"~/b\"\nexpect closed \"{W}/a[[]1][*]/data/x\"\nexpect closed \"/h[?]/b\"\nexpect allow write \"{W}/a1/data/x\"\nexpect allow write \"/hx/b\"\n");
    let mut check = world.command(LANE_GUARD, &["check", "{W}/a[1]*/policy.lg", "--deny-warnings"]);
    Ran::of(check.env("HOME", "/h?")).exits(0);
}

#[test]
fn a_file_saved_or_typed_another_way_means_the_same() {
    let world = World::empty();
    let clean = "lane a \"/a\", \"/b\" {\n  arm-max 90m\n  strict\n}\nexclude \"/a/tmp\"\nread-only k get|top\n";
    world.write("work/clean.lg", clean);
    for variant in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        clean.replace(' ', "\t"),
        clean.replace(' ', "\u{a0}"),
        clean.replace('\n', "  # é \"\n\n"),
        clean.trim_end().into(),
        clean.replace('\n', ";"),
        clean.replace("\n  ", " ").replace("90m", "1h30m"),
        clean.replace(", ", ",\n").replace(" {", "\n{").replace('|', " | "),
    ] {
        assert_eq!(findings(&world, &variant), [] as [Value; 0], "{variant:?}");
        assert_eq!(
            world.run(&["diff", "clean.lg", "policy.lg"]).exits(0).stdout,
            "No change in meaning.\n",
            "{variant:?}"
        );
    }
}

#[test]
fn lines_and_columns_count_characters() {
    let world = World::empty();
    let found = findings(&world, "\u{feff}lane é \"/é\", \"\"\r\n\r\n\tlane b \"\"");
    let places: Vec<_> = found.iter().map(|finding| (finding["line"].clone(), finding["column"].clone())).collect();
    assert_eq!(places, [(json!(1), json!(14)), (json!(3), json!(9))]);
}

#[test]
fn a_file_that_is_not_text_is_named_as_such() {
    let world = World::empty();
    let utf16: Vec<u8> = "lane a \"/a\"".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&utf16[..], b"lane a \"/caf\xe9\""] {
        fs::write(world.path("work/policy.lg"), bytes).unwrap();
        assert!(world.run(&["check", "policy.lg"]).exits(2).stderr.contains("save it as UTF-8"));
    }
    assert!(world.run(&["check", "/dev/zero"]).exits(2).stderr.contains("larger than 64 MiB"));
    assert!(world.run(&["check", "absent.lg"]).exits(2).stderr.contains("absent.lg"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let world = World::empty();
    for (policy, code) in [
        (format!("lane a \"{}\"", "/a".repeat(257)), "bad-path"),
        (format!("lane a \"/{}a{}\"", "{".repeat(1000), "}".repeat(1000)), "bad-path"),
        (format!("lane a \"/{}\"", "{a,b}".repeat(500)), "too-complex"),
        (format!("lane a \"/a\"\nexclude \"/**/a{}\"", "/*".repeat(30)), "too-complex"),
        (format!("read-only {}", "a|b ".repeat(15)), "bad-rule"),
    ] {
        assert_eq!(codes(&findings(&world, &policy)), [code], "{policy:.60}");
    }
    assert_eq!(findings(&world, &"x\n".repeat(50_000)).len(), 100);
    let expanding = format!("exclude \"/{}{}\"\n", "{a,b}".repeat(10), "?".repeat(100)).repeat(100);
    assert!(codes(&findings(&world, &expanding)).contains(&"too-complex"));
    let same_path: String = (0..200).map(|number| format!("lane l{number} \"/a\"\n")).collect();
    assert_eq!(findings(&world, &same_path).len(), 10_000);
}

#[test]
fn a_faulty_line_causes_no_finding_about_others() {
    let world = World::empty();
    let rest = "exclude \"/a/tmp\"\nexpect closed \"/a/src\"\nroute awk via g\ngate g { url https://g; verify off }";
    assert_eq!(codes(&findings(&world, &format!("lane a /a\n{rest}"))), ["syntax", "syntax"]);
}

#[test]
fn gates_are_stored_in_one_form() {
    let world = World::empty();
    let gate = format!(
        "gate g {{ url \"HTTPS://Gate.Example:8443/\"; key \"{}\"; ca-file \"ca.pem\"; timeout 2m }}",
        KEY.to_uppercase()
    );
    let gate = &dumped(&world, &gate)["gates"][0];
    let expected = json!(["https://gate.example:8443", [KEY], world.expand("{W}/etc/ca.pem"), 120, true, true]);
    assert_eq!(json!(["url", "keys", "ca_file", "timeout_seconds", "verify", "tag"].map(|key| &gate[key])), expected);
    for (url, is_origin) in [
        ("https://[::1]:8443", true),
        ("https://127.0.0.1", true),
        ("https://", false),
        ("https://a b", false),
        ("https://u@a", false),
        ("https://a:0", false),
        ("https://a:99999", false),
        ("https://a?x", false),
        ("https://a#x", false),
        ("a.example", false),
    ] {
        let found = findings(&world, &format!("gate g {{ url \"{url}\"; verify off }}"));
        assert_eq!(codes(&found), if is_origin { vec![] } else { vec!["bad-gate"] }, "{url}");
    }
}

#[test]
fn expectations_know_the_directories_that_the_policy_implies() {
    let policy = r#"
        lane prod    "/srv/prod"
        lane docs    "/srv/prod/docs" unprotected
        lane secrets "/srv/*/secrets"
        expect allow exec "cp /srv/prod/a /srv/work" in "/"
        expect allow exec "cp -r /srv/prod {W}" in "/"
        lane keys    "/srv/prod/docs/keys"
        expect allow exec "mv a /srv/prod/docs" in "/home"
        expect deny  exec "mv prod /srv" in "/home"
        expect deny  exec "cp -r secrets /srv/work" in "/home"
        expect deny  exec "cp a /srv/prod" in "/home"
        expect deny  exec "rm -r /srv/work""#;
    let found = findings(&World::empty(), policy);
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_key_that_no_secret_key_has_is_refused() {
    let world = World::empty();
    // Not in canonical form; outside the group that keys are made in.
    for key in ["ff".repeat(32), format!("03{}", "00".repeat(31))] {
        let found = findings(&world, &format!("gate g {{ url \"https://gate.example\"; key \"{key}\" }}"));
        assert_eq!(super::codes(&found), ["bad-gate"], "{key}");
    }
}

#[test]
fn a_policy_past_a_limit_on_its_size_is_refused_by_name() {
    let world = World::empty();
    for (filler, limit) in
        [("\r".repeat(1_000_001), "lines"), ("a;".repeat(500_001), "words"), ("a".repeat(17 << 20), "outside comments")]
    {
        world.write("etc/policy.lg", &format!("lane a \"/a\"\n{filler}"));
        for command in ["check", "fmt"] {
            let ran = world.run(&[command, "{W}/etc/policy.lg"]).exits(1);
            let said = ran.stdout + &ran.stderr;
            assert!(said.len() < 4096 && said.contains("at most") && said.contains(limit), "{command}: {limit}");
        }
    }
}
