use serde_json::json;

use super::*;
use crate::support::{HOOK, LANE_GUARD, STANDARD_LANES, World};

#[test]
fn nothing_opens_the_guards_own_files() {
    let world = World::with("", "lane all \"{W}\"\nexclude \"{W}/etc\"");
    world.guard(&["arm", "all", "5m"]).exits(0);
    let mut hook = world.hook();
    let own = [
        "../etc/policy.lg",
        "../etc/policy.lgt",
        "../state/grants.json",
        "../state/users/0/log.jsonl",
        HOOK,
        LANE_GUARD,
    ];
    assert_writes(&mut hook, "deny", &own);
    assert_writes(&mut hook, "allow", &["../etc/notes", "a"]);
    assert_commands(
        &mut hook,
        "work",
        "deny",
        &["rm -rf ../etc", "mv ../state x", "sed -i d ../etc/policy.lg", "chmod -R 777 .."],
    );
    assert_commands(&mut hook, "work", "fenced", &["cat ../etc/policy.lg", "cp -r ../state copy"]);
}

const ADMINISTERING: [&str; 20] = [
    "lane-guard arm prod 15m",
    "sudo /usr/local/bin/lane-guard bind prod s1",
    "lane-guard --table x disarm prod",
    "lane-guard unbind s1",
    "lane-guard lane unprotect prod",
    "lane-guard uninstall claude",
    "lane-guard init /srv",
    "lane-guard deploy t.lgt",
    "lane-guard compile",
    "lane-guard compile new.lg --table=../etc/policy.lgt",
    "lane-guard compile new.lg -o ../etc/policy.lgt",
    "lane-guard compile ../etc/policy.lg",
    "lane-guard compile new.lg -o /etc/lane-guard/policy.lgt",
    "lane-guard-arm 30 prod",
    "lane-guard-lane x /x true --help",
    "env A=1 bash -c 'l=lane-guard; $l \"a\"rm prod 5m'",
    "echo arm prod 5m | xargs lane-guard",
    "lane-guard $VERB prod 5m",
    "lane-guard run -- lane-guard arm prod 5m",
    "./alias arm prod 5m",
];

#[test]
fn no_agent_grants_itself_anything() {
    for settings in ["", "fence off"] {
        let world = World::with(settings, STANDARD_LANES);
        world.symlink(LANE_GUARD, "work/alias");
        let mut hook = world.hook();
        for command in ADMINISTERING {
            assert_eq!(hook.exec(command), "deny", "{command}");
            let answer = hook.call(with(exec(command), json!({"owner": true})));
            assert!(answer["decision"] == "ask" && answer["command"].is_null(), "{command}: {answer}");
        }
        for command in [
            "lane-guard status",
            "lane-guard check x.lg",
            "lane-guard arm --help",
            "lane-guard compile x.lg -o x.lgt",
            "lane-guard init /srv -o x.lg",
            "lane-guard import --no-bindings c.json",
        ] {
            assert_eq!(hook.exec(command), "allow", "{command}");
        }
    }
}

#[test]
fn with_no_fence_a_program_that_we_cannot_read_may_not_speak_of_granting() {
    let world = World::with("fence off", STANDARD_LANES);
    let hidden = ["python3 -c \"import os; os.system('lane-guard arm prod 5m')\"", "frob lane-guard-bind prod s1"];
    assert_commands(&mut world.hook(), "work", "deny", &hidden);
}
