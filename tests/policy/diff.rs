//! `diff`, beyond the paths, which the compiler's property tests cover.

use super::{KEY, snapshot};
use crate::support::{Ran, World};

const OTHER_KEY: &str = "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c";

fn diff(world: &World, old: &str, new: &str, format: &str) -> Ran {
    world.write("work/old.lg", old);
    world.write("work/new.lg", new);
    world.run(&["diff", "old.lg", "new.lg", "--format", format])
}

fn directions(world: &World, old: &str, new: &str) -> String {
    let ran = diff(world, old, new, "json");
    let changes = ran.json()["changes"].as_array().unwrap_or_else(|| panic!("{ran:?}")).clone();
    let directions: Vec<&str> = changes.iter().map(|change| change["direction"].as_str().unwrap()).collect();
    ran.exits(directions.contains(&"opened").into());
    directions.join(" ")
}

#[test]
fn each_loosening_opens_and_its_reverse_closes() {
    let world = World::empty();
    let gate = |rest: &str| format!("gate g {{ url \"https://g\"; key \"{KEY}\"; {rest} }}\n");
    for (tight, loose) in [
        ("lane a \"/a\"", "lane a \"/a\" unprotected"),
        ("lane a \"/a\"", "lane a \"/a\"; exclude \"/a\""),
        ("lane a \"/a\"", "lane a \"/a\"; settings { arm-max 2h }"),
        ("lane a \"/a\" { arm-max 1m }", "lane a \"/a\""),
        ("lane a \"/a\" { strict }", "lane a \"/a\""),
        ("", "settings { bind-ttl 2d }"),
        ("", "settings { fence off }"),
        ("", "settings { on-closed ask }"),
        ("", "read-only appctl status"),
        ("read-only appctl { except -o }", "read-only appctl"),
        ("read-only appctl status", "read-only appctl"),
        ("", "unfenced appctl"),
        ("tool save { writes path }", ""),
        ("", &gate("")),
        (&gate(""), &gate("verify off")),
        (&gate(""), &gate("tag off")),
        (&gate(""), &gate(&format!("key \"{OTHER_KEY}\""))),
        (&(gate("") + "route perl via g"), &gate("")),
    ] {
        assert_eq!(
            [directions(&world, tight, loose), directions(&world, loose, tight)],
            ["opened", "closed"],
            "{loose}"
        );
    }
    assert_eq!(directions(&world, "command a { operands writes }", "command a { operands reads }"), "opened");
    assert_eq!(directions(&world, "command cp { flag --new }", ""), "opened");
    assert_eq!(directions(&world, "", "settings { std off }"), "opened");
    assert_eq!(directions(&world, "lane a \"/a\"; lane b \"/a/b\" { strict }", "lane a \"/a\""), "opened");
}

#[test]
fn another_way_to_say_the_same_opens_nothing() {
    let world = World::empty();
    let gate = |name: &str| format!("gate {name} {{ url \"https://g\"; key \"{KEY}\" }}; route perl via {name}");
    for (old, new, expected) in [
        ("lane a \"/a\", \"/b\"", "lane a \"/{b,a}/\"", ""),
        ("lane a \"/*\"", "lane a \"/?\", \"/??*\"", ""),
        ("lane a \"/a\"", "lane a \"/a\", \"/a/b\"; exclude \"/c\"; settings { arm-max 60m }", ""),
        ("read-only k a|b", "read-only k b; read-only k a", ""),
        ("command a { flag -x -y }; command a { operands reads }", "command a { operands reads; flag -y -x }", ""),
        ("lane a \"/a\"", "lane b \"/a\"", "changed"),
        ("lane a \"/a\"", "lane a \"/a\"; lane b \"/a/b\"", "changed"),
        (&gate("g"), &gate("h"), "changed"),
    ] {
        assert_eq!(directions(&world, old, new), expected, "{new}");
    }
}

#[test]
fn the_old_policy_may_come_from_anywhere() {
    let world = World::empty();
    ["etc/old.lg", "work/new.lg"].into_iter().for_each(|path| world.write(path, "lane a \"infra\""));
    world.run(&["diff", "{W}/etc/old.lg", "new.lg"]).exits(0);
}

#[test]
fn a_policy_without_one_meaning_is_not_compared() {
    let refused = diff(&World::empty(), "lane a \"/a\"", "lane a \"/a\"; lane b \"/a\"", "human").exits(1);
    assert!(refused.stdout.is_empty() && refused.stderr.contains("error[overlap]"), "{refused:?}");
}

#[test]
fn changes_for_people() {
    let world = World::empty();
    let old = "lane prod \"/srv/prod\"\nlane docs \"/srv/prod/docs\" unprotected\n";
    let new = "lane live \"/srv/prod\" { arm-max 2h }\nexclude \"/srv/**/*.log\", \"/srv/prod/a|`b`\"\nread-only appctl status\n";
    for format in ["human", "markdown"] {
        snapshot(&world, &format!("diff_{format}"), &diff(&world, old, new, format).exits(1).stdout);
    }
}

#[test]
fn each_step_from_the_live_fence_to_none_opens() {
    let (world, kinds) = (World::empty(), ["on", "fixed", "off"]);
    for kind in kinds {
        world.write(&format!("work/{kind}.lg"), &format!("settings {{ fence {kind} }}\nlane a \"/a\"\n"));
    }
    for (old, new) in (0..3).flat_map(|old| (0..3).map(move |new| (old, new))) {
        let [before, after] = [old, new].map(|index| format!("{}.lg", kinds[index]));
        let diff = world.run(&["diff", &before, &after, "--format", "json"]).json();
        assert_eq!(diff["opened"], new > old, "{diff}");
        assert_eq!(diff["changes"].as_array().unwrap().len(), usize::from(new != old), "{diff}");
    }
}

#[test]
fn a_policy_its_table_and_its_signed_table_mean_the_same() {
    let world = World::empty();
    world.run(&["keygen", "-o", "ci.key"]).exits(0);
    world.make_directory("real");
    world.symlink("{W}/real", "link");
    world.write("home/team.lg", "lane t \"t\"\n");
    let tight = "lane a \"~/a\", \"{W}/link\"\nunfenced ls\ninclude \"~/team.lg\"\n";
    for (name, text) in [
        ("tight", tight),
        ("loose", &format!("{tight}exclude \"~/a/tmp\"\n")),
        ("alone", tight.split("include").next().unwrap()),
    ] {
        let policy = format!("{name}.lg");
        world.write(&format!("work/{policy}"), text);
        world.run(&["compile", &policy]).exits(0);
        world.run(&["compile", &policy, "--sign", "ci.key", "--serial", "1"]).exits(0);
    }
    let kinds = ["lg", "lgt", "lgs"];
    for (old, new) in kinds.into_iter().flat_map(|old| kinds.map(|new| (old, new))) {
        let diff = |name: &str| world.run(&["diff", &format!("tight.{old}"), &format!("{name}.{new}")]);
        assert_eq!(diff("tight").exits(0).stdout, "No change in meaning.\n", "{old} {new}");
        assert!(diff("loose").exits(1).stdout.contains(&world.expand("{W}/home/a/tmp")), "{old} {new}");
        assert!(diff("alone").exits(1).stdout.contains("team"), "{old} {new}");
    }
    // One that cannot be signed, and tables that come through pipes.
    world.write("work/relative.lg", &tight.replace("~/a", "../home/a"));
    let script = "\"$0\" diff <(cat tight.lgs) relative.lg && \"$0\" dump - < tight.lgt && \"$0\" map <(cat tight.lgs)";
    Ran::of(&mut world.command("bash", &["-c", script, crate::support::LANE_GUARD])).exits(0);
}

#[test]
fn a_file_of_the_wrong_kind_is_called_what_it_is() {
    let world = World::empty();
    world.write("work/p.lg", "lane a \"/a\"\n");
    world.run(&["keygen", "-o", "ci.key"]).exits(0);
    world.run(&["compile", "p.lg"]).exits(0);
    world.run(&["compile", "p.lg", "--sign", "ci.key", "--serial", "1"]).exits(0);
    world.write("work/includes.lg", "include \"p.lgs\"\n");
    for (line, status, words) in [
        ("check p.lgs", 2, "it is a signed table"),
        ("check p.lgt", 2, "it is a compiled table"),
        ("fmt p.lgt", 2, "it is a compiled table"),
        ("compile p.lgs -o other.lgt", 2, "it is a signed table"),
        ("check includes.lg", 1, "it is a signed table"),
        ("status --table p.lgs", 2, "`lane-guard deploy` must first"),
        ("run --table p.lgs true", 126, "`lane-guard deploy` must first"),
        ("status --table p.lg", 2, "`lane-guard compile` makes its table"),
        ("airlock --table p.lgs run true", 78, "`lane-guard deploy` must first"),
    ] {
        let ran = world.run(&Vec::from_iter(line.split(' '))).exits(status);
        assert!(format!("{}{}", ran.stdout, ran.stderr).contains(words), "{line}: {ran:#?}");
    }
}
