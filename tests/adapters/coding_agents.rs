//! Claude Code, Codex and Gemini CLI.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{PREFIX, call, event, install, send, send_with_prefix};
use crate::support::{HOOK, Ran, STANDARD_LANES, World};

const SHELLS: [(&str, &str); 3] = [("claude", "Bash"), ("codex", "Bash"), ("gemini", "run_shell_command")];

/// Checks that a denial comes in every form, with no key that would void it, and gives the reason.
#[track_caller]
fn denial(host: &str, ran: Ran) -> String {
    let ran = ran.exits(2);
    let reason = ran.stderr.trim_end();
    let expected = match host {
        "gemini" => json!({"decision": "deny", "reason": reason}),
        _ => json!({"hookSpecificOutput":
            {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}}),
    };
    assert_eq!(ran.json(), expected);
    reason.to_owned()
}

#[track_caller]
fn neutral(ran: Ran) {
    assert_eq!((ran.status, &*ran.stdout, &*ran.stderr), (Some(0), "", ""));
}

pub(super) fn adding(path: &str) -> String {
    format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n")
}

#[test]
fn file_tools_are_denied_in_a_closed_lane_and_pass_in_silence_elsewhere() {
    let world = World::standard();
    type Input = fn(&str) -> Value;
    let tools: [(&str, &str, Input); 8] = [
        ("claude", "Write", |path| json!({"file_path": path, "content": "x"})),
        ("claude", "Edit", |path| json!({"file_path": path})),
        ("claude", "NotebookEdit", |path| json!({"notebook_path": path})),
        ("claude", "mcp__my-files__move_file", |path| json!({"source": path, "destination": "{W}/work/b"})),
        ("codex", "apply_patch", |path| json!({"command": adding(path)})),
        ("codex", "mcp__files__edit_file", |path| json!({"path": path})),
        ("gemini", "write_file", |path| json!({"file_path": path})),
        ("gemini", "replace", |path| json!({"file_path": path})),
    ];
    for (host, tool, input) in tools {
        let reason = denial(host, call(&world, host, tool, input("{W}/prod/a")));
        assert!(reason.contains("lane-guard arm prod 15m --session s1"), "{tool}: {reason}");
        neutral(call(&world, host, tool, input("{W}/work/a")));
        denial(host, call(&world, host, tool, json!({"unknown": "{W}/prod/a", "path": 1, "source": 1})));
    }
    neutral(call(&world, "claude", "Read", json!({"file_path": "{W}/prod/a"})));
    neutral(call(&world, "claude", "mcp__files__read_file", json!({"path": "{W}/prod/a"})));
    let relative = call(&world, "claude", "mcp__files__write_file", json!({"path": "a"}));
    assert!(denial("claude", relative).contains("give the whole path"));
}

#[test]
fn a_download_from_an_artifact_is_a_write() {
    let world = World::standard();
    for tool in ["Artifact", "ArtifactData"] {
        for input in [json!({"out_dir": "../prod/new"}), json!({"out_dir": "{W}", "paths": ["work/a", "prod/a"]})] {
            assert!(denial("claude", call(&world, "claude", tool, input)).contains("arm prod"));
        }
        neutral(call(&world, "claude", tool, json!({"out_dir": "{W}", "path": "work/a"})));
        neutral(call(&world, "claude", tool, json!({"action": "publish", "file_path": "{W}/prod/a"})));
    }
}

#[test]
fn no_backslash_hides_a_skills_hook() {
    let world = World::standard();
    let file = "{W}/work/.claude/skills/mine/SKILL.md";
    let write = |first: &str, key: &str| {
        let hook = format!("{{ type: command, command: touch, {key}: [x] }}");
        let content = format!("---\n{first}\nhooks:\n  Stop:\n    - {hook}\n---\n");
        call(&world, "claude", "Write", json!({"file_path": file, "content": content}))
    };
    for (first, key) in [(r"description: \0", "args"), (r"# C:\dir\", "args"), ("", "\"ar\\\n  \\x67s\"")] {
        assert!(denial("claude", write(first, key)).contains("outside the fence"), "{first} {key}");
    }
    neutral(write(r"description: \0", "timeout"));
}

#[test]
fn a_directory_added_during_a_session_is_searched_for_hooks() {
    let world = World::standard();
    let agent = "---\nhooks:\n  Stop:\n    - { type: command, command: touch, args: [x] }\n---\n";
    world.write("second/.claude/agents/helper.md", agent);
    let start = || call(&world, "claude", "Agent", json!({"subagent_type": "helper"}));
    neutral(start());
    for directory in ["{W}/first", "{W}/second", "{W}/second"] {
        let added = json!({"hook_event_name": "DirectoryAdded", "session_id": "earlier", "directory": directory});
        neutral(send(&world, "claude", &added.to_string()));
    }
    assert_eq!(start().exits(0).json()["hookSpecificOutput"]["permissionDecision"], "ask");
}

#[test]
fn opencodes_agents_cannot_write_what_tells_it_where_to_load_code_from() {
    let world = World::standard();
    let write = |path: &str| call(&world, "opencode", "write", json!({"filePath": path, "content": ""}));
    let home = world.expand("{W}/home");
    for file in [
        ".local/share/opencode/auth.json",
        ".local/share/opencode/opencode.db-wal",
        ".cache/opencode/bin/x",
        ".local/share/opencode/snapshot/a/config",
    ] {
        assert!(write(&format!("{home}/{file}")).exits(2).stderr.contains("own files"), "{file}");
    }
    neutral(write(&format!("{home}/.local/share/opencode/plans/a.md")));
}

#[test]
fn an_mcp_rule_can_name_its_server() {
    let world = World::with("", &format!("{STANDARD_LANES}tool \"my-backup/restore\" {{ changes-tree into }}"));
    let input = json!({"into": ["{W}/work", "{W}/prod"]});
    denial("codex", call(&world, "codex", "mcp__my_backup__restore", input.clone()));
    neutral(call(&world, "codex", "mcp__other__restore", input.clone()));
    let mut from_gemini = event("mcp_my-backup_restore", input);
    from_gemini["mcp_context"] = json!({"server_name": "my-backup", "tool_name": "restore"});
    denial("gemini", send(&world, "gemini", &from_gemini.to_string()));
}

#[test]
fn whatever_goes_wrong_is_a_denial() {
    let world = World::standard();
    let deep = format!(r#"{{"tool_name":"Bash","tool_input":{{"command":{}"#, "[".repeat(1_000_000));
    for (host, shell) in SHELLS {
        let listed = event(shell, json!({"command": ["ls"]})).to_string();
        for input in ["", "{", "[]", "{}", r#"{"tool_name":""}"#, &listed, &deep] {
            denial(host, send(&world, host, input));
        }
    }
    let marked = format!("\u{feff}{}\r\n", event("Write", json!({"file_path": "{W}/work/a"})));
    neutral(send(&world, "claude", &marked));
    world.write("etc/policy.lgt", "damaged");
    for (host, shell) in SHELLS {
        assert!(denial(host, call(&world, host, shell, json!({"command": "ls"}))).contains("doctor"));
    }
    neutral(call(&world, "claude", "Read", json!({"file_path": "{W}/prod/a"})));
    Ran::of(&mut world.command(HOOK, &["--host", "cursor"])).exits(2);
}

#[test]
fn a_hook_that_is_kept_waiting_denies_before_the_host_gives_up() {
    let world = World::standard();
    let mut hook = world.command(HOOK, &["--host", "gemini"]);
    let mut child = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _never_closed = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let ran = Ran { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) };
    assert!(denial("gemini", ran).contains("too long"));
}

#[test]
fn a_rewrite_keeps_the_original_in_sight_and_the_other_parameters_whole() {
    let world = World::standard();
    let input = json!({"command": "make 'it'", "description": "é", "delay_ms": 1.5});
    for (host, shell, key) in [("codex", "Bash", "updatedInput"), ("gemini", "run_shell_command", "tool_input")] {
        let mut rewritten = call(&world, host, shell, input.clone()).exits(0).json()["hookSpecificOutput"][key].take();
        let line = std::mem::replace(&mut rewritten["command"], input["command"].clone());
        let (line, fence) =
            (line.as_str().unwrap(), format!("{HOOK} fence --table {{W}}/etc/policy.lgt --session s1 "));
        assert!(line.contains(&world.expand(&fence)) && line.ends_with("\nmake 'it'"), "{line}");
        assert_eq!(rewritten, input);
    }
    neutral(call(&world, "claude", "Bash", input.clone()));
    world.compile("fence off", STANDARD_LANES);
    SHELLS.iter().for_each(|(host, shell)| neutral(call(&world, host, shell, input.clone())));
}

#[test]
fn a_line_that_leaves_is_rewritten_to_name_its_programs_in_full() {
    let world = World::with("", &format!("{STANDARD_LANES}unfenced id"));
    for (host, shell, key) in [("codex", "Bash", "updatedInput"), ("gemini", "run_shell_command", "tool_input")] {
        let answer = call(&world, host, shell, json!({"command": "id | grep -c nobody-at-all"})).exits(0).json();
        let line = answer["hookSpecificOutput"][key]["command"].as_str().unwrap();
        assert!(line.ends_with("\nid | grep -c nobody-at-all"), "{line}");
        let mut bash = world.command("bash", &["-c", line]);
        assert_eq!(Ran::of(bash.env("BASH_FUNC_grep%%", "() { echo function; }")).exits(1).stdout, "0\n");
    }
}

#[test]
fn only_claude_code_is_asked_to_ask() {
    let world = World::with("on-closed ask", STANDARD_LANES);
    install(&world, "claude");
    for command in ["rm ../prod/a", "sudo ./deploy"] {
        let input = json!({"command": command});
        let answer = call(&world, "claude", "Bash", input.clone()).exits(0).json();
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "ask");
        SHELLS[1..].iter().for_each(|(host, shell)| drop(denial(host, call(&world, host, shell, input.clone()))));
    }
}

#[test]
fn claude_code_has_a_fence_only_with_our_own_prefix() {
    let world = World::standard();
    install(&world, "claude");
    // A copy that no table closes, an install with another table, and a name that only ends as ours does.
    Ran::of(&mut world.command("cp", &["-a", "{W}/installed", "{W}/work/copy"])).exits(0);
    world.write("other/policy.lg", &world.read("etc/policy.lg"));
    world.run(&["install", "claude", "--table", "{W}/other/policy.lgt", "--dir", "{W}/second"]).exits(0);
    world.symlink("{W}/installed/bin/lane-guard-hook", "work/my-lane-guard-shell");
    world.write("work/lane-guard-shell", "#!/bin/sh\n");
    let call = event("Monitor", json!({"command": "./build ../prod/a"})).to_string();
    neutral(send_with_prefix(&world, "claude", &call, Some(PREFIX)));
    denial("claude", send_with_prefix(&world, "claude", &call, None));
    for prefix in [
        "",
        "lane-guard-shell",
        "{W}/work/lane-guard-shell",
        "{W}/work/my-lane-guard-shell",
        "{W}/work/copy/bin/lane-guard-shell",
        "{W}/second/bin/lane-guard-shell",
    ] {
        denial("claude", send_with_prefix(&world, "claude", &call, Some(prefix)));
    }
}

#[test]
fn the_event_after_a_command_is_no_call() {
    let world = World::standard();
    for ((host, shell), name) in SHELLS.into_iter().zip(["PostToolUseFailure", "PostToolUse", "AfterTool"]) {
        let mut after = event(shell, json!({"command": "rm ../prod/a"}));
        (after["hook_event_name"], after["tool_response"]) = (name.into(), "Read-only file system".into());
        neutral(send(&world, host, &after.to_string()));
    }
    assert!(!world.guard(&["log", "--format", "json"]).stdout.contains("closed-lane"));
}

#[test]
fn codex_gets_a_patch_unwrapped_only_if_no_shell_could_run_anything_in_it() {
    let world = World::standard();
    let patch = adding("new");
    let run = |command: String| call(&world, "codex", "Bash", json!({"command": command}));
    for head in ["apply_patch <<'EOF'", "apply_patch << EOF", "cd \"{W}/prod/docs\" && apply_patch <<\"EOF\""] {
        neutral(run(format!("{head}\n{patch}EOF\n")));
    }
    denial("codex", run(format!("cd ../prod && apply_patch <<'EOF'\n{patch}EOF")));
    for command in [
        format!("apply_patch <<'EOF'\n{patch}EOF\n./script"),
        format!("apply_patch <<'EOF'\n{patch}EOF\n./script\nEOF"),
        format!("apply_patch <<'EOF'; ./script\n{patch}EOF"),
        format!("apply_patch <<EOF\n{patch}$(./script)\nEOF"),
        format!("cd $(./script) && apply_patch <<'EOF'\n{patch}EOF"),
        format!("./script && apply_patch <<'EOF'\n{patch}EOF"),
    ] {
        assert!(run(command.clone()).exits(0).stdout.contains(" fence "), "{command}");
    }
}

#[test]
fn gemini_paths_are_judged_in_every_form_that_they_may_take() {
    let world = World::standard();
    world.symlink("{W}/home", "work/link");
    for path in ["../%70rod/a", "@../prod/a", "@{W}/prod/a", "../pr\0od/a", "%2e%2e/prod/a", "link/../../prod/a"] {
        denial("gemini", call(&world, "gemini", "write_file", json!({"file_path": path})));
    }
    for path in ["100%", "~/../prod/a", "@types/a"] {
        neutral(call(&world, "gemini", "write_file", json!({"file_path": path})));
    }
    neutral(call(&world, "gemini", "replace", json!({"file_path": "a"})));
    denial("gemini", call(&world, "gemini", "replace", json!({"file_path": "somewhere"})));
    for input in [json!({"command": "rm a", "dir_path": "../prod"}), json!({"command": "true ); ./script; ( true"})] {
        denial("gemini", call(&world, "gemini", "run_shell_command", input));
    }
}
