//! OpenClaw: the line protocol of our plugin, which carries the gateway's calls here and holds no policy.

mod command_line;
mod exec;
mod files;
pub mod install;
mod jobs;
mod lobster;
mod messages;
mod own_files;
mod probe;
mod sessions;
mod shell;
mod tools;
mod typing;

use std::path::{Path, PathBuf};

use lane_guard_enforce::credentials::approval;
use lane_guard_enforce::fence::enclosing_session;
use lane_guard_guard::{Cause, Decision, Guard, Refusal};
use lane_guard_state::Session;

use exec::TOKEN_VARIABLE;
use messages::{Answer, Arm, Changes, Event, Message};
use own_files::Configured;
use sessions::Reference;

use crate::call_context::CallContext;
use crate::host::{Adapter, Calls};
use crate::lines::{Answerer, TooLong};
use crate::{Outcome, json, question, start_up};

pub static ADAPTER: Adapter = Adapter {
    name: "openclaw",
    // The state directory and the configuration file, as the plugin finds them.
    options: &["--gateway-state", "--gateway-config"],
    calls: Calls::Lines(start),
    shell: Some(shell::main),
    administers: Some(command_line::administered),
    project_files: &[".openclaw/extensions"],
};

fn start<'a>(guard: &'a mut Guard, options: &'a [Option<PathBuf>]) -> Answerer<'a> {
    let (state, config) = (options[0].as_deref(), options[1].as_deref());
    let (tokens, typed) = Default::default();
    let mut gateway = Gateway { guard, state, config, configured: None, files: Vec::new(), tokens, typed };
    Box::new(move |line, reply| gateway.answer(line, reply))
}

enum Step {
    Decided(Decision, Changes),
    /// A human is asked whether a command may leave the fence.
    AskToLeave {
        description: String,
        changes: Changes,
    },
    /// The plugin must find these sessions, and send the call again.
    LookUp(Vec<Reference>),
}

impl From<Decision> for Step {
    fn from(decision: Decision) -> Step {
        Step::Decided(decision, Changes::default())
    }
}

/// The hook's side of one gateway.
struct Gateway<'a> {
    guard: &'a mut Guard,
    state: Option<&'a Path>,
    config: Option<&'a Path>,
    /// What `files` was last listed for.
    configured: Option<Configured>,
    /// The gateway's own.
    files: Vec<PathBuf>,
    tokens: sessions::Tokens,
    typed: typing::TypedLines,
}

impl Gateway<'_> {
    fn close_own_files(&mut self, configured: &Configured) -> Outcome<()> {
        if self.configured.as_ref() != Some(configured) {
            let unlisted = |cause| Refusal::fault(format_args!("the gateway's own files cannot be listed: {cause}"));
            self.files = own_files::list(self.state, self.config, configured).map_err(unlisted)?;
            self.guard.set_host_files(&self.files)?;
            // It asks a login shell for `PATH` before its first command, and starts watched commands in one.
            self.guard.set_start_up_files(start_up::outside_fence(start_up::of_login_shells()));
            // A token carries the list.
            (self.configured, self.tokens) = (Some(configured.clone()), Default::default());
        }
        Ok(())
    }

    /// Appends the answer to one line of input.
    fn answer(&mut self, line: Result<&[u8], TooLong>, reply: &mut Vec<u8>) {
        let message = line.map_err(Refusal::malformed).and_then(|line| json::object(line, "it"));
        let answer = message.and_then(|message| self.respond(&message));
        let answer = answer.unwrap_or_else(|refusal| Answer::Deny { reason: refusal.reason });
        serde_json::to_writer(reply, &answer).expect("answers always serialise");
    }

    fn respond(&mut self, message: &Message) -> Outcome<Answer> {
        if matches!(message.event, Event::ExecEnv | Event::ToolCall) {
            self.close_own_files(&message.own)?;
        }
        let session = message.session.session(self.guard);
        let tool = message.tool.trim().to_ascii_lowercase();
        let (cwd, owner) = (message.cwd.as_str(), message.owner);
        let mut context = CallContext { guard: self.guard, tool: &tool, cwd, session: &session, owner };
        match message.event {
            Event::Probe => Ok(context.guard.load()?.table.verify().map(|()| Answer::Passed {})?),
            // A gateway that is itself inside the fence cannot look into its owner's processes.
            Event::HiddenClient if matches!(enclosing_session(), Ok(Some(_))) => Ok(Answer::Passed {}),
            Event::InsideClient | Event::HiddenClient if command_line::is_harmless(&message.tool) => {
                Ok(Answer::Passed {})
            }
            Event::InsideClient | Event::HiddenClient => {
                let summary = "a process inside the fence may only read from the gateway, or send a message.";
                let advice = "An agent may not act as the operator: use your own tools, or ask the owner.";
                let denial = context.deny(Refusal::new(Cause::Administers, summary.into(), advice));
                Ok(Answer::Deny { reason: denial.refusal().map_or(summary, |refusal| &refusal.reason).into() })
            }
            Event::ExecEnv => {
                let token = self.tokens.of(context.guard.load()?.state_directory(), &session, &self.files);
                let token = token.map_err(|cause| Refusal::fault(format_args!("a token cannot be stored: {cause}")))?;
                Ok(Answer::Environment { env: Changes::default().with(TOKEN_VARIABLE, &token) })
            }
            Event::ToolCall => {
                let step = tools::decide(&mut context, message, &mut self.typed);
                match step.unwrap_or_else(|refusal| context.deny(refusal).into()) {
                    Step::LookUp(references) => Ok(Answer::LookUp { references }),
                    Step::Decided(Decision::Deny(refusal), _) => {
                        Ok(Answer::Deny { reason: reason(&refusal, &session) })
                    }
                    Step::Decided(Decision::Ask(asked), changes) => ask(context.guard, &asked, changes),
                    Step::AskToLeave { description, changes } => {
                        let title = "Run this command outside the fence?".to_owned();
                        Ok(Answer::Ask { changes, title, reason: description, arms: Vec::new() })
                    }
                    Step::Decided(_, changes) => Ok(Answer::Allow { changes }),
                }
            }
        }
    }
}

/// The reason, with the way to open the lane from the chat, which a gateway inside the fence does not have.
fn reason(refusal: &Refusal, session: &Session) -> String {
    match refusal.suggested_arm().filter(|_| !session.key.is_empty() && matches!(enclosing_session(), Ok(None))) {
        Some((lane, duration)) => {
            format!("{}\nOr the owner can send `/lane arm {lane} {duration} here`.", refusal.reason)
        }
        None => refusal.reason.clone(),
    }
}

fn ask(guard: &mut Guard, asked: &Refusal, changes: Changes) -> Outcome<Answer> {
    let arms = question::arms(guard, asked)?.into_iter();
    let arms = arms.map(|(lane, seconds)| Arm { lane, duration: format!("{seconds}s") }).collect();
    let title = match question::opens_lanes(asked) {
        true => format!("Open {} to this session for up to {} minutes?", asked.lanes.join(", "), approval::MINUTES),
        false => "Allow this call?".to_owned(),
    };
    Ok(Answer::Ask { changes, title, reason: question::for_human(&asked.summary), arms })
}
