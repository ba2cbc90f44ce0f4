//! Codex CLI.

pub mod install;
mod requirements;
mod trust;

use std::env;
use std::path::PathBuf;

use lane_guard_guard::Exec;
use lane_guard_shell::quote;

use crate::call_context::CallContext;
use crate::host::{Adapter, Calls};
use crate::one_shot::{self, Event, Protocol, Reply, pre_tool_use, pre_tool_use_denial};
use crate::paths::expand_home;
use crate::{Outcome, fenced, mcp, rewrite, start_up};

pub static ADAPTER: Adapter = Adapter {
    name: "codex",
    options: &[start_up::OPTION],
    calls: Calls::OneShot(&PROTOCOL),
    shell: None,
    administers: None,
    project_files: &[".codex/config.toml", ".codex/hooks.json"],
};
const PROTOCOL: Protocol =
    Protocol { tool_name: one_shot::tool_name, reply, denial: pre_tool_use_denial, event_after_command: "PostToolUse" };

fn reply(context: &mut CallContext, event: &Event) -> Outcome<Reply> {
    if !matches!(context.tool, "Bash" | "apply_patch") && !context.tool.starts_with("mcp__") {
        return Ok(Reply::Neutral);
    }
    start_up::close(context, start_up_files());
    let decision = match context.tool {
        "Bash" => return run(context, event),
        "apply_patch" => context.apply_patch("", &event.tool_input.text("command")?)?,
        other => mcp::decide(context, &other["mcp__".len()..], &event.tool_input)?,
    };
    Ok(Reply::without_asking(decision))
}

/// A call can choose its shell, and Codex has that load a snapshot of the user's own first.
fn start_up_files() -> Vec<PathBuf> {
    let home = env::var("CODEX_HOME").ok().filter(|home| !home.is_empty()).unwrap_or_else(|| expand_home("~/.codex"));
    let mut files = start_up::of_login_shells();
    files.push(PathBuf::from(home).join("shell_snapshots"));
    files
}

fn run(context: &mut CallContext, event: &Event) -> Outcome<Reply> {
    let parameters = &event.tool_input;
    let command = parameters.text("command")?;
    if let Some((directory, patch)) = patch_in(&command) {
        return context.apply_patch(directory, patch).map(Reply::without_asking);
    }
    let beyond_fence = event.fields.optional("tool_target_is_remote")? == Some(true);
    let exec = Exec { command: &command, beyond_fence, ..Exec::default() };
    // Codex does not say which shell it will use, and stops applying its rules to a line with an expansion in it.
    // So that shell stays for the fence to see, and must outlast a Ctrl-C that the command survives.
    let inside = |fence: &str| format!("trap : INT QUIT; {fence} {} {}\nexit", fenced::IN_THIS_SHELL, quote(&command));
    // Codex takes a rewrite only with `allow`, which approves nothing there.
    rewrite::rewrite_command(context, event, &ADAPTER, exec, inside, |line| {
        Ok(pre_tool_use("allow", |answer| answer.with("updatedInput", &parameters.with_command(line))))
    })
}

/// The directory and the patch of `[cd DIRECTORY &&] apply_patch <<'END'`, which Codex applies itself and would
/// not recognise inside the fence. It is left unfenced, so nothing that a shell could run may be in it.
fn patch_in(command: &str) -> Option<(&str, &str)> {
    let (head, body) = command.trim_start_matches([' ', '\t', '\n']).split_once('\n')?;
    let (directory, head) = match head.strip_prefix("cd ") {
        Some(rest) => rest.split_once("&&").and_then(|(directory, rest)| Some((literal(directory)?.0, rest)))?,
        None => ("", head),
    };
    let (program, delimiter) = head.split_once("<<")?;
    let (delimiter, is_quoted) = literal(delimiter)?;
    let body = body.trim_end_matches('\n').strip_suffix(delimiter)?.strip_suffix('\n')?;
    let is_inert = is_quoted || !body.contains(['$', '`', '\\']);
    let is_all = !body.split('\n').any(|line| line == delimiter);
    (matches!(program.trim_matches(' '), "apply_patch" | "applypatch") && is_inert && is_all)
        .then_some((directory, body))
}

/// The text of one shell word that needs no expansion, and whether it is quoted.
fn literal(word: &str) -> Option<(&str, bool)> {
    let word = word.trim_matches(' ');
    let quoted = ['\'', '"'].into_iter().find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote));
    let text = quoted.unwrap_or(word);
    let is_literal = |character: char| match quoted {
        Some(_) => !"'\"$`\\".contains(character),
        None => character.is_alphanumeric() || "_-+:,./@".contains(character),
    };
    (!text.is_empty() && !text.starts_with('-') && text.chars().all(is_literal)).then_some((text, quoted.is_some()))
}
