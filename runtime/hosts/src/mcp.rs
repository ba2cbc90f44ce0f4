//! MCP tools whose path parameters the policy declares.

use lane_guard_guard::{Action, Decision, Refusal, Target};

use crate::Outcome;
use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::paths::{expand_home, resolve_as_text, trim};

/// `name` is the server's and the tool's, joined by `__`.
pub fn decide(context: &mut CallContext, name: &str, parameters: &Parameters) -> Outcome<Decision> {
    let mut rules = context.guard.load()?.table.tools()?;
    let name = plain(name);
    rules.retain(|rule| match rule.name.split_once('/') {
        Some((server, tool)) => name == plain(&format!("{server}__{tool}")),
        None => name.ends_with(&plain(&format!("__{}", rule.name))),
    });
    if rules.is_empty() {
        return Ok(Decision::Allow);
    }
    let mut targets = Vec::new();
    for declared in rules.iter().flat_map(|rule| &rule.parameters) {
        let Some(kind) = declared.role.touch() else { continue };
        let paths: Vec<String> = match parameters.optional(&declared.name) {
            Ok(one) => Option::into_iter(one).collect(),
            Err(_) => parameters.optional(&declared.name)?.unwrap_or_default(),
        };
        for path in paths {
            targets.extend(readings(&path, &declared.name)?.map(|path| Target::new(path, kind)));
        }
    }
    targets.dedup();
    Ok(context.decide(Action::Write(&targets)))
}

/// Hosts change the case and the punctuation of names, each in its own way.
pub fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

/// The path as the kernel would take it, and as the common filesystem server tidies it.
fn readings(path: &str, parameter: &str) -> Outcome<[String; 2]> {
    let path = expand_home(path);
    if !path.starts_with('/') {
        let problem = "is not an absolute path, and only the server knows what it is relative to";
        return Err(Refusal::malformed(format_args!("its `{parameter}` {problem}: give the whole path")));
    }
    let tidied = resolve_as_text("/", trim(&path).trim_end_matches(['"', '\'']));
    Ok([path, tidied])
}
