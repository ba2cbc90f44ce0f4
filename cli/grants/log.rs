//! `log`: every readable user's events and this user's Airlock runs, in order of time.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use lane_guard_grammar::parse_duration;
use lane_guard_state::{Event, EventKind, Log, LogReader};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;

use super::Common;
use crate::columns::Columns;
use crate::common::{Format, Outcome};
use crate::{output, terminal, time};

const KINDS: [(&str, EventKind); 10] = [
    ("deny", EventKind::Deny),
    ("ask", EventKind::Ask),
    ("arm", EventKind::Arm),
    ("disarm", EventKind::Disarm),
    ("bind", EventKind::Bind),
    ("unbind", EventKind::Unbind),
    ("undo", EventKind::Undo),
    ("policy", EventKind::Policy),
    ("install", EventKind::Install),
    ("airlock", EventKind::Airlock),
];

/// For the cells of [`row`], when the rows are yet to come. A session's key is often a UUID.
const USUAL_WIDTHS: [usize; 8] = [0, 0, 7, 12, 36, 5, 11, 0];

/// Show denials, grants, policy changes and Airlock runs, oldest first
#[derive(Args)]
#[command(after_help = "Examples:\n  lane-guard log -n 20\n  lane-guard log --event deny --lane prod --since 2h")]
#[group(id = "log")]
pub struct Arguments {
    /// Only events of this lane
    #[arg(long, value_name = "NAME")]
    lane: Option<String>,
    /// Only events of this session
    #[arg(long, value_name = "KEY")]
    session: Option<String>,
    /// Only these kinds of event, separated by commas
    #[arg(long = "event", value_name = "KIND", value_delimiter = ',', value_parser = kind_parser())]
    kinds: Vec<EventKind>,
    /// Only events no older than this, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| parse_duration(text).map_err(String::from))]
    since: Option<u64>,
    /// Only the latest N that match
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,
    /// Keep running, and print each new event
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    common: Common,
}

fn kind_parser() -> impl TypedValueParser<Value = EventKind> {
    let find = |name: String| KINDS.iter().find(|kind| kind.0 == name).map(|kind| kind.1).ok_or("unknown kind");
    PossibleValuesParser::new(KINDS.map(|kind| kind.0)).try_map(find)
}

#[derive(Serialize)]
struct Entry {
    time: String,
    /// Whose log it is in. Any user can write anything into their own.
    user: Option<u32>,
    #[serde(flatten)]
    event: Event,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let (table, _) = arguments.common.table.open()?;
    let earliest = arguments.since.map_or(0, time::ago);
    let (mut users, mut columns) = (HashSet::new(), Columns(if arguments.follow { USUAL_WIDTHS } else { [0; _] }));
    let (mut logs, mut last) = (Logs { will_return: arguments.follow, readers: HashMap::new() }, arguments.last);
    loop {
        let mut events = logs.gather(Path::new(&table.settings().state_dir))?;
        users.extend(events.iter().map(|(user, _)| *user));
        events.retain(|(_, event)| {
            event.time_ms >= earliest
                && (arguments.kinds.is_empty() || arguments.kinds.contains(&event.kind))
                && (arguments.lane.is_none() || arguments.lane == event.lane)
                && (arguments.session.is_none() || arguments.session == event.session)
        });
        events.sort_by_key(|(_, event)| event.time_ms);
        events.drain(..events.len().saturating_sub(last.take().unwrap_or(usize::MAX)));
        output::print(&match arguments.common.format.format {
            Format::Json => json_lines(events)?,
            Format::Human => {
                let rows = events.into_iter().map(|(user, event)| row(user.filter(|_| users.len() > 1), event));
                columns.text(&rows.collect::<Vec<_>>())
            }
        })?;
        if !arguments.follow || has_reader_left() {
            return Ok(Outcome::Success);
        }
    }
}

/// Waits a moment to see.
fn has_reader_left() -> bool {
    const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
    poll(&mut [PollFd::new(&io::stdout(), PollFlags::empty())], Some(&PAUSE)).is_ok_and(|ready| ready > 0)
}

fn json_lines(events: Vec<(Option<u32>, Event)>) -> anyhow::Result<String> {
    let mut text = String::new();
    for (user, event) in events {
        let entry = Entry { time: time::exact_utc(event.time_ms), user, event };
        text += &terminal::json(&serde_json::to_string(&entry)?);
        text.push('\n');
    }
    Ok(text)
}

struct Logs {
    will_return: bool,
    /// By directory, with the fault that was told last.
    readers: HashMap<PathBuf, (LogReader, Option<String>)>,
}

impl Logs {
    /// Each new event with the user whose log holds it.
    fn gather(&mut self, state: &Path) -> anyhow::Result<Vec<(Option<u32>, Event)>> {
        let mut all = Vec::new();
        for directory in
            Log::directories(state).with_context(|| format!("cannot list the logs in {}", state.display()))?
        {
            let user = directory.file_name().and_then(|name| name.to_str()?.parse().ok());
            all.extend(self.read(&directory).into_iter().map(|event| (user, event)));
        }
        // Fenced commands can write this file, so it may speak of nothing but runs.
        let runs =
            lane_guard_airlock::kept::directory().iter().flat_map(|directory| self.read(directory)).collect::<Vec<_>>();
        let me = rustix::process::geteuid().as_raw();
        all.extend(runs.into_iter().filter(|event| event.kind == EventKind::Airlock).map(|event| (Some(me), event)));
        Ok(all)
    }

    /// One unreadable log must not hide the others, and must not pass in silence.
    fn read(&mut self, directory: &Path) -> Vec<Event> {
        let (reader, told) = self.readers.entry(directory.into()).or_default();
        let (events, fault) = match reader.read(directory, self.will_return) {
            Ok((events, damaged)) => (events, (damaged > 0).then(|| format!("damaged lines left out: {damaged}"))),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                (Vec::new(), Some("left out; sudo shows it".into()))
            }
            Err(error) => (Vec::new(), Some(format!("left out: {error}"))),
        };
        if let Some(fault) = fault.as_ref().filter(|_| fault != *told) {
            output::note(&format!("the log in {}: {fault}", directory.display()));
        }
        *told = fault;
        events
    }
}

/// The path comes last, since it may be of any length.
fn row(user: Option<u32>, event: Event) -> [String; 8] {
    let or_dash = |cell: Option<String>| cell.filter(|text| !text.is_empty()).unwrap_or_else(|| "-".into());
    let repeats = event.count.filter(|count| *count > 1).map(|count| format!("({count} times)"));
    let notes = event.reason.map(|reason| format!("reason: {reason}")).into_iter().chain(repeats);
    let mut cells = [or_dash(Some(event.detail)), event.path.unwrap_or_default()];
    let last = usize::from(!cells[1].is_empty());
    notes.for_each(|note| cells[last].extend(["  ", &note]));
    let [detail, path] = cells;
    [
        time::utc(event.time_ms),
        user.map(|user| format!("uid {user}")).unwrap_or_default(),
        KINDS.iter().find(|kind| kind.1 == event.kind).map_or("", |kind| kind.0).to_owned(),
        or_dash(event.lane),
        or_dash(event.session),
        or_dash(event.tool),
        detail,
        path,
    ]
}
