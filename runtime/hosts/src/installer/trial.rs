//! For `doctor`: starting the hook and a command as the hosts do.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::json_settings::read_settings;

/// The session that the log shows these calls under.
pub const SESSION: &str = "doctor";

/// The event of a host that runs a command as its hook.
pub(crate) fn tool_event(tool: &str, input: Value) -> Value {
    json!({"session_id": SESSION, "cwd": "/", "tool_name": tool, "tool_input": input})
}

/// What a host gives its hook for standard input.
pub enum Channel {
    Pipe,
    Socket,
}

pub fn send(mut hook: Command, channel: Channel, call: &Value) -> io::Result<Output> {
    let (theirs, ours): (OwnedFd, OwnedFd) = match channel {
        Channel::Pipe => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
        Channel::Socket => UnixStream::pair().map(|(theirs, ours)| (theirs.into(), ours.into()))?,
    };
    // A call is far shorter than the channel's buffer.
    writeln!(std::fs::File::from(ours), "{call}")?;
    hook.stdin(theirs).stdout(Stdio::piped()).stderr(Stdio::piped()).output()
}

/// The command that the hook has put at `pointer` in its answer, which a host heeds only if it is all JSON.
pub(crate) fn rewritten(answer: &Output, pointer: &str) -> anyhow::Result<String> {
    if !answer.status.success() {
        let said = String::from_utf8_lossy(&answer.stderr);
        bail!("{}", said.lines().find_map(|line| line.strip_prefix("lane-guard: ")).unwrap_or(said.trim()));
    }
    let answer: Value = serde_json::from_slice(&answer.stdout).unwrap_or_default();
    let command = answer.pointer(pointer).and_then(Value::as_str);
    Ok(command.context("the host would find no answer from the hook, and run the command as it is")?.to_owned())
}

/// `SHELL -c SCRIPT`, with the variables that a host takes from a `.env` file.
pub(crate) fn in_shell(shell: &Path, script: &str, dotenv: Option<&Path>) -> Command {
    let mut command = Command::new(shell);
    command.args(["-c", script]);
    let text = dotenv.and_then(|file| read_settings(file).ok()).unwrap_or_default().1;
    for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
        let (name, value) = (name.trim().trim_start_matches("export ").trim(), value.trim());
        let quoted = ['"', '\''].iter().find_map(|&quote| Some(value.strip_prefix(quote)?.split_once(quote)?.0));
        if !name.starts_with('#') && std::env::var_os(name).is_none() {
            command.env(name, quoted.unwrap_or_else(|| value.split('#').next().unwrap_or_default().trim()));
        }
    }
    command
}
