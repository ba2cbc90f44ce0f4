//! `lane-guard-shell` as Claude Code's shell prefix.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lane_guard_disk::locations::SHELL_NAME;
use lane_guard_guard::Guard;
use lane_guard_state::Session;

use super::ADAPTER;
use crate::fenced::Fence;
use crate::passes::Ticket;
use crate::wrapper::{bash, redeem, refuse, start_fenced, start_unfenced};
use crate::{Setup, approval};

pub const VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
pub const SESSION_VARIABLE: &str = "CLAUDE_CODE_SESSION_ID";

pub fn has_our_name(prefix: &Path) -> bool {
    prefix.ends_with(SHELL_NAME)
}

pub fn main(setup: &Setup, arguments: &[OsString]) -> u8 {
    let [script] = arguments else { return refuse(format!("{SHELL_NAME} takes one argument, a script")) };
    let session = Session::new(env::var(SESSION_VARIABLE).unwrap_or_default());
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
    let command = script.to_str().and_then(command_in).unwrap_or_default();
    if let Ok(loaded) = Guard::new(&setup.table).load() {
        match redeem(loaded.state_directory(), &session, &command, "") {
            // Only the command leaves: the rest of the script sources files that an agent can write.
            Some(Ticket::Leave { path }) => {
                let mut alone = through(bash(setup), command.as_ref());
                return start_unfenced(alone.envs(path.map(|path| ("PATH", path))).stdin(Stdio::null()));
            }
            Some(Ticket::Arm(arms)) => {
                if let Err(cause) = approval::arm(loaded, &session, arms) {
                    return refuse(format!("the command was approved, but its lane cannot be armed: {cause}"));
                }
            }
            None => {}
        }
    }
    let close = ADAPTER.project_files_around(&env::current_dir().unwrap_or_default());
    start_fenced(
        Fence { table: setup.table.clone(), session: Some(session), close },
        &mut through(claudes_shell(setup), script),
    )
}

/// The shell that Claude Code wrote the script for. It runs inside the fence, so the environment may choose it.
fn claudes_shell(setup: &Setup) -> Command {
    let is_usable = |shell: &PathBuf| (shell.ends_with("bash") || shell.ends_with("zsh")) && shell.exists();
    let chosen = ["CLAUDE_CODE_SHELL", "SHELL"].into_iter().filter_map(env::var_os).map(PathBuf::from).find(is_usable);
    Command::new(chosen.as_ref().unwrap_or(&setup.bash))
}

/// The command in a script that Claude Code hands its prefix: `SET-UP && eval WORD [< /dev/null] && pwd -P >| FILE`.
/// It serves only to find a ticket, so a script of another shape just stays inside the fence.
fn command_in(script: &str) -> Option<String> {
    let mut rest = script.split_once("&& eval ")?.1;
    let mut command = String::new();
    while !rest.starts_with(' ') {
        let (piece, after) = match rest.chars().next()? {
            quote @ ('\'' | '"') => rest[1..].split_once(quote).filter(|(piece, _)| quote == '\'' || *piece == "'")?,
            plain if plain.is_ascii_alphanumeric() || "_-+=:,./@%".contains(plain) => rest.split_at(1),
            _ => return None,
        };
        command.push_str(piece);
        rest = after;
    }
    rest.trim_start_matches(" < /dev/null").starts_with(" && pwd -P ").then_some(command)
}
