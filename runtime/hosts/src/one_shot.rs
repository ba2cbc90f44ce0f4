//! One process for one event: the protocol that Claude Code, Codex and Gemini CLI have in common.
//!
//! These hosts run the call after most failures of a hook, so every failure here becomes a denial
//! in all the forms that any of them heeds: JSON, a reason on standard error, and exit status 2.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use lane_guard_guard::{Decision, Guard, Refusal};
use lane_guard_state::Session;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::call_context::CallContext;
use crate::json::Parameters;
use crate::lines::{MAX_CALL_LENGTH, TooLong};
use crate::{Host, Outcome, aftermath, fail_closed, json};

#[derive(Deserialize)]
pub struct Event<'a> {
    #[serde(borrow)]
    pub tool_name: Cow<'a, str>,
    #[serde(borrow, default)]
    pub tool_input: Parameters<'a>,
    /// A subagent's calls carry its parent's.
    session_id: Option<String>,
    cwd: Option<String>,
    hook_event_name: Option<String>,
    /// What a command printed, in an event that follows it.
    #[serde(borrow, alias = "error")]
    tool_response: Option<&'a RawValue>,
    pub mcp_context: Option<McpContext>,
    pub tool_target_is_remote: Option<bool>,
}

#[derive(Deserialize)]
pub struct McpContext {
    pub server_name: String,
    pub tool_name: String,
}

pub enum Reply {
    /// Nothing, which leaves the host's own rules and prompts to decide.
    Neutral,
    /// The host's JSON for a question or a rewritten call.
    Output(String),
    Deny(Box<Refusal>),
}

impl Reply {
    /// For a host that cannot ask a human.
    pub fn without_asking(decision: Decision) -> Reply {
        match decision {
            Decision::Ask(refusal) | Decision::Deny(refusal) => Reply::Deny(refusal),
            Decision::Allow | Decision::Fenced | Decision::Unfenced => Reply::Neutral,
        }
    }
}

pub struct Protocol {
    pub host: Host,
    pub reply: fn(&mut CallContext, &Event) -> Outcome<Reply>,
    /// The host's JSON for a denial, given the reason as a JSON string.
    pub denial: fn(&str) -> String,
}

/// The answer to a `PreToolUse` event. Codex ignores one with any other key.
pub fn pre_tool_use(decision: &str, key: &str, json: &str) -> String {
    format!(
        r#"{{"hookSpecificOutput":{{"hookEventName":"PreToolUse","permissionDecision":"{decision}","{key}":{json}}}}}"#
    )
}

pub fn pre_tool_use_denial(reason: &str) -> String {
    pre_tool_use("deny", "permissionDecisionReason", reason)
}

pub fn serve(protocol: &Protocol, guard: &mut Guard) -> u8 {
    fail_closed::prepare((protocol.denial)(&json::text(fail_closed::REASON)) + "\n", 2);
    let print = |json: String| io::stdout().write_all((json + "\n").as_bytes());
    let refusal = match fail_closed::in_time(|| reply(protocol, guard)) {
        Reply::Neutral => return 0,
        Reply::Output(json) => match print(json) {
            Ok(()) => return 0,
            Err(cause) => Refusal::fault(format_args!("the hook cannot answer: {cause}")),
        },
        Reply::Deny(refusal) => refusal,
    };
    let _ = print((protocol.denial)(&json::text(&refusal.reason)));
    let _ = io::stderr().write_all((refusal.reason + "\n").as_bytes());
    2
}

fn reply(protocol: &Protocol, guard: &mut Guard) -> Reply {
    let mut input = Vec::with_capacity(16 << 10);
    let event = match io::stdin().take(MAX_CALL_LENGTH as u64 + 1).read_to_end(&mut input) {
        Err(cause) => Err(Refusal::malformed(format_args!("it cannot be read: {cause}"))),
        Ok(length) if length > MAX_CALL_LENGTH => Err(Refusal::malformed(TooLong)),
        Ok(_) => json::object::<Event>(input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&input), "it"),
    };
    let mut event = match event {
        Ok(event) if !event.tool_name.is_empty() => event,
        unusable => {
            let refusal = unusable.err().unwrap_or_else(|| Refusal::malformed("it names no tool"));
            return Reply::without_asking(guard.deny("", &Session::default(), refusal));
        }
    };
    let session = Session::new(event.session_id.take().unwrap_or_default());
    let cwd = event.cwd.as_deref().unwrap_or_default();
    let mut context = CallContext { guard, tool: &event.tool_name, cwd, session: &session, owner: false };
    if let Some(name) = event.hook_event_name.as_deref().filter(|name| *name == protocol.host.event_after_command()) {
        return explain(&mut context, name, event.tool_response).unwrap_or(Reply::Neutral);
    }
    (protocol.reply)(&mut context, &event).unwrap_or_else(|refusal| Reply::without_asking(context.deny(refusal)))
}

/// Tells the agent which lane stopped a command, if one did. The command has run, so there is nothing to deny.
fn explain(context: &mut CallContext, event: &str, response: Option<&RawValue>) -> Option<Reply> {
    let response = response?.get();
    let from_gemini = || json::object::<Parameters>(response.as_bytes(), "it").ok()?.text("llmContent").ok();
    let output: String = serde_json::from_str(response).ok().or_else(from_gemini)?;
    let note = json::text(&aftermath::explain(context, &output).ok()??.reason);
    Some(Reply::Output(format!(r#"{{"hookSpecificOutput":{{"hookEventName":"{event}","additionalContext":{note}}}}}"#)))
}
