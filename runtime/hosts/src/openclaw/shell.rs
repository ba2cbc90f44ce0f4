//! `lane-guard-shell` as the gateway's `SHELL`.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use lane_guard_enforce::credentials::{Bearer, Permit};
use lane_guard_enforce::judging::{CurrentTable, Loaded};
use lane_guard_state::Session;

use super::exec::{CALL_VARIABLE, TOKEN_VARIABLE};
use crate::fenced::{self, Fence, GrantHolder};
use crate::wrapper::{bash, redeem, start_unfenced, warn};
use crate::{Setup, start_up};

pub fn main(setup: &Setup, arguments: &[OsString]) -> u8 {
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
    let mut fence = Fence::new(setup.table.clone(), GrantHolder::Unknown, Vec::new());
    fence.start_up = start_up::outside_fence(start_up::of_login_shells());
    if let Some(token) = token
        && let Ok(state) = CurrentTable::new(&setup.table).load().map(Loaded::state_directory)
        && let Some(Bearer { session, ancestors, host_files }) = bearer(state, &token)
    {
        let session = Session { key: session, ancestors };
        if let Some((secret, command)) = env::var(CALL_VARIABLE).unwrap_or_default().split_once(' ')
            && let Some(Permit::Leave { line, path }) = redeem(state, &session, command, secret)
        {
            let line = line.as_deref().unwrap_or(command);
            return start_unfenced(shell.args(["-c", "--", line]).envs(path.map(|path| ("PATH", path))));
        }
        (fence.whose, fence.close) = (GrantHolder::Session(session), host_files);
    }
    // OpenClaw's command line would otherwise ask the gateway, which is outside, to change its settings.
    fenced::run(&fence, shell.args(arguments).env("OPENCLAW_CONFIG_READONLY", "1"))
}

fn bearer(state: &Path, token: &str) -> Option<Bearer> {
    Bearer::of(state, token).unwrap_or_else(|cause| {
        warn(&format!("this command's token cannot be read, so every lane is closed to it: {cause}"));
        None
    })
}
