//! The hosts' protocols, spoken to the hook directly. `tests/hosts` has the hosts themselves.

mod coding_agents;
mod openclaw;
mod start_up;
mod wrapper;

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{HOOK, Hook, Ran, World};

const PATH: &str = "{W}/bin:/usr/bin:/bin";
const PREFIX: &str = "{W}/installed/bin/lane-guard-shell";

fn install(world: &World, host: &str) {
    world.guard(&["install", host, "--dir", "{W}/installed"]).exits(0);
}

/// Gives a one-shot hook these bytes.
fn send(world: &World, host: &str, input: &str) -> Ran {
    send_with_prefix(world, host, input, Some(PREFIX))
}

fn send_with_prefix(world: &World, host: &str, input: &str, prefix: Option<&str>) -> Ran {
    world.write("event.json", input);
    let mut hook = world.command(HOOK, &["--host", host, "--table", "{W}/etc/policy.lgt"]);
    hook.env("PATH", world.expand(PATH)).envs(prefix.map(|prefix| ("CLAUDE_CODE_SHELL_PREFIX", world.expand(prefix))));
    Ran::of(hook.stdin(File::open(world.path("event.json")).unwrap()))
}

fn event(tool: &str, input: Value) -> Value {
    json!({"session_id": "s1", "cwd": "{W}/work", "tool_name": tool, "tool_input": input})
}

fn call(world: &World, host: &str, tool: &str, input: Value) -> Ran {
    send(world, host, &event(tool, input).to_string())
}

/// The hook as OpenClaw's plugin keeps it.
struct Plugin<'a>(Hook<'a>);

impl<'a> Plugin<'a> {
    fn start(world: &'a World) -> Self {
        let arguments = ["--host=openclaw", "--table={W}/etc/policy.lgt", "--gateway-state={W}/claw"];
        Plugin(Hook::start(world, world.command(HOOK, &arguments)))
    }

    /// A call from session `s1` in `work`, bound for the gateway's own shell, unless `more` says otherwise.
    fn call_with(&mut self, tool: &str, params: Value, more: Value) -> Value {
        let mut message = json!({"event": "tool-call", "tool": tool, "params": params, "session": {"keys": ["s1"]}, "execHosts": ["gateway"]});
        message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.0.call(message)
    }

    fn call(&mut self, tool: &str, params: Value) -> Value {
        self.call_with(tool, params, json!({}))
    }

    fn token(&mut self, keys: &[&str]) -> String {
        let answer = self.0.call(json!({"event": "exec-env", "session": {"keys": keys}}));
        answer["env"]["LANE_GUARD_TOKEN"].as_str().unwrap().to_owned()
    }
}
