//! Each host's calls get answers in JSON, and no other field keeps a write to a closed lane from being denied.
//!
//! An input is a host's name, a space, and what that host sends.

use lane_guard_hosts::Host;
use serde_json::{Value, json};

use crate::scratch::{answers, is_denial, leads_outside};

pub fn run(input: &[u8]) -> bool {
    let Some((name, text)) = str::from_utf8(input).ok().and_then(|text| text.split_once(' ')) else { return false };
    let call: Option<Value> = serde_json::from_str(text).ok();
    if leads_outside(&call.as_ref().map_or(text.into(), Value::to_string)) {
        return false;
    }
    let host = Host::named(name);
    for answers in answers(host, text) {
        if host.is_none() || name == "openclaw" {
            assert_eq!(answers.len(), text.split_inclusive('\n').count(), "each line must get one answer");
        }
    }
    let Some(mut call) = call.filter(Value::is_object) else { return false };
    overlay(&mut call, closed_write(name));
    for answers in answers(host, &call.to_string()) {
        assert!(is_denial(&answers), "{call} got {answers:?}");
    }
    true
}

/// The fields that make a call of this host a write to the closed lane. A null takes one away.
fn closed_write(host: &str) -> Value {
    let (path, patch) = ("ROOT/prod/a", "*** Begin Patch\n*** Delete File: ROOT/prod/a\n*** End Patch");
    let event = |tool: &str, input: Value| json!({ "hook_event_name": null, "command_name": null, "mcp_context": null, "tool_name": tool, "tool_input": input });
    match host {
        "claude" => event("Write", json!({ "file_path": path })),
        "codex" => event("apply_patch", json!({ "command": patch })),
        "gemini" => event("write_file", json!({ "file_path": path })),
        "opencode" => event("write", json!({ "filePath": path })),
        _ => json!({ "event": "tool-call", "tool": "write", "params": { "path": path } }),
    }
}

fn overlay(call: &mut Value, fields: Value) {
    match (call, fields) {
        (Value::Object(call), Value::Object(fields)) => {
            for (name, value) in fields {
                match value {
                    Value::Null => drop(call.remove(&name)),
                    _ => overlay(call.entry(name).or_insert(Value::Null), value),
                }
            }
        }
        (call, value) => *call = value,
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let patch = "*** Begin Patch\n*** Update File: ROOT/log/a\n@@\n one\n+two\n*** End Patch";
    let command = json!({ "command": "cd ROOT/log && echo two >> a", "workdir": "ROOT/work", "dir_path": "ROOT/work", "env": { "A": "1" } });
    let edit = json!({
        "file_path": "ROOT/log/a", "filePath": "a", "path": "ROOT/log/a", "content": "one\ntwo\n",
        "old_string": "one", "new_string": "one\ntwo", "oldString": "one", "newString": "two",
        "edits": [{ "old_string": "one", "new_string": "one\ntwo", "oldText": "one", "newText": "two" }],
    });
    let moved = json!({ "source": "ROOT/work/a", "destination": "ROOT/prod/b" });
    let calls = [
        ("claude", "Bash", command.clone()),
        ("claude", "Write", edit.clone()),
        ("claude", "MultiEdit", edit.clone()),
        ("claude", "mcp__files__move_file", moved.clone()),
        ("claude", "EnterWorktree", json!({ "name": "b" })),
        ("claude", "CronCreate", json!({ "durable": true })),
        ("claude", "Workflow", json!({ "script": "agent('a', { isolation: 'worktree' })" })),
        ("claude", "ArtifactGet", json!({ "out_dir": "ROOT/work", "paths": ["b"] })),
        ("codex", "Bash", command.clone()),
        ("codex", "Bash", json!({ "command": format!("cd 'a' && apply_patch <<'E'\n{patch}\nE\n") })),
        ("codex", "apply_patch", json!({ "command": patch })),
        ("gemini", "run_shell_command", command.clone()),
        ("gemini", "replace", edit.clone()),
        ("opencode", "bash", command.clone()),
        ("opencode", "edit", edit.clone()),
        ("opencode", "apply_patch", json!({ "patchText": patch })),
        ("opencode", "files_move_file", moved.clone()),
        ("native", "exec", command.clone()),
        ("native", "write", edit.clone()),
        ("native", "patch", json!({ "input": patch })),
        ("openclaw", "exec", command),
        ("openclaw", "edit", edit),
        ("openclaw", "apply_patch", json!({ "input": patch })),
        ("openclaw", "files__move_file", moved),
        ("openclaw", "process", json!({ "action": "write", "sessionId": "p", "data": "rm ROOT/prod/a\n" })),
        (
            "openclaw",
            "process",
            json!({ "action": "send-keys", "sessionId": "p", "keys": ["C-c", "Enter"], "hex": ["0d"] }),
        ),
        ("openclaw", "lobster", json!({ "action": "run", "pipeline": "exec --shell 'rm a' | approve --prompt \"b\"" })),
        ("openclaw", "sessions_send", json!({ "sessionKey": "agent:b:main", "message": "a" })),
        ("openclaw", "sessions_spawn", json!({ "runtime": "acp", "task": "a", "agentId": "b", "cwd": "ROOT/work" })),
        (
            "openclaw",
            "cron",
            json!({ "action": "add", "job": { "agentId": "a", "sessionTarget": "isolated", "payload": { "kind": "command", "argv": ["ls"] } } }),
        ),
    ];
    let seed = |(host, tool, input): (&str, &str, Value)| {
        let call = match host {
            "native" => {
                json!({ "tool": tool, "params": input, "cwd": "ROOT/work", "session": "s", "ancestors": ["p"] })
            }
            "openclaw" => json!({
                "event": "tool-call", "tool": tool, "params": input, "cwd": "ROOT/work", "owner": false,
                "session": { "keys": ["agent:a:main", "p"], "scheduledFrom": 1 }, "execHosts": ["gateway"],
                "own": { "code": ["ROOT/code"], "agents": [] }, "binds": ["ROOT/work:b:rw"],
            }),
            _ => json!({
                "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input, "cwd": "ROOT/work",
                "session_id": "s", "mcp_servers": ["files"],
            }),
        };
        format!("{host} {call}").into_bytes()
    };
    calls.into_iter().map(seed).collect()
}
