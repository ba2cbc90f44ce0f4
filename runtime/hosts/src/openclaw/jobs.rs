//! The `automations` tool. A job can start a program that no hook or shell sees, and can set another session to work.
//!
//! OpenClaw finds a job's fields under many spellings and at several depths, so they are looked for everywhere.

use lane_guard_guard::{Action, Decision, Exec, Refusal};
use lane_guard_shell::quote;
use lane_guard_state::Session;
use serde_json::value::RawValue;

use super::sessions::{Reference, binds_its_jobs, check_new_session, check_no_wider_grants};
use super::tools::in_gateway_directory;
use super::{Changes, Message, Step};
use crate::call_context::CallContext;
use crate::json::{Json, Parameters};
use crate::paths::trim;
use crate::rewrite::fence_words;
use crate::{Outcome, json};

/// One more than the deepest that OpenClaw looks: `job.data.schedule.command`.
const MAX_DEPTH: usize = 5;

/// Every field of a call, at any depth: its name, and its value as JSON.
struct Fields<'a>(Vec<(String, &'a str)>);

impl<'a> Fields<'a> {
    fn add(&mut self, object: &Parameters<'a>, depth: usize) -> Outcome<()> {
        for (name, value) in object.all() {
            self.0.push((trim(name).to_owned(), value));
            if value.starts_with('{') && depth < MAX_DEPTH {
                self.add(&json::object(value.as_bytes(), "its job")?, depth + 1)?;
            }
        }
        Ok(())
    }

    fn values(&self, names: &[&str]) -> Vec<&'a str> {
        self.0.iter().filter(|(name, _)| names.contains(&name.as_str())).map(|(_, value)| *value).collect()
    }

    fn texts(&self, names: &[&str]) -> Vec<String> {
        let texts = self.values(names).into_iter().filter_map(|value| serde_json::from_str::<String>(value).ok());
        texts.map(|text| trim(&text).to_owned()).filter(|text| !text.is_empty()).collect()
    }
}

pub fn decide(context: &mut CallContext, message: &Message) -> Outcome<Step> {
    let action = trim(&message.params.text("action")?).to_owned();
    if matches!(action.as_str(), "status" | "list" | "get" | "runs" | "remove" | "next_check") {
        return Ok(Decision::Allow.into());
    }
    let mut fields = Fields(Vec::new());
    fields.add(&message.params, 1)?;
    // With the operator's rights this hands the job to the default agent, whose grants may be wider.
    if action == "update" && fields.values(&["agentId", "agent_id"]).contains(&"null") {
        return Err(Refusal::malformed("it clears the job's `agentId`: name the agent, or leave that out"));
    }
    let references = references(&fields, &action);
    match &message.targets {
        None if !references.is_empty() => return Ok(Step::LookUp(references)),
        targets => targets.iter().flatten().try_for_each(|target| check_no_wider_grants(context, target).map(drop))?,
    }
    fields.texts(&["agentId", "agent_id"]).iter().try_for_each(|agent| check_new_session(context, agent, true))?;

    let (mut commands, directories) = (fields.values(&["command", "argv"]), fields.texts(&["cwd"]));
    // Some models fill in every optional field.
    commands.retain(|command| !matches!(*command, "null" | "[]" | "\"\""));
    let command = match commands[..] {
        [] => return Ok(Decision::Allow.into()),
        [command] if directories.len() <= 1 => command,
        _ => return Err(Refusal::malformed("it gives more than one command or directory")),
    };
    let workdir = in_gateway_directory(directories.first().map_or("", String::as_str));
    Ok(match judge(context, command, &workdir)? {
        // An approval lasts minutes, and a job does not.
        (Decision::Ask(refusal), _) => Decision::Deny(refusal).into(),
        (decision, None) => decision.into(),
        (decision, Some(fenced)) => Step::Decided(decision, replacing(&message.params, command, fenced.get())?),
    })
}

/// Judges a job's command with the grants that the job will have. Gives it with the fence in front, as JSON.
fn judge(context: &mut CallContext, command: &str, workdir: &str) -> Outcome<(Decision, Option<Json>)> {
    let nobody = Session::default();
    let session = if binds_its_jobs(context.guard, context.session) { context.session } else { &nobody };
    let mut context = CallContext { guard: context.guard, session, owner: false, ..*context };
    if let Ok(script) = serde_json::from_str::<String>(command) {
        return Ok((context.run_beyond_fence(&script, workdir), None));
    }
    let words: Vec<String> =
        serde_json::from_str(command).map_err(|_| Refusal::malformed("its command cannot be read"))?;
    let line = words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
    let decision = context.decide(Action::Exec(Exec { command: &line, workdir, ..Exec::default() }));
    // What may leave the fence today could be another program by the time that the job runs.
    if !matches!(decision, Decision::Fenced | Decision::Unfenced(_)) {
        return Ok((decision, None));
    }
    let fenced = fence_words(context.guard, session)?.into_iter().chain(["--".into()]);
    let fenced = fenced.chain(words.iter().map(Into::into));
    Ok((decision, Some(json::of(&fenced.collect::<Vec<_>>()))))
}

/// The change to the parameter whose JSON `old` is a slice of.
fn replacing(parameters: &Parameters, old: &str, new: &str) -> Outcome<Changes> {
    let start_in = |whole: &str| old.as_ptr().addr().checked_sub(whole.as_ptr().addr()).filter(|&at| at < whole.len());
    let changed = parameters.all().find_map(|(name, whole)| {
        let start = start_in(whole)?;
        let value = [&whole[..start], new, &whole[start + old.len()..]].concat();
        Some(Changes::default().with(name, serde_json::from_str::<&RawValue>(&value).ok()?))
    });
    changed.ok_or_else(|| Refusal::malformed("its command cannot be put inside the fence"))
}

fn references(fields: &Fields, action: &str) -> Vec<Reference> {
    let agent = fields.texts(&["agentId", "agent_id"]).pop().unwrap_or_default();
    let session = |key: &str| Reference { key: key.to_owned(), agent: agent.clone(), ..Reference::default() };
    let (keys, targets) = (fields.texts(&["sessionKey", "session_key"]), fields.texts(&["sessionTarget"]));
    let named = targets.iter().filter_map(|target| Some(trim(target.split_once(':')?.1)));
    let mut references: Vec<Reference> = keys.iter().map(String::as_str).chain(named).map(session).collect();
    // Without a key, an event goes to the caller's own session, unless that is cleared or is another agent's.
    let is_detached = !targets.is_empty() && targets.iter().all(|target| !target.eq_ignore_ascii_case("main"));
    let is_cleared = !fields.values(&["sessionKey"]).is_empty();
    let is_moved = action == "update" && !targets.is_empty();
    if keys.is_empty() && !is_detached && (is_cleared || is_moved || !agent.is_empty()) {
        references.push(session(""));
    }
    if action == "update" {
        let jobs = fields.texts(&["jobId", "job_id", "id"]).into_iter();
        references.extend(jobs.map(|job| Reference { job, ..Reference::default() }));
    }
    references
}
