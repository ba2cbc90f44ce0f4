//! One process for one event: the protocol of the hosts that run a command as their hook.
//!
//! These hosts run the call after most failures of a hook, so every failure here becomes a denial
//! in all the forms that any of them heeds: JSON, a reason on standard error, and exit status 2.

use std::io::{self, Read, Write};
use std::path::Path;

use lane_guard_guard::{Decision, Guard, Refusal};
use lane_guard_state::Session;

use crate::call_context::CallContext;
use crate::json::{Json, Object, Parameters};
use crate::lines::{MAX_CALL_LENGTH, TooLong};
use crate::{Outcome, fail_closed, json, outdated};

pub struct Event<'a> {
    /// All of its fields, for those that only one host sends.
    pub fields: Parameters<'a>,
    pub tool_input: Parameters<'a>,
    /// The directory in `/proc` of the shell that started the hook, if one did.
    pub shell: Option<&'a Path>,
    pub name: String,
    tool_name: String,
    /// A subagent's calls carry its parent's, or else name its ancestors.
    session: Session,
    cwd: String,
}

impl<'a> Event<'a> {
    fn parse(protocol: &Protocol, input: &'a [u8], shell: Option<&'a Path>) -> Outcome<Self> {
        let fields: Parameters = json::object(input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input), "it")?;
        let tool_name = (protocol.tool_name)(&fields)?;
        if tool_name.is_empty() {
            return Err(Refusal::malformed("it names no tool"));
        }
        let ancestors = fields.optional("ancestor_ids")?.unwrap_or_default();
        Ok(Event {
            tool_input: fields.optional("tool_input")?.unwrap_or_default(),
            name: fields.text_or_empty("hook_event_name")?,
            session: Session { key: fields.text_or_empty("session_id")?, ancestors },
            cwd: fields.text_or_empty("cwd")?,
            tool_name,
            shell,
            fields,
        })
    }
}

pub enum Reply {
    /// Nothing, which leaves the host's own rules and prompts to decide.
    Neutral,
    /// The host's JSON for a question or a rewritten call.
    Output(Json),
    Deny(Box<Refusal>),
}

impl Reply {
    /// For a host that cannot ask a human.
    pub fn without_asking(decision: Decision) -> Reply {
        match decision {
            Decision::Ask(refusal) | Decision::Deny(refusal) => Reply::Deny(refusal),
            Decision::Allow | Decision::Fenced | Decision::Unfenced(_) => Reply::Neutral,
        }
    }
}

pub struct Protocol {
    pub tool_name: fn(&Parameters) -> Outcome<String>,
    pub reply: fn(&mut CallContext, &Event) -> Outcome<Reply>,
    /// The host's JSON for a denial with this reason.
    pub denial: fn(&str) -> Json,
    /// The event that follows a command. Settings from an earlier release still send it, and it is no call to judge.
    pub event_after_command: &'static str,
}

pub fn tool_name(fields: &Parameters) -> Outcome<String> {
    fields.text_or_empty("tool_name")
}

/// The answer to the event `name`, to which `fill` adds its members. Codex ignores one with any key that it does not know.
pub fn answer_to(name: &str, fill: impl FnOnce(Object) -> Object) -> Json {
    json::of(&Object::default().with("hookSpecificOutput", &fill(Object::default().with("hookEventName", name))))
}

pub fn pre_tool_use(decision: &str, fill: impl FnOnce(Object) -> Object) -> Json {
    answer_to("PreToolUse", |answer| fill(answer.with("permissionDecision", decision)))
}

pub fn pre_tool_use_denial(reason: &str) -> Json {
    pre_tool_use("deny", |answer| answer.with("permissionDecisionReason", reason))
}

pub fn serve(protocol: &Protocol, guard: &mut Guard, shell: Option<&Path>) -> io::Result<u8> {
    fail_closed::prepare(line(&(protocol.denial)(fail_closed::REASON)), 2);
    let print = |json: Json| io::stdout().write_all(line(&json).as_bytes());
    let refusal = match fail_closed::in_time(|| with_reminder(reply(protocol, guard, io::stdin(), shell), guard)) {
        Reply::Neutral => return Ok(0),
        Reply::Output(json) => match print(json) {
            Ok(()) => return Ok(0),
            Err(cause) => Refusal::fault(format_args!("the hook cannot answer: {cause}")),
        },
        Reply::Deny(refusal) => refusal,
    };
    // The exit status denies even if neither stream can be written.
    let _ = print((protocol.denial)(&refusal.reason));
    let _ = io::stderr().write_all((refusal.reason + "\n").as_bytes());
    Ok(2)
}

/// Each of these hosts shows `systemMessage` to the human, and not to the model.
fn with_reminder(reply: Reply, guard: &mut Guard) -> Reply {
    let answer = match &reply {
        Reply::Neutral => "{}",
        Reply::Output(json) => json.get(),
        Reply::Deny(_) => return reply,
    };
    let reminded = outdated::reminder(guard).and_then(|text| {
        Some(json::object::<Parameters>(answer.as_bytes(), "it").ok()?.replacing("systemMessage", &text))
    });
    reminded.map_or(reply, |answer| Reply::Output(json::of(&answer)))
}

/// Appends what [`serve`] prints.
pub fn answer(protocol: &Protocol, guard: &mut Guard, call: &[u8], output: &mut Vec<u8>) {
    match reply(protocol, guard, call, None) {
        Reply::Neutral => {}
        Reply::Output(json) => output.extend(line(&json).as_bytes()),
        Reply::Deny(refusal) => output.extend(line(&(protocol.denial)(&refusal.reason)).as_bytes()),
    }
}

fn line(json: &serde_json::value::RawValue) -> String {
    json.get().to_owned() + "\n"
}

fn reply(protocol: &Protocol, guard: &mut Guard, call: impl Read, shell: Option<&Path>) -> Reply {
    let mut input = Vec::with_capacity(16 << 10);
    let event = match call.take(MAX_CALL_LENGTH as u64 + 1).read_to_end(&mut input) {
        Err(cause) => Err(Refusal::malformed(format_args!("it cannot be read: {cause}"))),
        Ok(length) if length > MAX_CALL_LENGTH => Err(Refusal::malformed(TooLong)),
        Ok(_) => Event::parse(protocol, &input, shell),
    };
    let event = match event {
        Ok(event) if event.name == protocol.event_after_command => return Reply::Neutral,
        Ok(event) => event,
        Err(refusal) => return Reply::without_asking(guard.deny("", &Session::default(), refusal)),
    };
    let mut context =
        CallContext { guard, tool: &event.tool_name, cwd: &event.cwd, session: &event.session, owner: false };
    (protocol.reply)(&mut context, &event).unwrap_or_else(|refusal| Reply::without_asking(context.deny(refusal)))
}
