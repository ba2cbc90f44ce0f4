//! What the JavaScript plugin's tests pinned, and the cases that it got wrong.
//! Its arms, bindings and command-line tools are tested with our own commands for them.

use serde_json::json;

use super::*;
use crate::support::{STANDARD_LANES, World};

#[test]
fn a_path_belongs_to_the_deepest_lane_above_it() {
    let world = World::standard();
    let mut hook = world.hook();
    for tool in ["write", "edit", " Write "] {
        let answer = hook.call(json!({"tool": tool, "params": {"path": "{W}/prod/src/a"}}));
        assert!(answer["lane"] == "prod" && answer["reason"].as_str().unwrap().starts_with("lane-guard"), "{answer}");
    }
    assert_writes(&mut hook, "allow", &["{W}/prod-docs/a", "{W}/prod/docs/a", "{W}/prod/tmp/a", "{W}/work/a"]);
    assert_eq!(hook.decide(json!({"tool": "read", "params": {"path": "{W}/prod/a"}})), "allow");
    assert_eq!(hook.decide(json!({"tool": "patch", "params": {"input": "*** Update File: {W}/prod/a"}})), "deny");
}

#[test]
fn a_new_table_counts_from_the_next_call() {
    let world = World::with("", "");
    let mut hook = world.hook();
    assert_eq!(hook.write("../prod/a"), "allow");
    world.compile("", STANDARD_LANES);
    assert_eq!(hook.write("../prod/a"), "deny");
    world.compile("", "lane billing \"{W}/billing\"");
    assert_eq!(hook.write("../prod/a"), "allow");
}

/// With the fence on we depart from it: such a script runs, and the fence holds the lane.
#[test]
fn a_script_in_a_closed_lane_needs_a_grant_where_there_is_no_fence() {
    let script = "bash {W}/prod/run.sh";
    assert_commands(&mut World::standard().hook(), "work", "fenced", &[script]);
    for grant in [["arm", "prod", "5m"], ["bind", "prod", "s1"]] {
        let world = World::with("fence off", STANDARD_LANES);
        let mut hook = world.hook();
        let in_workdir = |workdir| json!({"tool": "exec", "params": {"command": "frob", "workdir": workdir}});
        assert_commands(&mut hook, "work", "deny", &[script, "cd {W}/prod && frob", "cp a {W}/prod/"]);
        assert_eq!(
            (hook.decide(in_workdir("../prod")), hook.decide(in_workdir("../prod/docs"))),
            ("deny".into(), "allow".into())
        );
        assert_commands(&mut hook, "work", "allow", &["ls", "git -C {W}/prod status", "frob {W}/prod/docs/a"]);
        world.guard(&grant).exits(0);
        assert_commands(&mut hook, "work", "allow", &[script, "cp a {W}/prod/"]);
        assert_commands(&mut hook, "work", "deny", &["cp a {W}/billing/"]);
    }
}

/// It let anyone arm, and let the owner's other commands through unasked.
#[test]
fn every_grant_is_gated_and_excuses_no_other_write() {
    let world = World::standard();
    let mut hook = world.hook();
    let as_owner = |command| with(exec(command), json!({"owner": true}));
    for command in [
        "lane-guard-arm 5 prod",
        "lane-guard-bind prod s",
        "lane-guard-bind --unbind s",
        "lane-guard-lane prod {W}/prod false",
    ] {
        assert_eq!((hook.exec(command), hook.decide(as_owner(command))), ("deny".into(), "ask".into()), "{command}");
    }
    assert_eq!(hook.exec("sudo /usr/local/bin/*-bind prod s"), "deny");
    assert_eq!(hook.decide(as_owner("lane-guard-bind prod s; rm {W}/billing/a")), "deny");
}

#[test]
fn odd_lanes_and_parameters_do_not_fail_open() {
    let world = World::with("", "lane prod \"{W}/prod/\"");
    let mut hook = world.hook();
    assert_eq!(hook.write("{W}/prod/a"), "deny");
    for (tool, params) in
        [("write", json!({"file_path": "a"})), ("exec", json!({"cmd": "ls"})), ("exec", json!({"command": ["ls"]}))]
    {
        assert_eq!(hook.decide(json!({"tool": tool, "params": params})), "deny");
    }
    world.compile("", "lane everything \"/\"");
    assert_eq!(hook.write("a"), "deny");
    for policy in [
        "lane \"{W}/prod\"",
        "lane a \"{W}/prod\" unprotected\nlane a \"{W}/billing\"",
        "lane a \"{W}/prod\"\nexclude \"\"",
    ] {
        world.write("work/odd.lg", policy);
        world.run(&["check", "odd.lg"]).exits(1);
    }
}

#[test]
fn writes_that_it_let_through_are_refused() {
    for settings in ["", "fence off"] {
        let world = World::with(settings, STANDARD_LANES);
        world.symlink("../prod", "work/link");
        world.symlink("../prod", "home/prod");
        let mut hook = world.hook();
        let paths = [
            "../prod/a",
            "{W}/work/../prod/a",
            "{W}//prod/a",
            "{W}/./prod/a",
            "link/a",
            "~/prod/a",
            "{W}/prod/tmp/../a",
            "{W}/prod/docs/../a",
            "{W}/prod/tmpl.conf",
            "{W}/prod/docs.yml",
        ];
        assert_writes(&mut hook, "deny", &paths);
        paths.iter().for_each(|path| assert_commands(&mut hook, "work", "deny", &[&format!("rm {path}")]));
        let commands = [
            "cd .. && rm prod/a",
            "rm \"$HOME/prod/a\"",
            "rm {W}/pro*/a",
            "rm {W}/{prod,billing}/a",
            "rm \"{W}\"/prod/a",
            "rm -rf {W}",
            "mv {W} /moved",
            "find {W}/prod -delete",
            "find {W}/prod -exec rm {} +",
            "find . -fprint {W}/prod/a",
        ];
        assert_commands(&mut hook, "work", "deny", &commands);
        assert_commands(&mut hook, "prod", "deny", &["rm a", "git branch -D x", "git tag v1", "git diff --output=a"]);
        assert_commands(&mut hook, "prod/docs", "deny", &["rm ../a"]);
    }
}

#[test]
fn reads_that_it_blocked_pass_even_with_no_fence() {
    let world = World::with("fence off", STANDARD_LANES);
    let mut hook = world.hook();
    let reads = [
        "cat {W}/prod/a | grep hi",
        "grep -E 'hi|ho' {W}/prod/a",
        "ls {W}/prod 2>/dev/null",
        "cd {W}/prod && git status",
        "ls {W}/prod/cd",
        "sed -n 1p {W}/prod/a",
        "sort {W}/prod/a",
        "sha256sum {W}/prod/a",
        "/bin/cat {W}/prod/a",
        "LC_ALL=C ls {W}/prod",
        "git -C {W}/prod -c k=v log",
        "git -C {W}/prod remote -v",
        "cp {W}/prod/a .",
        "touch {W}/prod-old/x",
        "echo 'see {W}/prod' >> notes",
        "grep lane-guard-bind a",
    ];
    assert_commands(&mut hook, "work", "allow", &reads);
    assert_commands(&mut hook, "prod", "allow", &["touch {W}/work/x", "touch tmp/x"]);
}
