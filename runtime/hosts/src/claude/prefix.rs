//! `lane-guard-shell` as Claude Code's shell prefix.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lane_guard_disk::locations::{HOOK_NAME, SHELL_NAME};
use lane_guard_disk::resolve_on_disk;
use lane_guard_enforce::credentials::{Permit, approval};
use lane_guard_enforce::grants::GrantError;
use lane_guard_enforce::judging::{CurrentTable, Loaded};
use lane_guard_guard::{Action, Call, Cause, Target};
use lane_guard_state::{Log, Session};

use super::ADAPTER;
use crate::call_context::CallContext;
use crate::fenced::{self, Fence, GrantHolder};
use crate::wrapper::{bash, redeem, refuse, start_unfenced, warn};
use crate::{Setup, start_up};

pub const VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
pub const SESSION_VARIABLE: &str = "CLAUDE_CODE_SESSION_ID";
/// Starts a comment above a command that a human is asked about, and is followed by the secret of its ticket.
/// The prefix is also given commands that no hook sees, and nothing else tells it which call it has.
pub const SECRET_MARK: &str = "# lane-guard ticket ";

pub fn has_our_name(prefix: &Path) -> bool {
    prefix.ends_with(SHELL_NAME)
}

/// Whether the hook's environment shows that commands start through our wrapper, with the hook's own table.
/// A project's settings can clear the prefix, or put another program of the same name in its place.
pub fn is_in_force(context: &mut CallContext) -> bool {
    let real = |path: &Path| resolve_on_disk(path).ok().map(|found| found.path);
    let prefix = env::var_os(VARIABLE).map(PathBuf::from).filter(|prefix| prefix.is_absolute() && has_our_name(prefix));
    let Some(program) = prefix.and_then(|prefix| real(&prefix)).filter(|program| program.ends_with(HOOK_NAME)) else {
        return false;
    };
    let Ok(Setup { host, table, .. }) = Setup::beside(&program) else { return false };
    let ours = context.guard.table_path();
    let has_our_table = table == ours || real(&table).is_some_and(|table| Some(table) == real(ours));
    host.name() == ADAPTER.name
        && has_our_table
        && (context.guard.binary() == Some(&program) || is_own_file(context, &program))
}

/// The table closes each folder that has been installed with it.
fn is_own_file(context: &mut CallContext, program: &Path) -> bool {
    let CallContext { tool, cwd, session, owner, .. } = *context;
    let action = Action::Write(&[Target::contents(program.to_string_lossy())]);
    let (decision, _) = context.guard.explain(&Call { tool, action, cwd, session, owner });
    decision.refusal().is_some_and(|refusal| refusal.cause == Cause::OwnFile)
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
    let marked = command.strip_prefix(SECRET_MARK).and_then(|rest| rest.split_once('\n'));
    let (secret, command) = marked.unwrap_or(("", &command));
    if let Ok(loaded) = CurrentTable::new(&setup.table).load() {
        match redeem(loaded.state_directory(), &session, command, secret) {
            // Only the command leaves: the rest of the script sources files that an agent can write.
            Some(Permit::Leave { line, path }) => {
                let mut alone = through(bash(setup), line.as_deref().unwrap_or(command).as_ref());
                return start_unfenced(alone.envs(path.map(|path| ("PATH", path))).stdin(Stdio::null()));
            }
            Some(Permit::Arm(arms)) => {
                if let Err(cause) = arm(loaded, &session, arms) {
                    return refuse(format!("the lane that was approved cannot be armed: {cause}"));
                }
            }
            None => {}
        }
    }
    let close = ADAPTER.project_files_around(&env::current_dir().unwrap_or_default());
    // Claude Code starts this program from the user's shell.
    let start_up = start_up::outside_fence(start_up::of_login_shells());
    fenced::run(
        &Fence { start_up, ..Fence::new(setup.table.clone(), GrantHolder::Session(session), close) },
        &mut through(claudes_shell(setup), script),
    )
}

fn arm(loaded: &Loaded, session: &Session, arms: Vec<(String, u64)>) -> Result<(), GrantError> {
    for (lane, seconds) in arms {
        if let Err(cause) = Log::new(loaded.state_directory()).append(approval::arm(loaded, session, lane, seconds)?) {
            warn(&format!("a lane is armed, but that cannot be logged: {cause}"));
        }
    }
    Ok(())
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
