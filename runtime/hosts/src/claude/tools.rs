//! Claude Code's tools that write by themselves, or load what can. Its shell tools are in the parent module.

use std::env;
use std::path::{Path, PathBuf};

use lane_guard_guard::{Action, Decision, Refusal, Target};

use super::definitions::{AGENTS, Definition, Definitions, SKILLS};
use super::{added_directories, worktrees};
use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::paths::{expand_home, resolve_as_text, text_of, trim};
use crate::{Outcome, mcp};

const SCHEDULED_TASKS: &str = ".claude/scheduled_tasks.json";
/// A workflow's script can reach a worktree by these: itself, through another workflow, or by a key that it computes.
const WORKTREE_SIGNS: [&str; 6] = ["isolation", "worktree", "workflow(", "]:", "] =", "\\u00"];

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
        "Agent" | "Task" => {
            let (name, mut agents) = (parameters.text_or_empty("subagent_type")?, in_sight(context, &AGENTS)?.all);
            agents.retain(|agent| agent.may_be_named(if name.is_empty() { "general-purpose" } else { &name }));
            start(context, &agents, parameters.text_or_empty("isolation")? == "worktree")?
        }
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

/// Where the session started. It may have moved since.
fn project(context: &CallContext) -> PathBuf {
    env::var_os("CLAUDE_PROJECT_DIR").map_or_else(|| context.cwd.into(), PathBuf::from)
}

fn scheduled_tasks(context: &CallContext) -> String {
    project(context).join(SCHEDULED_TASKS).to_string_lossy().into_owned()
}

fn read(path: &str) -> Outcome<String> {
    text_of(path.as_ref()).map_err(|cause| Refusal::malformed(format_args!("{path:?} cannot be read: {cause}")))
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

/// A file tool loads the skills of each directory between the project and its file, and keeps them for good.
fn discovered_by(context: &CallContext, file: &str) -> Outcome<Vec<Definition>> {
    let project = project(context);
    let is_nested = |directory: &&Path| directory.starts_with(&project) && *directory != project;
    let homes: Vec<_> = Path::new(file).ancestors().skip(1).filter(is_nested).map(|at| at.join(".claude")).collect();
    Ok(Definitions::read(&homes, &["skills"])?.all)
}

/// The user's, and those of the project, of the directories above it, and of those added to it.
fn in_sight(context: &mut CallContext, kinds: &[&str]) -> Outcome<Definitions> {
    let project = project(context);
    let beyond_project = Path::new(context.cwd).ancestors().filter(|above| !project.starts_with(above));
    let mut homes: Vec<PathBuf> = beyond_project.chain(project.ancestors()).map(|at| at.join(".claude")).collect();
    homes.extend(added_directories::all(context, &project)?.iter().map(|added| added.join(".claude")));
    homes.push(expand_home(&env::var("CLAUDE_CONFIG_DIR").unwrap_or_else(|_| "~/.claude".into())).into());
    Definitions::read(&homes, kinds)
}

fn skill(context: &mut CallContext, name: &str) -> Outcome<Decision> {
    in_sight(context, &SKILLS)?.await_reload();
    let mut used = in_sight(context, &SKILLS)?.all;
    used.retain(|skill| skill.may_be_named(name));
    let mut agents = match used.iter().any(|skill| skill.mentions("fork") && skill.mentions("agent")) {
        true => in_sight(context, &AGENTS)?.all,
        false => Vec::new(),
    };
    agents.append(&mut used);
    start(context, &agents, false)
}

/// `/NAME`, which calls no tool. Claude Code cannot ask there, and the human may not know what an agent has put in it.
pub fn typed_skill(context: &mut CallContext, name: &str) -> Outcome<Decision> {
    let mut decision = skill(context, name)?;
    if let Decision::Ask(question) = &mut decision {
        question.reason += "\nTo be asked instead, have Claude use the skill.";
    }
    Ok(decision)
}

/// The script's own calls of `agent()` come to no hook.
fn workflow(context: &mut CallContext, parameters: &Parameters) -> Outcome<Decision> {
    let script = match parameters.optional::<String>("scriptPath")? {
        Some(path) => read(&resolve_as_text(context.cwd, &expand_home(&path)))?,
        None => parameters.text_or_empty("script")?,
    };
    let arguments = parameters.all().find(|(name, _)| *name == "args").unwrap_or_default().1;
    // One that is only named may do anything.
    let has = |sign: &str| script.is_empty() || script.contains(sign) || arguments.contains(sign);
    let agents = if has("agentType") { in_sight(context, &AGENTS)?.all } else { Vec::new() };
    start(context, &agents, WORKTREE_SIGNS.into_iter().any(has))
}

/// Sets subagents to work.
fn start(context: &mut CallContext, definitions: &[Definition], is_isolated: bool) -> Outcome<Decision> {
    let isolates = |definition: &Definition| definition.mentions("isolation") && definition.mentions("worktree");
    let has_worktree = is_isolated || definitions.iter().any(isolates);
    let decision = if has_worktree { worktrees::add(context)? } else { Decision::Allow };
    about_hooks(context, decision, definitions)
}

/// The decision on a call that also loads these definitions.
fn about_hooks(context: &mut CallContext, decision: Decision, definitions: &[Definition]) -> Outcome<Decision> {
    let Some(question) = definitions.iter().find_map(Definition::question) else { return Ok(decision) };
    Ok(match decision {
        // A yes to one question must not carry the other through.
        Decision::Ask(refusal) | Decision::Deny(refusal) => Decision::Deny(refusal),
        _ if context.would_escape_fence()? => context.ask(question),
        _ => decision,
    })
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
