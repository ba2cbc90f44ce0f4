//! `check`'s formats, `map` and `fmt`.

use serde_json::json;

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
