//! The owner's command rules, beside the standard ones.

use std::collections::BTreeSet;

use lane_guard_grammar::quote;
use serde_json::Value;

use super::{codes, findings};
use crate::support::World;

#[track_caller]
fn assert_holds(policy: &str) {
    let policy = format!("settings {{ fence off }}\nlane prod \"/prod\"\n{policy}");
    assert_eq!(findings(&World::empty(), &policy), [] as [Value; 0]);
}

#[test]
fn a_rule_extends_the_standard_one_or_overrides_it() {
    let expectations = |old: &str| {
        format!("expect allow exec \"touch --new /a\" in \"/prod\"\nexpect {old} exec \"touch -c /a\" in \"/prod\"")
    };
    assert_holds("expect deny exec \"touch --new /a\" in \"/prod\"");
    assert_holds(&format!("command touch {{ flag --new }}\n{}", expectations("allow")));
    assert_holds(&format!("command touch {{ override; flag --new; operands writes }}\n{}", expectations("deny")));
    assert_holds("settings { std off }\nexpect deny exec \"cat a\" in \"/prod\"");
}

#[test]
fn subcommands_inherit_effects_and_blocks_merge() {
    assert_holds(
        "command app { flag -n; effect writes \"app.log\"; harmless when -n }
         command app a|b { operands reads }
         command app b { value -o as writes }
         expect deny  exec \"app a /x\" in \"/prod\"
         expect allow exec \"app -n a /x\" in \"/prod\"
         expect allow exec \"app b /prod/x\" in \"/work\"
         expect deny  exec \"app b -o /prod/y x\" in \"/work\"",
    );
}

#[test]
fn an_exception_holds_for_every_spelling_of_its_option() {
    assert_holds("read-only sort { except -o -T --compress-program }\nexpect deny exec \"sort --output=/prod/a b\"");
}

#[test]
fn read_only_rules_are_safe_once_their_writers_are_excepted_or_accepted() {
    let world = World::empty();
    for (rule, is_safe) in [
        ("read-only kubectl get|describe|logs", true),
        ("read-only terraform plan { except -out }", true),
        ("read-only git status", true),
        ("read-only git diff { except --output }", true),
        ("read-only find { except -delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls }", true),
        ("read-only git { override }", true),
        ("read-only git diff", false),
        ("read-only git branch", false),
        ("read-only find { except -delete }", false),
        ("read-only sudo ls", false),
        ("read-only sed { except -i }", false),
    ] {
        assert_eq!(codes(&findings(&world, rule)), if is_safe { vec![] } else { vec!["unsafe-read-only"] }, "{rule}");
    }
}

/// Over the whole standard grammar: without the rule, its witness is refused where everything is closed.
#[test]
fn the_hook_confirms_each_witness_against_a_read_only_rule() {
    let world = World::standard();
    let table = world.guard(&["dump"]).exits(0).json();
    let names = table["commands"].as_array().unwrap().iter().map(|command| command["name"].as_str().unwrap());
    let rule = |name: &str| format!("read-only {}\n", name.split(' ').map(quote).collect::<Vec<_>>().join(" "));
    let found = findings(&world, &names.map(rule).collect::<String>());
    let unsafe_rules = found.iter().filter(|finding| finding["code"] == "unsafe-read-only");
    let witnesses: BTreeSet<&str> = unsafe_rules.map(|finding| finding["witness"].as_str().unwrap()).collect();
    assert!(witnesses.len() > 200, "{}", witnesses.len());
    let expectations = witnesses.iter().map(|witness| format!("expect deny exec {} in \"/prod/a\"\n", quote(witness)));
    let policy = format!("settings {{ fence off }}\nlane all \"/\"\n{}", expectations.collect::<String>());
    let unconfirmed: Vec<Value> = findings(&world, &policy).iter().map(|finding| finding["witness"].clone()).collect();
    assert_eq!(unconfirmed, [] as [Value; 0]);
}

#[test]
fn only_rules_that_change_nothing_are_called_shadowed() {
    let world = World::empty();
    for (policy, lines) in [
        ("read-only a\nread-only a", vec![2]),
        ("read-only a { except -x }\nread-only a", vec![1]),
        ("read-only a b { except -x -y }\nread-only a { except -x }", vec![1]),
        ("read-only a b\nread-only a { except -x }", vec![]),
        ("read-only a { except -x }\nread-only a { except -y }", vec![]),
        ("read-only a { except -x }\ncommand a { value -x as writes }", vec![]),
        ("command a { operands reads }\ncommand a { operands reads }", vec![2]),
        ("command a { flag -x; operands writes when -x\noperands reads }", vec![]),
        ("command a { flag -x; operands reads\noperands writes when -x }", vec![2]),
        ("unfenced a\nunfenced b, a", vec![2]),
    ] {
        let found = findings(&world, policy);
        assert!(codes(&found).iter().all(|code| *code == "shadowed-rule"), "{found:?}");
        assert_eq!(
            found.iter().map(|finding| finding["line"].as_u64().unwrap()).collect::<Vec<_>>(),
            lines,
            "{policy}"
        );
    }
}

#[test]
fn what_the_analyser_knows_to_run_or_grant_is_never_read_only() {
    let world = World::empty();
    for program in ["eval", "exec", "command", "source", ".", "trap", "lane-guard", "lane-guard-arm"] {
        assert_eq!(codes(&findings(&world, &format!("read-only {program}"))), ["unsafe-read-only"], "{program}");
    }
}
