//! The hook, through its own protocol.

mod affected_paths;
mod commands;
mod fail_closed;
mod file_tools;
mod leaving;
mod other_names;
mod own_files;
mod predecessor;
mod protocol;
mod reference;
mod zsh;

use serde_json::{Value, json};

use crate::support::Hook;

fn exec(command: &str) -> Value {
    json!({"tool": "exec", "params": {"command": command}})
}

fn exec_in(directory: &str, command: &str) -> Value {
    json!({"tool": "exec", "params": {"command": command}, "cwd": format!("{{W}}/{directory}")})
}

fn patch(input: &str) -> Value {
    json!({"tool": "apply_patch", "params": {"input": input}})
}

/// The call with more members.
fn with(mut call: Value, members: Value) -> Value {
    call.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    call
}

/// What happens to a call: `deny`, `ask`, `fenced`, or `allow` where it goes ahead with no fence.
fn fate(hook: &mut Hook, call: Value) -> String {
    let answer = hook.call(call);
    let decision = answer["decision"].as_str().unwrap();
    let is_fenced = answer["command"].as_str().is_some_and(|line| line.starts_with("exec "));
    (if decision == "allow" && is_fenced { "fenced" } else { decision }).to_owned()
}

#[track_caller]
fn assert_commands(hook: &mut Hook, directory: &str, expected: &str, commands: &[&str]) {
    for command in commands {
        let call = exec_in(directory, command);
        assert_eq!(fate(hook, call.clone()), expected, "{directory}$ {command}\n{}", hook.call(call));
    }
}

#[track_caller]
fn assert_writes(hook: &mut Hook, expected: &str, paths: &[&str]) {
    for path in paths {
        assert_eq!(hook.write(path), expected, "{path}");
    }
}
