//! The `automations` tool. A job can start a program that no hook or shell sees, and can set another session to work.
//!
//! OpenClaw finds a job's fields under many spellings and at several depths, so they are looked for everywhere.

use lane_guard_guard::{Action, Decision, Exec, Refusal};
use lane_guard_shell::quote;
use lane_guard_state::Session;
use serde_json::{Map, Value};

use super::sessions::{Reference, binds_its_jobs, check_reach};
use super::tools::in_gateway_directory;
use super::{Message, Step};
use crate::Outcome;
use crate::inquiry::Inquiry;
use crate::paths::trim;
use crate::rewrite::fence_words;

type Object = Map<String, Value>;

pub fn decide(inquiry: &mut Inquiry, message: &Message) -> Outcome<Step> {
    let action = trim(&message.params.text("action")?).to_owned();
    if matches!(action.as_str(), "status" | "list" | "get" | "runs" | "remove" | "next_check") {
        return Ok(Decision::Allow.into());
    }
    let read = |name: &String| Ok((name.clone(), message.params.optional(name)?.unwrap_or_default()));
    let mut call = message.params.names().map(read).collect::<Outcome<Object>>()?;
    let references = references(&mut call, &action);
    match &message.targets {
        None if !references.is_empty() => return Ok(Step::LookUp(references)),
        targets => targets.iter().flatten().try_for_each(|target| check_reach(inquiry, target).map(drop))?,
    }

    let directories = texts(&mut call, &["cwd"]);
    let mut commands = fields(&mut call, &["command", "argv"]);
    // Some models fill in every optional field.
    commands.retain(|command| !(command.is_null() || **command == "" || command.as_array().is_some_and(Vec::is_empty)));
    let command = match commands.as_mut_slice() {
        [] => return Ok(Decision::Allow.into()),
        [command] if directories.len() <= 1 => command,
        _ => return Err(Refusal::malformed("it gives more than one command or directory")),
    };
    let workdir = in_gateway_directory(directories.first().map_or("", String::as_str));
    let decision = fence(inquiry, command, &workdir)?;
    Ok(Step::Decided(decision, call.into_iter().collect()))
}

/// Judges a job's command with the grants that the job will have, and puts the fence in front of it.
fn fence(inquiry: &mut Inquiry, command: &mut Value, workdir: &str) -> Outcome<Decision> {
    let nobody = Session::default();
    let session = if binds_its_jobs(inquiry.guard, inquiry.session) { inquiry.session } else { &nobody };
    let mut inquiry = Inquiry { guard: inquiry.guard, session, owner: false, ..*inquiry };
    let decision = match &mut *command {
        Value::String(script) => inquiry.run_beyond_fence(script, workdir),
        Value::Array(words) => {
            let quoted: Option<Vec<_>> = words.iter().map(|word| word.as_str().map(quote)).collect();
            let line = quoted.ok_or_else(|| Refusal::malformed("its command holds more than strings"))?.join(" ");
            let decision = inquiry.decide(Action::Exec(Exec { command: &line, workdir, ..Exec::default() }));
            // What may leave the fence today could be another program by the time that the job runs.
            if matches!(decision, Decision::Fenced | Decision::Unfenced) {
                words.splice(..0, fence_words(inquiry.guard, session, &[])?.into_iter().map(Value::from));
            }
            decision
        }
        _ => return Err(Refusal::malformed("its command cannot be read")),
    };
    // An approval lasts minutes, and a job does not.
    Ok(match decision {
        Decision::Ask(refusal) => Decision::Deny(refusal),
        other => other,
    })
}

fn references(call: &mut Object, action: &str) -> Vec<Reference> {
    let agent = texts(call, &["agentId", "agent_id"]).into_iter().next().unwrap_or_default();
    let session = |key: &str| Reference { key: key.to_owned(), agent: agent.clone(), ..Reference::default() };
    let keys = texts(call, &["sessionKey", "session_key"]);
    let mut references: Vec<Reference> = keys.iter().map(|key| session(key)).collect();
    let targets = texts(call, &["sessionTarget"]);
    let named = targets.iter().filter_map(|target| target.split_once(':'));
    references.extend(named.map(|(_, key)| session(trim(key))));
    // Without a key, an event goes to the caller's own session, unless that is cleared or is another agent's.
    let is_detached = targets.iter().any(|target| !target.eq_ignore_ascii_case("main"));
    let is_cleared = !fields(call, &["sessionKey"]).is_empty();
    if keys.is_empty() && !is_detached && (is_cleared || !agent.is_empty() || action == "update" && !targets.is_empty())
    {
        references.push(session(""));
    }
    if action == "update" {
        references.extend(
            texts(call, &["jobId", "job_id", "id"]).into_iter().map(|job| Reference { job, ..Reference::default() }),
        );
    }
    references
}

/// The values of the fields with these names, at any depth.
fn fields<'a>(object: &'a mut Object, names: &[&str]) -> Vec<&'a mut Value> {
    let (mut found, mut deeper) = (Vec::new(), Vec::new());
    for (name, value) in object {
        if names.contains(&trim(name)) {
            found.push(value);
        } else if let Value::Object(inner) = value {
            deeper.extend(fields(inner, names));
        }
    }
    found.append(&mut deeper);
    found
}

fn texts(object: &mut Object, names: &[&str]) -> Vec<String> {
    let values = fields(object, names);
    values
        .iter()
        .filter_map(|value| value.as_str())
        .map(trim)
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
        .collect()
}
