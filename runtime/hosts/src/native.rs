//! The hook's own protocol: one JSON call a line, one JSON answer a line.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lane_guard_guard::{Action, Call, Cause, Decision, Exec, Guard, Refusal, Target};
use lane_guard_shell::quote;
use lane_guard_state::Session;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::lines::TooLong;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    tool: Cow<'a, str>,
    /// Read only once the tool is known to be guarded.
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    cwd: Option<String>,
    session: Option<String>,
    ancestors: Option<Vec<String>>,
    owner: Option<bool>,
}

#[derive(Deserialize)]
struct ExecParameters {
    command: String,
    workdir: Option<String>,
    env: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct WriteParameters {
    path: String,
}

#[derive(Deserialize)]
struct PatchParameters {
    input: String,
}

#[derive(Serialize)]
struct Answer<'a> {
    decision: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    lane: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
}

/// Appends the answer to one line of input.
pub fn answer(guard: &mut Guard, line: Result<&[u8], TooLong>, reply: &mut Vec<u8>) {
    let request = line.map_err(Refusal::malformed).and_then(|line| object::<Request>(line, "it"));
    let (decision, command) = match request {
        Ok(mut request) => {
            let key = request.session.take().unwrap_or_default();
            let session = Session { key, ancestors: request.ancestors.take().unwrap_or_default() };
            let decided = decide(guard, &request, &session);
            decided.unwrap_or_else(|refusal| (guard.deny(&request.tool, &session, refusal), None))
        }
        Err(refusal) => (guard.deny("", &Session::default(), refusal), None),
    };
    let refusal = decision.refusal();
    let answer = Answer {
        decision: match decision {
            Decision::Allow | Decision::Fenced | Decision::Unfenced => "allow",
            Decision::Ask(_) => "ask",
            Decision::Deny(_) => "deny",
        },
        lane: refusal.and_then(|refusal| refusal.lanes.first()).map(String::as_str),
        reason: refusal.map(|refusal| refusal.reason.as_str()),
        command,
    };
    serde_json::to_writer(reply, &answer).expect("strings always serialise");
}

/// Reads a JSON object. Serde would also fill a struct from an array.
fn object<'a, T: Deserialize<'a>>(json: &'a [u8], subject: &str) -> Result<T, Box<Refusal>> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Refusal::malformed(format_args!("{subject} is not a JSON object")));
    }
    serde_json::from_slice(json).map_err(|cause| Refusal::malformed(format_args!("{subject} cannot be read: {cause}")))
}

/// The decision, and the command to run in place of the original.
fn decide(guard: &mut Guard, request: &Request, session: &Session) -> Result<(Decision, Option<String>), Box<Refusal>> {
    const SUBJECT: &str = "its `params`";
    let tool = request.tool.trim().to_ascii_lowercase();
    let parameters = request.params.map_or("", RawValue::get).as_bytes();
    let (cwd, owner) = (request.cwd.as_deref().unwrap_or_default(), request.owner.unwrap_or(false));
    let mut judge = |action: Action| guard.decide(&Call { tool: &tool, action, cwd, session, owner });
    match tool.as_str() {
        "write" | "edit" => {
            let WriteParameters { path } = object(parameters, SUBJECT)?;
            Ok((judge(Action::Write(&[Target::contents(path)])), None))
        }
        "apply_patch" | "patch" => {
            let PatchParameters { input } = object(parameters, SUBJECT)?;
            Ok((judge(Action::Patch(&input)), None))
        }
        "exec" => {
            let ExecParameters { command, workdir, env } = object(parameters, SUBJECT)?;
            let variables: Vec<_> = env.into_iter().flatten().collect();
            let workdir = workdir.as_deref().unwrap_or_default().trim();
            let decision =
                judge(Action::Exec(Exec { command: &command, workdir, variables: &variables, beyond_fence: false }));
            let is_fenced = match &decision {
                Decision::Ask(refusal) => {
                    matches!(refusal.cause, Cause::ClosedLane | Cause::NotUnderstood)
                        && guard.load()?.table.settings().fence
                }
                other => *other == Decision::Fenced,
            };
            Ok((decision, is_fenced.then(|| fenced_command(guard, session, &command)).transpose()?))
        }
        "" => Err(Refusal::malformed("it names no tool")),
        _ => Ok((Decision::Allow, None)),
    }
}

/// A shell line that runs the command inside the fence, or else not at all.
pub fn fenced_command(guard: &Guard, session: &Session, command: &str) -> Result<String, Box<Refusal>> {
    let paths = guard.binary().and_then(|binary| binary.to_str()).zip(guard.table_path().to_str());
    let (binary, table) = paths.ok_or_else(|| Refusal::fault("the hook's own path or the table's is not UTF-8"))?;
    let mut line = String::with_capacity(command.len() + 256);
    line.extend(["exec ", &quote(binary), " fence --table ", &quote(table)]);
    let ancestors = session.ancestors.iter().map(|key| (" --ancestor ", key));
    for (option, key) in std::iter::once((" --session ", &session.key)).chain(ancestors) {
        if key.contains('\0') {
            return Err(Refusal::malformed("a session key holds a NUL byte"));
        }
        if !key.is_empty() {
            line.extend([option, &quote(key)]);
        }
    }
    line.extend([" -- bash -c ", if command.starts_with(['-', '+']) { "-- " } else { "" }, &quote(command)]);
    Ok(line)
}
