//! Under which grants a write happens, for the record.

use lane_guard_disk::{FileId, RealDisk, ResolvedPath};
use lane_guard_state::Access;
use lane_guard_table::Lane;

use super::error::Result;
use super::hard_links::Linked;
use super::{AffectedPaths, Judge, Verdict};

/// An arm or a binding of a lane whose changes are recorded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    /// Milliseconds since 1970.
    pub given_ms: u64,
    pub lane: String,
}

impl Grant {
    /// The one by which the lane is open, even if the lane has `record off`.
    pub fn opening(lane: &Lane, access: &Access) -> Option<Grant> {
        let Ok((_, Some(term))) = access.opens_by(lane) else { return None };
        Some(Grant { given_ms: term.granted_at_ms, lane: lane.name.clone() })
    }
}

impl Judge<'_> {
    /// Whether some path that has been judged lies in a protected lane that is open.
    pub fn has_met_grant(&self) -> bool {
        self.has_met_grant.get()
    }

    pub fn has_any_grant(&self) -> bool {
        self.access().grants().is_ok_and(|grants| !grants.arms.is_empty() || !grants.bindings.is_empty())
    }

    /// One for each recorded lane that holds the path and is open.
    pub fn grants_at(&self, path: &ResolvedPath) -> Result<Vec<Grant>> {
        let known =
            self.last_granted.borrow().as_ref().filter(|(last, _)| last == path).map(|(_, grants)| grants.clone());
        known.map_or_else(|| self.verdicts(path).map(|verdicts| self.grants_among(&verdicts)), Ok)
    }

    /// If any lane can lie below the path, or the path cannot be judged, that is all of the session's. Nothing is
    /// searched, since the path is often `/`.
    pub fn grants_at_or_below(&self, path: &ResolvedPath) -> Result<Vec<Grant>> {
        let may_have_lanes = || AffectedPaths { judge: self, disk: &RealDisk }.may_have_closed_below(path);
        let (mut found, is_exact) = match self.grants_at(path) {
            Ok(found) => (found, matches!(may_have_lanes(), Ok(false))),
            Err(_) => (Vec::new(), false),
        };
        if !is_exact && let Ok(grants) = self.access().grants() {
            let bound = self.access().binding().map(|(_, binding, _)| &binding.lane);
            for name in grants.arms.iter().map(|arm| &arm.lane).chain(bound) {
                let lane = self.table.lane_index(name)?.map(|index| self.table.lane(index)).transpose()?;
                found.extend(lane.and_then(|lane| self.grant_of(&lane)));
            }
        }
        Ok(found)
    }

    /// A write that is allowed is recorded next, which then need not judge its path again.
    pub(super) fn remember_grants(&self, path: &ResolvedPath, verdicts: &[Verdict]) {
        if self.has_met_grant() {
            self.last_granted.replace(Some((path.clone(), self.grants_among(verdicts))));
        }
    }

    fn grants_among(&self, verdicts: &[Verdict]) -> Vec<Grant> {
        let mut grants = Vec::new();
        for verdict in verdicts {
            if let Verdict::Open(lane, ..) = verdict
                && let Some(grant) = self.grant_of(lane).filter(|grant| !grants.contains(grant))
            {
                grants.push(grant);
            }
        }
        grants
    }

    fn grant_of(&self, lane: &Lane) -> Option<Grant> {
        (lane.protected && !lane.is_unrecorded).then(|| Grant::opening(lane, self.access()))?
    }
}

impl AffectedPaths<'_, '_> {
    /// A name by which a grant has opened the file, if it has one. `name` is the one that it is being written by.
    pub fn granted_name(&self, id: FileId, name: Option<&ResolvedPath>) -> Result<Option<ResolvedPath>> {
        let Some(machine) = self.judge.machine else { return Ok(None) };
        let granted = |path: &ResolvedPath| Ok((!self.judge.grants_at(path)?.is_empty()).then_some(Verdict::Outside));
        Ok(match machine.hard_links.closed_name(self.judge, id, name, &granted)? {
            Linked::At(path, _) => Some(path),
            Linked::No | Linked::PerhapsIn(..) => None,
        })
    }
}
