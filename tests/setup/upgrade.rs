//! A host that an upgrade has left behind does not go unnoticed. `tests/situations/packages.sh` has real upgrades.

use std::fs;

use serde_json::json;

use crate::fence::site::{has_live_fence, has_programs};
use crate::support::{HOOK, Hook, LANE_GUARD, Ran, World};

const COPIES: &str = "{W}/home/.local/lib/lane-guard";

/// The host is installed from `{W}/package`.
fn installed(host: &str) -> World {
    let world = World::standard();
    world.make_directory("package");
    Ran::of(&mut world.command("cp", &[LANE_GUARD, HOOK, "{W}/package/"])).exits(0);
    packaged(&world, &format!("install {host}")).exits(0);
    world
}

fn shell(world: &World, script: &str) -> Ran {
    Ran::of(&mut world.command("sh", &["-ec", script]))
}

fn packaged(world: &World, arguments: &str) -> Ran {
    shell(world, &format!("{{W}}/package/lane-guard {arguments} --table {{W}}/etc/policy.lgt"))
}

/// Another build of the same length and date.
fn upgrade(world: &World) {
    let script = r"cd ../package; cp lane-guard-hook new; printf x | dd of=new bs=1 seek=15 conv=notrunc
        touch -r lane-guard-hook new; mv new lane-guard-hook";
    shell(world, script).exits(0);
}

fn ask_hook(world: &World, host: &str, tool: &str) -> String {
    let call = json!({"tool_name": tool, "tool_input": {"command": "true"}, "session_id": "s1", "cwd": "{W}/work"});
    let hook = format!("{COPIES}/{host}/bin/lane-guard-hook --host {host} --table {{W}}/etc/policy.lgt");
    shell(world, &format!("echo '{call}' | {hook}")).exits(0).stdout
}

#[test]
fn the_old_hook_tells_the_human_and_its_fix_works() {
    for (host, tool) in [("claude", "Read"), ("codex", "Bash"), ("gemini", "run_shell_command"), ("opencode", "read")] {
        let world = installed(host);
        let usual = ask_hook(&world, host, tool);
        assert!(!usual.contains("systemMessage"), "{usual}");
        upgrade(&world);
        // The last check was a moment ago.
        shell(&world, "rm -f ../state/users/*/release-checked-*").exits(0);

        let mut answer: serde_json::Value = serde_json::from_str(&ask_hook(&world, host, tool)).unwrap();
        let message = answer.as_object_mut().unwrap().remove("systemMessage").unwrap();
        assert_eq!(answer, serde_json::from_str(&usual).unwrap_or(json!({})));
        assert_eq!(ask_hook(&world, host, tool), usual, "once is enough for a while");

        shell(&world, message.as_str().unwrap().split('`').nth(1).unwrap()).exits(0);
        shell(&world, "rm ../state/users/*/release-checked-*").exits(0);
        assert_eq!(ask_hook(&world, host, tool), usual);
    }
}

#[test]
fn a_host_inside_the_fence_is_reported_once_by_run() {
    if !has_live_fence() || !has_programs(&["script"]) {
        return;
    }
    let world = installed("claude");
    upgrade(&world);
    let call = json!({"tool_name": "Read", "tool_input": {}, "session_id": "s1", "cwd": "{W}/work"});
    let hook = format!("echo '{call}' | {COPIES}/claude/bin/lane-guard-hook --host claude --table ../etc/policy.lgt\n");
    world.write("work/host", &hook.repeat(3));
    shell(&world, "mkdir -pm 700 ../state/users/$(id -u); rm -f ../state/users/*/release-checked-*").exits(0);
    for option in ["", "--fixed"] {
        let run = format!("../package/lane-guard run --table ../etc/policy.lgt {option} sh -e host");
        let in_script = shell(&world, &run).exits(0);
        assert_eq!((&*in_script.stdout, &*in_script.stderr), ("", ""), "{option}");
        let in_terminal = shell(&world, &format!("script -qec '{run}' /dev/null")).exits(0).stdout;
        assert_eq!(in_terminal.matches("install claude").count(), 1, "{option}: {in_terminal}");
    }
    assert_eq!(world.guard(&["log", "--event", "deny", "--format", "json"]).exits(0).stdout, "");
}

#[test]
fn the_original_programs_and_the_links_to_them_are_closed() {
    let world = World::standard();
    let script = format!(
        "cd ..; mkdir 'pack[a]ge' typed searched other; cp {LANE_GUARD} {HOOK} 'pack[a]ge'; touch other/lane-guard
        ln -s '../pack[a]ge/lane-guard' typed/; ln -s '../pack[a]ge/lane-guard-hook' searched/
        export PATH=$PWD/searched:$PWD/other:$PATH; typed/lane-guard install claude --table etc/policy.lgt"
    );
    shell(&world, &script).exits(0);
    let removal = |file: &str| world.hook().exec(&format!("rm '../{file}'"));
    let originals = ["pack[a]ge/lane-guard", "pack[a]ge/lane-guard-hook"];
    assert_eq!(originals.map(removal), ["deny"; 2]);
    assert_eq!(["typed/lane-guard", "searched/lane-guard-hook"].map(removal), ["deny"; 2]);
    assert_eq!(["other/lane-guard", "pack[a]ge/tool", "package/lane-guard", "typed/tool"].map(removal), ["allow"; 4]);

    // A host's copy knows them only from its setup.
    shell(&world, &format!("{COPIES}/claude/bin/lane-guard install claude --table ../etc/policy.lgt")).exits(0);
    assert_eq!(originals.map(removal), ["deny"; 2]);
}

#[test]
fn the_owners_commands_warn_even_from_an_old_copy() {
    let world = installed("claude");
    shell(&world, "touch ../package/*").exits(0);
    assert_eq!(packaged(&world, "status").exits(0).stderr, "", "the same build is no upgrade");
    upgrade(&world);
    let fix = world.expand("{W}/package/lane-guard install claude");
    for command in ["status", "arm prod 5m", "disarm prod", "log", "install codex"] {
        let told = packaged(&world, command).exits(0).stderr;
        assert_eq!(told.matches(&fix).count(), 1, "{command}: {told}");
    }
    assert!(shell(&world, "../package/lane-guard compile ../etc/policy.lg").exits(0).stderr.contains(&fix));
    let old_copy =
        |command| shell(&world, &format!("{COPIES}/claude/bin/lane-guard {command} --table ../etc/policy.lgt"));
    assert!(old_copy("status").exits(0).stderr.contains(&fix));
    assert!(old_copy("doctor").exits(1).stdout.contains(&fix));

    fs::remove_dir_all(world.path("package")).unwrap();
    assert_eq!(old_copy("status").exits(0).stderr, "", "nor is a removal");
}

#[test]
fn doctor_says_when_it_has_no_programs_to_compare_with() {
    let world = installed("claude");
    fs::remove_file(world.path("package/lane-guard-hook")).unwrap();
    let told = packaged(&world, "doctor").exits(1).stdout;
    assert!(told.contains("its programs cannot be checked: cannot read"), "{told}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_gateway_is_reported_until_its_old_hook_has_ended() {
    let world = installed("openclaw");
    let program = format!("{COPIES}/openclaw/bin/lane-guard-hook");
    let mut hook =
        Hook::start(&world, world.command(&program, &["--host", "openclaw", "--table", "../etc/policy.lgt"]));
    hook.call(json!({"event": "probe"}));
    upgrade(&world);
    let process = format!("process {}", hook.child.id());
    assert!(packaged(&world, "install openclaw").exits(0).stderr.contains(&process));
    assert!(packaged(&world, "status").exits(0).stderr.contains(&process));
    drop(hook);
    assert_eq!(packaged(&world, "status").exits(0).stderr, "");
}

#[test]
fn a_package_refreshes_only_the_hosts_that_it_installed_and_compiles_nothing() {
    let world = installed("claude");
    upgrade(&world);
    // Copies that are younger than the package, and as long, are still another build.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    world.guard(&["install", "codex"]).exits(0);
    world.write("etc/policy.lg", "lane unfinished");
    let table = fs::read(world.table()).unwrap();
    let told = packaged(&world, "refresh").exits(0).stderr;
    assert!(told.contains("Claude Code runs were upgraded"), "{told}");
    assert!(told.contains("Codex runs another release"), "{told}");
    shell(&world, &format!("cmp ../package/lane-guard-hook {COPIES}/claude/bin/lane-guard-hook")).exits(0);
    shell(&world, &format!("cmp {HOOK} {COPIES}/codex/bin/lane-guard-hook")).exits(0);
    assert_eq!(fs::read(world.table()).unwrap(), table);
}
