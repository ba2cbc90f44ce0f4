//! The owner's settings survive, as people really save them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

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
        let settings: serde_json::Value = serde_json::from_str(&world.read(HOSTS[0].1)).unwrap();
        assert!(settings["env"]["CLAUDE_CODE_SHELL_PREFIX"].is_string(), "{settings}");
    }
}

#[test]
fn the_owners_later_codex_hooks_stay_trusted() {
    let world = World::standard();
    world.guard(&["install", "codex"]).exits(0);
    let mut hooks: serde_json::Value = serde_json::from_str(&world.read(HOSTS[1].1)).unwrap();
    hooks["hooks"]["PreToolUse"].as_array_mut().unwrap().push(serde_json::json!({"hooks": [{"command": "mine"}]}));
    world.write(HOSTS[1].1, &hooks.to_string());
    let trust =
        |place: u8| format!("[hooks.state.\"{{W}}/{}:pre_tool_use:{place}:0\"]\ntrusted_hash = \"mine\"\n", HOSTS[1].1);
    world.write("home/.codex/config.toml", &(world.read("home/.codex/config.toml") + &trust(1)));
    world.guard(&["uninstall", "codex"]).exits(0);
    assert_eq!(world.read("home/.codex/config.toml").trim_start(), world.expand(&trust(0)));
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
