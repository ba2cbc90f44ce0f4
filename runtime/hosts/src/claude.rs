//! Claude Code. Commands reach the fence through its shell prefix, so its own rules see them unchanged.

use std::path::Path;

use lane_guard_guard::{Action, Decision, Exec};

use crate::approval::{can_arm, opens_lanes, question_for_human};
use crate::call_context::CallContext;
use crate::one_shot::{Event, Protocol, Reply, pre_tool_use, pre_tool_use_denial};
use crate::passes::Run;
use crate::{Host, Outcome, json, mcp, wrapper};

pub const PROTOCOL: Protocol = Protocol { host: Host::Claude, reply, denial: pre_tool_use_denial };
pub const PREFIX_VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";

fn reply(context: &mut CallContext, event: &Event) -> Outcome<Reply> {
    // `allow` is never sent: it would skip the owner's prompt.
    Ok(match decide(context, event)? {
        Decision::Ask(question) => {
            Reply::Output(pre_tool_use("ask", "permissionDecisionReason", &json::text(&question_for_human(&question))))
        }
        decision => Reply::without_asking(decision),
    })
}

fn decide(context: &mut CallContext, event: &Event) -> Outcome<Decision> {
    let parameters = &event.tool_input;
    let new_worktree = || [".claude/worktrees".to_owned()];
    Ok(match context.tool {
        "Bash" => run(context, &parameters.text("command")?)?,
        "Monitor" => match parameters.optional::<String>("command")? {
            Some(command) => run(context, &command)?,
            None => Decision::Allow,
        },
        "PowerShell" => context.run_beyond_fence(&parameters.text("command")?, ""),
        "Write" | "Edit" | "MultiEdit" => context.write_files([parameters.text("file_path")?]),
        "NotebookEdit" => context.write_files([parameters.text("notebook_path")?]),
        "Agent" if parameters.text_or_empty("isolation")? == "worktree" => context.write_files(new_worktree()),
        "EnterWorktree" if parameters.text_or_empty("path")?.is_empty() => context.write_files(new_worktree()),
        "ExitWorktree" if parameters.text_or_empty("action")? == "remove" => context.write_files([".".to_owned()]),
        other => match other.strip_prefix("mcp__") {
            Some(name) => mcp::decide(context, name, &event.tool_input)?,
            None => Decision::Allow,
        },
    })
}

fn run(context: &mut CallContext, command: &str) -> Outcome<Decision> {
    // A project's settings can put another prefix in place of ours.
    let beyond_fence = std::env::var_os(PREFIX_VARIABLE).is_some_and(|prefix| !wrapper::is_named_by(&prefix));
    let decision = match context.decide(Action::Exec(Exec { command, beyond_fence, ..Exec::default() })) {
        // A yes would be of no use: only root can open the fence.
        Decision::Ask(question) if opens_lanes(&question) && !can_arm(context.guard.load()?) => {
            Decision::Deny(question)
        }
        other => other,
    };
    let run = Run { session: context.session, command, directory: Path::new(context.cwd), call: "" };
    run.settle(context, &decision).map(|()| decision)
}

/// The command in a script that Claude Code hands its prefix: `SET-UP && eval WORD [< /dev/null] && pwd -P >| FILE`.
/// It serves only to find a ticket, so a script of another shape just stays inside the fence.
pub fn command_in(script: &str) -> Option<String> {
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
