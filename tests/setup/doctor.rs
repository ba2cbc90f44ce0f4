use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use serde_json::Value;

use super::HOSTS;
use crate::support::{Hook, LANE_GUARD, Ran, STANDARD_LANES, World, skip};

fn checks(world: &World, status: &str) -> Vec<Value> {
    let ran = world.guard(&["doctor", "--format", "json"]);
    let all = ran.json()["checks"].as_array().unwrap().clone();
    assert_eq!(ran.status, Some(all.iter().any(|check| check["status"] == "fault").into()), "{ran:#?}");
    all.into_iter().filter(|check| check["status"] == status).collect()
}

#[track_caller]
fn find(world: &World, status: &str, words: &str) -> Value {
    let all = checks(world, status);
    let found = all.iter().find(|check| check["message"].as_str().unwrap().contains(&world.expand(words)));
    found.unwrap_or_else(|| panic!("no {status} says `{words}`: {all:#?}")).clone()
}

fn healthy(host: &str) -> Option<World> {
    let world = World::standard();
    if world.guard(&["run", "--", "true"]).status != Some(0) {
        skip("no fence can be raised here");
        return None;
    }
    world.guard(&["install", host]).exits(0);
    Some(world)
}

#[test]
fn a_sound_install_is_proved_and_its_limit_named() {
    for (host, _) in &HOSTS[..3] {
        let Some(world) = healthy(host) else { return };
        assert_eq!(checks(&world, "fault"), Vec::<Value>::new());
        find(&world, "ok", "the hook refused a write in {W}/");
        find(&world, "ok", "the fence stopped a write in {W}/");
        find(&world, "note", &format!("a project's .{host}/"));
    }
}

#[test]
fn each_fault_is_found_and_its_fix_works() {
    const HOOK: &str = "../home/.local/lib/lane-guard/claude/bin/lane-guard-hook";
    for (damage, words) in [
        ("echo 'lane more \"/more\"' >> ../etc/policy.lg", "stale"),
        ("echo > ../etc/policy.lgt", "cannot be used"),
        ("chmod o+w ../etc", "written by other users"),
        ("echo '{' > ../state/grants.json", "every lane is closed"),
        ("echo {} > ../home/.claude/settings.json", "does not load the guard"),
        ("chmod o+w ../home/.claude/settings.json", "written by other users"),
        (&format!("rm {HOOK}"), "does not run"),
        (&format!("printf '#!/bin/sh\\n' > {HOOK}"), "the hook allowed a write"),
        (&format!("printf '#!/bin/sh\\nexec sh -c \"$1\"' > {HOOK}"), "a fenced command wrote"),
    ] {
        let Some(world) = healthy("claude") else { return };
        let shell = |script: &str| {
            let named = format!("lane-guard() {{ {LANE_GUARD} \"$@\"; }}; {script}");
            Ran::of(&mut world.command("bash", &["-c", &named])).exits(0)
        };
        shell(damage);
        let fix = find(&world, "fault", words)["fix"].take();
        shell(fix.as_str().unwrap().rsplit(": ").next().unwrap());
        assert_eq!(checks(&world, "fault"), Vec::<Value>::new(), "{damage}");
        assert_eq!(Ran::of(&mut world.command("find", &["{W}", "-name", ".lane-guard-doctor*"])).stdout, "");
    }
}

#[test]
fn a_lane_that_has_gone_is_named_with_a_host_and_without() {
    let world = World::standard();
    find(&world, "ok", "each is on the disk");
    std::fs::rename(world.path("billing"), world.path("moved")).unwrap();
    find(&world, "note", "`billing` ({W}/billing)");
    world.guard(&["install", "codex"]).exits(0);
    world.symlink("nowhere", "billing");
    find(&world, "note", "`billing` ({W}/billing)");
}

#[test]
fn a_hard_link_out_of_the_closed_lanes_is_a_fault_of_the_fixed_fence_alone() {
    let Some(world) = healthy("codex") else { return };
    std::fs::hard_link(world.path("prod/a"), world.path("prod/b")).unwrap();
    std::fs::hard_link(world.path("billing/a"), world.path("work/link")).unwrap();
    find(&world, "ok", "the live fence is in force");
    assert_eq!(checks(&world, "fault"), Vec::<Value>::new());

    world.compile("fence fixed", STANDARD_LANES);
    find(&world, "note", "the fixed fence is in force, because the policy says");
    let fix = find(&world, "fault", "{W}/billing/a has a hard link")["fix"].take();
    Ran::of(&mut world.command("sh", &["-c", fix.as_str().unwrap().rsplit(": ").next().unwrap()])).exits(0);
    find(&world, "ok", "no hard link");
}

#[test]
fn a_fallback_to_the_fixed_fence_is_named_with_its_cause() {
    let Some(world) = healthy("codex") else { return };
    let without_seccomp = ["-f", "-o", "/dev/null", "-e", "trace=seccomp", "-e", "inject=seccomp:error=EBUSY"];
    let doctor = [LANE_GUARD, "doctor", "--table", "{W}/etc/policy.lgt"];
    if !world.command("strace", &["-o", "/dev/null", "true"]).status().is_ok_and(|status| status.success()) {
        return skip("this needs strace");
    }
    let said = Ran::of(&mut world.command("strace", &[&without_seccomp[..], &doctor].concat())).exits(0).stdout;
    assert!(said.contains("the fixed fence is in force, because the live one cannot start: "), "{said}");
    assert!(said.contains("the fence stopped a write"), "{said}");
}

#[test]
fn a_project_that_switches_the_hook_off_is_a_fault() {
    for (host, file, text) in [
        ("claude", "work/.claude/settings.local.json", r#"{"disableAllHooks": true}"#),
        ("claude", "work/.claude/settings.json", r#"{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}"#),
        ("codex", ".codex/config.toml", "features.hooks = false"),
        ("gemini", "work/.gemini/settings.json", r#"{"hooksConfig": {"disabled": ["lane-guard"]}}"#),
    ] {
        let Some(world) = healthy(host) else { return };
        world.write(file, text);
        find(&world, "fault", &format!("{{W}}/{file} switches"));
    }
}

#[test]
fn a_shell_that_prints_before_the_hook_is_a_fault() {
    let guarded = "[ \"$GREETED\" ] || echo hello; export GREETED=1";
    for (host, file, text) in [
        ("gemini", "home/.bashrc", guarded),
        ("gemini", "work/.env", "SHLVL=1\r\nexport BASH_ENV='{W}/greet' # why\r\n"),
        ("codex", "home/.codex/.env", "BASH_ENV={W}/greet"),
    ] {
        let Some(world) = healthy(host) else { return };
        world.write("greet", "echo hello >&2");
        if !file.ends_with(".bashrc") {
            world.write(file, text);
            assert_eq!(checks(&world, "fault"), Vec::<Value>::new());
        }
        world.write(file, text);
        for greeting in [guarded, "trap 'echo bye' EXIT", "(sleep 0.1; echo late) &"] {
            world.write("greet", greeting);
            // Whichever shell this user has.
            world.write("home/.zshenv", greeting);
            find(&world, "fault", "prints something of its own");
        }
    }
}

#[test]
fn the_running_gateway_is_asked() {
    let Some(world) = healthy("openclaw") else { return };
    for (answer, status, words) in [
        ("lane-guard: guarding", "ok", "has the plugin loaded"),
        ("<html>", "fault", "runs unguarded"),
        ("lane-guard: faulty", "fault", "its hook cannot"),
    ] {
        let gateway = TcpListener::bind("127.0.0.1:0").unwrap();
        world.write(HOSTS[3].1, &format!("{{gateway: {{port: {}}}}}", gateway.local_addr().unwrap().port()));
        std::thread::spawn(move || {
            let mut stream = gateway.accept().unwrap().0;
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{answer}").unwrap();
        });
        find(&world, status, words);
    }
}

#[test]
fn without_a_host_or_a_fence_doctor_says_what_is_not_held() {
    let world = World::with("fence off", STANDARD_LANES);
    find(&world, "note", "no host is installed");
    find(&world, "note", "it is off");
    find(&world, "ok", "the hook refused a write");
}

#[test]
fn only_the_fixed_fence_on_landlock_has_frozen_directories_to_name() {
    let world = World::standard();
    let without_namespaces = |arguments: &[&str]| {
        let script = "echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all \"$@\"";
        let launcher =
            ["--map-root-user", "sh", "-c", script, "-", LANE_GUARD, arguments[0], "--table={W}/etc/policy.lgt"];
        Ran::of(&mut world.command("unshare", &[&launcher, &arguments[1..]].concat()))
    };
    if !cfg!(target_os = "linux") || without_namespaces(&["run", "--", "true"]).status != Some(0) {
        return skip("this needs a user namespace to refuse others in, and Landlock");
    }
    let said = without_namespaces(&["doctor"]).exits(0).stdout;
    assert!(said.contains("the live fence is in force") && !said.contains("Landlock"), "{said}");
    world.compile("fence fixed", STANDARD_LANES);
    for command in [&["install", "codex"][..], &["doctor"]] {
        let said = without_namespaces(command).exits(0).stdout;
        let frozen = said.lines().find(|line| line.contains("Landlock") && line.contains("freezes"));
        assert!(frozen.is_some_and(|line| line.contains(&world.expand("{W}, "))), "{said}");
        assert!(said.contains("fix: "), "{said}");
    }
    // The programs that ran `install` are closed, but not by the fixed fence.
    let original = Path::new(LANE_GUARD).parent().unwrap().canonicalize().unwrap();
    assert!(world.read("etc/installed.json").contains(&format!("{}/**/lane-guard\"", original.display())));
    let installed = "{W}/home/.local/lib/lane-guard/codex/bin/lane-guard-hook";
    let mut hook = Hook::start(&world, world.command(installed, &["--table", "{W}/etc/policy.lgt"]));
    assert_eq!(hook.write(LANE_GUARD), "deny");
}
