//! Who may write one path: the guard's own files, then each lane that holds it, and that lane's grants.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::Path;
use std::rc::Rc;

use lane_guard_disk::ResolvedPath;
use lane_guard_state::{Access, ClosedReason, Opening};
use lane_guard_table::{ExclusionHit, Hold, Lane, LaneHit, Place, SourceLine, Table, segments};

use super::allowances::{Allowance, AllowedCreation};
use super::error::Result;
use super::hard_links::Scope;
use super::machine::{Aliases, Machine};
use super::spelling::Rules;
use super::{Grant, Own, OwnFiles};

#[must_use]
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// In no lane, so not our business.
    Outside,
    Own(Own),
    /// An exclusion or an `except` opens it, in this lane.
    Excluded(ExclusionHit, LaneHit),
    /// The lane's `**` stops in a directory that this command has made.
    Fresh(LaneHit),
    /// The lane is closed, but allows this write. Only [`super::AffectedPaths`] knows the write, and so records this.
    Allowed(Lane, LaneHit, Allowance),
    Open(Lane, LaneHit, Opening),
    Closed(Lane, LaneHit, ClosedReason),
}

impl Verdict {
    pub fn is_closed(&self) -> bool {
        matches!(self, Verdict::Own(_) | Verdict::Closed(..))
    }

    /// Whether it refuses every kind of write.
    fn is_final(&self) -> bool {
        matches!(self, Verdict::Own(_)) || matches!(self, Verdict::Closed(lane, ..) if !lane.allows.anything())
    }
}

/// Which exclusions count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exclusions {
    All,
    /// Those without `**`.
    Fixed,
}

type PathTest<'a> = dyn Fn(&Path) -> bool + 'a;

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
    is_fresh: RefCell<Option<Box<PathTest<'a>>>>,
    spares_own: Option<&'a PathTest<'a>>,
    /// A fence will judge the same write when it happens, so what cannot be told quickly need not be.
    pub(super) has_fence_behind: Cell<bool>,
    pub(super) ignores_allowances: bool,
    pub(super) creation: RefCell<Vec<AllowedCreation>>,
    pub(super) has_met_grant: Cell<bool>,
    pub(super) last_granted: RefCell<Option<(ResolvedPath, Vec<Grant>)>>,
    record: Option<RefCell<Vec<(ResolvedPath, Verdict)>>>,
}

impl<'a> Judge<'a> {
    /// Knows a path only by the name that it is given, as on no machine. [`super::Loaded::judge`] knows this one.
    pub fn new(table: &'a Table, own: &'a OwnFiles, read_access: &'a dyn Fn() -> Access<'a>) -> Self {
        let (access, machine, aliases, indexed, is_fresh, spares_own, has_fence_behind, creation, record) =
            Default::default();
        Judge {
            table,
            own,
            read_access,
            access,
            machine,
            aliases,
            indexed,
            is_fresh,
            spares_own,
            has_fence_behind,
            creation,
            record,
            ignores_allowances: false,
            has_met_grant: Cell::new(false),
            last_granted: RefCell::default(),
        }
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

    /// An own file with `**` does not count where this holds for the directory at which its `**` stops.
    pub fn sparing(self, spares_own: &'a dyn Fn(&Path) -> bool) -> Self {
        Judge { spares_own: Some(spares_own), ..self }
    }

    /// The same for lanes, with the directories that the command has made.
    pub fn set_fresh(&self, is_fresh: impl Fn(&Path) -> bool + 'a) {
        self.is_fresh.replace(Some(Box::new(is_fresh)));
    }

    /// Says whether a fence will judge the writes that are asked about next. If so, a search of a large tree stops
    /// early, and a write to names that cannot be told passes in a lane that allows some.
    pub fn set_fence_behind(&self, has_fence_behind: bool) {
        self.has_fence_behind.set(has_fence_behind);
    }

    /// For a writer whose writes will not be judged one by one, to whom a lane with `allow` is closed like any other.
    pub fn without_allowances(self) -> Self {
        Judge { ignores_allowances: true, ..self }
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

    /// For a write that turns out to be of another kind, and is weighed again.
    pub fn forget_record_of(&self, path: &ResolvedPath) {
        self.record.iter().for_each(|record| record.borrow_mut().retain(|(weighed, _)| weighed != path));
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
        self.verdicts_with(path, exclusions).map(deciding)
    }

    /// What each lane that has a say makes of the path. Once one refuses every write, other names are not looked for.
    pub fn verdicts(&self, path: &ResolvedPath) -> Result<Vec<Verdict>> {
        self.verdicts_with(path, Exclusions::All)
    }

    fn verdicts_with(&self, path: &ResolvedPath, exclusions: Exclusions) -> Result<Vec<Verdict>> {
        let is_final = |verdicts: &[Verdict]| verdicts.iter().any(Verdict::is_final);
        let mut place = self.place(path, exclusions)?;
        let mut verdicts = self.verdicts_at(path, &place, path)?;
        if !is_final(&verdicts) && self.check_machine(Some(path))? {
            place = self.place(path, exclusions)?;
            verdicts = self.verdicts_at(path, &place, path)?;
        }
        if !is_final(&verdicts) {
            self.add_other_names(path, &place, exclusions, &mut verdicts)?;
        }
        Ok(verdicts)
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
        if exclusions == Exclusions::Fixed {
            place.without_any_depth_exclusions();
        }
        Ok(place)
    }

    pub(super) fn verdict_by_name(&self, path: &ResolvedPath, exclusions: Exclusions) -> Result<Verdict> {
        self.verdicts_at(path, &self.place(path, exclusions)?, path).map(deciding)
    }

    /// The own files that the table does not list, strictly below a directory.
    pub(super) fn own_below(&self, directory: &ResolvedPath) -> Result<Vec<&'a ResolvedPath>> {
        let mut below = Vec::new();
        for own in self.own.paths().iter().chain(self.own.links()) {
            below.extend((own != directory && self.rules().is_within(own, directory)?).then_some(own));
        }
        Ok(below)
    }

    /// `place` is that of `name`, which leads to `real`.
    pub(super) fn verdicts_at(&self, name: &ResolvedPath, place: &Place, real: &Path) -> Result<Vec<Verdict>> {
        let is_spared = |test: Option<&PathTest>, end: Option<usize>| {
            test.zip(end).is_some_and(|(test, end)| directory_at(end, name, real).is_some_and(test))
        };
        if let Some(index) = place.own
            && !is_spared(self.spares_own, self.table.any_depth_end(place)?)
        {
            return Ok(vec![Verdict::Own(Own::Listed(index))]);
        }
        for own in self.own.paths().iter().chain(self.own.links()) {
            if self.rules().is_within(name, own)? {
                return Ok(vec![Verdict::Own(self.own.kind_of(own))]);
            }
        }
        let verdict = |Hold { hit, lifted_by }| {
            if let Some(exclusion) = lifted_by {
                return Ok(Verdict::Excluded(exclusion, hit));
            }
            let lane = self.table.lane(hit.lane)?;
            Ok(match self.access().opens(&lane) {
                Ok(opening) => {
                    self.has_met_grant.update(|has_met| has_met || lane.protected);
                    Verdict::Open(lane, hit, opening)
                }
                Err(_) if is_spared(self.is_fresh.borrow().as_deref(), hit.any_depth_end) => Verdict::Fresh(hit),
                Err(reason) => Verdict::Closed(lane, hit, reason),
            })
        };
        place.holds().map(verdict).collect()
    }

    /// The lines of the policy behind a verdict, the deciding one first.
    pub fn lines(&self, verdict: &Verdict) -> lane_guard_table::Result<Vec<SourceLine>> {
        let lane_line = |hit: &LaneHit| self.table.lane_path(hit.lane, hit.path).map(|path| path.line);
        let mut lines = match verdict {
            Verdict::Outside | Verdict::Own(Own::Unlisted | Own::StartUp) => Vec::new(),
            Verdict::Own(Own::Listed(index)) => vec![self.table.own(*index)?.line],
            Verdict::Excluded(exclusion, hit) => vec![self.table.lifter(exclusion)?.line, lane_line(hit)?],
            Verdict::Open(_, hit, _)
            | Verdict::Closed(_, hit, _)
            | Verdict::Allowed(_, hit, _)
            | Verdict::Fresh(hit) => {
                vec![lane_line(hit)?]
            }
        };
        lines.retain(|line| line.number != 0);
        Ok(lines)
    }
}

/// The one of a path's verdicts that tells most.
fn deciding(verdicts: Vec<Verdict>) -> Verdict {
    let is_lifted = |verdict: &Verdict| matches!(verdict, Verdict::Excluded(..));
    let telling =
        verdicts.into_iter().min_by_key(|verdict| (!verdict.is_final(), !verdict.is_closed(), is_lifted(verdict)));
    telling.unwrap_or(Verdict::Outside)
}

/// The directory that the first `depth` segments of a name lead to: its real path, unless a link comes after it.
fn directory_at<'p>(depth: usize, name: &'p ResolvedPath, real: &'p Path) -> Option<&'p Path> {
    let up = segments(name.as_bytes()).count().checked_sub(depth)?;
    let has_same_end = name.iter().rev().take(up).eq(real.iter().rev().take(up));
    if has_same_end { real } else { name }.ancestors().nth(up)
}
