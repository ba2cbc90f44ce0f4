//! What agents changed in open lanes, and taking it back.

mod changes;
mod closing;
mod containers;
mod diff;
mod undo;
mod wording;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use lane_guard_disk::ResolvedPath;
use lane_guard_enforce::fence::{InForce, enclosing_session};
use lane_guard_enforce::judging::{Judge, Verdict};
use lane_guard_enforce::record::RecordStore;
use lane_guard_grammar::parse_duration;
use lane_guard_state::{Log, user_directory_path};
use lane_guard_table::{Lane, Table};
use lane_guard_undo::{Filter, for_each_user};

use crate::common::{FormatArgument, Outcome, TableArgument};
use crate::{output, time};
pub use closing::ClosingReport;
pub use containers::{RunningContainer, left_behind};

#[derive(Subcommand)]
pub enum Command {
    Changes(changes::Arguments),
    Undo(undo::Arguments),
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Changes(arguments) => changes::run(arguments),
        Command::Undo(arguments) => undo::run(arguments),
    }
}

#[derive(Args)]
struct Common {
    /// Only the changes of this session and those below it
    #[arg(long, value_name = "KEY", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// Only changes no older than this, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| parse_duration(text).map_err(String::from))]
    since: Option<u64>,
    #[command(flatten)]
    table: TableArgument,
    #[command(flatten)]
    format: FormatArgument,
}

impl Common {
    fn filter(&self) -> Filter<'_> {
        Filter { session: self.session.as_deref(), since_ns: self.since.map(|seconds| time::ago(seconds) * 1_000_000) }
    }
}

/// What `work` makes of each user's record, and whether all could be read. One that cannot must not hide the others.
fn in_each_record<T: Send>(
    table: &Table,
    mut work: impl FnMut(&RecordStore) -> io::Result<T> + Send,
) -> anyhow::Result<(Vec<T>, bool)> {
    let (state, limits) = (Path::new(&table.settings().state_dir), table.settings().record);
    let outcomes = for_each_user(state, |user| {
        let store = RecordStore::new(user, limits);
        // Inside a fence the record can only be read.
        drop(store.sweep());
        work(&store)
    });
    let (mut results, mut is_whole) = (Vec::new(), true);
    for (user, outcome) in outcomes.with_context(|| format!("cannot list the records in {}", state.display()))? {
        match outcome {
            Ok(result) => results.push(result),
            Err(error) => {
                output::note(&format!("the record of user {user} cannot be used: {error}"));
                is_whole = false;
            }
        }
    }
    // Root has a directory on every root-owned install, for its log.
    let is_anothers = |user: &PathBuf| !user.ends_with("0") && *user != user_directory_path(state);
    if !rustix::process::geteuid().is_root() && Log::directories(state)?.iter().any(is_anothers) {
        output::note("the records of other users are left out; sudo reaches them");
    }
    Ok((results, is_whole))
}

fn refuse_inside_a_fence() -> anyhow::Result<()> {
    ensure!(enclosing_session()?.is_none(), "only the owner can undo, and not from inside the fence");
    Ok(())
}

/// The lanes that hold a path, open or closed. None hold the guard's own files.
fn lanes_at(judge: &Judge, path: &Path) -> Vec<String> {
    let verdicts = judge.verdicts(&ResolvedPath::from_kernel(path.into())).unwrap_or_default();
    let lane = |verdict| {
        if let Verdict::Open(lane, ..) | Verdict::Closed(lane, ..) = verdict { Some(lane.name) } else { None }
    };
    verdicts.into_iter().filter_map(lane).collect()
}

/// What the record of a lane does not hold, if that is more than usual.
pub fn blind_spot(table: &Table, lane: Option<&Lane>) -> Option<String> {
    match lane {
        Some(lane) if !lane.protected => Some(format!("changes in {} are not recorded: it is unprotected", lane.name)),
        Some(lane) if lane.is_unrecorded => {
            Some(format!("changes in {} are not recorded: it has `record off`", lane.name))
        }
        _ => (InForce::under(table.settings().fence) != InForce::Live).then(|| {
            "without the live fence, only the changes of file tools are recorded, and not those of commands".into()
        }),
    }
}
