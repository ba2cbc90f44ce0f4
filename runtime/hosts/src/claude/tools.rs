//! Claude Code's tools that write by themselves. Its shell tools are in the parent module.

use lane_guard_guard::{Action, Decision, Target};

use super::definitions::Definition;
use super::skills::{about_hooks, discovered_by, skill, subagent, workflow};
use super::{project, worktrees};
use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::paths::{expand_home, read, resolve_as_text, trim};
use crate::{Outcome, mcp};

const SCHEDULED_TASKS: &str = ".claude/scheduled_tasks.json";

pub fn decide(context: &mut CallContext, parameters: &Parameters) -> Outcome<Decision> {
    Ok(match context.tool {
        "PowerShell" => context.run_beyond_fence(&parameters.text("command")?, ""),
        "Write" | "Edit" | "MultiEdit" => write(context, parameters, "file_path")?,
        "NotebookEdit" => write(context, parameters, "notebook_path")?,
        "Read" => {
            let found = discovered_by(context, &parameters.text_or_empty("file_path")?)?;
            about_hooks(context, Decision::Allow, &found)?
        }
        "Skill" => skill(context, &parameters.text("skill")?)?,
        "Agent" | "Task" => subagent(context, parameters)?,
        "Workflow" => workflow(context, parameters)?,
        "EnterWorktree" if parameters.text_or_empty("path")?.is_empty() => worktrees::add(context)?,
        "ExitWorktree" if parameters.text_or_empty("action")? == "remove" => worktrees::remove(context)?,
        "CronCreate" if parameters.optional("durable")? == Some(true) => {
            context.write_files([scheduled_tasks(context)])
        }
        "CronDelete" => {
            let file = scheduled_tasks(context);
            let is_durable = read(&file)?.contains(&parameters.text("id")?);
            if is_durable { context.write_files([file]) } else { Decision::Allow }
        }
        other if other.starts_with("Artifact") => download(context, parameters)?,
        other => match other.strip_prefix("mcp__") {
            Some(name) => mcp::decide(context, name, parameters)?,
            None => Decision::Allow,
        },
    })
}

fn scheduled_tasks(context: &CallContext) -> String {
    project(context).join(SCHEDULED_TASKS).to_string_lossy().into_owned()
}

fn write(context: &mut CallContext, parameters: &Parameters, name: &str) -> Outcome<Decision> {
    let path = parameters.text(name)?;
    let mut found = discovered_by(context, &path)?;
    // The call that writes a skill can also be the one that loads it.
    if path.ends_with("/SKILL.md") && path.contains("/.claude/skills/") {
        let old = read(&path)?;
        let new = match parameters.optional("content")? {
            Some(content) => content,
            None => old.replace(&parameters.text("old_string")?, &parameters.text("new_string")?),
        };
        let [old, new] = [old, new].map(|text| Definition::new(path.clone().into(), &text));
        match new.question() {
            Some(refusal) if old.question().is_none() && context.would_escape_fence()? => return Err(refusal),
            _ => found.push(new),
        }
    }
    let tool = context.tool;
    let decision = context.edit_files(vec![path], &|| match tool {
        "Write" => parameters.whole("content"),
        "Edit" => parameters.replacement("old_string", "new_string"),
        "MultiEdit" => parameters.only_replacement("edits", "old_string", "new_string"),
        _ => Default::default(),
    });
    about_hooks(context, decision, &found)
}

/// Files land in `out_dir`, or below it by the paths that they were published under.
fn download(context: &mut CallContext, parameters: &Parameters) -> Outcome<Decision> {
    let Some(directory) = parameters.optional::<String>("out_dir")? else { return Ok(Decision::Allow) };
    let directory = resolve_as_text(context.cwd, &expand_home(trim(&directory)));
    let mut names = parameters.optional::<Vec<String>>("paths")?.unwrap_or_default();
    names.extend(parameters.optional::<String>("path")?.into_iter().chain(parameters.optional("collection")?));
    let named = names.iter().map(|name| Target::contents(resolve_as_text(&directory, name.trim_start_matches('/'))));
    let targets: Vec<Target> = named.chain([Target::contents(&directory)]).collect();
    Ok(context.decide(Action::Write(&targets)))
}
