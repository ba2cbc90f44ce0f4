//! Which of OpenClaw's tools can write or run, and how each is judged.

use lane_guard_guard::{Action, Cause, Decision, Refusal};
use lane_guard_shell::quote;

use super::typing::TypedLines;
use super::{Message, Step, exec, files, jobs, lobster, sessions};
use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::paths::{expand_home, resolve_as_text, trim};
use crate::repository::Repository;
use crate::{Outcome, mcp};

pub fn decide(context: &mut CallContext, message: &Message, typed: &mut TypedLines) -> Outcome<Step> {
    let parameters = &message.params;
    match context.tool {
        // This is JavaScript, and each tool that it calls comes here by itself.
        "exec" if message.kind.as_deref() == Some("code_mode_exec") => Ok(Decision::Allow.into()),
        "exec" | "bash" => exec::decide(context, message, parameters),
        "write" | "edit" | "multi_edit" => files::write(context, message, parameters, "path"),
        "notebook_edit" => files::write(context, message, parameters, "notebook_path"),
        "apply_patch" | "patch" => files::patch(context, message, parameters).map(Step::from),
        "process" | "terminal" => typed.decide(context, message, parameters).map(Step::from),
        "automations" | "cron" => jobs::decide(context, message),
        "lobster" => lobster::decide(context, parameters),
        "sessions_send" => sessions::send(context, message, parameters),
        "sessions_spawn" => spawn(context, parameters).map(Step::from),
        "github_publish" => write_repository(context, context.cwd).map(Step::from),
        "file_write" => Ok(context.write_files([parameters.text("path")?]).into()),
        "nodes" => match word(parameters, "outPath", "out_path")?.as_str() {
            "" => Ok(Decision::Allow.into()),
            path => Ok(context.write_files([in_gateway_directory(path)]).into()),
        },
        "plugins" => manage_plugins(parameters).map(Step::from),
        "gateway" => match trim(&parameters.text("action")?) {
            "config.get" | "config.schema.lookup" | "update.run" | "restart" => Ok(Decision::Allow.into()),
            _ => Err(changes_settings()),
        },
        // It hands the request to another model, which can make any change.
        "openclaw" => Err(changes_settings()),
        "" => Err(Refusal::malformed("it names no tool")),
        name if name.contains("__") => {
            mcp::decide(context, name.trim_start_matches("mcp__"), parameters).map(Step::from)
        }
        _ => Ok(Decision::Allow.into()),
    }
}

/// A parameter as OpenClaw's own tools read it: trimmed, and under either spelling.
pub fn word(parameters: &Parameters, name: &str, snake_case: &str) -> Outcome<String> {
    let text = parameters.optional::<String>(name)?.map_or_else(|| parameters.text_or_empty(snake_case), Ok)?;
    Ok(trim(&text).to_owned())
}

/// For what the gateway resolves from its own directory, which is ours too, and not from the agent's.
pub fn in_gateway_directory(path: &str) -> String {
    resolve_as_text(&std::env::current_dir().unwrap_or_default().to_string_lossy(), path)
}

fn changes_settings() -> Box<Refusal> {
    let summary = "this call could change the gateway's settings or plugins, and so unload lane-guard.".to_owned();
    Refusal::new(Cause::Administers, summary, "An agent may not do that: ask the owner to make the change.")
}

fn manage_plugins(parameters: &Parameters) -> Outcome<Decision> {
    let is_another = || Outcome::Ok(!word(parameters, "pluginId", "plugin_id")?.to_lowercase().contains("lane-guard"));
    match trim(&parameters.text("action")?) {
        "list" | "inspect" | "search" => Ok(Decision::Allow),
        "enable" | "disable" | "uninstall" | "reload" if is_another()? => Ok(Decision::Allow),
        // A new plugin runs inside the gateway, where nothing contains it.
        _ => Err(changes_settings()),
    }
}

fn spawn(context: &mut CallContext, parameters: &Parameters) -> Outcome<Decision> {
    let directory = resolve_as_text(context.cwd, &expand_home(trim(&parameters.text_or_empty("cwd")?)));
    if trim(&parameters.text_or_empty("runtime")?).eq_ignore_ascii_case("acp") {
        // An outside agent, whose tools never come here: to us, an unknown program with no fence.
        let command = format!("acp-agent {}", quote(&parameters.text_or_empty("task")?));
        return Ok(context.run_beyond_fence(&command, &directory));
    }
    sessions::check_new_session(context, &word(parameters, "agentId", "agent_id")?, false)?;
    if parameters.optional("worktree")? != Some(true) {
        return Ok(Decision::Allow);
    }
    write_repository(context, &directory)
}

fn write_repository(context: &mut CallContext, directory: &str) -> Outcome<Decision> {
    Ok(context.decide(Action::Write(&Repository::around(directory)?.records())))
}
