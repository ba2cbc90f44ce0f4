//! What `allow create` and `allow append` let through in a closed lane.

use lane_guard_disk::{Entry, ResolvedPath};
use lane_guard_state::ClosedReason;
use lane_guard_table::Lane;

use super::error::Result;
use super::{AffectedPaths, Judge, Verdict, creations};

/// What a write does to one path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PathWrite {
    /// Gives it contents or makes it, whichever is needed.
    Write,
    Append,
    /// Only makes it, and fails if it is there.
    Create,
    /// Removes, replaces or changes what is there.
    Alter,
    /// Writes in a directory, where each name is judged by itself.
    Enter,
    /// Writes in a directory, to names that cannot be told.
    Fill,
    /// Puts anything at all there.
    Unknown,
}

/// Why a closed lane lets a write through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    NewName,
    /// The session has made it.
    Created,
    Appended,
    /// The write is to names in this directory, which are judged in their turn.
    Inside,
}

/// A path that `allow create` has let a session write.
#[derive(Clone, Debug, PartialEq)]
pub struct AllowedCreation {
    pub path: ResolvedPath,
    pub lanes: Vec<String>,
    pub is_new: bool,
}

impl Judge<'_> {
    /// Those of the writes so far. What they leave behind is the session's, once [`creations`] has been told.
    pub fn take_allowed_creations(&self) -> Vec<AllowedCreation> {
        self.creation.take()
    }
}

impl AffectedPaths<'_, '_> {
    /// The verdicts on a deed, in which a closed lane that allows it has become [`Verdict::Allowed`].
    /// `entry` is what the path leads to, if the caller holds that.
    pub(super) fn verdicts_for_write(
        &self,
        path: &ResolvedPath,
        entry: Option<&Entry>,
        write: PathWrite,
    ) -> Result<Vec<Verdict>> {
        let verdicts = self.judge.verdicts(path)?;
        self.judge.remember_grants(path, &verdicts);
        self.apply_allowances(verdicts, path, entry, write)
    }

    pub(super) fn apply_allowances(
        &self,
        verdicts: Vec<Verdict>,
        path: &ResolvedPath,
        entry: Option<&Entry>,
        write: PathWrite,
    ) -> Result<Vec<Verdict>> {
        let apply_allowances = |verdict| {
            let (lane, hit) = match &verdict {
                // Corrupt grants, and a binding to one lane only, leave nothing open.
                Verdict::Closed(lane, hit, ClosedReason::Protected) if lane.allows.anything() => (lane.clone(), *hit),
                // What is made in a fresh directory must still be the session's once the command has ended.
                Verdict::Fresh(hit) if self.judge.table.allows().create => (self.judge.table.lane(hit.lane)?, *hit),
                _ => return Ok(verdict),
            };
            let Some(allowance) = self.allowance(&lane, path, entry, write)? else { return Ok(verdict) };
            if matches!(allowance, Allowance::NewName | Allowance::Created) {
                let (path, is_new) = (path.clone(), allowance == Allowance::NewName);
                let mut creation = self.judge.creation.borrow_mut();
                match creation.last_mut().filter(|last| last.path == path) {
                    Some(last) if last.lanes.contains(&lane.name) => {}
                    Some(last) => last.lanes.push(lane.name.clone()),
                    None => creation.push(AllowedCreation { path, lanes: vec![lane.name.clone()], is_new }),
                }
            }
            Ok(Verdict::Allowed(lane, hit, allowance))
        };
        verdicts.into_iter().map(apply_allowances).collect()
    }

    fn allowance(
        &self,
        lane: &Lane,
        path: &ResolvedPath,
        entry: Option<&Entry>,
        write: PathWrite,
    ) -> Result<Option<Allowance>> {
        if !lane.allows.anything() || write == PathWrite::Unknown || self.judge.ignores_allowances {
            return Ok(None);
        }
        // The analysis of a command puts a NUL where it cannot tell a name.
        if write == PathWrite::Fill || path.as_bytes().contains(&0) {
            return Ok(self.judge.has_fence_behind.get().then_some(Allowance::Inside));
        }
        let on_disk = if write == PathWrite::Create { Entry::Missing } else { self.disk.entry(path)? };
        let is_complete = self.disk.is_complete();
        Ok(match (write, on_disk) {
            (PathWrite::Append, Entry::File { .. }) if lane.allows.append => Some(Allowance::Appended),
            (PathWrite::Append, Entry::Missing) if lane.allows.append && !is_complete => Some(Allowance::Appended),
            (PathWrite::Enter, Entry::Directory) => Some(Allowance::Inside),
            _ if !lane.allows.create => None,
            // What is to be removed must be there, whether or not this view can see it.
            (PathWrite::Alter, Entry::Missing) if !is_complete => None,
            (_, Entry::Missing) => Some(Allowance::NewName),
            _ if self.judge.machine.is_none() => None,
            _ => {
                let held = if let Some(Entry::File { id, .. }) = entry { Some(*id) } else { None };
                let (state, session) = (self.judge.table.settings().state_dir.as_ref(), self.judge.access().session());
                let creations = creations::Creations { state, session };
                creations.has(path, held, &lane.name, !self.judge.is_recording())?.then_some(Allowance::Created)
            }
        })
    }
}
