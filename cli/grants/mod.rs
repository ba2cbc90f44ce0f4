//! Opening and closing lanes, and asking what is open and why.

mod change;
mod explain;
mod log;
mod status;
mod wording;

use clap::{Args, Subcommand};

use crate::common::{FormatArgument, Outcome, TableArgument};
use change::{Request, apply};

#[derive(Subcommand)]
pub enum Command {
    /// Open a lane for a while
    #[command(after_help = "Examples:\n  lane-guard arm prod 15m\n  lane-guard arm prod 15m --session agent:main")]
    Arm {
        lane: String,
        /// How long, such as 90s, 15m or 1h; at most the lane's arm-max
        duration: String,
        /// Open it only to this session and those below it
        #[arg(long, value_name = "KEY")]
        session: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// End a lane's arms now
    #[command(after_help = "Example:\n  lane-guard disarm prod")]
    Disarm {
        lane: String,
        /// End only the arm that was given to this session
        #[arg(long, value_name = "KEY")]
        session: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Open a lane to one session and those below it
    #[command(after_help = "Example:\n  lane-guard bind prod agent:deploy --ttl 8h --only")]
    Bind {
        lane: String,
        /// The session's key; any binding that it has is replaced
        session: String,
        /// How long [default and most: the policy's bind-ttl]
        #[arg(long, value_name = "DURATION")]
        ttl: Option<String>,
        /// This lane and no other: unprotected lanes close, and arms for everyone do not count
        #[arg(long)]
        only: bool,
        #[command(flatten)]
        common: Common,
    },
    /// End a session's binding now
    #[command(after_help = "Example:\n  lane-guard unbind agent:deploy")]
    Unbind {
        session: String,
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

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    let (change, common) = match command {
        Command::Arm { lane, duration, session, common } => (Request::Arm { lane, duration, session }, common),
        Command::Disarm { lane, session, common } => (Request::Disarm { lane, session }, common),
        Command::Bind { lane, session, ttl, only, common } => (Request::Bind { lane, session, ttl, only }, common),
        Command::Unbind { session, common } => (Request::Unbind { session }, common),
        Command::Status(arguments) => return status::run(arguments),
        Command::Log(arguments) => return log::run(arguments),
        Command::Explain(arguments) => return explain::run(arguments),
    };
    apply(&common.table, change, common.format.format)
}
