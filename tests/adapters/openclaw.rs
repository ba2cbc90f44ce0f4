//! OpenClaw's tools, including those that need a container, a node or a terminal to run for real.

use serde_json::{Value, json};

use super::Plugin;
use crate::support::{Ran, STANDARD_LANES, World};

#[track_caller]
fn check(plugin: &mut Plugin, more: Value, cases: &[(&str, &str, Value)]) {
    for (expected, tool, params) in cases {
        let answer = plugin.call_with(tool, params.clone(), more.clone());
        assert_eq!(answer["decision"], *expected, "{tool} {params}: {answer}");
    }
}

#[test]
fn a_client_that_is_not_seen_outside_the_fence_may_only_read() {
    let world = World::standard();
    let mut plugin = Plugin::start(&world);
    for event in ["inside-client", "hidden-client"] {
        let mut decide = |method| plugin.0.decide(json!({"event": event, "tool": method, "session": {"keys": []}}));
        assert_eq!(["connect", "health", "cron.list", "send"].map(&mut decide), ["allow"; 4]);
        assert_eq!(["chat.send", "exec.approval.resolve", "HTTP POST", "list.new", ""].map(decide), ["deny"; 5]);
    }
}

#[test]
fn a_path_is_resolved_as_the_gateway_would_and_sent_back() {
    let world = World::standard();
    world.symlink("{W}/prod/docs", "work/link");
    world.make_directory("work/@kept");
    let mut plugin = Plugin::start(&world);
    for (given, meant) in [
        ("a", "work/a"),
        ("link/../a", "work/a"),
        ("@a", "work/a"),
        ("@@a", "work/@a"),
        ("@kept/a", "work/@kept/a"),
        ("@~/a", "home/a"),
        ("~root/a", "work/~root/a"),
        ("file://localhost{W}/work/a%20b?query", "work/a b"),
        ("FILE://a", "work/FILE:/a"),
        (" a ", "work/ a "),
        ("a</arg_value>>></arg_value>>", "work/a"),
        ("a</arg_value>>/.", "work/a"),
        ("a.XLScodex", "work/a.xlsx"),
    ] {
        let changes = json!({"path": world.path(meant)});
        assert_eq!(plugin.call("write", json!({"path": given})), json!({"decision": "allow", "changes": changes}));
    }
}

#[test]
fn every_tool_that_writes_or_runs_is_judged() {
    let world = World::standard();
    world.make_directory("prod/.git");
    let patch = |path: &str| format!("*** Begin Patch\n*** Delete File: {path}\n*** End Patch");
    let cases = [
        ("deny", "Edit", json!({"path": "../prod/a"})),
        ("deny", "write", json!({"file_path": "a"})),
        ("deny", "write", json!({"path": "{W}/claw/extensions/other/index.js"})),
        ("allow", "write", json!({"path": "{W}/claw/workspace/MEMORY.md"})),
        ("deny", "notebook_edit", json!({"notebook_path": "{W}/prod/a"})),
        ("deny", "apply_patch", json!({"input": patch("@~/../prod/a")})),
        ("deny", "apply_patch", json!({"command": patch("../prod/a")})),
        ("allow", "apply_patch", json!({"input": patch("a")})),
        ("deny", "exec", json!({"command": "rm a", "workdir": " ../prod "})),
        ("deny", "exec", json!({"command": "rm $TARGET", "env": {"TARGET": "../prod/a"}})),
        ("deny", "exec", json!({"command": "ls", "env": {" lane_guard_token": "guess"}})),
        ("deny", "exec", json!({"command": "rm -r {W}/prod</arg_value>>"})),
        ("deny", "exec", json!({"cmd": "ls"})),
        ("deny", "file_write", json!({"node": "pi", "path": "{W}/prod/a"})),
        ("deny", "nodes", json!({"action": "screen_record", "out_path": "{W}/prod/a"})),
        ("allow", "nodes", json!({"action": "status"})),
        ("deny", "sessions_spawn", json!({"task": "tidy", "runtime": "acp", "cwd": "{W}/prod"})),
        ("deny", "sessions_spawn", json!({"task": "tidy", "worktree": true, "cwd": "{W}/prod"})),
        ("allow", "sessions_spawn", json!({"task": "read", "cwd": "{W}/prod"})),
        ("deny", "plugins", json!({"action": " uninstall", "plugin_id": " Lane-Guard "})),
        ("deny", "plugins", json!({"action": "install", "packageName": "anything"})),
        ("allow", "plugins", json!({"action": "inspect", "pluginId": "lane-guard"})),
        ("allow", "plugins", json!({"action": "disable", "pluginId": "weather"})),
        ("deny", "gateway", json!({"action": "config.patch"})),
        ("allow", "gateway", json!({"action": "config.get"})),
        ("deny", "files__create_directory", json!({"path": "~/../prod/new"})),
        ("allow", "read", json!({"path": "{W}/prod/a"})),
    ];
    let mut plugin = Plugin::start(&world);
    check(&mut plugin, json!({}), &cases);
    for (decision, cwd) in [("deny", "{W}/prod/docs"), ("allow", "{W}/work")] {
        check(&mut plugin, json!({"cwd": cwd}), &[(decision, "github_publish", json!({}))]);
    }
    check(&mut plugin, json!({"kind": "code_mode_exec"}), &[("allow", "exec", json!({"command": "a > ../prod/a"}))]);
    check(
        &mut plugin,
        json!({"derivedPaths": ["{W}/prod/a"]}),
        &[("deny", "apply_patch", json!({"input": patch("a")}))],
    );
}

#[test]
fn a_command_bound_elsewhere_has_no_fence_and_is_not_changed() {
    let world = World::standard();
    let mut plugin = Plugin::start(&world);
    let unknown = "./build {W}/prod";
    check(&mut plugin, json!({}), &[("allow", "exec", json!({"command": unknown}))]);
    check(&mut plugin, json!({}), &[("deny", "exec", json!({"command": unknown, "host": "node"}))]);
    check(&mut plugin, json!({}), &[("deny", "exec", json!({"command": unknown, "cmd": unknown}))]);
    for hosts in [json!([]), json!(["node"]), json!(["gateway", "sandbox"])] {
        check(&mut plugin, json!({"execHosts": hosts}), &[("deny", "exec", json!({"command": unknown}))]);
        let answer =
            plugin.call_with("exec", json!({"command": "./build", "env": {"A": "1"}}), json!({"execHosts": hosts}));
        assert_eq!(answer, json!({"decision": "allow", "changes": {}}));
    }
    let container = json!({"execHosts": ["sandbox"], "binds": ["{W}/work:/workspace", "{W}/prod:/workspace/live:rw"]});
    let cases = [
        ("deny", "exec", json!({"command": "echo x>'/workspace/live/a'"})),
        ("deny", "exec", json!({"command": "make", "workdir": "/workspace/live"})),
        ("deny", "write", json!({"path": "/workspace/live/a"})),
        ("allow", "exec", json!({"command": "cp /workspace/live/a /workspace/lively"})),
    ];
    check(&mut plugin, container, &cases);
}

#[test]
fn without_a_fence_a_command_runs_where_it_was_judged() {
    let world = World::with("fence off", STANDARD_LANES);
    let answer = Plugin::start(&world).call("exec", json!({"command": "make"}));
    assert_eq!(answer["changes"], json!({"workdir": world.expand("{W}/work/")}));
}

#[test]
fn typing_is_judged_a_line_at_a_time() {
    let world = World::standard();
    let cases = [
        ("allow", "process", json!({"action": "poll", "sessionId": "p"})),
        ("allow", "process", json!({"action": "write", "sessionId": "p", "data": "y\ncat ../prod/a\n"})),
        ("allow", "process", json!({"action": "paste", "sessionId": "p", "text": "rm ../prod/a"})),
        ("allow", "process", json!({"action": "submit", "sessionId": "other"})),
        ("deny", "process", json!({"action": "submit", "sessionId": "p"})),
        ("deny", "process", json!({"action": "send-keys", "sessionId": "p", "keys": ["Enter"]})),
        ("allow", "process", json!({"action": "send-keys", "sessionId": "p", "keys": ["C-c", "Enter"]})),
        (
            "deny",
            "process",
            json!({"action": "send-keys", "sessionId": "p", "literal": "rm ../prox", "hex": ["7f", "0x64"], "keys": ["/a", "Enter"]}),
        ),
        ("allow", "terminal", json!({"action": "input", "sessionId": "t", "data": "cd {W}/prod\r"})),
        ("deny", "terminal", json!({"action": "input", "sessionId": "t", "data": "make\r"})),
        ("deny", "terminal", json!({"action": "input", "sessionId": "u", "data": "lane-guard arm prod 5m\r"})),
    ];
    check(&mut Plugin::start(&world), json!({}), &cases);
}

#[test]
fn a_jobs_command_is_found_wherever_it_stands() {
    let world = World::standard();
    let mut plugin = Plugin::start(&world);
    let (command, cwd) = (json!(["rm", "a"]), "{W}/prod");
    let cases = [
        json!({"action": "add", "job": {"schedule": {"kind": "stream", "command": command, "cwd": cwd}}}),
        json!({"action": "add", " action": "list", "kind": "stream", "command": command, "cwd": cwd}),
        json!({"action": "add", "job": {"data": {"scheduleKind": {"command": command}, " cwd": cwd}}}),
        json!({"action": "add", "job": {"schedule": {"kind": "on-exit", "command": "./script {W}/prod"}}}),
        json!({"action": "add", "command": ["ls"], "job": {"command": ["ls"]}}),
    ];
    world.guard(&["bind", "prod", "s1"]).exits(0);
    check(&mut plugin, json!({}), &cases.map(|params| ("deny", "automations", params)));

    let reminder = json!({"action": "add", "job": {"schedule": {"kind": "at", "command": [], "cwd": ""}}});
    assert_eq!(plugin.call("automations", reminder), json!({"decision": "allow", "changes": {}}));

    world.guard(&["bind", "prod", "s1", "--only"]).exits(0);
    let job = json!({"name": "é", "schedule": {"command": command, "cwd": cwd}});
    let answer = plugin.call("cron", json!({"action": "add", "job": job}));
    assert_eq!(answer["changes"]["job"]["name"], "é");
    let words = answer["changes"]["job"]["schedule"]["command"].as_array().unwrap();
    let fence = json!(["fence", "--table", world.table(), "--session", "s1", "--start-up", world.path("home")]);
    assert_eq!((json!(words[1..8]), json!(words[9..])), (fence, json!(["--", "rm", "a"])));
}

#[test]
fn a_job_inherits_only_a_binding_that_confines() {
    let world = World::standard();
    let mut plugin = Plugin::start(&world);
    let job = json!({"session": {"keys": ["helper", "job", "child", "maker"], "scheduledFrom": 2}});
    let write = |path: &str| json!({"path": path});
    world.guard(&["bind", "prod", "maker"]).exits(0);
    check(
        &mut plugin,
        job.clone(),
        &[("deny", "write", write("../prod/a")), ("allow", "write", write("../prod/docs/a"))],
    );
    world.guard(&["bind", "prod", "maker", "--only"]).exits(0);
    check(&mut plugin, job, &[("allow", "write", write("../prod/a")), ("deny", "write", write("../prod/docs/a"))]);
}

#[test]
fn no_session_sets_a_wider_one_to_work() {
    let world = World::standard();
    let mut plugin = Plugin::start(&world);
    for (tool, params, reference) in [
        ("sessions_send", json!({"session_key": " main "}), json!({"key": "main"})),
        ("sessions_send", json!({"label": "deploys", "agentId": "ops"}), json!({"label": "deploys", "agent": "ops"})),
        ("automations", json!({"action": "wake", "sessionKey": "s2"}), json!({"key": "s2"})),
        ("automations", json!({"action": "add", "job": {"sessionTarget": "session:s2"}}), json!({"key": "s2"})),
        ("automations", json!({"action": "add", "job": {"sessionTarget": "main", "sessionKey": null}}), json!({})),
        ("automations", json!({"action": "update", "jobId": "j"}), json!({"job": "j"})),
    ] {
        assert_eq!(plugin.call(tool, params.clone()), json!({"decision": "look-up", "references": [reference]}));
        let mut to = |keys: Value| {
            plugin.call_with(tool, params.clone(), json!({"targets": [{"keys": keys}]}))["decision"].take()
        };
        world.guard(&["arm", "prod", "5m", "--session", "parent"]).exits(0);
        assert_eq!([to(json!(["s2"])), to(json!(["s2", "parent"])), to(json!([]))], ["allow", "deny", "deny"]);
        world.guard(&["bind", "billing", "s1", "--only"]).exits(0);
        assert_eq!([to(json!(["s2"])), to(json!(["child", "s1"]))], ["deny", "allow"]);
        world.guard(&["unbind", "s1"]).exits(0);
    }
}

#[test]
fn no_session_starts_one_for_an_agent_with_wider_grants() {
    let world = World::standard();
    let mut plugin = Plugin::start(&world);
    world.guard(&["bind", "billing", "agent:pay-roll"]).exits(0);
    for (caller, agent, decision) in [
        ("agent:main:main", "pay-roll", "deny"),
        ("agent:main:main", " Pay Roll ", "deny"),
        ("agent:main:main", "research", "allow"),
        ("agent:pay-roll:main", "pay-roll", "allow"),
    ] {
        let job = json!({"action": "add", "job": {"sessionTarget": "isolated", "agentId": agent}});
        let cases =
            [(decision, "sessions_spawn", json!({"task": "pay", "agentId": agent})), (decision, "automations", job)];
        check(&mut plugin, json!({"session": {"keys": [caller]}}), &cases);
    }
    // The gateway gives a new job with no agent to the caller's, and an old one to the default agent.
    let cleared = |action| json!({"action": action, "jobId": "j", "job": {"agentId": null}});
    check(
        &mut plugin,
        json!({}),
        &[("allow", "automations", cleared("add")), ("deny", "automations", cleared("update"))],
    );
}

#[test]
fn a_question_says_what_approving_it_does() {
    let world = World::with("on-closed ask", "lane prod \"{W}/prod\"\nlane billing \"{W}/billing\" { arm-max 90s }");
    let mut plugin = Plugin::start(&world);
    let arms = json!([{"lane": "prod", "duration": "300s"}, {"lane": "billing", "duration": "90s"}]);
    assert_eq!(plugin.call("exec", json!({"command": "rm ../prod/a ../billing/a"}))["arms"], arms);
    let answer = plugin.call("exec", json!({"command": "sudo ./deploy\nnow"}));
    assert_eq!(answer["reason"], r"lane-guard: run `sudo ./deploy\nnow` outside the fence?");
    check(
        &mut plugin,
        json!({}),
        &[("deny", "exec", json!({"command": format!("sudo ./deploy {}", "x".repeat(500))}))],
    );
}

#[test]
fn openclaws_own_command_line_is_no_way_round() {
    let world = World::with("", &format!("{STANDARD_LANES}expect deny exec \"openclaw plugins disable x\""));
    world.guard(&["explain", "exec", "openclaw plugins disable x"]).exits(1);
    let mut plugin = Plugin::start(&world);
    let mut decisions = |command: &str| {
        [false, true].map(|owner| {
            plugin.call_with("exec", json!({"command": command}), json!({"owner": owner}))["decision"].take()
        })
    };
    for command in [
        "openclaw plugins disable lane-guard",
        "cd /tmp && timeout 60 npx -y openclaw@latest --profile status config set plugins.enabled false",
        "node /opt/openclaw/openclaw.mjs gateway --port 1 call chat.send --params '{}'",
        "openclaw cron add --command ./script --name --help",
        "openclaw agent --message '/lane arm prod 5m'",
        "openclaw approvals resolve 1 allow-once",
    ] {
        assert_eq!(decisions(command), ["deny", "ask"], "{command}");
    }
    for command in [
        "openclaw status",
        "openclaw plugins list --json",
        "openclaw plugins disable --help",
        "openclaw gateway call sessions.list",
        "openclaw message send --message 'config set'",
        "echo openclaw plugins disable lane-guard",
        "node openclaw-notes.js config set",
    ] {
        assert_eq!(decisions(command), ["allow", "allow"], "{command}");
    }
}

#[test]
fn a_long_lived_hook_has_a_deadline_for_each_call_and_none_between_them() {
    let world = World::standard();
    let mut plugin = Plugin::start(&world);
    plugin.token(&["s1"]);
    // Reading a token's file that has become a pipe never ends.
    let stall = "for token in ../state/users/*/tokens/*; do rm $token && mkfifo $token; done; sleep 7";
    Ran::of(&mut world.command("sh", &["-c", stall])).exits(0);
    assert_eq!(plugin.call("write", json!({"path": "{W}/work/a"}))["decision"], "allow");
    let answer = plugin.0.call(json!({"event": "exec-env", "session": {"keys": ["s1"]}}));
    assert!(answer["decision"] == "deny" && answer["reason"].as_str().unwrap().contains("too long"), "{answer}");
    assert_eq!(plugin.0.child.wait().unwrap().code(), Some(2));
}
