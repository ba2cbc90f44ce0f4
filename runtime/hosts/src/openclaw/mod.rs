//! OpenClaw: the line protocol of our plugin, which carries the gateway's calls here and holds no policy.
//!
//! The messages are typed for the plugin in `plugin/types.d.ts`.

mod command_line;
mod exec;
mod files;
pub mod install;
mod jobs;
mod probe;
mod sessions;
mod shell;
mod tools;
mod typing;

use std::io;
use std::path::{Path, PathBuf};

use lane_guard_disk::{if_present, resolve_on_disk};
use lane_guard_enforce::fence::enclosing_session;
use lane_guard_enforce::passes::approval;
use lane_guard_guard::{Decision, Guard, Refusal};
use lane_guard_state::Session;
use serde::{Deserialize, Serialize};

use exec::TOKEN_VARIABLE;
use sessions::{Lineage, Reference};

use crate::call_context::CallContext;
use crate::host::Adapter;
use crate::json::Parameters;
use crate::lines::{self, TooLong};
use crate::{Outcome, json, question};

pub static ADAPTER: Adapter = Adapter {
    name: "openclaw",
    // The state directory and the configuration file, as the plugin finds them.
    options: &["--gateway-state", "--gateway-config"],
    serve,
    shell: Some(shell::main),
    administers: Some(command_line::administered),
    project_files: &[".openclaw/extensions"],
};

/// In OpenClaw's state directory: what loads plugins, and the records of who started which session.
/// The workspaces lie beside them and stay open.
const STATE_FILES: [&str; 4] = [".env", "extensions", "state", "tmp/plugin-captures"];
/// The same, in each directory of `agents`.
const AGENT_FILES: [&str; 2] = ["agent", "sessions"];

fn serve(guard: Guard, options: &[Option<PathBuf>]) -> io::Result<u8> {
    let mut gateway = Gateway::new(guard, options[0].as_deref(), options[1].as_deref())?;
    lines::serve_standard_streams(|line, reply| gateway.answer(line, reply))
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Event {
    /// A command is about to be asked about, and needs its session's token.
    ExecEnv,
    ToolCall,
    /// Is the table usable?
    Probe,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    event: Event,
    #[serde(default)]
    session: Lineage,
    #[serde(default)]
    owner: bool,
    #[serde(default)]
    cwd: String,
    #[serde(default)]
    tool: String,
    kind: Option<String>,
    #[serde(borrow, default)]
    params: Parameters<'a>,
    /// The gateway's own reading of a patch.
    #[serde(default)]
    derived_paths: Vec<String>,
    /// Where the session's latest commands were bound: `gateway`, `sandbox` or `node`.
    #[serde(default)]
    exec_hosts: Vec<String>,
    /// If the agent may have a container: its mounts, as `HOST:CONTAINER[:MODE]`.
    #[serde(default)]
    binds: Vec<String>,
    process_cwd: Option<String>,
    /// The answer to a look-up, in the order of its references.
    targets: Option<Vec<Lineage>>,
}

/// Parameters to set, so that what runs is what was judged.
type Changes = json::Object;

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

#[derive(Serialize)]
#[serde(tag = "decision", rename_all = "kebab-case")]
enum Answer {
    Allow {
        changes: Changes,
    },
    #[serde(rename = "allow")]
    Environment {
        env: Changes,
    },
    #[serde(rename = "allow")]
    Sound {},
    Ask {
        changes: Changes,
        title: String,
        reason: String,
        arms: Vec<Arm>,
    },
    Deny {
        reason: String,
    },
    LookUp {
        references: Vec<Reference>,
    },
}

#[derive(Serialize)]
struct Arm {
    lane: String,
    duration: String,
}

/// The hook's side of one gateway.
struct Gateway {
    guard: Guard,
    /// The gateway's own files as it is running, which may not be where `install` expected them.
    files: Vec<PathBuf>,
    tokens: sessions::Tokens,
    keyboards: typing::Keyboards,
}

impl Gateway {
    fn new(mut guard: Guard, state: Option<&Path>, config: Option<&Path>) -> io::Result<Gateway> {
        let mut files: Vec<PathBuf> = config.map(Path::to_owned).into_iter().collect();
        if let Some(state) = state {
            files.extend(STATE_FILES.map(|name| state.join(name)));
            let agents = state.join("agents");
            for agent in if_present(&agents, agents.read_dir())?.into_iter().flatten() {
                let agent = agent?.path();
                files.extend(AGENT_FILES.map(|name| agent.join(name)));
            }
        }
        let real = files.iter().map(|file| resolve_on_disk(file).map(|found| found.path).map_err(io::Error::other));
        guard.set_host_files(real.collect::<io::Result<_>>()?);
        Ok(Gateway { guard, files, tokens: Default::default(), keyboards: Default::default() })
    }

    /// Appends the answer to one line of input.
    fn answer(&mut self, line: Result<&[u8], TooLong>, reply: &mut Vec<u8>) {
        let message = line.map_err(Refusal::malformed).and_then(|line| json::object(line, "it"));
        let answer = message.and_then(|message| self.respond(&message));
        let answer = answer.unwrap_or_else(|refusal| Answer::Deny { reason: refusal.reason });
        serde_json::to_writer(reply, &answer).expect("answers always serialise");
    }

    fn respond(&mut self, message: &Message) -> Outcome<Answer> {
        let session = message.session.session(&mut self.guard);
        let tool = message.tool.trim().to_ascii_lowercase();
        let (cwd, owner) = (message.cwd.as_str(), message.owner);
        let mut context = CallContext { guard: &mut self.guard, tool: &tool, cwd, session: &session, owner };
        match message.event {
            Event::Probe => Ok(context.guard.load()?.table.verify().map(|()| Answer::Sound {})?),
            Event::ExecEnv => {
                let token = self.tokens.of(context.guard.load()?.state_directory(), &session, &self.files);
                let token = token.map_err(|cause| Refusal::fault(format_args!("a token cannot be stored: {cause}")))?;
                Ok(Answer::Environment { env: Changes::default().with(TOKEN_VARIABLE, &token) })
            }
            Event::ToolCall => {
                let step = tools::decide(&mut context, message, &mut self.keyboards);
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
