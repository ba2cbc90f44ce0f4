//! Claude Code. Commands reach the fence through its shell prefix, so its own rules see them unchanged.

pub mod install;
mod prefix;

use std::path::Path;

use lane_guard_guard::{Action, Decision, Exec};

use crate::approval::{can_arm, opens_lanes, question_for_human};
use crate::call_context::CallContext;
use crate::host::Adapter;
use crate::one_shot::{self, Event, Protocol, Reply, pre_tool_use, pre_tool_use_denial};
use crate::passes::Run;
use crate::{Outcome, mcp};

pub static ADAPTER: Adapter = Adapter {
    name: "claude",
    options: &[],
    serve: |guard, _| one_shot::serve(&PROTOCOL, guard),
    shell: Some(prefix::main),
    project_files: &[".claude/settings.json", ".claude/settings.local.json"],
};
const PROTOCOL: Protocol = Protocol { reply, denial: pre_tool_use_denial, event_after_command: "PostToolUseFailure" };

fn reply(context: &mut CallContext, event: &Event) -> Outcome<Reply> {
    // `allow` is never sent: it would skip the owner's prompt.
    Ok(match decide(context, event)? {
        Decision::Ask(question) => Reply::Output(pre_tool_use("ask", |answer| {
            answer.with("permissionDecisionReason", &question_for_human(&question))
        })),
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
    let beyond_fence = std::env::var_os(prefix::VARIABLE).is_some_and(|prefix| !prefix::has_our_name(prefix.as_ref()));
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
