//! `lane-guard-shell`: the shell of OpenClaw and the shell prefix of Claude Code. It never sees the hook's answer,
//! so it fences everything for which the hook has left no ticket.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lane_guard_fence::exec;
use lane_guard_guard::{Guard, Loaded};
use lane_guard_state::Session;

use crate::fenced::{CANNOT_RUN, Fence, NotStarted};
use crate::openclaw::{CALL_VARIABLE, TOKEN_VARIABLE};
use crate::passes::{Bearer, Run, Ticket};
use crate::{Host, Setup, approval, claude};

pub const NAME: &str = "lane-guard-shell";

pub fn is_named_by(program: &OsStr) -> bool {
    program.as_bytes().ends_with(NAME.as_bytes())
}

fn not_started(message: String) -> NotStarted {
    NotStarted { status: CANNOT_RUN, message }
}

pub fn main(arguments: Vec<OsString>) -> u8 {
    let failure = match env::current_exe().and_then(|program| Setup::beside(&program)) {
        Err(cause) => not_started(format!("the command was not run, because {cause}; run `lane-guard install` again")),
        Ok(setup) if setup.host == Host::Openclaw => openclaw_shell(&setup, &arguments),
        Ok(setup) => claude_prefix(&setup, &arguments),
    };
    failure.report()
}

fn redeem(state: &Path, session: &Session, command: &str, call: &str) -> Option<Ticket> {
    Run { session, command, directory: Path::new("."), call }.redeem(state)
}

fn bash(setup: &Setup) -> Command {
    let mut command = Command::new(&setup.bash);
    command.args(["--noprofile", "--norc"]);
    command
}

fn start_unfenced(command: &mut Command) -> NotStarted {
    let cause = exec(command);
    not_started(format!("cannot run {}: {cause}", command.get_program().display()))
}

fn openclaw_shell(setup: &Setup, arguments: &[OsString]) -> NotStarted {
    let token = env::var(TOKEN_VARIABLE).ok();
    // What the command starts through `$SHELL` is inside already, and has no token.
    let prepared = |mut command: Command| {
        command.env("SHELL", &setup.bash).env_remove(TOKEN_VARIABLE).env_remove(CALL_VARIABLE);
        command
    };
    let is_for_an_agent = token.is_some()
        || arguments.first().is_some_and(|first| first == "-c")
        || env::var_os("OPENCLAW_SHELL").is_some_and(|purpose| purpose == "exec");
    if !is_for_an_agent {
        // The operator's terminal.
        return start_unfenced(prepared(Command::new(&setup.bash)).args(arguments));
    }
    let mut shell = prepared(bash(setup));
    let mut fence = Fence { table: setup.table.clone(), session: None, close: Vec::new() };
    if let Some(token) = token
        && let Ok(state) = Guard::new(&setup.table).load().map(Loaded::state_directory)
        && let Some(Bearer { session, ancestors, host_files }) = Bearer::of(state, &token)
    {
        let session = Session { key: session, ancestors };
        if let Some((call, command)) = env::var(CALL_VARIABLE).unwrap_or_default().split_once(' ')
            && let Some(Ticket::Leave { path }) = redeem(state, &session, command, call)
        {
            return start_unfenced(shell.args(["-c", "--", command]).envs(path.map(|path| ("PATH", path))));
        }
        (fence.session, fence.close) = (Some(session), host_files);
    }
    // OpenClaw's command line would otherwise ask the gateway, which is outside, to change its settings.
    fence.run(shell.args(arguments).env("OPENCLAW_CONFIG_READONLY", "1"))
}

fn claude_prefix(setup: &Setup, arguments: &[OsString]) -> NotStarted {
    let [script] = arguments else { return not_started(format!("{NAME} takes one argument, a script")) };
    let session = Session::new(env::var("CLAUDE_CODE_SESSION_ID").unwrap_or_default());
    let through = |mut shell: Command, script: &OsStr| match &setup.prefix {
        Some(prefix) => {
            let mut owners = Command::new(prefix);
            owners.arg(script);
            owners
        }
        None => {
            shell.args(["-c", "--"]).arg(script);
            shell
        }
    };
    let command = script.to_str().and_then(claude::command_in).unwrap_or_default();
    if let Ok(loaded) = Guard::new(&setup.table).load() {
        match redeem(loaded.state_directory(), &session, &command, "") {
            // Only the command leaves: the rest of the script sources files that an agent can write.
            Some(Ticket::Leave { path }) => {
                let mut alone = through(bash(setup), command.as_ref());
                return start_unfenced(alone.envs(path.map(|path| ("PATH", path))).stdin(Stdio::null()));
            }
            Some(Ticket::Arm(arms)) => {
                if let Err(cause) = approval::arm(loaded, &session, arms) {
                    return not_started(format!("the command was approved, but its lane cannot be armed: {cause}"));
                }
            }
            None => {}
        }
    }
    let close = Host::Claude.project_files_around(&env::current_dir().unwrap_or_default());
    Fence { table: setup.table.clone(), session: Some(session), close }.run(&mut through(claudes_shell(setup), script))
}

/// The shell that Claude Code wrote the script for. It runs inside the fence, so the environment may choose it.
fn claudes_shell(setup: &Setup) -> Command {
    let is_usable = |shell: &PathBuf| (shell.ends_with("bash") || shell.ends_with("zsh")) && shell.exists();
    let chosen = ["CLAUDE_CODE_SHELL", "SHELL"].into_iter().filter_map(env::var_os).map(PathBuf::from).find(is_usable);
    Command::new(chosen.as_ref().unwrap_or(&setup.bash))
}
