//! The calls that load skills, commands and subagents, and with them the hooks that those declare.

use std::env;
use std::path::{Path, PathBuf};

use lane_guard_guard::Decision;

use super::definitions::{AGENTS, Definition, Definitions, SKILLS};
use super::{added_directories, project, worktrees};
use crate::Outcome;
use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::paths::{expand_home, read, resolve_as_text};

/// A workflow's script can reach a worktree by these: itself, through another workflow, or by a key that it computes.
const WORKTREE_SIGNS: [&str; 6] = ["isolation", "worktree", "workflow(", "]:", "] =", "\\u00"];

/// A file tool loads the skills of each directory between the project and its file, and keeps them for good.
pub fn discovered_by(context: &CallContext, file: &str) -> Outcome<Vec<Definition>> {
    let project = project(context);
    let is_nested = |directory: &&Path| directory.starts_with(&project) && *directory != project;
    let homes: Vec<_> = Path::new(file).ancestors().skip(1).filter(is_nested).map(|at| at.join(".claude")).collect();
    Ok(Definitions::read(&homes, &["skills"])?.all)
}

/// The user's, and those of the project, of the directories above it, and of those added to it.
fn visible(context: &mut CallContext, kinds: &[&str]) -> Outcome<Definitions> {
    let project = project(context);
    let beyond_project = Path::new(context.cwd).ancestors().filter(|above| !project.starts_with(above));
    let mut homes: Vec<PathBuf> = beyond_project.chain(project.ancestors()).map(|at| at.join(".claude")).collect();
    homes.extend(added_directories::all(context, &project)?.iter().map(|added| added.join(".claude")));
    homes.push(expand_home(&env::var("CLAUDE_CONFIG_DIR").unwrap_or_else(|_| "~/.claude".into())).into());
    Definitions::read(&homes, kinds)
}

pub fn skill(context: &mut CallContext, name: &str) -> Outcome<Decision> {
    visible(context, &SKILLS)?.await_reload();
    let mut used = visible(context, &SKILLS)?.all;
    used.retain(|skill| skill.may_be_named(name));
    let mut agents = match used.iter().any(|skill| skill.mentions("fork") && skill.mentions("agent")) {
        true => visible(context, &AGENTS)?.all,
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

pub fn subagent(context: &mut CallContext, parameters: &Parameters) -> Outcome<Decision> {
    let (name, mut agents) = (parameters.text_or_empty("subagent_type")?, visible(context, &AGENTS)?.all);
    agents.retain(|agent| agent.may_be_named(if name.is_empty() { "general-purpose" } else { &name }));
    start(context, &agents, parameters.text_or_empty("isolation")? == "worktree")
}

/// The script's own calls of `agent()` come to no hook.
pub fn workflow(context: &mut CallContext, parameters: &Parameters) -> Outcome<Decision> {
    let script = match parameters.optional::<String>("scriptPath")? {
        Some(path) => read(&resolve_as_text(context.cwd, &expand_home(&path)))?,
        None => parameters.text_or_empty("script")?,
    };
    let arguments = parameters.all().find(|(name, _)| *name == "args").unwrap_or_default().1;
    // One that is only named may do anything.
    let has = |sign: &str| script.is_empty() || script.contains(sign) || arguments.contains(sign);
    let agents = if has("agentType") { visible(context, &AGENTS)?.all } else { Vec::new() };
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
pub fn about_hooks(context: &mut CallContext, decision: Decision, definitions: &[Definition]) -> Outcome<Decision> {
    let Some(question) = definitions.iter().find_map(Definition::question) else { return Ok(decision) };
    Ok(match decision {
        // A yes to one question must not carry the other through.
        Decision::Ask(refusal) | Decision::Deny(refusal) => Decision::Deny(refusal),
        _ if context.would_escape_fence()? => context.ask(question),
        _ => decision,
    })
}
