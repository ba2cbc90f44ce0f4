//! Claude Code. Commands reach the fence through its shell prefix, so its own rules still see them.

mod added_directories;
mod definitions;
pub mod install;
mod prefix;
mod skills;
mod tools;
mod worktrees;

use std::env;
use std::path::{Path, PathBuf};

use lane_guard_enforce::credentials::{Run, Subject};
use lane_guard_guard::{Action, Decision, Exec};

use crate::call_context::CallContext;
use crate::host::{Adapter, Calls};
use crate::json::Parameters;
use crate::one_shot::{self, Event, Protocol, Reply, pre_tool_use, pre_tool_use_denial};
use crate::{Outcome, question, start_up, tickets};

pub static ADAPTER: Adapter = Adapter {
    name: "claude",
    options: &[],
    calls: Calls::OneShot(&PROTOCOL),
    shell: Some(prefix::main),
    administers: None,
    project_files: &[".claude/settings.json", ".claude/settings.local.json", ".claude/skills/*/.claude-plugin"],
};
const PROTOCOL: Protocol =
    Protocol { tool_name, reply, denial: pre_tool_use_denial, event_after_command: "PostToolUseFailure" };

/// A command that a human has typed counts as the tool `/NAME`.
fn tool_name(fields: &Parameters) -> Outcome<String> {
    Ok(match fields.optional::<String>("command_name")? {
        _ if fields.text_or_empty("hook_event_name")? == added_directories::EVENT => "/add-dir".into(),
        Some(name) => ["/", &name].concat(),
        None => one_shot::tool_name(fields)?,
    })
}

/// Where the session started. It may have moved since.
fn project(context: &CallContext) -> PathBuf {
    env::var_os("CLAUDE_PROJECT_DIR").map_or_else(|| context.cwd.into(), PathBuf::from)
}

fn reply(context: &mut CallContext, event: &Event) -> Outcome<Reply> {
    if event.name == added_directories::EVENT {
        return added_directories::remember(context, &event.fields.text("directory")?).map(|()| Reply::Neutral);
    }
    let (parameters, agent) = (&event.tool_input, event.fields.text_or_empty("agent_id")?);
    // An agent that makes another call has had its answer. A skill starts commands that no hook is asked about.
    let typed = context.tool.strip_prefix('/');
    tickets::withdraw(context, (context.tool != "Skill" && typed.is_none()).then_some(Subject::Agent(&agent)))?;
    if let Some(name) = typed {
        return skills::typed_skill(context, name).map(Reply::without_asking);
    }
    let command = match context.tool {
        "Bash" => Some(parameters.text("command")?),
        "Monitor" => parameters.optional("command")?,
        _ => None,
    };
    let (decision, marked) = match command {
        Some(command) => run(context, &agent, &command)?,
        None => {
            if matches!(context.tool, "Write" | "Edit" | "MultiEdit" | "NotebookEdit")
                || context.tool.starts_with("mcp__")
            {
                start_up::close(context, start_up::of_login_shells());
            }
            (tools::decide(context, parameters)?, None)
        }
    };
    // `allow` is never sent: it would skip the owner's prompt.
    let Decision::Ask(asked) = decision else { return Ok(Reply::without_asking(decision)) };
    Ok(Reply::Output(pre_tool_use("ask", |answer| {
        let answer = answer.with("permissionDecisionReason", &question::for_human(&asked.summary));
        match marked {
            Some(marked) => answer.with("updatedInput", &parameters.with_command(&marked)),
            None => answer,
        }
    })))
}

/// The decision, and for a question the command with the secret of its ticket.
fn run(context: &mut CallContext, agent: &str, command: &str) -> Outcome<(Decision, Option<String>)> {
    // A command that brings a secret has it from a question about another call.
    tickets::withdraw(context, (!command.contains(prefix::SECRET_MARK)).then_some(Subject::Command(command)))?;
    let has_prefix = prefix::is_in_force(context);
    let decision = context.decide(Action::Exec(Exec { command, beyond_fence: !has_prefix, ..Exec::default() }));
    let (decision, permit) = if has_prefix { tickets::permit_for(context.guard, decision)? } else { (decision, None) };
    let Some(permit) = permit else { return Ok((decision, None)) };
    let run = Run { command, directory: Path::new(context.cwd), secret: "" };
    match decision {
        Decision::Ask(_) => {
            let secret = tickets::secret()?;
            tickets::issue(context, Subject::Agent(agent), &Run { secret: &secret, ..run }, &permit)?;
            Ok((decision, Some(format!("{}{secret}\n{command}", prefix::SECRET_MARK))))
        }
        _ => tickets::issue(context, Subject::Command(command), &run, &permit).map(|()| (decision, None)),
    }
}
