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
