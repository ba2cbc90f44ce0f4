//! `undo`: puts a lane back.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use clap::Args;
use lane_guard_disk::{FileId, Lock, RealDisk};
use lane_guard_enforce::judging::{AffectedPaths, CurrentTable};
use lane_guard_enforce::record::{RecordStore, State};
use lane_guard_state::{Access, Event, EventKind, Log, Session};
use lane_guard_undo::{Gap, History, Obstacle, Plan, Selection, restore};
use serde::Serialize;

use super::wording::{Progress, gaps, loss, name_of, paths};
use super::{Common, blind_spot, in_each_record, lanes_at, refuse_inside_a_fence};
use crate::common::{Format, Outcome};
use crate::grants::known_lane;
use crate::time::utc;
use crate::{output, terminal};

/// Put a lane back as it was before the latest grant under which anything changed
///
/// With --session or --since, it takes back all recorded changes that match, under any grant. A path that someone else
/// has changed since is left alone, and named. Whatever is replaced is saved.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  lane-guard undo prod --dry-run\n  lane-guard undo prod --session agent:main --since 2h"
)]
#[group(id = "undo")]
pub struct Arguments {
    lane: String,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// Also put back what someone else has changed since
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Default, Serialize)]
struct Report {
    /// The lane is as it was, or with `dry_run` would be.
    ok: bool,
    lane: String,
    dry_run: bool,
    /// Of the grant that was chosen, if there is no filter.
    granted_at: Option<String>,
    undone: Vec<Undone>,
    left: Vec<Left>,
    /// Some changes could not be recorded.
    has_gaps: bool,
    #[serde(skip)]
    gaps: Vec<Gap>,
    /// Where the replaced files are.
    saved_in: Vec<String>,
}

#[derive(Serialize)]
struct Undone {
    path: String,
    /// `restored` or `removed`.
    action: &'static str,
    #[serde(skip)]
    shown: String,
}

#[derive(Serialize)]
struct Left {
    path: String,
    why: String,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let (table, _) = arguments.common.table.open()?;
    let (name, filter, format) = (&*arguments.lane, arguments.common.filter(), arguments.common.format.format);
    let lane = match known_lane(&table, name)? {
        Ok(lane) => lane,
        Err(unknown) => return output::refuse(&unknown, format),
    };
    if !arguments.dry_run {
        refuse_inside_a_fence()?;
    }
    let mut selection = Selection { filter, given_ms: None, is_forced: arguments.force };
    if filter.session.is_none() && filter.since_ns.is_none() {
        let (latest, is_whole) = in_each_record(&table, |store| {
            let history = History::read(store, name)?;
            let changed = history.changes(filter).into_iter().map(|grant| (grant.last_ns, grant.given_ms));
            // An earlier grant is not taken back in place of one whose changes are missing.
            Ok(changed.chain(history.gaps.iter().map(|(given, _)| (given.saturating_mul(1_000_000), *given))).max())
        })?;
        let latest = latest.into_iter().flatten().max();
        if latest.is_none() && !is_whole {
            return Ok(Outcome::Status(2));
        }
        selection.given_ms = Some(latest.map_or(0, |(_, given_ms)| given_ms));
    }
    let granted_at = selection.given_ms.filter(|given| *given != 0).map(utc);
    let mut report = Report { lane: name.into(), dry_run: arguments.dry_run, granted_at, ..Report::default() };
    let table_path = arguments.common.table.path();
    let (_, is_whole) = in_each_record(&table, |store| undo_in(store, &table_path, selection, &mut report))?;
    report.has_gaps = !report.gaps.is_empty();
    report.ok = is_whole && report.left.is_empty() && !report.has_gaps;
    blind_spot(&table, Some(&lane)).iter().for_each(|note| output::note(note));

    let event = Event {
        lane: Some(lane.name),
        session: filter.session.map(Into::into),
        ..Event::now(EventKind::Undo, report.summary())
    };
    if !report.dry_run
        && !report.undone.is_empty()
        && let Err(error) = Log::new(&table.settings().state_dir).append(event)
    {
        output::note(&format!("this could not be logged: {error}"));
    }
    match format {
        Format::Json => output::print_json(&report)?,
        Format::Human if is_whole || !report.undone.is_empty() => output::print(&report.text())?,
        Format::Human => {}
    }
    Ok(match report.ok {
        true => Outcome::Success,
        false => Outcome::Status(if is_whole { 1 } else { 2 }),
    })
}

/// Runs with the rights of the record's user.
fn undo_in(store: &RecordStore, table: &Path, selection: Selection, report: &mut Report) -> io::Result<()> {
    if !store.folders()?.iter().any(|folder| folder.is_of(&report.lane)) {
        return Ok(());
    }
    let _lock = (!report.dry_run).then(|| Lock::acquire(&store.directory().join("undo.lock"))).transpose()?;
    let (mut table, nobody) = (CurrentTable::new(table), Session::default());
    let loaded = table.load().map_err(io::Error::other)?;
    let access = || Access::without_grants(&nobody);
    let judge = loaded.judge(&access);
    let (replaced, mut has_saved) = (store.place_for_replaced(), false);
    let (mut undone, mut disowned, mut unseen_before) = (BTreeMap::new(), BTreeMap::new(), usize::MAX);
    // What lies in a directory that an agent has made unreadable can be seen only once a round has opened that.
    let (obstacles, gaps) = loop {
        let history = History::read(store, &report.lane)?;
        let mut plan = Plan::new(&history, selection, &|path| lanes_at(&judge, path).contains(&report.lane));
        let mut obstacles = std::mem::take(&mut plan.obstacles);
        for (path, now, target) in plan.changes() {
            let (action, version) = if target.state.is_some() { ("restored", target) } else { ("removed", now) };
            let shown = name_of(path, version);
            undone.insert(path.to_owned(), Undone { path: path.to_string_lossy().into(), action, shown });
        }
        if !report.dry_run {
            let other_name = |file: &State| {
                let id = FileId { device: file.inode.device, inode: file.inode.number };
                Some(AffectedPaths { judge: &judge, disk: &RealDisk }.hit_of_inode(id).ok()??.path.to_path_buf())
            };
            let mut progress = Progress::new("undoing", undone.len());
            let mut restored = restore(&plan, &replaced, &other_name, &mut || progress.advance()).map_err(|error| {
                io::Error::new(error.kind(), format!("{error}; nothing is lost, so fix that and run this again"))
            })?;
            undone.retain(|path, _| !restored.failures.contains_key(path));
            obstacles.append(&mut restored.failures);
            disowned.extend(restored.disowned);
            has_saved |= restored.has_saved;
        }
        let unseen = history.unseen().count();
        if report.dry_run || unseen == 0 || unseen >= std::mem::replace(&mut unseen_before, unseen) {
            break (obstacles, history.gaps);
        }
    };
    report.saved_in.extend(has_saved.then(|| replaced.to_string_lossy().into()));
    report.undone.extend(undone.into_values());
    let left = obstacles.iter().chain(&disowned);
    report.left.extend(left.map(|(path, it)| Left { path: path.to_string_lossy().into(), why: why(it) }));
    let chosen = gaps.into_iter().filter(|(given, _)| selection.given_ms.is_none_or(|chosen| *given == chosen));
    report.gaps.extend(chosen.map(|(_, gap)| gap));
    Ok(())
}

fn why(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Overtaken => "left alone: someone else has changed it since".into(),
        Obstacle::Interleaved => "put back only as far as someone else's change, which came in between".into(),
        Obstacle::ChangedEarlier => {
            "left alone: its changes began before that time, and can only be undone together".into()
        }
        Obstacle::Moved(other) => {
            format!("left alone: it is one end of a move, and {} stays as it is", other.display())
        }
        Obstacle::NotEmpty => "left alone: it is not empty".into(),
        Obstacle::NotInLane => "left alone: it is not in the lane now".into(),
        Obstacle::OtherOwner(user, group) => {
            format!("put back, but giving it to its owner takes `sudo chown {user}:{group}`")
        }
        Obstacle::NotKept(contents) => format!("cannot be restored: {}", loss(contents).unwrap_or_default()),
        Obstacle::Failed(error) => format!("failed: {error}; fix that and run this again"),
    }
}

impl Report {
    fn summary(&self) -> String {
        let when = self.granted_at.as_ref().map(|time| format!(", opened {time}")).unwrap_or_default();
        let left =
            if self.left.is_empty() { String::new() } else { format!("; {} not as before", paths(self.left.len())) };
        match self.undone.len() {
            0 => format!("nothing to undo in {}{when}{left}", self.lane),
            count => format!(
                "{} {} in {}{when}{left}",
                if self.dry_run { "would undo" } else { "undid" },
                paths(count),
                self.lane
            ),
        }
    }

    fn text(&self) -> String {
        let undone = self.undone.iter().map(|Undone { action, shown, .. }| {
            let action = if self.dry_run { action.trim_end_matches('d') } else { action };
            format!("  {action:<8}  {shown}")
        });
        let left = self.left.iter().map(|Left { path, why }| format!("  {path}: {why}"));
        let saved = self.saved_in.iter().map(|place| format!("what was replaced is saved in {place}"));
        undone
            .chain(left)
            .chain([self.summary()])
            .chain(gaps(&self.lane, self.gaps.iter()))
            .chain(saved)
            .map(|line| format!("{}\n", terminal::line(&line)))
            .collect()
    }
}
