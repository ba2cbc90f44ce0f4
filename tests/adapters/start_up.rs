//! The shell's start-up files, which hosts run outside the fence.

use serde_json::json;

use super::coding_agents::adding;
use super::{PREFIX, Plugin, call, event, install};
use crate::fence::site::has_live_fence;
use crate::support::{HOOK, Ran, STANDARD_LANES, World};

const HOSTS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "openclaw"];
const CLOSED: &str = "a shell runs it at start-up";

/// Why the host's file tool may not write this file. Empty if it may.
fn refusal(world: &World, host: &str, file: &str) -> String {
    let path = world.expand(&format!("{{W}}/{file}"));
    let ran = match host {
        "claude" => call(world, host, "Write", json!({"file_path": path, "content": ""})),
        "codex" => call(world, host, "apply_patch", json!({"command": adding(&path)})),
        "gemini" => call(world, host, "write_file", json!({"file_path": path})),
        "opencode" => call(world, host, "write", json!({"filePath": path, "content": ""})),
        _ => return Plugin::start(world).call("write", json!({"path": path}))["reason"].as_str().unwrap_or("").into(),
    };
    assert_eq!(ran.status == Some(0), ran.stderr.is_empty(), "{ran:?}");
    ran.stderr
}

/// Runs a script that the hook cannot read, as the host would start it.
fn run(world: &World, host: &str, script: &str) -> Ran {
    world.write("work/script", script);
    let (command, input) = ("sh script", json!({"command": "sh script"}));
    let mut shell = match host {
        "claude" => world.command(PREFIX, &[&format!("true && eval '{command}' < /dev/null && pwd -P >| cwd")]),
        "opencode" | "openclaw" => world.command(PREFIX, &["-c", command]),
        _ => {
            let (tool, key) =
                if host == "codex" { ("Bash", "updatedInput") } else { ("run_shell_command", "tool_input") };
            let answer = call(world, host, tool, input).exits(0).json();
            world.command("bash", &["-c", answer["hookSpecificOutput"][key]["command"].as_str().unwrap()])
        }
    };
    Ran::of(shell.env("CLAUDE_CODE_SESSION_ID", "s1"))
}

#[test]
fn each_host_closes_those_that_it_runs() {
    let (world, unfenced) = (World::standard(), World::with("fence off", STANDARD_LANES));
    world.write("home/.zshenv", "export ZDOTDIR=\"${XDG_CONFIG_HOME:-$HOME/.config}/zsh\"\n");
    for host in HOSTS {
        assert!(refusal(&world, host, "home/.bashrc").contains(CLOSED), "{host}");
        for file in [".bash_logout", ".profile", ".zshenv", ".zshenv.zwc", ".zshrc", ".config/zsh/.zprofile"] {
            let reason = refusal(&world, host, &format!("home/{file}"));
            assert_eq!(reason.contains(CLOSED), host != "gemini", "{host} {file}: {reason}");
        }
        assert_eq!(refusal(&world, host, "home/.vimrc"), "", "{host}");
        assert_eq!(refusal(&unfenced, host, "home/.bashrc"), "", "{host}");
    }
    assert!(refusal(&world, "codex", "home/.codex/shell_snapshots/a.sh").contains(CLOSED));
    assert!(refusal(&world, "claude", "state/.bashrc").contains("own files"));
}

#[test]
fn zdotdir_is_found_as_people_set_it() {
    let world = World::standard();
    for (script, directory) in [
        (": ${ZDOTDIR:=$HOME/z}", "z"),
        ("export ZDOTDIR=\"${ZDOTDIR:-$HOME/z}\"", "z"),
        ("ZDOTDIR=~/z;export ZDOTDIR", "z"),
        ("export ZDOTDIR=\"$HOME/z z\" # it's here", "z z"),
        ("# don't move\nZDOTDIR=${HOME}/'z z'", "z z"),
        ("export XDG_CONFIG_HOME=~/etc\nexport ZDOTDIR=$XDG_CONFIG_HOME/zsh", "etc/zsh"),
        ("export ZDOTDIR=${XDG_CONFIG_HOME:=$HOME/etc}/zsh", "etc/zsh"),
        (". ~/.xdg\nexport ZDOTDIR=$XDG_CONFIG_HOME/zsh", ".config/zsh"),
        ("[[ -z $HOME ]] && HOME=/none\nif true; then DOTS=~/dots ZDOTDIR=$DOTS/zsh; fi", "dots/zsh"),
    ] {
        world.write("home/.zshenv", script);
        assert!(refusal(&world, "claude", &format!("home/{directory}/.zprofile")).contains(CLOSED), "{script}");
    }
    let hard = ["A=x", &"A=$A$A\n".repeat(100), "ZDOTDIR=$A", &"ZDOTDIR=${A:-".repeat(10_000)].join("\n");
    for script in ["# ZDOTDIR=.", "ZDOTDIR=", "OLD_ZDOTDIR=.", "ZDOTDIR=$(pwd)", &hard] {
        world.write("home/.zshenv", script);
        assert_eq!(refusal(&world, "claude", "work/.zprofile"), "", "{script:.30}");
    }
}

#[test]
fn bash_env_is_expanded_as_bash_does() {
    let world = World::standard();
    let input = json!({"file_path": "{W}/home/o'brien \"x\""});
    world.write("event.json", &event("write_file", input).to_string());
    for directory in ["{W}/home", "~", "$HOME", "${UNSET:-$HOME}"] {
        let mut hook = world.command(HOOK, &["--host", "gemini", "--table", "{W}/etc/policy.lgt"]);
        hook.env("BASH_ENV", world.expand(&format!("{directory}/o'brien \"x\"")));
        let ran = Ran::of(hook.stdin(std::fs::File::open(world.path("event.json")).unwrap()));
        assert!(ran.stderr.contains(CLOSED), "{directory}: {ran:?}");
    }
}

#[test]
fn only_a_lane_that_closes_every_write_takes_them_over() {
    for lane in ["lane home \"{W}/home\" unprotected", "lane home \"{W}/home\" { allow create, append }"] {
        let world = World::with("", lane);
        HOSTS.iter().for_each(|host| assert!(refusal(&world, host, "home/.bashrc").contains(CLOSED), "{host}: {lane}"));
    }
    for is_link in [false, true] {
        let world = World::standard();
        if is_link {
            world.symlink("../work/a", "home/.bashrc");
        }
        world.compile("", "lane shell \"{W}/home/.bashrc\"");
        HOSTS.iter().for_each(|host| assert!(refusal(&world, host, "home/.bashrc").contains("arm shell"), "{host}"));
        world.guard(&["arm", "shell", "5m"]).exits(0);
        HOSTS.iter().for_each(|host| assert_eq!(refusal(&world, host, "home/.bashrc"), "", "{host}"));
    }
}

#[test]
fn a_symlink_cannot_be_replaced_wherever_it_leads() {
    let removal = "*** Begin Patch\n*** Delete File: {W}/home/.bashrc\n*** End Patch";
    for target in ["/dev/null", "../prod/a", "../work/a", "../work/missing", ".bashrc"] {
        let world = World::standard();
        world.symlink(target, "home/.bashrc");
        call(&world, "codex", "apply_patch", json!({"command": removal})).exits(2);
        let removed = call(&world, "codex", "Bash", json!({"command": "rm ~/.bashrc"})).exits(2);
        assert!(removed.stderr.contains(CLOSED), "{target}: {removed:?}");
        call(&world, "codex", "Bash", json!({"command": "echo > /dev/null; touch ~/notes"})).exits(0);
        if let Some(file) = target.strip_prefix("../") {
            assert_ne!(refusal(&world, "codex", file), "", "{target}");
        }
    }
}

#[test]
fn a_home_behind_a_symlink_stays_open() {
    let world = World::standard();
    std::fs::rename(world.path("home"), world.path("real")).unwrap();
    world.symlink("real", "home");
    for host in HOSTS {
        assert!(refusal(&world, host, "real/.bashrc").contains(CLOSED), "{host}");
        assert_eq!(refusal(&world, host, "home/notes"), "", "{host}");
    }
}

#[test]
fn the_fence_of_each_host_closes_them() {
    if !has_live_fence() {
        return;
    }
    for host in HOSTS {
        let world = World::standard();
        install(&world, host);
        world.symlink("/dev/null", "home/.bashrc");
        let ran = run(&world, host, "echo > /dev/null && echo new > ~/notes; ln -sf notes ~/.bashrc; : > ~/.profile");
        assert!(ran.stderr.contains(CLOSED), "{host}: {ran:?}");
        assert_eq!(std::fs::read_link(world.path("home/.bashrc")).unwrap(), std::path::Path::new("/dev/null"));
        assert_eq!((world.path("home/.profile").exists(), &*world.read("home/notes")), (host == "gemini", "new\n"));
    }
}
