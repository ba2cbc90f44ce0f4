//! What the oracle's one policy cannot show: globs, strict lanes, routes and an owner's own rules.

use super::*;
use crate::support::{STANDARD_LANES, World};

#[test]
fn changing_a_directory_writes_the_lanes_below_it() {
    let world = World::with("", "lane keys \"{W}/apps/*/keys\"\nlane later \"{W}/not/yet\"");
    ["apps/one/keys/k", "apps/two/code", "work/bundle/keys/k", "work/plain/code"]
        .into_iter()
        .for_each(|file| world.write(file, ""));
    let mut hook = world.hook();
    let writes = [
        "rm -rf ../apps",
        "mv ../apps/one ../apps/uno",
        "chmod -R 700 ../apps/one",
        "cp -r bundle ../apps/three",
        "mv bundle ../apps/three",
        "mkdir ../apps/two/keys",
        "mkdir -p ../not/yet",
        "rm -rf ../not",
        "rm -r ../apps/*",
    ];
    assert_commands(&mut hook, "work", "deny", &writes);
    let harmless = [
        "rm -rf ../apps/two",
        "cp -r plain ../apps/three",
        "cp bundle ../apps/three",
        "cp -r ../apps copy",
        "chmod 755 ../apps",
        "mkdir ../not",
    ];
    assert_commands(&mut hook, "work", "fenced", &harmless);
}

#[test]
fn with_no_fence_unknown_parts_may_not_run_in_or_name_a_closed_lane() {
    let world = World::with("fence off", STANDARD_LANES);
    world.write("work/deploy.sh", "#!/bin/sh\ncp a \"$(dirname \"$0\")/../prod/\"\n");
    let mut hook = world.hook();
    let risky = [
        "frob ../prod/a",
        "frob --out=../prod/a",
        "frob -o../prod/a",
        "cd ../prod && frob",
        "make -C ../prod",
        "./deploy.sh",
        "sort --frob ../prod/a",
        "echo ../prod/a | frob",
        "LD_PRELOAD=./x.so cat ../prod/a",
        "./cat ../prod/a",
        "if ../prod/a",
    ];
    assert_commands(&mut hook, "work", "deny", &risky);
    assert_commands(&mut hook, "prod", "deny", &["frob", "rm \"$UNSET\"", "sort $OPTIONS a", "eval \"$CODE\""]);
    assert_commands(
        &mut hook,
        "work",
        "allow",
        &["frob a", "cat ../prod/a | frob", "frob ../prod/tmp/a", "frob ../prod-old"],
    );
    assert_commands(&mut hook, "prod", "allow", &["cat $FILES", "git -c color.ui=never log", "cd ../work && frob"]);
}

#[test]
fn what_our_own_commands_start_or_write_is_followed() {
    let world = World::with("fence off", STANDARD_LANES);
    let mut hook = world.hook();
    let writes = [
        "lane-guard run sed -i s/a/b/ ../prod/a",
        "lane-guard run chown -h me ../prod/a",
        "lane-guard run --close x --session=s --fixed rm -- ../prod/a",
        "lane-guard run -c 'rm $1' name ../prod/a",
        "lane-guard run '-crm ../prod/a'",
        "lane-guard-hook fence --in-this-shell 'rm ../prod/a'",
        "lane-guard-hook fence --start-up /a b,c -- rm -r ..",
        "lane-guard-shell -c 'rm ../prod/a' name",
        "lane-guard run --unrouted cat rm -r ..",
        "airlock serve --dir ../prod/gate",
        "airlock --gate g --format json serve --listen 127.0.0.1:0 --dir ../prod",
        "cd ../prod && airlock serve $OPTIONS",
        "cd ../prod && lane-guard airlock $VERB",
        "lane-guard airlock serve --dir=../prod/gate",
    ];
    assert_commands(&mut hook, "work", "deny", &writes);
    let harmless = [
        "lane-guard run grep -c rm ../prod/a",
        "lane-guard run --help",
        "airlock serve --dir gate",
        "airlock serve --dir gate --expose ../prod",
        "airlock run --input a tool --dir ../prod",
        "cd ../prod && lane-guard airlock run \"$JOB\"",
    ];
    assert_commands(&mut hook, "work", "allow", &harmless);
}

#[test]
fn a_glob_ignores_case_once_the_line_says_so() {
    let world = World::with("fence off", STANDARD_LANES);
    assert_commands(&mut world.hook(), "work", "deny", &["shopt -s nocaseglob; rm ../P[Q-S]O?/a"]);
    assert_commands(&mut world.hook(), "work", "allow", &["rm ../P[Q-S]O?/a", "shopt -s nocaseglob; rm ../WOR?/a"]);
}

#[test]
fn a_strict_lane_refuses_unknown_parts_even_with_the_fence_on() {
    let world = World::with("", "lane prod \"{W}/prod\" { strict }\nlane billing \"{W}/billing\"");
    let mut hook = world.hook();
    assert_commands(&mut hook, "work", "deny", &["frob ../prod/a", "cd ../prod; make", "../prod/run.sh"]);
    assert_commands(
        &mut hook,
        "work",
        "fenced",
        &["frob ../billing/a", "cd ../billing; make", "grep x ../prod/a | wc"],
    );
    world.guard(&["arm", "prod", "5m"]).exits(0);
    assert_commands(&mut hook, "prod", "fenced", &["make"]);
}

#[test]
fn work_handed_to_a_process_outside_the_fence_is_judged_as_having_none() {
    let relayed = [
        "docker run -v {W}/prod:/data image",
        "docker run --mount type=bind,source={W},target=/w image",
        "docker compose up",
        "tmux new -d 'frob {W}/prod/a'",
    ];
    for (setting, verdict) in [("fence on", "fenced"), ("fence fixed", "deny")] {
        let world = World::with(setting, STANDARD_LANES);
        let mut hook = world.hook();
        assert_commands(&mut hook, "work", verdict, &relayed);
        assert_commands(&mut hook, "work", "deny", &["systemd-run frob {W}/prod/a", "tmux new -d 'rm {W}/prod/a'"]);
        let harmless =
            ["docker run -v {W}/prod:/data:ro image", "docker run -v \"$PWD:/w\" image", "docker compose ps"];
        assert_commands(&mut hook, "work", "fenced", &harmless);
    }

    let unfenced = World::with("", &format!("{STANDARD_LANES}\nunfenced docker"));
    assert_commands(&mut unfenced.hook(), "work", "deny", &relayed[..3]);

    let rule = "read-only docker compose up { override }";
    let trusting = World::with("fence fixed", &format!("{STANDARD_LANES}\n{rule}"));
    assert_commands(&mut trusting.hook(), "work", "fenced", &["docker compose up -d"]);
}

#[test]
fn an_owners_rules_extend_the_grammar() {
    let rules = "read-only kube get|logs\nread-only plan { except -out --save -w }\n\
                 command ship { value -o|--output as writes; operands reads... }";
    let world = World::with("fence off", &format!("{STANDARD_LANES}{rules}"));
    let mut hook = world.hook();
    assert_commands(&mut hook, "prod", "allow", &["kube get pods -o yaml", "plan -input=false", "ship a -o ../work/b"]);
    let others = [
        "kube delete x",
        "kube",
        "plan -out=x",
        "plan --out x",
        "plan --sav",
        "plan -vw",
        "plan $FLAGS",
        "ship a -ob",
        "ship --out=b",
        "ship -z a",
    ];
    assert_commands(&mut hook, "prod", "deny", &others);
}

#[test]
fn a_routed_program_is_refused_wherever_it_stands() {
    let gate = "gate box { url \"https://gate.example\"; verify off }\nroute awk, python3 via box";
    let world = World::with("", gate);
    let mut hook = world.hook();
    let routed = [
        "awk 1 a",
        "cat a | /usr/bin/awk 1",
        "echo \"$(awk 1 a)\"",
        "timeout 5 env A=1 python3 x.py",
        "bash -c 'awk 1'",
        "find . -exec awk 1 {} +",
        "ls | xargs awk 1",
        "p=python3; $p x",
        "python3.12 x",
        ".venv/bin/python3 x",
        "f() { awk 1; }; f",
        "for f in; do awk 1; done",
        "exit 1 2; awk 1",
        "lane-guard run -- awk 1",
    ];
    assert_commands(&mut hook, "work", "deny", &routed);
    assert_commands(&mut hook, "work", "fenced", &["echo awk", "grep awk a", "airlock run -- awk 1", "which python3"]);
    let reason = hook.call(exec("awk '{print $1}' a"))["reason"].to_string();
    assert!(reason.contains("airlock run --gate box ") && reason.contains("airlock_run"), "{reason}");
}

#[test]
fn each_of_our_subcommands_is_classified_and_any_other_administers() {
    let world = World::standard();
    let help = world.run(&["--help"]).exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let mut ours: Vec<&str> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    let mut classified: Vec<&str> = lane_guard_shell::SUBCOMMANDS.iter().flat_map(|(_, it)| it.split(' ')).collect();
    ours.retain(|name| !name.is_empty());
    ours.sort_unstable();
    classified.sort_unstable();
    assert_eq!(ours, classified);
    assert_commands(&mut world.hook(), "work", "deny", &["lane-guard of-a-later-release"]);
}

#[test]
fn each_option_of_ours_that_could_hide_an_operand_is_known() {
    let world = World::standard();
    for subcommand in ["airlock", "compile", "fmt", "import", "init", "keygen", "man", "run"] {
        let help = world.run(&[subcommand, "--help"]).exits(0).stdout;
        let usages = help.lines().filter_map(|line| line.trim_start().split("  ").next()?.split_once(" <"));
        let names = usages.filter(|(names, _)| names.starts_with('-')).flat_map(|(names, _)| names.split(", "));
        for name in names.filter(|name| *name != "-c") {
            assert!(lane_guard_shell::OPTIONS_WITH_VALUE.split(' ').any(|known| known == name), "{subcommand} {name}");
        }
    }
}

#[test]
fn a_symlink_cannot_put_a_lane_in_place() {
    let world = World::with("", "lane keys \"{W}/sites/*/keys\"");
    ["sites", "work/mine/keys", "work/plain"].into_iter().for_each(|name| world.make_directory(name));
    world.symlink("{W}/work/mine", "work/link");
    let mut hook = world.hook();
    assert_commands(&mut hook, "work", "deny", &["ln -s {W}/work/mine ../sites/a", "mv link ../sites/a"]);
    assert_commands(&mut hook, "work", "fenced", &["ln -s {W}/work/plain ../sites/a", "ln -s mine other"]);
}
