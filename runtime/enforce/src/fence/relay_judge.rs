//! The terms of a process whose connection is relayed, and what they close below a directory.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lane_guard_disk::{
    DirectoryStamp, Disk, Entry, LastLink, RealDisk, Resolved, ResolvedPath, is_within, resolve, unless_barred,
};
use lane_guard_fence::best_effort;
use lane_guard_state::{Access, Event, Log, Session};
use lane_guard_table::WriteKind;
use serde::{Deserialize, Serialize};

use super::layer::{Layer, access};
use super::live_judge::load;
use super::refusals::{Refused, event_for, event_for_daemon};
use crate::judging::{self, AffectedPaths, CurrentTable, Grant, Hit, JudgeError, Verdict, Via};
use crate::record::{Container, RecordStore};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Protocol {
    Docker,
    DBus,
}

/// What the supervisor tells a relay.
#[derive(Serialize, Deserialize)]
pub struct RelayConfig {
    pub protocol: Protocol,
    /// The daemon's address.
    pub socket: String,
    /// Its id in `/proc`, if that is known.
    pub process: Option<u32>,
    pub(super) layers: Vec<Layer>,
    pub(super) state: OsString,
}

impl RelayConfig {
    /// Holds them as JSON.
    pub const VARIABLE: &str = "LANE_GUARD_RELAY";

    /// Logs a refusal that concerns no path but the daemon's.
    pub fn log_refusal(&self) {
        self.log(event_for_daemon(&self.layers, &self.socket));
    }

    pub fn log_refused_write(&self, refused: &Refused) {
        self.log(event_for(refused));
    }

    fn log(&self, event: Event) {
        best_effort(Log::new(Path::new(&self.state)).append(event));
    }

    /// As the tables, the grants and the disk are from now on.
    pub fn judge(&self) -> RelayJudge {
        RelayJudge { layers: self.layers.iter().cloned().map(Arc::new).collect(), tables: Vec::new() }
    }
}

pub struct RelayJudge {
    layers: Vec<Arc<Layer>>,
    tables: Vec<(Arc<Layer>, CurrentTable)>,
}

/// A place at which a verdict may change.
pub struct Edge {
    /// It may be missing, or a symlink that leads to something closed.
    pub entry: Entry,
    /// Why it is closed, unless it is open.
    pub refused: Option<Refused>,
}

impl RelayJudge {
    /// The top of a tree, each place in it at which something closed begins, and those at which that may end.
    pub fn edges(&mut self, top: &Resolved) -> Result<BTreeMap<PathBuf, Edge>, String> {
        let (mut edges, mut below) = (BTreeMap::new(), Vec::new());
        let mut at_top = None;
        self.ask_each(|affected, refuse| {
            // Those that are missing are not among the hits.
            for path in affected.judge.own.paths().iter().filter(|own| is_within(own, &top.path)) {
                below.push((
                    path.clone(),
                    refuse(Hit { path: path.clone(), verdict: affected.judge.verdict(path)?, via: Via::Direct }),
                ));
            }
            affected.hits(top, WriteKind::ContentsAndBelow, None, &mut |hit| {
                match hit.via {
                    Via::Below(_) => below.push((hit.path.clone(), refuse(hit))),
                    _ => drop(at_top.get_or_insert_with(|| refuse(hit))),
                }
                true
            })
        })?;
        for (path, refused) in below {
            let mut barred = None;
            let found = resolve(&ResolvedPath::root(), &path, LastLink::Follow, |step| {
                let entry = unless_barred(RealDisk.entry(step))?;
                barred = barred.take().or(step.parent().filter(|_| entry.is_none()).map(Path::to_owned));
                Ok(entry.unwrap_or(Entry::Missing))
            });
            let found = found.map_err(|cause| format!("{}: {cause}", path.display()))?;
            if barred.map_or(Ok(false), |directory| self.is_guess(&found.path, &directory))? {
                continue;
            }
            let links = found.links.into_iter().map(|(link, text)| (link, Entry::Symlink(text)));
            for (path, entry) in links.chain([(found.path, found.entry)]).filter(|(path, _)| is_within(path, &top.path))
            {
                edges.insert(path.to_path_buf(), Edge { entry, refused: Some(refused.clone()) });
            }
        }
        // Exclusions and open lanes.
        let mut places = Vec::new();
        if top.entry == Entry::Directory && (at_top.is_some() || !edges.is_empty()) {
            self.ask_each(|affected, _| {
                judging::plan_without_search(affected.judge).map(|plan| places.extend_from_slice(plan.boundaries()))
            })?;
        }
        for place in places.into_iter().filter(|place| !place.is_closed && is_within(&place.path, &top.path)) {
            let entry = RealDisk.entry(&place.path).map_err(|cause| cause.to_string())?;
            let refused = self.refusal(&ResolvedPath::from_kernel(place.path.clone()), &entry)?;
            edges.entry(place.path).or_insert(Edge { entry, refused });
        }
        let top_edge = edges.entry(top.path.to_path_buf()).or_insert(Edge { entry: top.entry.clone(), refused: None });
        top_edge.refused = at_top.or(top_edge.refused.take());
        Ok(edges)
    }

    /// Whether a path stands only for what `**` might match in another user's private directory, such as a database's.
    fn is_guess(&mut self, path: &Path, barred: &Path) -> Result<bool, String> {
        let stamp = DirectoryStamp::of(barred).map_err(|cause| cause.to_string())?;
        let Some(rest) = path.strip_prefix(barred).ok().filter(|_| stamp.is_some_and(|stamp| !stamp.is_mine())) else {
            return Ok(false);
        };
        let deeper = ResolvedPath::from_kernel(barred.join("at/any/depth").join(rest));
        Ok(self.refusal(&deeper, &Entry::Missing)?.is_some())
    }

    /// Why one file or directory may not be changed or made, if it may not.
    pub fn refusal(&mut self, path: &ResolvedPath, entry: &Entry) -> Result<Option<Refused>, String> {
        let (target, mut first) = (Resolved { path: path.clone(), entry: entry.clone(), links: Vec::new() }, None);
        let touch = if *entry == Entry::Missing { WriteKind::Name } else { WriteKind::Contents };
        self.ask_each(|affected, refuse| {
            affected.hits(&target, touch, None, &mut |hit| {
                first.get_or_insert_with(|| refuse(hit));
                false
            })
        })?;
        Ok(first)
    }

    /// Notes a container under each grant that opens something in one of its sources. `is_shown` says whether the
    /// container can write a path there through that mount.
    pub fn record_container(
        &mut self,
        container: &Container,
        source: &Resolved,
        is_shown: impl Fn(&Path) -> bool,
    ) -> Result<(), String> {
        for layer in &self.layers {
            let loaded = load(&mut self.tables, layer, false)?;
            let (granted, nobody) = (access(loaded, layer.session.as_ref()), Session::default());
            if granted.grants().is_ok_and(|grants| grants.arms.is_empty() && grants.bindings.is_empty()) {
                continue;
            }
            let (without_grants, mut grants) = (|| Access::without_grants(&nobody), BTreeSet::new());
            let judge = loaded.judge(&without_grants).without_allowances();
            let mut note = |hit: Hit| {
                if let Verdict::Closed(lane, ..) = hit.verdict
                    && let Some(grant) = Grant::opening(&lane, &granted)
                    && is_shown(&hit.path)
                {
                    grants.insert(grant);
                }
                true
            };
            AffectedPaths { judge: &judge, disk: &RealDisk }
                .hits(source, WriteKind::ContentsAndBelow, None, &mut note)
                .map_err(|fault| fault.to_string())?;
            let add = |grant| RecordStore::own(loaded.table.settings())?.folder(grant)?.add_container(container);
            grants.iter().try_for_each(add).map_err(|cause| cause.to_string())?;
        }
        Ok(())
    }

    /// Host settings are closed in every project, and missing from most.
    pub fn is_absent_host_setting(&mut self, path: &Path) -> Result<bool, String> {
        if unless_barred(RealDisk.entry(path)).map_err(|cause| cause.to_string())? != Some(Entry::Missing) {
            return Ok(false);
        }
        for layer in &self.layers {
            let table = &load(&mut self.tables, layer, false)?.table;
            if layer.close(table).map_err(|cause| cause.to_string())?.iter().any(|closed| **closed == *path) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn ask_each(
        &mut self,
        mut ask: impl FnMut(AffectedPaths, &dyn Fn(Hit) -> Refused) -> Result<(), JudgeError>,
    ) -> Result<(), String> {
        for layer in &self.layers {
            let loaded = load(&mut self.tables, layer, false)?;
            let access = || access(loaded, layer.session.as_ref());
            let refuse = |hit| Refused::new(layer, loaded.grants_need_sudo(), Ok(hit), None);
            ask(AffectedPaths { judge: &loaded.judge(&access).without_allowances(), disk: &RealDisk }, &refuse)
                .map_err(|fault| fault.to_string())?;
        }
        Ok(())
    }
}
