//! `lane-guard-shell`, its tokens and its tickets.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use lane_guard_shell::quote;
use serde_json::{Value, json};

use super::{PATH, PREFIX, Plugin, call, event, install, send};
use crate::support::{Ran, STANDARD_LANES, World, skip};

/// An unfenced program that writes a closed lane, and so succeeds only outside the fence.
const LEAVES: &str = "../tools/deploy";
/// The same, but only with a human's approval. The world's `sudo` just runs its arguments.
const ASKS: &str = "sudo ../tools/other";

fn installed(host: &str, settings: &str) -> Option<World> {
    let world = World::empty();
    ["prod/a", "billing/a", "prod/docs/a", "work/a"].into_iter().for_each(|name| world.write(name, "old\n"));
    for (name, script) in
        [("tools/deploy", ": > {W}/prod/left"), ("tools/other", ": > {W}/prod/left"), ("bin/sudo", "exec \"$@\"")]
    {
        world.write(name, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(world.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    world.compile(settings, &format!("{STANDARD_LANES}unfenced \"{{W}}/tools/deploy\""));
    if world.guard(&["run", "--", "true"]).status != Some(0) {
        skip("no fence can be raised here");
        return None;
    }
    install(&world, host);
    Some(world)
}

fn openclaw_shell(world: &World, token: &str, script: &str) -> Command {
    let mut shell = world.command(PREFIX, &["-c", script]);
    shell.env("LANE_GUARD_TOKEN", token);
    shell
}

fn claude_prefix(world: &World, session: &str, command: &str) -> Command {
    let script =
        format!("source ./snapshot 2>/dev/null || true && eval {} < /dev/null && pwd -P >| cwd", quote(command));
    let mut prefix = world.command(PREFIX, &[&script]);
    prefix.env("CLAUDE_CODE_SESSION_ID", session).env("PATH", world.expand(PATH));
    prefix
}

fn succeeds(command: &mut Command) -> bool {
    Ran::of(command).status == Some(0)
}

/// Has the hook put a question about an agent's command, and gives what Claude Code runs after a yes.
fn ask(world: &World, agent: &str, command: &str) -> String {
    let mut call = event("Bash", json!({"command": command}));
    call["agent_id"] = agent.into();
    let answer = send(world, "claude", &call.to_string()).exits(0).json()["hookSpecificOutput"].take();
    assert_eq!(answer["permissionDecision"], "ask");
    answer["updatedInput"]["command"].as_str().unwrap().to_owned()
}

fn passes(world: &World, kind: &str) -> Vec<std::path::PathBuf> {
    let directory = lane_guard_state::user_directory(&world.path("state")).unwrap().join(kind);
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn age_passes(world: &World, kind: &str, seconds: u64) {
    for file in passes(world, kind) {
        let mut stored: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        stored["term"]["granted_at_ms"] = (stored["term"]["granted_at_ms"].as_u64().unwrap() - seconds * 1000).into();
        fs::write(file, stored.to_string()).unwrap();
    }
}

#[test]
fn only_a_live_token_carries_a_sessions_grants() {
    let Some(world) = installed("openclaw", "") else { return };
    let token = Plugin::start(&world).token(&["child", "s1"]);
    world.guard(&["bind", "prod", "s1"]).exits(0);
    world.guard(&["arm", "billing", "5m"]).exits(0);
    let opens = |token: &str| {
        ["prod", "billing", "prod/docs", "work"]
            .map(|place| succeeds(&mut openclaw_shell(&world, token, &format!(": > ../{place}/a"))))
    };
    assert_eq!(opens(&token), [true; 4]);

    let [stored] = &passes(&world, "tokens")[..] else { panic!("one token was issued") };
    assert!(!format!("{stored:?}{}", fs::read_to_string(stored).unwrap()).contains(&token));
    // The last counts only for a gateway that is inside the fence itself.
    let inline = json!({"session": "s1", "ancestors": [], "host_files": []}).to_string();
    for guess in ["", "s1", "../tokens", stored.file_name().unwrap().to_str().unwrap(), &inline] {
        assert_eq!(opens(guess), [false, false, false, true], "{guess}");
    }
    age_passes(&world, "tokens", 2 * 60 * 60);
    assert_eq!(opens(&token), [false, false, false, true]);
}

#[test]
fn the_operators_terminal_is_no_agents_command() {
    let Some(world) = installed("openclaw", "") else { return };
    let mut login = world.command(PREFIX, &["-l", "-c", ": > {W}/prod/a"]);
    assert!(succeeds(&mut login));
    assert!(!succeeds(login.env("OPENCLAW_SHELL", "exec")));
}

#[test]
fn a_ticket_is_good_once_for_one_command_of_one_session_in_one_place() {
    let Some(world) = installed("claude", "") else { return };
    let issue = || call(&world, "claude", "Bash", json!({"command": LEAVES})).exits(0);
    assert!(!succeeds(&mut claude_prefix(&world, "s1", LEAVES)));
    issue();
    assert!(!succeeds(&mut claude_prefix(&world, "s2", LEAVES)));
    assert!(!succeeds(claude_prefix(&world, "s1", LEAVES).current_dir(world.path("home"))));
    for other in [format!("{LEAVES} ../prod/a"), format!("true && eval '{LEAVES}'"), format!("{LEAVES} ")] {
        assert!(!succeeds(&mut claude_prefix(&world, "s1", &other)), "{other}");
    }
    let inside = claude_prefix(&world, "s1", LEAVES);
    let words = [inside.get_program()].into_iter().chain(inside.get_args()).map(|word| quote(word.to_str().unwrap()));
    assert!(!succeeds(&mut claude_prefix(&world, "s1", &words.collect::<Vec<_>>().join(" "))));

    world.write("work/snapshot", "echo changed > ../prod/a");
    assert!(succeeds(&mut claude_prefix(&world, "s1", LEAVES)));
    assert!(!succeeds(&mut claude_prefix(&world, "s1", "rm ../prod/left")));
    fs::remove_file(world.path("prod/left")).unwrap();
    assert!(!succeeds(&mut claude_prefix(&world, "s1", LEAVES)));
    assert_eq!(world.read("prod/a"), "old\n");

    issue();
    age_passes(&world, "tickets", 10 * 60);
    assert!(!succeeds(&mut claude_prefix(&world, "s1", LEAVES)));
}

#[test]
fn a_program_planted_after_the_ticket_does_not_leave_on_it() {
    let Some(world) = installed("claude", "") else { return };
    let line = format!("{LEAVES} | wc -l");
    call(&world, "claude", "Bash", json!({"command": line})).exits(0);
    fs::copy(world.path("tools/other"), world.path("bin/wc")).unwrap();
    assert_eq!(Ran::of(&mut claude_prefix(&world, "s1", &line)).exits(0).stdout, "0\n");
    assert!(world.path("prod/left").exists());
}

#[test]
fn any_later_decision_on_the_command_withdraws_its_ticket() {
    let denying = "route deploy via sandbox\ngate sandbox { url \"https://127.0.0.1:1\"\n verify off }";
    for (rules, status) in [("", 0), (denying, 2)] {
        let Some(world) = installed("claude", "") else { return };
        call(&world, "claude", "Bash", json!({"command": LEAVES})).exits(0);
        assert_eq!(passes(&world, "tickets").len(), 1);
        world.compile("", &format!("{STANDARD_LANES}{rules}"));
        let mut elsewhere = event("Bash", json!({"command": LEAVES}));
        elsewhere["cwd"] = "{W}/home".into();
        send(&world, "claude", &elsewhere.to_string()).exits(status);
        assert_eq!(passes(&world, "tickets").len(), 0);
    }
}

#[test]
fn a_questions_ticket_serves_only_the_call_that_was_asked_about() {
    let Some(world) = installed("claude", "") else { return };
    let approved = ask(&world, "", ASKS);
    // As a skill's inline command, or the human's own `!`, would reach the prefix.
    assert!(!succeeds(&mut claude_prefix(&world, "s1", ASKS)));
    let guessed = Ran::of(&mut claude_prefix(&world, "s1", &approved.replacen('\n', "0\n", 1)));
    assert!(guessed.status != Some(0) && guessed.stderr.contains("runs inside the fence"), "{guessed:?}");
    assert!(!succeeds(&mut claude_prefix(&world, "s1", &approved.replace("other", "deploy"))));
    // A subagent at work while the human decides takes nothing away.
    ask(&world, "helper", ASKS);
    assert!(succeeds(&mut claude_prefix(&world, "s1", &approved)));
    assert!(!succeeds(&mut claude_prefix(&world, "s1", &approved)));
}

#[test]
fn a_declined_question_is_of_no_use_even_to_an_agent_that_has_read_its_secret() {
    let Some(world) = installed("claude", "on-closed ask") else { return };
    type Next = fn(&str) -> Value;
    let next_calls: [(&str, &str, Next); 5] = [
        ("", "Read", |_| json!({"file_path": "/transcript"})),
        ("", "Bash", |_| json!({"command": "sudo ./something-else"})),
        ("", "Bash", |_| json!({"command": "lane-guard arm prod 5m"})),
        ("helper", "Skill", |_| json!({"skill": "replay"})),
        ("helper", "Bash", |declined| json!({"command": declined})),
    ];
    for command in [ASKS, "touch ../prod/left"] {
        for (agent, tool, input) in next_calls {
            let declined = ask(&world, "", command);
            let mut next = event(tool, input(&declined));
            next["agent_id"] = agent.into();
            send(&world, "claude", &next.to_string());
            assert!(!succeeds(&mut claude_prefix(&world, "s1", &declined)), "{command} after {next}");
        }
    }
    assert!(!world.path("prod/left").exists());
}

#[test]
fn a_ticket_that_cannot_be_withdrawn_refuses_the_call() {
    let Some(world) = installed("claude", "") else { return };
    ask(&world, "", ASKS);
    // Not even root can unlink a directory.
    let [ticket] = &passes(&world, "tickets")[..] else { panic!("one ticket was issued") };
    fs::remove_file(ticket).and_then(|()| fs::create_dir(ticket)).unwrap();
    let refused = call(&world, "claude", "Bash", json!({"command": "ls"})).exits(2);
    assert!(refused.stderr.contains("cannot be withdrawn"), "{refused:?}");
}

#[test]
fn in_a_host_that_is_itself_fenced_no_line_leaves_and_nothing_is_asked() {
    let Some(world) = installed("claude", "on-closed ask") else { return };
    ask(&world, "", ASKS);
    age_passes(&world, "tickets", 10 * 60);
    let commands = [("ls", 0), (LEAVES, 0), (ASKS, 2), ("rm ../prod/a", 2)];
    let commands = commands.map(|(command, status)| (event("Bash", json!({"command": command})), status));
    for (call, status) in commands.into_iter().chain([(event("Write", json!({"file_path": "{W}/prod/a"})), 2)]) {
        world.write("event.json", &call.to_string());
        let script = format!("CLAUDE_CODE_SHELL_PREFIX={PREFIX} $0 --host claude --table $1 < ../event.json");
        let ran = world.guard(&["run", "-c", &script, crate::support::HOOK, "{W}/etc/policy.lgt"]).exits(status);
        assert!(!ran.stderr.contains("ticket") && !ran.stdout.contains(r#""ask""#), "{ran:?}");
    }
}

#[test]
fn in_openclaw_a_ticket_serves_only_the_call_that_earned_it() {
    let Some(world) = installed("openclaw", "") else { return };
    let mut plugin = Plugin::start(&world);
    let token = plugin.token(&["s1"]);
    let earned = plugin.call("exec", json!({"command": LEAVES}))["changes"]["env"]["LANE_GUARD_CALL"].take();
    let sibling = plugin.call("exec", json!({"command": LEAVES, "env": {"BASH_ENV": "./script"}}));
    assert_eq!(sibling, json!({"decision": "allow", "changes": {}}));
    let mut shell = openclaw_shell(&world, &token, LEAVES);
    assert!(!succeeds(&mut shell));
    assert!(!succeeds(shell.env("LANE_GUARD_CALL", format!("{} ../prod/a", earned.as_str().unwrap()))));
    assert!(succeeds(shell.env("LANE_GUARD_CALL", earned.as_str().unwrap())));
    assert!(!succeeds(&mut shell));
}

#[test]
fn an_approved_command_arms_its_lane_for_that_session() {
    let Some(world) = installed("claude", "on-closed ask") else { return };
    let approved = ask(&world, "", "rm ../prod/a");
    assert_eq!(world.hook().write("../prod/a"), "ask");
    assert!(succeeds(&mut claude_prefix(&world, "s1", &approved)));
    assert_eq!(world.hook().write("../prod/a"), "allow");
    assert!(!succeeds(&mut claude_prefix(&world, "s2", "touch ../prod/a")));
}

#[test]
fn the_owners_own_prefix_still_runs_inside_the_fence() {
    let Some(world) = installed("claude", "") else { return };
    world.write("audit", "#!/bin/sh\necho \"$1\" > {W}/work/seen\nexec bash -c \"$1\"\n");
    Ran::of(&mut world.command("chmod", &["+x", "{W}/audit"])).exits(0);
    world.write("home/.claude/settings.json", r#"{"env": {"CLAUDE_CODE_SHELL_PREFIX": "{W}/audit"}}"#);
    install(&world, "claude");
    assert!(!succeeds(&mut claude_prefix(&world, "s1", "rm ../prod/a")));
    assert!(world.read("work/seen").contains("rm ../prod/a"));
}

#[test]
fn nothing_runs_without_a_sound_setup_file_and_table() {
    for broken in ["installed/bin/setup.json", "etc/policy.lgt"] {
        let Some(world) = installed("claude", "") else { return };
        world.write(broken, "{}");
        Ran::of(&mut claude_prefix(&world, "s1", "rm a")).exits(126);
        assert_eq!(world.read("work/a"), "old\n");
    }
}
