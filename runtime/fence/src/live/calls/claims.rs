//! Finds the path of a name that is about to be made, and keeps it true until it has been.

use std::rc::Rc;
use std::time::Duration;

use lane_guard_disk::{Entry, ResolvedPath};
use rustix::io::{Errno, Result};

use super::super::file_status::status_of;
use super::super::listener::errno_of;
use super::super::lookup::Place;
use super::super::name_lock::{LockFiles, NameLock};
use super::Server;
use crate::judge::Operation;

const MAX_LOCK_FILES: usize = 4;
/// After this a rename is answered as one across file systems, which `mv` and its like do name by name.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Claim {
    /// `None` for `/`, `.` and `..`, for which the kernel only gives an error.
    pub path: Option<ResolvedPath>,
    pub is_exclusive: bool,
    _lock: NameLock,
}

impl Server {
    /// The lock is taken only once the directory has been found, and only for its volume, so that a call which stalls
    /// holds up no other volume's.
    pub(super) fn claim(&mut self, place: &Place) -> Result<Claim> {
        self.claim_with(place, |file| NameLock::shared(file).map(Some))?.ok_or(Errno::IO)
    }

    /// No other name is added on that volume meanwhile. `None` if that cannot be had in time.
    pub(super) fn claim_alone(&mut self, place: &Place) -> Result<Option<Claim>> {
        let claim = self.claim_with(place, |file| NameLock::exclusive(file, PATIENCE))?;
        Ok(claim.map(|claim| Claim { is_exclusive: true, ..claim }))
    }

    /// For a name that will lead to a tree, as a symlink or a moved directory does.
    pub(super) fn claim_for_tree(&mut self, place: &Place) -> Result<Claim> {
        let claim = self.claim(place)?;
        if !claim.path.as_ref().is_some_and(|path| self.judge.may_have_closed_below(self.origin, path)) {
            return Ok(claim);
        }
        drop(claim);
        self.claim_alone(place)?.ok_or(Errno::XDEV)
    }

    /// A name that is taken is not refused, since nothing would have changed: `mkdir -p` goes through closed ones.
    pub(super) fn check_new_name(&mut self, place: &Place, claim: &Claim, entry: &Entry) -> Result<()> {
        let Some(path) = &claim.path else { return self.caller.act_as_caller() };
        let operation = Operation::Create { path, entry };
        match self.allows(operation)? {
            true => Ok(()),
            false if place.status()?.is_some() => Err(Errno::EXIST),
            false => self.refuse(operation),
        }
    }

    /// While the claim lasts, so that the path still leads to what was made.
    pub(super) fn note_created(&mut self, claim: &Claim, entry: &Entry) -> Result<()> {
        claim.path.as_ref().map_or(Ok(()), |path| self.note_done(Operation::Create { path, entry }))
    }

    fn claim_with(
        &mut self,
        place: &Place,
        lock: impl FnOnce(LockFiles) -> Result<Option<NameLock>>,
    ) -> Result<Option<Claim>> {
        self.caller.act_as_supervisor()?;
        let directory = status_of(&place.directory, b"")?;
        let Some(_lock) = lock(self.lock_file(directory.id.device)?)? else { return Ok(None) };
        let path = place.is_ordinary().then(|| self.naming.path_now(place, &directory)).transpose()?;
        Ok(Some(Claim { path, is_exclusive: false, _lock }))
    }

    fn lock_file(&mut self, device: u64) -> Result<LockFiles> {
        if let Some((_, file)) = self.lock_files.iter().find(|(known, _)| *known == device) {
            return Ok(Rc::clone(file));
        }
        let file = Rc::new(self.judge.open_locks(device).map_err(|error| errno_of(&error))?);
        self.lock_files.truncate(MAX_LOCK_FILES - 1);
        self.lock_files.insert(0, (device, Rc::clone(&file)));
        Ok(file)
    }
}
