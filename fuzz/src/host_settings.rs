//! Our hook goes into any JSON settings once, comes out again, and leaves the file readable and the rest as it was.

use lane_guard_hosts::installer::json_settings::{Dialect, JsonSettings};
use serde_json::{Value, json};

use crate::scratch::put;
use crate::seeds_of;

pub fn run(input: &[u8]) -> bool {
    let path = put("settings.json", input);
    let Ok(original) = JsonSettings::read(&path, Dialect::Json5) else { return false };
    let read = || JsonSettings::read(&path, Dialect::Json5).expect("an edit has made the file unreadable");
    let ours =
        json!({ "matcher": "*", "hooks": [{ "type": "command", "command": "/bin/lane-guard-hook --host claude" }] });
    // Says whether the file changed.
    let keep = |group: Option<&Value>| {
        let mut settings = read();
        settings.keep_hook("PreToolUse", group).ok()?;
        Some(settings.into_change().map(|change| change.make().unwrap()).is_some())
    };
    let rest = |settings: &JsonSettings| {
        let mut all = settings.get(&[]).and_then(|all| all.as_object().cloned()).unwrap_or_default();
        all.remove("hooks");
        (all, settings.get(&["hooks", "Stop"]))
    };
    if keep(Some(&ours)).is_none() {
        return false;
    }
    assert_eq!(keep(Some(&ours)), Some(false), "installing twice differs from once");
    assert_eq!(rest(&read()), rest(&original));
    assert_eq!(keep(None), Some(true), "the hook was not found again");
    assert_eq!(keep(None), Some(false), "the hook is still there");
    assert_eq!(rest(&read()), rest(&original));
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "",
        "\u{feff}{\r\n\t\"a\": 1.5e3, // note\r\n}\r\n",
        "{ a: 'b', /* note */ hooks: { Stop: [{ hooks: [] }], PreToolUse: [ // note\n ] } }",
        r#"{"hooks":{"PreToolUse":[{"hooks":[{"command":"a"},{"command":"/old/lane-guard-hook --host claude"}]}]}}"#,
    ])
}
