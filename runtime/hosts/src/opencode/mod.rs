//! OpenCode. It has no command hooks, so our plugin starts the hook for each call, and makes our wrapper its shell.

pub mod install;
mod own_files;
mod shell;

use std::path::Path;

use lane_guard_enforce::credentials::{Run, Subject};
use lane_guard_guard::{Action, Decision, Exec};

use crate::call_context::CallContext;
use crate::host::{Adapter, Calls};
use crate::one_shot::{self, Event, Protocol, Reply};
use crate::paths::resolve_as_text;
use crate::{Outcome, json, mcp, start_up, tickets};

pub static ADAPTER: Adapter = Adapter {
    name: "opencode",
    options: &[],
    calls: Calls::OneShot(&PROTOCOL),
    shell: Some(shell::main),
    administers: None,
    project_files: &[
        "opencode.json",
        "opencode.jsonc",
        "tui.json",
        "tui.jsonc",
        ".opencode/node_modules",
        ".opencode/package.json",
        ".opencode/tui.json",
        ".opencode/tui.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
        ".opencode/plugin",
        ".opencode/plugins",
        ".opencode/tool",
        ".opencode/tools",
    ],
};
const PROTOCOL: Protocol = Protocol {
    tool_name: one_shot::tool_name,
    reply,
    denial: json::plain_denial,
    event_after_command: "tool.execute.after",
};

fn reply(context: &mut CallContext, event: &Event) -> Outcome<Reply> {
    context.guard.set_host_files(&own_files::list())?;
    // Its terminal is a login shell, and a line that leaves the fence reads `BASH_ENV`.
    start_up::close(context, start_up::of_login_shells());
    let parameters = &event.tool_input;
    let decision = match context.tool {
        "bash" => return run(context, event),
        "write" | "edit" => {
            // Only a relative path has its `..` removed as text.
            let path = parameters.text("filePath")?;
            let path = if path.starts_with('/') { path } else { resolve_as_text(context.cwd, &path) };
            let is_whole = context.tool == "write";
            context.edit_files(vec![path], &|| match is_whole {
                true => parameters.whole("content"),
                false => parameters.replacement("oldString", "newString"),
            })
        }
        "apply_patch" => context.apply_patch("", &parameters.text("patchText")?)?,
        other => {
            let servers: Vec<String> = event.fields.optional("mcp_servers")?.unwrap_or_default();
            let mut decision = Decision::Allow;
            // One `_` joins the names of a server and its tool, and may be in either.
            for (server, tool) in other.match_indices('_').map(|(at, _)| (&other[..at], &other[at + 1..])) {
                if decision == Decision::Allow && servers.iter().any(|known| mcp::plain(known) == mcp::plain(server)) {
                    decision = mcp::decide(context, &[server, "__", tool].concat(), parameters)?;
                }
            }
            decision
        }
    };
    Ok(Reply::without_asking(decision))
}

/// For a line that may leave the fence, the answer has the secret of its ticket.
fn run(context: &mut CallContext, event: &Event) -> Outcome<Reply> {
    let command = event.tool_input.text("command")?;
    let workdir = resolve_as_text(context.cwd, &event.tool_input.text_or_empty("workdir")?);
    let decision = context.decide(Action::Exec(Exec { command: &command, workdir: &workdir, ..Exec::default() }));
    if matches!(decision, Decision::Unfenced(_)) {
        let Some(permit) = tickets::permit_for(context.guard, decision)?.1 else { return Ok(Reply::Neutral) };
        let secret = tickets::secret()?;
        let run = Run { command: &command, directory: Path::new(&workdir), secret: &secret };
        tickets::issue(context, Subject::Command(&command), &run, &permit)?;
        return Ok(Reply::Output(json::of(&json::Object::default().with("secret", &secret))));
    }
    Ok(Reply::without_asking(decision))
}
