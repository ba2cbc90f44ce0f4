//! What the owner is told on closing lanes: how much changed, and who can still write.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lane_guard_disk::locations;
use lane_guard_enforce::judging::CurrentTable;
use lane_guard_state::{Access, Ended, Session};
use lane_guard_table::Table;
use lane_guard_undo::{Filter, History, open_for_writing};
use serde::Serialize;

use super::wording::paths;
use super::{in_each_record, lanes_at};
use crate::output;

#[derive(Default, Serialize)]
pub struct Aftermath {
    /// By lane: how many paths changed under the grants that have ended.
    pub changes: BTreeMap<String, usize>,
    pub writers: Vec<Writer>,
}

#[derive(Serialize)]
pub struct Writer {
    process: u32,
    program: String,
    paths: Vec<String>,
    /// `fenced`; `granted` if it may be at work under a grant that goes on; or `unfenced` if it is no agent's.
    standing: &'static str,
    killed: bool,
}

impl Aftermath {
    /// `lanes` are those that were to be closed, whether or not a grant was left to end.
    pub fn of(
        table: &Table,
        table_path: &Path,
        lanes: &BTreeSet<String>,
        ended: &Ended,
        kills: bool,
    ) -> anyhow::Result<Self> {
        let arms = ended.arms.iter().map(|arm| (&arm.lane, arm.term));
        let grants: BTreeSet<_> = arms
            .chain(ended.bindings.iter().map(|(_, it)| (&it.lane, it.term)))
            .map(|(lane, term)| (lane, term.granted_at_ms))
            .collect();
        let others = ended
            .remaining
            .arms
            .iter()
            .map(|arm| &arm.lane)
            .chain(ended.remaining.bindings.values().map(|it| &it.lane));
        let still_open: BTreeSet<&String> = others.collect();

        let (mut current, nobody) = (CurrentTable::new(table_path), Session::default());
        let (loaded, access) = (current.load()?, || Access::without_grants(&nobody));
        let judge = loaded.judge(&access);
        let closed_at = |path: &Path| lanes_at(&judge, path).into_iter().filter(|lane| lanes.contains(lane));
        let writers = open_for_writing(&mut |path| closed_at(path).next().is_some())?;

        let (mut aftermath, mut opened_under_ended) = (Aftermath::default(), BTreeSet::new());
        in_each_record(table, |shelf| {
            for lane in BTreeSet::from_iter(grants.iter().map(|(lane, _)| *lane)) {
                let (history, has_ended) = (History::read(shelf, lane)?, |given_ms| grants.contains(&(lane, given_ms)));
                let changes = history.changes(Filter::default()).into_iter().filter(|grant| has_ended(grant.given_ms));
                *aftermath.changes.entry(lane.clone()).or_default() +=
                    changes.map(|grant| grant.changes.len()).sum::<usize>();
                let open = writers.iter().flat_map(|writer| &writer.paths);
                opened_under_ended.extend(open.filter(|path| history.last_grant_at(path).is_some_and(has_ended)));
            }
            Ok(())
        })?;
        for writer in &writers {
            let has_no_grant = |path: &PathBuf| {
                opened_under_ended.contains(path) || closed_at(path).any(|lane| !still_open.contains(&lane))
            };
            let standing = match writer.is_fenced {
                true if writer.paths.iter().any(has_no_grant) => "fenced",
                true => "granted",
                false => "unfenced",
            };
            let tell = |error: &_| output::note(&format!("cannot end process {}: {error}", writer.process));
            aftermath.writers.push(Writer {
                process: writer.process,
                program: writer.program.clone(),
                paths: writer.paths.iter().map(|path| path.to_string_lossy().into()).collect(),
                standing,
                killed: kills && standing == "fenced" && writer.kill().inspect_err(tell).is_ok(),
            });
        }
        Ok(aftermath)
    }

    pub fn lines(&self, table_path: &Path) -> Vec<String> {
        const MAX_PATHS: usize = 3;
        let table = match table_path == locations::default_table() {
            true => String::new(),
            false => format!(" --table {}", lane_guard_shell::quote(&table_path.to_string_lossy())),
        };
        let changed = self.changes.iter().map(|(lane, count)| match count {
            0 => format!("no changes were recorded in {lane}"),
            _ => format!(
                "{} changed in {lane}: see `lane-guard changes {lane}{table}`, and `undo` to take them back",
                paths(*count)
            ),
        });
        let writing = self.writers.iter().map(|Writer { process, program, paths, standing, killed }| {
            let more =
                paths.len().checked_sub(MAX_PATHS).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
            let files = paths[..paths.len().min(MAX_PATHS)].join(", ") + &more.unwrap_or_default();
            let advice = match *standing {
                _ if *killed => {
                    return format!("ended process {process} ({program}), which had {files} open for writing");
                }
                "fenced" => "`disarm LANE --kill` ends it",
                "granted" => "another grant may be what it works under",
                _ => "it runs outside the fence, so --kill leaves it",
            };
            format!("process {process} ({program}) still has {files} open for writing; {advice}")
        });
        changed.chain(writing).collect()
    }
}
