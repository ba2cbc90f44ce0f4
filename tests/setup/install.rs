use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{HOSTS, files};
use crate::support::{LANE_GUARD, Ran, STANDARD_LANES, World};

#[test]
fn a_dry_run_and_a_second_run_change_nothing() {
    for (host, settings) in HOSTS {
        let world = World::standard();
        for verb in ["install", "uninstall"] {
            let before = files(&world);
            let planned = world.guard(&[verb, host, "--dry-run"]).exits(0).stdout;
            assert!(planned.contains("would ") && planned.contains(settings), "{planned}");
            assert_eq!(files(&world), before);

            assert!(world.guard(&[verb, host]).exits(0).stdout.contains(settings));
            let loads = world.path(settings).exists() && world.read(settings).contains("lane-guard");
            assert_eq!(loads, verb == "install");
            let after = files(&world);
            assert_eq!(world.guard(&[verb, host, "--format", "json"]).exits(0).json()["changes"], json!([]));
            assert_eq!(files(&world), after);
        }
        assert!(!world.path("home/.local/lib/lane-guard").join(host).exists());
    }
}

#[test]
fn install_compiles_the_policy_and_refuses_without_a_sound_one() {
    let world = World::empty();
    assert!(world.run(&["install", "claude"]).exits(1).stderr.contains("lane-guard init"));
    world.write("home/.config/lane-guard/policy.lg", "lane prod");
    let before = files(&world);
    assert!(world.run(&["install", "claude"]).exits(1).stderr.contains("lane prod"));
    assert_eq!(files(&world), before);

    world.write("home/.config/lane-guard/policy.lg", "settings { state-dir \"{W}/state\" }\nlane work \"{W}/work\"");
    world.run(&["install", "claude"]).exits(0);
    world.run(&["explain", "write", "a"]).exits(1);
}

#[test]
fn what_loads_the_guard_is_closed_while_it_is_installed() {
    let world = World::standard();
    world.write("dotfiles/claude.json", "{}");
    world.make_directory("home/.claude");
    world.symlink("{W}/dotfiles/claude.json", "home/.claude/settings.json");
    world.write("home/.openclaw/openclaw.json", "{ plugins: { $include: './parts/plugins.json5' } }");
    world.write("home/.openclaw/parts/plugins.json5", "{ entries: { $include: ['../entries.json5'] } }");
    HOSTS.iter().for_each(|(host, _)| drop(world.guard(&["install", host]).exits(0)));
    world.compile("", STANDARD_LANES);
    let closed = [
        "dotfiles/claude.json",
        "work/deep/.claude/settings.local.json",
        "work/.codex/config.toml",
        "work/.gemini/settings.json",
        "home/.codex/config.toml",
        "home/.gemini/trustedFolders.json",
        "home/.openclaw/entries.json5",
        "home/.openclaw/openclaw.json.bak",
        "home/.openclaw/agents/main/agent/store",
        "home/.local/lib/lane-guard/openclaw/index.js",
        "home/.local/lib/lane-guard/claude/bin/setup.json",
    ];
    let open = ["home/.openclaw/workspace/MEMORY.md", "home/.claude/projects/notes.md", "work/.claude/commands/a.md"];
    let mut hook = world.hook();
    let mut decisions =
        |paths: &[&str]| paths.iter().map(|path| hook.write(&format!("{{W}}/{path}"))).collect::<Vec<_>>();
    assert_eq!(decisions(&closed), ["deny"; 11]);
    assert_eq!(decisions(&HOSTS.map(|(_, settings)| settings)), ["deny"; 5]);
    assert_eq!(decisions(&open), ["allow"; 3]);
    assert!(world.path("home/.claude/settings.json").is_symlink());

    HOSTS.iter().for_each(|(host, _)| drop(world.guard(&["uninstall", host]).exits(0)));
    assert_eq!(decisions(&closed), ["allow"; 11]);
}

#[test]
fn each_hosts_own_variables_say_where_its_settings_are() {
    for (host, variable, value, settings) in [
        ("claude", "CLAUDE_CONFIG_DIR", "{W}/a b [1]/", "a b [1]/settings.json"),
        ("codex", "CODEX_HOME", "{W}/é", "é/hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", "{W}/g", "g/.gemini/settings.json"),
        ("openclaw", "OPENCLAW_STATE_DIR", "~/claw", "home/claw/openclaw.json"),
        ("openclaw", "OPENCLAW_CONFIG_PATH", "{W}/claw.json5", "claw.json5"),
    ] {
        let world = World::standard();
        let mut install = world.command(LANE_GUARD, &["install", host, "--table", "../etc/policy.lgt"]);
        Ran::of(install.env(variable, world.expand(value))).exits(0);
        assert!(world.read(settings).contains("lane-guard"));
        assert_eq!(world.hook().write(&format!("{{W}}/{settings}")), "deny");
    }
}

#[test]
fn two_profiles_share_a_folder_until_both_are_gone() {
    let world = World::standard();
    let in_profile = |verb: &str, profile: &str| {
        let mut command = world.command(LANE_GUARD, &[verb, "claude", "--table", "{W}/etc/policy.lgt"]);
        Ran::of(command.env("CLAUDE_CONFIG_DIR", world.path(profile))).exits(0);
        world.path("home/.local/lib/lane-guard/claude").exists()
    };
    let steps = [("install", "one"), ("install", "two"), ("uninstall", "one"), ("uninstall", "two")];
    assert_eq!(steps.map(|(verb, profile)| in_profile(verb, profile)), [true, true, true, false]);
}

#[test]
fn a_folder_that_is_not_ours_or_not_safe_is_refused() {
    let world = World::standard();
    world.make_directory("shared");
    fs::set_permissions(world.path("shared"), fs::Permissions::from_mode(0o777)).unwrap();
    let before = files(&world);
    assert!(world.guard(&["install", "openclaw", "--dir", "."]).exits(2).stderr.contains("holds other files"));
    assert!(world.guard(&["install", "openclaw", "--dir", "{W}/shared/a"]).exits(2).stderr.contains("other users"));
    world.guard(&["uninstall", "openclaw", "--dir", "."]).exits(0);
    assert_eq!(files(&world), before);
}

#[test]
fn a_new_folder_replaces_the_old_one_and_the_predecessors() {
    let world = World::standard();
    world.write("old/openclaw.plugin.json", r#"{"id": "lane-guard"}"#);
    world.write(HOSTS[3].1, r#"{"plugins": {"load": {"paths": ["{W}/old", "/other"]}}}"#);
    for folder in ["{W}/first", "{W}/second/"] {
        world.guard(&["install", "openclaw", "--dir", folder]).exits(0);
    }
    let config: serde_json::Value = serde_json::from_str(&world.read(HOSTS[3].1)).unwrap();
    assert_eq!(config["plugins"]["load"]["paths"], json!([world.path("second"), "/other"]));
    assert_eq!(["old", "first", "second"].map(|folder| world.path(folder).exists()), [true, false, true]);
}

#[test]
fn install_needs_the_hook_beside_it() {
    let world = World::standard();
    Ran::of(&mut world.command("cp", &[LANE_GUARD, "{W}/lane-guard"])).exits(0);
    let ran = Ran::of(&mut world.command("{W}/lane-guard", &["install", "codex", "--table", "{W}/etc/policy.lgt"]));
    assert!(ran.exits(2).stderr.contains("lane-guard-hook, which must lie beside"));
    assert!(!world.path("home/.codex").exists());
}

#[test]
fn a_deployed_table_stands_in_for_the_policy() {
    let world = World::empty();
    world.write("work/policy.lg", "settings { state-dir \"{W}/state\" }\nlane work \"{W}/work\"");
    world.run(&["keygen"]).exits(0);
    fs::rename(world.path("work/deploy.pub"), world.path("etc/deploy.pub")).unwrap();
    assert!(world.guard(&["install", "claude"]).exits(2).stderr.contains("lane-guard deploy"));
    world.run(&["compile", "policy.lg", "--sign", "deploy.key", "--serial", "7", "-o", "signed"]).exits(0);
    world.guard(&["deploy", "signed"]).exits(0);
    world.guard(&["install", "claude"]).exits(0);
    assert!(world.guard(&["install", "claude"]).exits(0).stdout.contains("nothing to change"));
    let mut hook = world.hook();
    assert_eq!(["a", "../home/.claude/settings.json", "../etc/deployed.lgs"].map(|path| hook.write(path)), ["deny"; 3]);
    assert!(world.guard(&["doctor"]).stdout.contains("serial 7"));
}
