//! `check`'s formats, `map` and `fmt`.

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::snapshot;
use crate::support::{LANE_GUARD, Ran, World};

const OVERLAPPING: &str = "lane a \"/srv/*/100%\"\nlane b \"/srv/prod/*\"\nexclude \"/tmp\"\n";

#[test]
fn warnings_fail_only_on_request() {
    let world = World::empty();
    world.write("work/warned.lg", "lane a \"/a\"\nexclude \"/b\"\n");
    world.write("work/clean.lg", "lane a \"/a\"\nlane docs \"/a/docs\" unprotected\n");
    world.run(&["check", "warned.lg", "clean.lg"]).exits(0);
    world.run(&["check", "warned.lg", "clean.lg", "--deny-warnings"]).exits(1);
    assert_eq!(
        world.run(&["check", "clean.lg", "--deny-warnings", "--format", "json"]).exits(0).json(),
        json!({"findings": []})
    );
    assert_eq!(world.run(&["check", "clean.lg", "--format", "sarif"]).exits(0).json()["runs"][0]["results"], json!([]));
}

#[test]
fn related_lines_past_a_hundred_are_listed_only_in_json() {
    let world = World::empty();
    let exclusions = String::from_iter((0..200).map(|n| format!("exclude \"/host{n:03}\"\n")));
    world.write("work/p.lg", &format!("lane hosts \"/host[01][0-9][0-9]\"\n{exclusions}"));
    for format in ["human", "sarif", "github"] {
        let shown = world.run(&["check", "p.lg", "--format", format]).exits(1).stdout;
        assert_eq!(shown.matches("this exclusion covers part of it").count(), 100, "{format}");
        assert!(shown.contains("not shown: 100 more places"), "{shown}");
    }
    let listed = world.run(&["check", "p.lg", "--format", "json"]).exits(1).json();
    assert_eq!(listed["findings"][0]["related"].as_array().unwrap().len(), 200);

    // A refused edit is in no file, so the note must not send the owner to `check`.
    world.write("work/p.lg", &format!("lane root \"/host*\"\n{exclusions}"));
    let add = ["lane", "add", "hosts", "/host[01][0-9][0-9]", "--policy", "p.lg"];
    let refused = world.run(&add).exits(1).stderr;
    assert!(refused.contains("100 more places; run with `--format json` for all"), "{refused}");
    let listed = world.run(&[&add[..], &["--format", "json"]].concat()).exits(1).json();
    assert_eq!(listed["findings"][0]["related"].as_array().unwrap().len(), 200);
}

#[test]
fn findings_for_machines() {
    let world = World::empty();
    world.write("work/a, b.lg", OVERLAPPING);
    let check = |format| world.run(&["check", "./a, b.lg", "--format", format]).exits(1);
    snapshot(&world, "format_github", &check("github").stdout);
    snapshot(&world, "format_json", &format!("{:#}", check("json").json()));
    let sarif = check("sarif").json();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(sarif["version"], "2.1.0");
    assert_eq!(run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"], result["ruleId"]);
    for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
        // GitHub requires each, and limits the descriptions to 1,024 characters.
        let texts = ["shortDescription", "fullDescription", "help"].map(|field| rule[field]["text"].as_str().unwrap());
        assert!(texts.iter().all(|text| (1..=1024).contains(&text.len())) && texts[0] != texts[1], "{rule}");
    }
    snapshot(&world, "format_sarif", &format!("{:#}", run["results"]));
}

#[test]
fn map_draws_a_policy_or_a_table() {
    let world = World::standard();
    world.write("work/gateway.lg", include_str!("../../examples/gateway.lg"));
    let drawn = world.run(&["map", "gateway.lg"]).exits(0).stdout;
    // Where the policy itself is, and so the width of the first column, depends on the machine.
    let rows = drawn.lines().skip_while(|row| !row.ends_with("── srv")).skip(1).take_while(|row| row.starts_with('│'));
    let unpadded = |row: &str| match row.rfind("  closed  ").or(row.rfind("  open  ")) {
        Some(note) => format!("{}{}\n", row[..note].trim_end(), &row[note..]),
        None => format!("{row}\n"),
    };
    snapshot(&world, "map", &rows.map(unpadded).collect::<String>());
    let paths = world.guard(&["map", "--format", "json"]).exits(0).json()["paths"].clone();
    let docs = paths.as_array().unwrap().iter().find(|mark| mark["lane"] == "docs").unwrap();
    assert_eq!((&docs["path"], &docs["closed"]), (&json!(world.expand("{W}/prod/docs")), &json!(false)));
}

#[test]
fn fmt_lays_a_policy_out() {
    let world = World::empty();
    let messy = "\n\n# top  \nsettings{arm-max 10m;\n\n\nbind-ttl\t1h   # why\n\n}\n\n\nlane a \"/a\"  ,\n\"/b\"\nlane  longer \"/c\"\n{\nstrict }\nlane x \"/x\"{strict;};lane yy \"/y\"\nread-only k get | top\nexpect deny exec \"a  b\"\nexpect allow write \"/z\"";
    world.write("work/policy.lg", messy);
    assert_eq!(world.run(&["fmt", "--check", "policy.lg"]).exits(1).stdout, "policy.lg:1: not formatted\n");
    assert_eq!(world.read("work/policy.lg"), messy);
    let piped = Ran::of(&mut world.command("sh", &["-c", "\"$0\" fmt - < policy.lg", LANE_GUARD])).exits(0).stdout;
    world.run(&["fmt", "policy.lg"]).exits(0);
    world.run(&["fmt", "--check", "policy.lg"]).exits(0);
    assert_eq!(world.read("work/policy.lg"), piped);
    snapshot(&world, "fmt", &piped);

    world.write("work/policy.lg", &messy.replace('\n', "\r\n"));
    world.run(&["fmt", "policy.lg"]).exits(0);
    assert_eq!(world.read("work/policy.lg"), piped.replace('\n', "\r\n"));
    world.write("work/policy.lg", "lane   a /a");
    assert!(world.run(&["fmt", "policy.lg"]).exits(1).stderr.contains("error[syntax]"));
    assert_eq!(world.read("work/policy.lg"), "lane   a /a");
}

#[test]
fn columns_count_cells_on_the_terminal() {
    let world = World::empty();
    world.write("work/policy.lg", "lane 本番 \"/s/本番\"\nlane other \"/s/cafe\u{301}s\"\n");
    world.run(&["fmt", "policy.lg"]).exits(0);
    assert_eq!(world.read("work/policy.lg"), "lane 本番  \"/s/本番\"\nlane other \"/s/cafe\u{301}s\"\n");
    let drawn = world.run(&["map", "policy.lg"]).exits(0).stdout;
    let starts: Vec<usize> = drawn.lines().filter_map(|row| Some(row[..row.find("closed")?].width())).collect();
    assert_eq!(starts, [starts[0]; 3], "{drawn}");
}

#[test]
fn commands_that_write_a_policy_answer_in_json_too() {
    let world = World::standard();
    let answer = |words: &[&str], status| world.run(&[words, &["--format", "json"]].concat()).exits(status).json();
    assert_eq!(answer(&["init", "{W}/prod", "-o", "new.lg"], 0)["policy"], "new.lg");
    assert_eq!(answer(&["init", "{W}/prod", "-o", "new.lg"], 1)["ok"], false);
    world.write("work/config.json", r#"{"lanes": [{"name": "a", "path": "/a"}]}"#);
    assert!(answer(&["import", "config.json", "--no-bindings"], 0)["text"].as_str().unwrap().contains("lane a"));
    world.write("work/config.json", "{");
    assert_eq!(answer(&["import", "config.json"], 1)["ok"], false);
    world.write("work/new.lg", "lane   a \"/a\"");
    assert_eq!(answer(&["fmt", "--check", "new.lg"], 1)["files"][0]["differs"], true);
    assert_eq!(answer(&["fmt", "new.lg"], 0)["files"][0]["differs"], true);
    assert_eq!(answer(&["fmt", "--check", "new.lg"], 0)["files"][0]["differs"], false);
    let twin = answer(&["lane", "add", "twin", "{W}/prod", "--table", "{W}/etc/policy.lgt"], 1);
    assert_eq!(twin["findings"][0]["code"], "overlap");
    world.write("etc/deploy.pub", "");
    assert_eq!(answer(&["compile", "{W}/etc/policy.lg"], 1)["ok"], false);
}

#[test]
fn a_policy_a_table_and_a_signed_table_are_all_shown() {
    let world = World::standard();
    world.run(&["keygen"]).exits(0);
    world.run(&["compile", "{W}/etc/policy.lg", "--sign", "deploy.key", "--serial", "1", "-o", "signed"]).exits(0);
    let piped = |words: &[&str]| {
        Ran::of(world.command(LANE_GUARD, words).stdin(std::fs::File::open(world.path("etc/policy.lg")).unwrap()))
    };
    for file in ["{W}/etc/policy.lg", "{W}/etc/policy.lgt", "signed", "-"] {
        assert_eq!(piped(&["dump", file]).exits(0).json()["lanes"][1]["name"], "billing", "{file}");
        assert!(piped(&["map", file]).exits(0).stdout.contains("lane billing"), "{file}");
    }
    piped(&["check", "-"]).exits(0);
    piped(&["diff", "{W}/etc/policy.lg", "-"]).exits(0);
}

#[test]
fn a_closed_standard_error_changes_no_outcome() {
    let world = World::standard();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = world.command(LANE_GUARD, &["lane", "add", "twin", "{W}/prod", "--table", "{W}/etc/policy.lgt"]);
    Ran::of(command.stderr(writer)).exits(1);
}
