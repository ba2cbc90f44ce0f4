//! Who may write one path: the guard's own files, then exclusions, then the deepest lane and its grants.

use std::cell::{OnceCell, RefCell};

use lane_guard_disk::ResolvedPath;
use lane_guard_state::{Access, ClosedReason, Opening};
use lane_guard_table::{ExclusionHit, Lane, LaneHit, Place, Result, SourceLine, Table};

use super::OwnFiles;

#[must_use]
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// In no lane, so not our business.
    Outside,
    /// One of the guard's own files, with its index if the table lists it.
    Own(Option<u32>),
    /// An exclusion opens it, in this lane.
    Excluded(ExclusionHit, LaneHit),
    Open(Lane, LaneHit, Opening),
    Closed(Lane, LaneHit, ClosedReason),
}

impl Verdict {
    pub fn is_closed(&self) -> bool {
        matches!(self, Verdict::Own(_) | Verdict::Closed(..))
    }
}

/// Judges paths for one session at one moment.
pub struct Judge<'a> {
    pub table: &'a Table,
    pub own: &'a OwnFiles,
    read_access: &'a dyn Fn() -> Access<'a>,
    access: OnceCell<Access<'a>>,
    record: Option<RefCell<Vec<(ResolvedPath, Verdict)>>>,
}

impl<'a> Judge<'a> {
    /// `read_access` is called at most once, and only if a path lies in a lane.
    pub fn new(table: &'a Table, own: &'a OwnFiles, read_access: &'a dyn Fn() -> Access<'a>) -> Self {
        Judge { table, own, read_access, access: OnceCell::new(), record: None }
    }

    /// Makes the judge remember the writes that a decision weighs, for `explain`.
    pub fn recording(self) -> Self {
        Judge { record: Some(RefCell::default()), ..self }
    }

    pub fn is_recording(&self) -> bool {
        self.record.is_some()
    }

    pub fn take_record(&self) -> Vec<(ResolvedPath, Verdict)> {
        self.record.as_ref().map(RefCell::take).unwrap_or_default()
    }

    pub(crate) fn note(&self, path: &ResolvedPath, verdict: &Verdict) {
        if let Some(record) = &self.record {
            record.borrow_mut().push((path.clone(), verdict.clone()));
        }
    }

    pub fn access(&self) -> &Access<'a> {
        self.access.get_or_init(self.read_access)
    }

    pub fn verdict(&self, path: &ResolvedPath) -> Result<Verdict> {
        self.verdict_at(path, &self.table.place(path.as_bytes())?)
    }

    /// The verdict as the fence holds it, which knows nothing of exclusions with `**`.
    pub fn verdict_in_fence(&self, path: &ResolvedPath) -> Result<Verdict> {
        let mut place = self.table.place(path.as_bytes())?;
        place.exclusion.take_if(|exclusion| exclusion.has_any_depth);
        self.verdict_at(path, &place)
    }

    pub(crate) fn verdict_at(&self, path: &ResolvedPath, place: &Place) -> Result<Verdict> {
        if place.own.is_some() || self.own.covers(path) {
            return Ok(Verdict::Own(place.own));
        }
        let Some(hit) = place.lane else { return Ok(Verdict::Outside) };
        if let Some(exclusion) = place.exclusion {
            return Ok(Verdict::Excluded(exclusion, hit));
        }
        let lane = self.table.lane(hit.lane)?;
        Ok(match self.access().opens(&lane) {
            Ok(opening) => Verdict::Open(lane, hit, opening),
            Err(reason) => Verdict::Closed(lane, hit, reason),
        })
    }

    /// The lines of the policy behind a verdict, the deciding one first.
    pub fn lines(&self, verdict: &Verdict) -> Result<Vec<SourceLine>> {
        let lane_line = |hit: &LaneHit| self.table.lane_path(hit.lane, hit.path).map(|path| path.line);
        let mut lines = match verdict {
            Verdict::Outside | Verdict::Own(None) => Vec::new(),
            Verdict::Own(Some(index)) => vec![self.table.own(*index)?.line],
            Verdict::Excluded(exclusion, hit) => vec![self.table.exclusion(exclusion.index)?.line, lane_line(hit)?],
            Verdict::Open(_, hit, _) | Verdict::Closed(_, hit, _) => vec![lane_line(hit)?],
        };
        lines.retain(|line| line.number != 0);
        Ok(lines)
    }
}
