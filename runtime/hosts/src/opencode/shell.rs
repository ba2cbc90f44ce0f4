//! `lane-guard-shell` as OpenCode's shell. The command is not changed, so its permission rules still see it.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use lane_guard_enforce::credentials::Permit;
use lane_guard_enforce::judging::{CurrentTable, Loaded};
use lane_guard_state::Session;

use crate::fenced::{self, Fence, GrantHolder};
use crate::wrapper::{self, bash, redeem, start_unfenced};
use crate::{Setup, start_up};

/// The session and its ancestors, between spaces. A call cannot set a variable, and what a command sets reaches only
/// a fence inside its own.
pub const SESSIONS: &str = "LANE_GUARD_SESSIONS";
const SECRET: &str = "LANE_GUARD_SECRET";
/// The `shell` of the user's settings.
const OWN_SHELL: &str = "LANE_GUARD_OWN_SHELL";
/// With this a command could have OpenCode's server start a program outside the fence.
const SERVER_PASSWORD: &str = "OPENCODE_SERVER_PASSWORD";

pub fn main(setup: &Setup, arguments: &[OsString]) -> u8 {
    let prepared = |mut command: Command| {
        command.env_remove(SESSIONS).env_remove(SECRET).env_remove(OWN_SHELL).env_remove(SERVER_PASSWORD);
        command
    };
    let shells = [OWN_SHELL, "SHELL"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let mut shells = shells.filter(|shell| !shell.as_os_str().is_empty() && !wrapper::is_called_as(shell.as_ref()));
    if arguments.iter().all(|argument| argument == "-l") {
        // The user's terminal.
        return start_unfenced(Command::new(shells.next().as_ref().unwrap_or(&setup.bash)).args(arguments));
    }
    let keys = env::var(SESSIONS).unwrap_or_default();
    let mut keys = keys.split(' ').map(str::to_owned);
    let session = Session { key: keys.next().unwrap_or_default(), ancestors: keys.collect() };
    let secret = env::var(SECRET).unwrap_or_default();
    if !secret.is_empty()
        && let Some(command) = arguments.last().and_then(|command| command.to_str())
        && let Ok(state) = CurrentTable::new(&setup.table).load().map(Loaded::state_directory)
        && let Some(Permit::Leave { line: Some(line), path }) = redeem(state, &session, command, &secret)
    {
        return start_unfenced(prepared(bash(setup)).args(["-c", "--", &line]).envs(path.map(|path| ("PATH", path))));
    }
    // OpenCode gives agents neither of these.
    let shell = shells.find(|shell| !shell.ends_with("fish") && !shell.ends_with("nu"));
    let mut close = super::ADAPTER.project_files_around(&env::current_dir().unwrap_or_default());
    close.extend(super::own_files::list());
    let start_up = start_up::outside_fence(start_up::of_login_shells());
    let fence = Fence { start_up, ..Fence::new(setup.table.clone(), GrantHolder::Session(session), close) };
    fenced::run(&fence, prepared(Command::new(shell.as_ref().unwrap_or(&setup.bash))).args(arguments))
}
