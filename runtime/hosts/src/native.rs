//! The hook's own protocol: one JSON call a line, one JSON answer a line.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lane_guard_guard::{Action, Decision, Exec, Guard, Refusal};
use lane_guard_state::Session;
use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::call_context::CallContext;
use crate::json::{Parameters, object};
use crate::lines::TooLong;
use crate::rewrite::fenced_command;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    tool: Cow<'a, str>,
    #[serde(borrow, default)]
    params: Parameters<'a>,
    cwd: Option<String>,
    session: Option<String>,
    ancestors: Option<Vec<String>>,
    owner: Option<bool>,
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
            Decision::Allow | Decision::Fenced | Decision::Unfenced(_) => "allow",
            Decision::Ask(_) => "ask",
            Decision::Deny(_) => "deny",
        },
        lane: refusal.and_then(|refusal| refusal.lanes.first()).map(String::as_str),
        reason: refusal.map(|refusal| refusal.reason.as_str()),
        command,
    };
    serde_json::to_writer(reply, &answer).expect("strings always serialise");
}

/// The decision, and the command to run in place of the original.
fn decide(guard: &mut Guard, request: &Request, session: &Session) -> Outcome<(Decision, Option<String>)> {
    let tool = request.tool.trim().to_ascii_lowercase();
    let parameters = &request.params;
    let (cwd, owner) = (request.cwd.as_deref().unwrap_or_default(), request.owner.unwrap_or(false));
    let mut context = CallContext { guard, tool: &tool, cwd, session, owner };
    match tool.as_str() {
        "write" => Ok((context.edit_files(vec![parameters.text("path")?], &|| parameters.whole("content")), None)),
        "edit" => Ok((context.write_files([parameters.text("path")?]), None)),
        "apply_patch" | "patch" => Ok((context.decide(Action::Patch(&parameters.text("input")?)), None)),
        "exec" => {
            let (command, workdir) = (parameters.text("command")?, parameters.text_or_empty("workdir")?);
            let variables: Vec<_> = parameters.optional::<BTreeMap<_, _>>("env")?.into_iter().flatten().collect();
            let workdir = workdir.trim();
            let exec = Exec { command: &command, workdir, variables: &variables, beyond_fence: false };
            let decision = context.decide(Action::Exec(exec));
            let command = match &decision {
                Decision::Unfenced(line) => Some(line.clone()),
                _ if context.is_fenced(&decision)? => Some(fenced_command(guard, session, &command)?),
                _ => None,
            };
            Ok((decision, command))
        }
        "" => Err(Refusal::malformed("it names no tool")),
        _ => Ok((Decision::Allow, None)),
    }
}
