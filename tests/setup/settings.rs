//! The owner's settings survive, as people really save them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{HOSTS, files};
use crate::support::World;

const CLAUDE: &str = r#"{
	"permissions": { "deny": ["Bash(rm:*)"] },
	"env": { "CLAUDE_CODE_SHELL_PREFIX": "/opt/audit" },
	"hooks": {
		"PreToolUse": [
			{ "matcher": "Bash", "hooks": [{ "type": "command", "command": "café" }] }
		]
	}
}
"#;
const GEMINI: &str = "{\n    \"hooksConfig\": {\n        \"enabled\": false // for now\n    },\n    \"z\": 1.50\n}\n";
const OPENCLAW: &str = "// Top.\n{\n  plugins: {\n    allow: ['weather'], // Only these.\n  },\n  port: 0x10,\n}\n";
const CODEX: &str = "# Mine.\nmodel = 'x'   # spaced\n\n[projects.\"/a b\"]\ntrust_level = \"trusted\"\n";

#[test]
fn uninstall_gives_back_the_very_bytes_that_install_found() {
    let originals = [
        ("claude", HOSTS[0].1, CLAUDE),
        ("codex", "home/.codex/config.toml", CODEX),
        ("gemini", HOSTS[2].1, GEMINI),
        ("openclaw", HOSTS[3].1, OPENCLAW),
    ];
    for (host, file, original) in originals {
        for saved in [original.to_owned(), format!("\u{feff}{}", original.replace('\n', "\r\n"))] {
            let world = World::standard();
            world.write(file, &saved);
            fs::set_permissions(world.path(file), fs::Permissions::from_mode(0o640)).unwrap();
            for _ in 0..2 {
                world.guard(&["install", host]).exits(0);
            }
            let installed = world.read(file);
            assert_ne!(installed, saved);
            assert_eq!(
                installed.matches("\r\n").count(),
                if saved == original { 0 } else { installed.matches('\n').count() }
            );
            for comment in ["// Top.", "// for now", "// Only these.", "# spaced", "\u{feff}"] {
                assert_eq!(installed.contains(comment), saved.contains(comment), "{installed}");
            }
            world.guard(&["uninstall", host]).exits(0);
            assert_eq!(world.read(file), saved);
            assert_eq!(fs::metadata(world.path(file)).unwrap().permissions().mode() & 0o777, 0o640);
        }
    }
}

#[test]
fn settings_that_cannot_be_understood_are_refused_and_nothing_is_touched() {
    let deep = "[".repeat(100_000);
    for (host, file, text, cause) in [
        ("claude", HOSTS[0].1, r#"{"a": 1 "b": 2}"#, "cannot be parsed"),
        ("claude", HOSTS[0].1, "{a: 1}", "cannot be parsed"),
        ("claude", HOSTS[0].1, "[]", "top level is not an object"),
        ("claude", HOSTS[0].1, r#"{"hooks": {"PreToolUse": {}}}"#, "hooks.PreToolUse is not a list"),
        ("claude", HOSTS[0].1, "{\0}\0", "not UTF-8"),
        ("gemini", HOSTS[2].1, &deep, "cannot be parsed"),
        ("codex", "home/.codex/config.toml", "model = ", "cannot be parsed"),
        ("codex", "home/.codex/config.toml", "hooks = 1", "hooks is not a table"),
        ("openclaw", HOSTS[3].1, "{plugins: true}", "plugins is not an object"),
    ] {
        let world = World::standard();
        world.write(file, text);
        let before = files(&world);
        let complaint = world.guard(&["install", host]).exits(2).stderr;
        assert!(complaint.contains(cause) && complaint.contains(file), "{complaint}");
        assert_eq!(files(&world), before);
    }
}

#[test]
fn an_empty_file_and_a_repeated_key_are_read_as_hosts_read_them() {
    for text in ["", " \n", r#"{"env": {"A": "1"}, "env": {"B": "2"}}"#] {
        let world = World::standard();
        world.write(HOSTS[0].1, text);
        world.guard(&["install", "claude"]).exits(0);
        let settings: Value = serde_json::from_str(&world.read(HOSTS[0].1)).unwrap();
        assert!(settings["env"]["CLAUDE_CODE_SHELL_PREFIX"].is_string(), "{settings}");
    }
}

#[test]
fn the_owners_later_codex_hooks_stay_trusted() {
    let world = World::standard();
    world.guard(&["install", "codex"]).exits(0);
    let mut hooks: Value = serde_json::from_str(&world.read(HOSTS[1].1)).unwrap();
    hooks["hooks"]["PreToolUse"].as_array_mut().unwrap().push(json!({"hooks": [{"command": "mine"}]}));
    world.write(HOSTS[1].1, &hooks.to_string());
    let trust =
        |place: u8| format!("[hooks.state.\"{{W}}/{}:pre_tool_use:{place}:0\"]\ntrusted_hash = \"mine\"\n", HOSTS[1].1);
    world.write("home/.codex/config.toml", &(world.read("home/.codex/config.toml") + &trust(1)));
    world.guard(&["uninstall", "codex"]).exits(0);
    assert_eq!(world.read("home/.codex/config.toml").trim_start(), world.expand(&trust(0)));
}

/// The event in which each host asks the hook, and the one for which an earlier release added it too.
const EVENTS: [(&str, &str); 3] =
    [("PreToolUse", "PostToolUseFailure"), ("PreToolUse", "PostToolUse"), ("BeforeTool", "AfterTool")];

fn hooks_in(world: &World, file: &str) -> Value {
    serde_json::from_str::<Value>(&world.read(file)).unwrap()["hooks"].take()
}

fn edit_hooks(world: &World, file: &str, edit: impl FnOnce(&mut Value)) {
    let mut settings: Value = serde_json::from_str(&world.read(file)).unwrap();
    edit(&mut settings["hooks"]);
    world.write(file, &settings.to_string());
}

#[test]
fn only_our_handler_is_touched_in_a_group_that_the_owner_added_to() {
    let (first, last) = (json!({"command": "first.sh"}), json!({"command": "/opt/lane-guard-hook-audit --host x"}));
    for ((host, file), (event, _)) in HOSTS.into_iter().zip(EVENTS) {
        let world = World::standard();
        world.guard(&["install", host, "--dir", "{W}/a b"]).exits(0);
        edit_hooks(&world, file, |hooks| {
            hooks[event][0]["hooks"] = json!([first, hooks[event][0]["hooks"][0], last]);
        });
        let shared = hooks_in(&world, file);
        world.guard(&["install", host, "--dir", "{W}/c d"]).exits(0);
        assert_eq!(hooks_in(&world, file).to_string(), shared.to_string().replace("/a b/", "/c d/"));

        // With a narrower matcher the group is no place for ours.
        edit_hooks(&world, file, |hooks| hooks[event][0]["matcher"] = "Bash".into());
        world.guard(&["install", host, "--dir", "{W}/a b"]).exits(0);
        let owners = json!({"matcher": "Bash", "hooks": [first, last]});
        let ours = json!({"matcher": shared[event][0]["matcher"], "hooks": [shared[event][0]["hooks"][1]]});
        assert_eq!(hooks_in(&world, file)[event], json!([owners, ours]));

        edit_hooks(&world, file, |hooks| *hooks = shared.clone());
        world.guard(&["uninstall", host]).exits(0);
        assert_eq!(hooks_in(&world, file)[event], json!([{"matcher": ours["matcher"], "hooks": [first, last]}]));
    }
}

#[test]
fn the_after_command_hooks_of_an_earlier_release_are_taken_out() {
    for ((host, file), (event, after)) in HOSTS.into_iter().zip(EVENTS) {
        for verb in ["install", "uninstall"] {
            let world = World::standard();
            world.guard(&["install", host]).exits(0);
            edit_hooks(&world, file, |hooks| hooks[after] = hooks[event].clone());
            world.guard(&[verb, host]).exits(0);
            assert_eq!(hooks_in(&world, file)[after], Value::Null);
        }
    }
}

#[test]
fn codex_trust_follows_each_handler_in_a_shared_group() {
    let (world, config) = (World::standard(), "home/.codex/config.toml");
    world.guard(&["install", "codex"]).exits(0);
    edit_hooks(&world, HOSTS[1].1, |hooks| {
        let (ours, mine) = (hooks["PreToolUse"][0]["hooks"][0].take(), json!({"command": "mine"}));
        hooks["PreToolUse"] = json!([{"matcher": "*", "hooks": [ours, mine, mine]}, {"hooks": [mine]}]);
    });
    let key = |place: &str| world.expand(&format!("{{W}}/{}:pre_tool_use:{place}", HOSTS[1].1));
    let record = |place| format!("[hooks.state.\"{}\"]\ntrusted_hash = \"was {place}\"\n", key(place));
    world.write(config, &(world.read(config) + &["0:1", "0:2", "1:0"].map(record).concat()));
    assert!(world.guard(&["install", "codex"]).exits(0).stdout.contains("nothing to change"));
    world.guard(&["uninstall", "codex"]).exits(0);
    let was = |place: &str| json!({"trusted_hash": format!("was {place}")});
    let expected = json!({key("0:0"): was("0:1"), key("0:1"): was("0:2"), key("1:0"): was("1:0")});
    assert_eq!(toml::from_str::<Value>(&world.read(config)).unwrap()["hooks"]["state"], expected);
}

#[test]
fn a_file_that_the_host_would_ignore_keeps_its_comments_and_is_a_fault() {
    for ((host, file), text, cause) in [
        (HOSTS[0], "// Mine.\n{}", "not strict JSON"),
        (HOSTS[1], "{\"hooks\": {},}", "not strict JSON"),
        (HOSTS[1], "\u{feff}{}", "byte-order mark"),
    ] {
        let world = World::standard();
        world.write(file, text);
        assert!(world.guard(&["install", host]).exits(1).stdout.contains(cause));
        assert!(world.guard(&["doctor"]).exits(1).stdout.contains("runs unguarded"));
        assert_eq!(world.read(file).split('{').next(), text.split('{').next());
    }
}

#[test]
fn the_owners_prefix_outlives_a_change_of_table_and_an_uninstall_that_names_none() {
    let world = World::standard();
    world.write(HOSTS[0].1, CLAUDE);
    world.guard(&["install", "claude", "--dir", "{W}/first"]).exits(0);
    world.write("other/policy.lg", &world.read("etc/policy.lg"));
    world.run(&["install", "claude", "--table", "{W}/other/policy.lgt"]).exits(0);
    assert_eq!(world.read(HOSTS[0].1).matches("etc/policy.lgt").count(), 0);
    world.run(&["uninstall", "claude"]).exits(0);
    assert_eq!(world.read(HOSTS[0].1), CLAUDE);
    assert!(!world.path("other/installed.json").exists());
}

#[test]
fn openclaws_code_mode_is_confined_if_only_one_agent_has_it() {
    let (world, file) = (World::standard(), HOSTS[3].1);
    let agents = json!({"entries": {"main": {"tools": {"codeMode": true}}}});
    world.write(file, &json!({"tools": {"codeMode": false}, "agents": agents}).to_string());
    world.guard(&["install", "openclaw"]).exits(0);
    let config: Value = serde_json::from_str(&world.read(file)).unwrap();
    assert_eq!(config["tools"]["codeMode"], json!({"enabled": false, "executor": "quickjs"}));
}

#[test]
fn openclaws_code_mode_is_confined_unless_the_owner_has_chosen() {
    let confined = |enabled: Value| json!({"codeMode": {"enabled": enabled, "executor": "quickjs"}});
    for (before, after) in [
        (
            json!({"profile": "full"}),
            Some(json!({"profile": "full", "codeMode": {"enabled": "auto", "executor": "quickjs"}})),
        ),
        (json!({"codeMode": true}), Some(confined(true.into()))),
        (json!({"codeMode": {"enabled": "auto"}}), Some(confined("auto".into()))),
        (json!({"codeMode": false}), None),
        (json!({"codeMode": {"enabled": true, "executor": "node"}}), None),
        (json!({"$include": "./tools.json"}), None),
    ] {
        let (world, file) = (World::standard(), HOSTS[3].1);
        let tools = || serde_json::from_str::<Value>(&world.read(file)).unwrap()["tools"].take();
        world.write(file, &json!({"tools": before}).to_string());
        for _ in 0..2 {
            world.guard(&["install", "openclaw"]).exits(0);
            assert_eq!(&tools(), after.as_ref().unwrap_or(&before));
        }
        world.guard(&["uninstall", "openclaw"]).exits(0);
        assert_eq!(tools(), before);
    }
}
