//! Opening and closing lanes, and asking what is open and why.

mod change;
mod explain;
mod lanes;
mod log;
mod status;

use clap::{Args, Subcommand};

use crate::common::{FormatArgument, Outcome, TableArgument};
use change::{Request, apply};
pub use lanes::known_lane;

#[derive(Subcommand)]
pub enum Command {
    /// Open a lane for a limited time
    #[command(after_help = "Examples:\n  lane-guard arm prod 15m\n  lane-guard arm prod 15m --session agent:main")]
    Arm {
        /// The lane to open
        lane: String,
        /// How long, such as 90s, 15m or 1h; at most the lane's arm-max
        duration: String,
        /// Open it only to this session and its subagents
        #[arg(long, value_name = "KEY")]
        session: Option<String>,
        /// Why, for `status` and the log
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Close an armed lane now
    #[command(after_help = "Examples:\n  lane-guard disarm prod\n  lane-guard disarm --all --kill")]
    Disarm {
        /// The lane to close
        #[arg(required_unless_present = "all")]
        lane: Option<String>,
        /// End every arm and every binding, of all lanes
        #[arg(long, conflicts_with_all = ["lane", "session"])]
        all: bool,
        /// Also kill the agents' processes that still have a file in the lane open for writing
        #[arg(long)]
        kill: bool,
        /// End only the arm that was given to this session
        #[arg(long, value_name = "KEY")]
        session: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Open a lane to one session and its subagents
    #[command(after_help = "Example:\n  lane-guard bind prod agent:deploy --ttl 8h --only")]
    Bind {
        /// The lane to open
        lane: String,
        /// The session's key; any binding that it has is replaced
        session: String,
        /// How long [default and maximum: the policy's bind-ttl]
        #[arg(long, value_name = "DURATION")]
        ttl: Option<String>,
        /// This lane and no other: unprotected lanes close, and arms for everyone do not count
        #[arg(long)]
        only: bool,
        /// Why, for `status` and the log
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// End a session's binding now
    #[command(after_help = "Example:\n  lane-guard unbind agent:deploy")]
    Unbind {
        /// The session's key, as `status` shows it
        session: String,
        /// Also kill the agents' processes that still have a file in the lane open for writing
        #[arg(long)]
        kill: bool,
        #[command(flatten)]
        common: Common,
    },
    Status(status::Arguments),
    Log(log::Arguments),
    Explain(explain::Arguments),
}

#[derive(Args)]
pub struct Common {
    #[command(flatten)]
    table: TableArgument,
    #[command(flatten)]
    format: FormatArgument,
}

/// The session that a question is asked for.
#[derive(Args)]
struct SessionArguments {
    /// Answer for this session
    #[arg(long, value_name = "KEY")]
    session: Option<String>,
    /// One of its ancestors; repeat it, nearest first
    #[arg(long = "ancestor", value_name = "KEY", requires = "session")]
    ancestors: Vec<String>,
}

impl From<SessionArguments> for lane_guard_state::Session {
    fn from(arguments: SessionArguments) -> Self {
        Self { key: arguments.session.unwrap_or_default(), ancestors: arguments.ancestors }
    }
}

fn audience(session: Option<&str>) -> String {
    session.map_or("everyone".to_owned(), |session| format!("session {session}"))
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    let (change, common) = match command {
        Command::Arm { lane, duration, session, reason, common } => {
            (Request::Arm { lane, duration, session, reason }, common)
        }
        Command::Disarm { lane, session, kill, common, .. } => (Request::Disarm { lane, session, kill }, common),
        Command::Bind { lane, session, ttl, only, reason, common } => {
            (Request::Bind { lane, session, ttl, only, reason }, common)
        }
        Command::Unbind { session, kill, common } => (Request::Unbind { session, kill }, common),
        Command::Status(arguments) => return status::run(arguments),
        Command::Log(arguments) => return log::run(arguments),
        Command::Explain(arguments) => return explain::run(arguments),
    };
    apply(&common.table, change, common.format.format)
}
