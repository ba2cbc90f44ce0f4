//! Who may write one path: the guard's own files, then exclusions, then the deepest lane and its grants.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::rc::Rc;

use lane_guard_disk::ResolvedPath;
use lane_guard_state::{Access, ClosedReason, Opening};
use lane_guard_table::{ExclusionHit, Lane, LaneHit, Place, SourceLine, Table, segments};

use super::OwnFiles;
use super::error::Result;
use super::hard_links::Scope;
use super::machine::{Aliases, Machine};
use super::spelling::Rules;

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

/// Which exclusions count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exclusions {
    All,
    /// Those without `**`.
    Fixed,
}

/// Judges paths for one session at one moment: each of its facts is checked once at most. Make one for each decision.
pub struct Judge<'a> {
    pub table: &'a Table,
    pub own: &'a OwnFiles,
    /// Grants are read only once a path turns out to be in a lane.
    read_access: &'a dyn Fn() -> Access<'a>,
    access: OnceCell<Access<'a>>,
    pub(super) machine: Option<&'a Machine>,
    /// Looked for only once a path is open under its own name.
    aliases: RefCell<Option<Rc<Aliases>>>,
    /// The indices of hard links that have been brought up to date.
    pub(super) indexed: RefCell<Vec<Scope>>,
    is_fresh: Option<&'a dyn Fn(&Path) -> bool>,
    record: Option<RefCell<Vec<(ResolvedPath, Verdict)>>>,
}

impl<'a> Judge<'a> {
    /// Knows a path only by the name that it is given, as on no machine. [`super::Loaded::judge`] knows this one.
    pub fn new(table: &'a Table, own: &'a OwnFiles, read_access: &'a dyn Fn() -> Access<'a>) -> Self {
        let (access, aliases, indexed) = Default::default();
        Judge { table, own, read_access, access, machine: None, aliases, indexed, is_fresh: None, record: None }
    }

    pub(super) fn on(self, machine: &'a Machine) -> Self {
        Judge { machine: Some(machine), ..self }
    }

    /// The same moment, with other grants.
    pub(super) fn for_access<'b>(&'b self, read_access: &'b dyn Fn() -> Access<'b>) -> Judge<'b> {
        Judge { machine: self.machine, aliases: self.aliases.clone(), ..Judge::new(self.table, self.own, read_access) }
    }

    /// The same moment, with no look for symlinks and second mounts. Only for what another judge will be asked too.
    pub fn without_survey(&self) -> Judge<'a> {
        let aliases = Some(Rc::default()).into();
        Judge { machine: self.machine, aliases, ..Judge::new(self.table, self.own, self.read_access) }
    }

    /// An own file with `**` does not count where `is_fresh` holds for the directory at which its `**` stops.
    pub fn sparing(self, is_fresh: &'a dyn Fn(&Path) -> bool) -> Self {
        Judge { is_fresh: Some(is_fresh), ..self }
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

    /// Closed if any of the path's names is. A [`LaneHit`]'s depth is then that name's.
    pub fn verdict(&self, path: &ResolvedPath) -> Result<Verdict> {
        self.verdict_with(path, Exclusions::All)
    }

    /// The verdict as the fixed fence holds it, which knows nothing of exclusions with `**`.
    pub fn verdict_in_fence(&self, path: &ResolvedPath) -> Result<Verdict> {
        self.verdict_with(path, Exclusions::Fixed)
    }

    fn verdict_with(&self, path: &ResolvedPath, exclusions: Exclusions) -> Result<Verdict> {
        let mut verdict = self.verdict_by_name(path, exclusions)?;
        if !verdict.is_closed() && self.check_machine(Some(path))? {
            verdict = self.verdict_by_name(path, exclusions)?;
        }
        if verdict.is_closed() {
            return Ok(verdict);
        }
        Ok(self.closed_by_another_name(path, &verdict, exclusions)?.unwrap_or(verdict))
    }

    /// True if directories turn out to have been replaced, so that their letter case must be asked again.
    fn check_machine(&self, path: Option<&Path>) -> Result<bool> {
        let is_known = self.aliases.borrow().as_ref().is_some_and(|aliases| aliases.suffice_for(path));
        let Some(machine) = self.machine.filter(|_| !is_known) else { return Ok(false) };
        let (aliases, has_moved) = machine.aliases(self.table, path)?;
        self.aliases.replace(Some(aliases));
        Ok(has_moved)
    }

    /// For judging this path, or without one every path.
    pub(super) fn aliases(&self, path: Option<&Path>) -> Result<Option<Rc<Aliases>>> {
        self.check_machine(path).map(|_| self.aliases.borrow().clone())
    }

    pub(super) fn rules(&self) -> Rules<'a> {
        Rules { table: self.table, spelling: self.machine.map(|machine| &machine.spelling) }
    }

    pub(super) fn place(&self, path: &ResolvedPath, exclusions: Exclusions) -> Result<Place> {
        let mut place = self.rules().place(path)?;
        place.exclusion.take_if(|exclusion| exclusion.has_any_depth && exclusions == Exclusions::Fixed);
        Ok(place)
    }

    pub(super) fn verdict_by_name(&self, path: &ResolvedPath, exclusions: Exclusions) -> Result<Verdict> {
        self.verdict_at(path, &self.place(path, exclusions)?)
    }

    fn is_spared(&self, path: &ResolvedPath, place: &Place) -> Result<bool> {
        let Some((is_fresh, end)) = self.is_fresh.zip(self.table.any_depth_end(place)?) else { return Ok(false) };
        Ok(path.ancestors().nth(segments(path.as_bytes()).count() - end).is_some_and(is_fresh))
    }

    /// The own files that the table does not list, strictly below a directory.
    pub(super) fn own_below(&self, directory: &ResolvedPath) -> Result<Vec<&'a ResolvedPath>> {
        let mut below = Vec::new();
        for own in self.own.paths().iter().chain(self.own.links()) {
            below.extend((own != directory && self.rules().is_within(own, directory)?).then_some(own));
        }
        Ok(below)
    }

    pub(super) fn verdict_at(&self, path: &ResolvedPath, place: &Place) -> Result<Verdict> {
        if place.own.is_some() && !self.is_spared(path, place)? {
            return Ok(Verdict::Own(place.own));
        }
        for own in self.own.paths().iter().chain(self.own.links()) {
            if self.rules().is_within(path, own)? {
                return Ok(Verdict::Own(None));
            }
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
    pub fn lines(&self, verdict: &Verdict) -> lane_guard_table::Result<Vec<SourceLine>> {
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
