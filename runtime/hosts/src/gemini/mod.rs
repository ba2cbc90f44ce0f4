//! Gemini CLI. It is never asked to ask: without a terminal it would hang, and the event does not say which it has.

pub mod install;

use std::path::Path;

use lane_guard_guard::{Decision, Exec, Refusal};
use lane_guard_shell::{is_complete_syntax, quote};

use crate::call_context::CallContext;
use crate::host::{Adapter, Calls};
use crate::json::Parameters;
use crate::one_shot::{self, Event, Protocol, Reply, answer_to};
use crate::paths::{percent_decode, resolve_as_text};
use crate::{Outcome, json, mcp, rewrite, start_up};

pub static ADAPTER: Adapter = Adapter {
    name: "gemini",
    options: &[start_up::OPTION],
    calls: Calls::OneShot(&PROTOCOL),
    shell: None,
    administers: None,
    project_files: &[".gemini/settings.json", ".gemini/.env"],
};
const EVENT: &str = "BeforeTool";
const PROTOCOL: Protocol =
    Protocol { tool_name: one_shot::tool_name, reply, denial: json::plain_denial, event_after_command: "AfterTool" };
/// Gemini learns the ids of background jobs from such a trap in its own shell, which the fence replaces.
const REPORT_JOBS: &str = r#"_bgpids_file=${1:-/dev/null}; shift; trap 'jobs -p > "$_bgpids_file"' EXIT; "#;

fn reply(context: &mut CallContext, event: &Event) -> Outcome<Reply> {
    let mcp_names = event.fields.optional::<Parameters>("mcp_context")?;
    if mcp_names.is_none() && !matches!(context.tool, "run_shell_command" | "write_file" | "replace") {
        return Ok(Reply::Neutral);
    }
    start_up::close(context, start_up::of_bash());
    let decision = match mcp_names {
        Some(names) => {
            let name = format!("{}__{}", names.text("server_name")?, names.text("tool_name")?);
            mcp::decide(context, &name, &event.tool_input)?
        }
        None if context.tool == "run_shell_command" => return run(context, event),
        None => write(context, &event.tool_input)?,
    };
    Ok(Reply::without_asking(decision))
}

fn run(context: &mut CallContext, event: &Event) -> Outcome<Reply> {
    let parameters = &event.tool_input;
    let command = parameters.text("command")?;
    let workdir = resolve_as_text(context.cwd, &parameters.text_or_empty("dir_path")?);
    let exec = Exec { command: &command, workdir: &workdir, ..Exec::default() };
    let inside = |fence: &str| {
        let script = [REPORT_JOBS, &command].concat();
        format!(r#"exec {fence} -- bash -c {} bash "$_bgpids_file" || exit 126"#, quote(&script))
    };
    rewrite::rewrite_command(context, event, &ADAPTER, exec, inside, |line| {
        // Gemini pastes the line into `( … )`, so what follows a stray `)` would run outside the fence.
        if !is_complete_syntax(&command) {
            return Err(Refusal::malformed("the command is not complete shell syntax"));
        }
        Ok(answer_to(EVENT, |answer| answer.with("tool_input", &parameters.with_command(line))))
    })
}

/// Gemini repairs a path after the hook has seen it, so each path that it may become is judged.
fn write(context: &mut CallContext, parameters: &Parameters) -> Outcome<Decision> {
    let (path, tool) = (parameters.text("file_path")?, context.tool);
    if path.is_empty() {
        return Err(Refusal::malformed("its `file_path` is empty"));
    }
    let path = path.replace('\0', "");
    let whole = resolve_as_text(context.cwd, &path);
    let without_at = path.strip_prefix('@').into_iter().flat_map(|rest| [rest, rest.trim_start_matches(['/', '\\'])]);
    let spellings = [path.as_str()].into_iter().chain(without_at).map(|path| resolve_as_text(context.cwd, path));
    let readings: Vec<String> = spellings
        .flat_map(|path| [percent_decode(&path).map(|decoded| resolve_as_text("/", &decoded)), Some(path)])
        .flatten()
        .collect();
    let decision = context.edit_files(readings, &|| match tool {
        "replace" => parameters.replacement("old_string", "new_string"),
        _ => parameters.whole("content"),
    });
    let is_searched_for = context.tool == "replace" && !path.starts_with('/') && !Path::new(&whole).exists();
    if is_searched_for && decision.refusal().is_none() {
        let problem = "no file has that relative path, so Gemini would edit any file of that name";
        return Err(Refusal::malformed(format_args!("{problem}: give the whole path")));
    }
    Ok(decision)
}
