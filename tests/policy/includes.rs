//! Included files: their findings, names and limits, and what `compile`, `diff`, `map` and `dump` say of them.

use serde_json::json;

use super::{codes, findings, snapshot};
use crate::support::{Ran, World};

#[test]
fn findings_point_into_the_file_that_they_are_about() {
    let world = World::empty();
    world.write("work/teams/a.lg", "lane x \"/srv/*/data\"\nlane y \"/srv/prod/*\"\nunfenced rsync\n");
    world.write("work/teams/b.lg", "lane all \"/srv\"\nexclude \"/etc\"\nexpect allow write \"/etc/a\"\n");
    let found = findings(&world, "lane etc \"/etc\"\ninclude \"teams/*.lg\", \"none/*.lg\"\n");
    let places: Vec<_> =
        found.iter().map(|it| json!([it["code"], it["file"], it["line"], it["related"][0]["file"]])).collect();
    let expected = json!([
        ["empty-include", "policy.lg", 2, null],
        ["overlap", "teams/a.lg", 2, "teams/a.lg"],
        ["bad-include", "teams/a.lg", 3, null],
        ["useless-exclusion", "teams/b.lg", 2, null],
        ["expect-failed", "teams/b.lg", 3, "policy.lg"],
    ]);
    assert_eq!(json!(places), expected);
    snapshot(&world, "included_findings", &world.run(&["check", "policy.lg"]).exits(1).stdout);
    let github = world.run(&["check", "policy.lg", "--format", "github"]).stdout;
    assert!(github.contains("::error file=teams/a.lg,line=2,") && github.contains("policy.lg, line 1"), "{github}");
    let sarif = world.run(&["check", "policy.lg", "--format", "sarif"]).json();
    assert_eq!(
        sarif["runs"][0]["results"][1]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "teams/a.lg"
    );
}

#[test]
fn a_file_that_cannot_be_included_is_an_error() {
    let world = World::empty();
    world.make_directory("work/directory");
    world.symlink("gone", "work/dangling.lg");
    std::fs::write(world.path("work/latin.lg"), b"lane caf\xe9 \"a\"").unwrap();
    Ran::of(&mut world.command("mkfifo", &["pipe.lg"])).exits(0);
    world.write("work/nested.lg", "include \"other.lg\"");
    for file in ["missing.lg", "directory", "dang*.lg", "latin.lg", "pipe.lg", "nested.lg"] {
        assert_eq!(codes(&findings(&world, &format!("include \"{file}\""))), ["bad-include"], "{file}");
    }
}

#[test]
fn lanes_get_their_files_prefix() {
    let world = World::empty();
    for file in ["my app/lanes.lg", "a/shop/lanes.lg", "b/deep/shop/lanes.lg", "team.v2.lg"] {
        world.write(&format!("work/{file}"), "lane t \"t\"");
    }
    assert_eq!(codes(&findings(&world, "include \"**/lanes.lg\"")), ["duplicate-name"]);
    assert_eq!(codes(&findings(&world, "lane shop \"/a\"; include \"a/*/lanes.lg\"")), ["duplicate-name"]);
    assert_eq!(codes(&findings(&world, "include \"**/shop/lanes.lg\" as shops")), ["duplicate-name"]);
    assert!(findings(&world, "include \"**/*.lg\", \"team.v2.lg\"\ninclude \"a/shop/lanes.lg\" as first").is_empty());
    let dump = world.run(&["dump", "policy.lg"]).json();
    let names: Vec<_> = dump["lanes"].as_array().unwrap().iter().map(|lane| lane["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["first", "first/t", "shop", "shop/t", "my-app", "my-app/t", "team.v2", "team.v2/t"]);
    assert_eq!(dump["lanes"][5]["paths"][0]["glob"], world.expand("{W}/work/my app/t"));
}

#[test]
fn diff_compares_the_included_files_of_two_checkouts() {
    let world = World::empty();
    for checkout in ["old", "new"] {
        world.write(&format!("work/{checkout}/policy.lg"), "include \"teams/*.lg\"");
        world.write(&format!("work/{checkout}/teams/a.lg"), "lane db \"../db\"\nlane env \"../*/.env\"");
    }
    let diff = |status| world.run(&["diff", "old/policy.lg", "new/policy.lg", "--format", "json"]).exits(status).json();
    assert_eq!(diff(0)["changes"], json!([]));
    world.write("work/new/teams/a.lg", "lane db \"../db\"\nlane secrets \"../**/.env\"");
    diff(0);
    world.write("work/new/teams/a.lg", "lane db \"../db\" { allow append }\nlane env \"../*/.env\"");
    let change = &diff(1)["changes"][0];
    assert_eq!((&change["message"], &change["new_line"]), (&json!("lane `a/db` now has `allow append`"), &json!(1)));
    assert_eq!(change["new_file"], world.expand("{W}/work/new/teams/a.lg"));
}

#[test]
fn map_shows_each_kind_of_lane() {
    let world = World::empty();
    world.write("work/app.lg", "lane tests \"/src/app/tests\"\nexclude \"/src/app/tests/tmp\"");
    let lanes =
        "lane env \"/src/**/.env\" { except \"/src/**/node_modules\" }\nlane notes \"/notes\" { allow create, append }";
    world.write("work/policy.lg", &format!("{lanes}\ninclude \"app.lg\""));
    let map = world.run(&["map", "policy.lg"]).exits(0).stdout;
    let words: Vec<String> = map.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in [
        "notes closed lane notes, allows create and append",
        ".env closed lane env",
        "node_modules except not in lane env",
        "tmp open excluded from the lanes of app",
        "app.lg closed lane app: an included policy",
    ] {
        assert!(words.iter().any(|line| line.ends_with(row)), "{row}\n{map}");
    }
}

#[test]
fn compile_says_what_it_opens_and_which_table_the_hosts_use() {
    let world = World::empty();
    let live = "home/.config/lane-guard/policy.lg";
    world.write(live, "settings { state-dir \"{W}/state\" }\nlane keys \"~/.ssh\"\nlane env \"~/*/.env\"");
    world.run(&["install", "claude"]).exits(0);
    world.write(live, &world.read(live).replace("/*/", "/**/"));
    let told = world.run(&["compile"]).exits(0).stderr;
    assert!(!told.contains("opens") && !told.contains("no host"), "{told}");

    world.write("work/lanes.lg", "settings { state-dir \"{W}/state\" }\nlane tests \"tests\"");
    let told = world.run(&["compile", "lanes.lg"]).exits(0).stderr;
    assert!(told.contains("claude uses") && told.contains("lane-guard include lanes.lg"), "{told}");
    let replaced =
        world.run(&["compile", "lanes.lg", "-o", &format!("{{W}}/{live}t"), "--format", "json"]).exits(0).json();
    let lanes: Vec<_> = replaced["opened"].as_array().unwrap().iter().map(|change| &change["old_lane"]).collect();
    assert_eq!((json!(lanes), &replaced["notes"]), (json!(["keys", "env"]), &json!([])));
}

#[test]
fn include_changes_nothing_if_the_file_is_faulty() {
    let world = World::standard();
    let before = (world.read("etc/policy.lg"), std::fs::read(world.table()).unwrap());
    world.write("work/lanes.lg", "lane a \"a\"\nsettings { fence off }");
    assert!(world.guard(&["include", "."]).exits(1).stderr.contains("cannot have a setting"));
    world.guard(&["include", "../billing"]).exits(2);
    world.guard(&["include", "../etc/policy.lg"]).exits(1);
    world.guard(&["include", ".", "--as", "a b"]).exits(1);
    assert_eq!((world.read("etc/policy.lg"), std::fs::read(world.table()).unwrap()), before);
    assert_eq!(world.hook().exec("lane-guard include . --as x"), "deny");
}
