//! What the owner is told on closing lanes: how much changed, and who can still write.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lane_guard_disk::locations;
use lane_guard_enforce::judging::CurrentTable;
use lane_guard_state::{Access, Arm, Binding, Ended, Session};
use lane_guard_table::Table;
use lane_guard_undo::{Filter, History, open_for_writing};
use serde::Serialize;

use super::containers::{RunningContainer, left_behind};
use super::wording::{paths, some_of};
use super::{in_each_record, lanes_at};
use crate::grants::known_lane;
use crate::output;

const MAX_KILL_ROUNDS: usize = 100;

#[derive(Default)]
pub struct ClosingReport {
    /// By lane: how many paths changed under the grants that have ended, or else under the last that had before.
    pub changes: BTreeMap<String, usize>,
    /// The same under the other grants that are over, such as an arm that was renewed.
    earlier: BTreeMap<String, usize>,
    pub writers: Vec<Writer>,
    pub containers: Vec<RunningContainer>,
}

#[derive(Serialize)]
pub struct Writer {
    process: u32,
    program: String,
    paths: Vec<String>,
    standing: Standing,
    killed: bool,
    /// A lane whose `disarm --kill` would end it.
    #[serde(skip)]
    lane: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Standing {
    Fenced,
    /// It may be at work under a grant that goes on.
    Granted,
    /// It is no agent's.
    Unfenced,
}

/// The lane of each grant, and when it was given.
fn grants_among<'a>(arms: &'a [Arm], bindings: impl Iterator<Item = &'a Binding>) -> BTreeSet<(&'a String, u64)> {
    let arms = arms.iter().map(|arm| (&arm.lane, arm.term.granted_at_ms));
    arms.chain(bindings.map(|binding| (&binding.lane, binding.term.granted_at_ms))).collect()
}

impl ClosingReport {
    /// `lanes` are those that were to be closed, whether or not a grant was left to end.
    pub fn of(
        table: &Table,
        table_path: &Path,
        lanes: &BTreeSet<String>,
        ended: &Ended,
        kills: bool,
    ) -> anyhow::Result<Self> {
        let just_ended = grants_among(&ended.arms, ended.bindings.iter().map(|(_, binding)| binding));
        let going_on = grants_among(&ended.remaining.arms, ended.remaining.bindings.values());
        let was_open = |lane: &String| just_ended.iter().any(|(name, _)| *name == lane);

        let (mut current, nobody) = (CurrentTable::new(table_path), Session::default());
        let (loaded, access) = (current.load()?, || Access::without_grants(&nobody));
        let judge = loaded.judge(&access);
        let closed_at = |path: &Path| lanes_at(&judge, path).into_iter().filter(|lane| lanes.contains(lane));
        let writers = open_for_writing(&mut |path| closed_at(path).next().is_some())?;

        let (mut counts, mut authors) =
            (BTreeMap::<_, BTreeMap<u64, usize>>::new(), BTreeMap::<_, Vec<Session>>::new());
        let mut containers = left_behind(table, &going_on);
        containers.retain(|container| lanes.contains(&container.lane));
        in_each_record(table, |store| {
            for lane in History::lanes(store)?.iter().filter_map(|lane| lanes.get(lane)) {
                let history = History::read(store, lane)?;
                for grant in history.changes(Filter::default()) {
                    if !going_on.contains(&(lane, grant.given_ms)) {
                        *counts.entry(lane).or_default().entry(grant.given_ms).or_default() += grant.changes.len();
                    }
                }
                for path in writers.iter().flat_map(|writer| &writer.paths) {
                    authors.entry(path).or_default().extend(history.authors_of(path).last().cloned());
                }
            }
            Ok(())
        })?;

        let mut closing = ClosingReport { containers, ..ClosingReport::default() };
        for lane in lanes {
            let mut counts = counts.remove(lane).unwrap_or_default();
            let latest = match was_open(lane) {
                true => counts.extract_if(.., |given, _| just_ended.contains(&(lane, *given))).map(|it| it.1).sum(),
                false => counts.pop_last().map_or(0, |(_, count)| count),
            };
            if was_open(lane) || latest > 0 {
                closing.changes.insert(lane.clone(), latest);
                closing.earlier.insert(lane.clone(), counts.values().sum());
            }
        }

        // Where the record does not say whose file it is, it may be that of anyone who has a grant.
        let is_shut_out = |path: &PathBuf, lane: &String| match authors.get(path).filter(|known| !known.is_empty()) {
            None => going_on.iter().all(|(name, _)| *name != lane),
            Some(known) => known.iter().all(|author| {
                let is_closed = |lane| loaded.access(author).opens(&lane).is_err();
                known_lane(table, lane).is_ok_and(|lane| lane.is_ok_and(is_closed))
            }),
        };
        let name = |writer: &lane_guard_undo::Writer| {
            let lane = writer.paths.iter().find_map(|path| closed_at(path).find(|lane| is_shut_out(path, lane)));
            let standing = match writer.is_fenced {
                true if lane.is_some() => Standing::Fenced,
                true => Standing::Granted,
                false => Standing::Unfenced,
            };
            let tell = |error: &_| output::note(&format!("cannot end process {}: {error}", writer.process));
            Writer {
                process: writer.process,
                program: writer.program.clone(),
                paths: writer.paths.iter().map(|path| path.to_string_lossy().into()).collect(),
                standing,
                killed: kills && standing == Standing::Fenced && writer.kill().inspect_err(tell).is_ok(),
                lane: lane.unwrap_or_default(),
            }
        };
        closing.writers.extend(writers.iter().map(name));
        // One that was ended may have handed its file to a new child since it was looked at.
        let mut known = 0;
        for _ in 0..MAX_KILL_ROUNDS {
            if !closing.writers[known..].iter().any(|writer| writer.killed) {
                break;
            }
            known = closing.writers.len();
            let mut later = open_for_writing(&mut |path| closed_at(path).next().is_some())?;
            later.retain(|writer| closing.writers.iter().all(|named| named.process != writer.process));
            closing.writers.extend(later.iter().map(name));
        }
        Ok(closing)
    }

    pub fn lines(&self, table_path: &Path) -> Vec<String> {
        const MAX_PATHS: usize = 3;
        let table = match table_path == locations::default_table() {
            true => String::new(),
            false => format!(" --table {}", lane_guard_shell::quote(&table_path.to_string_lossy())),
        };
        let sudo = if std::env::var_os("SUDO_UID").is_some() { "sudo " } else { "" };
        let changed = self.changes.iter().filter(|(lane, count)| **count + self.earlier[*lane] > 0).map(|(lane, count)| {
            let see = format!("see `{sudo}lane-guard changes {lane}{table}`");
            match (count, self.earlier[lane]) {
                (0, earlier) => format!("no changes were recorded in {lane}, but for {earlier} under earlier grants: {see}"),
                (_, 0) => format!("{} changed in {lane}: {see}, and `undo` to take them back", paths(*count)),
                (_, earlier) => format!(
                    "{} changed in {lane}, and {earlier} more under earlier grants: {see}, and `undo` to take them back",
                    paths(*count)
                ),
            }
        });
        let writing = self.writers.iter().map(|Writer { process, program, paths, standing, killed, lane }| {
            let files = some_of(paths, MAX_PATHS);
            let advice = match standing {
                _ if *killed => {
                    return format!("ended process {process} ({program}), which had {files} open for writing");
                }
                Standing::Fenced => &format!("`{sudo}lane-guard disarm {lane} --kill{table}` ends it"),
                Standing::Granted => "another grant may be what it works under",
                Standing::Unfenced => "it runs outside the fence, so --kill leaves it",
            };
            format!("process {process} ({program}) still has {files} open for writing; {advice}")
        });
        changed.chain(writing).chain(self.containers.iter().map(RunningContainer::line)).collect()
    }
}
