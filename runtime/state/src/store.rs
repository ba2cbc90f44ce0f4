//! Reads and writes `grants.json`.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use lane_guard_disk::{
    Lock, Owners, Stamp, TrustError, create_directories, no_follow, open_trusted, replace, survive_file_size_limit,
};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use crate::{Ended, Ending, Grants, Now, in_place, users};

const FORMAT_VERSION: u32 = 1;
const MAX_FILE_SIZE: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error(transparent)]
    Untrusted(#[from] TrustError),
    #[error("{path} is corrupt ({cause}); delete it to start again with no grants")]
    Corrupt { path: PathBuf, cause: String },
    #[error("{path} has format version {version}, and this release reads version {FORMAT_VERSION}")]
    Version { path: PathBuf, version: u32 },
    #[error("the table belongs to root, so only root can change grants: run this with sudo")]
    NeedsRoot,
    #[error("cannot write {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Stored<G> {
    version: u32,
    pub grants: G,
}

pub struct Store {
    directory: PathBuf,
    file: PathBuf,
    owners: Owners,
}

impl Store {
    /// `owners` comes from opening the table that names this directory.
    pub fn new(directory: impl Into<PathBuf>, owners: Owners) -> Store {
        let directory = directory.into();
        Store { file: directory.join("grants.json"), directory, owners }
    }

    /// Makes a state directory. Root's can be read by everyone, since any user's hook needs the grants.
    pub fn create(directory: &Path) -> io::Result<()> {
        let (mode, users_mode) = if geteuid().is_root() { (0o755, 0o1777) } else { (0o700, 0o700) };
        create_directories(directory, mode)?;
        create_directories(&directory.join(users::DIRECTORY), users_mode)
    }

    /// The grants as stored, lapsed ones included. No file means no grants.
    pub fn read(&self) -> Result<Grants, StateError> {
        Ok(self.read_and_keep()?.0)
    }

    fn read_and_keep(&self) -> Result<(Grants, Option<File>), StateError> {
        let file = match open_trusted(&self.file, self.owners) {
            Err(TrustError::Missing(_)) => return Ok((Grants::default(), None)),
            opened => opened?.file,
        };
        Ok((self.parse(&self.contents(&file)?)?, Some(file)))
    }

    fn contents(&self, mut file: &File) -> Result<Vec<u8>, StateError> {
        let mut bytes = Vec::new();
        let read = file.rewind().and_then(|()| file.take(MAX_FILE_SIZE).read_to_end(&mut bytes));
        read.map_err(|cause| TrustError::Io { path: self.file.clone(), cause })?;
        Ok(bytes)
    }

    fn parse(&self, bytes: &[u8]) -> Result<Grants, StateError> {
        let (version, grants) = match serde_json::from_slice::<Stored<Grants>>(bytes) {
            Ok(stored) => (stored.version, Ok(stored.grants)),
            Err(cause) => {
                let other = serde_json::from_slice::<Stored<serde::de::IgnoredAny>>(bytes);
                let corrupt = StateError::Corrupt { path: self.file.clone(), cause: cause.to_string() };
                (other.map_or(FORMAT_VERSION, |stored| stored.version), Err(corrupt))
            }
        };
        if version != FORMAT_VERSION {
            return Err(StateError::Version { path: self.file.clone(), version });
        }
        grants
    }

    /// Changes the grants under a lock, after pruning what has lapsed. `Ok` means that the change is on disk.
    pub fn update<T>(&self, change: impl FnOnce(&mut Grants, Now) -> T) -> Result<T, StateError> {
        self.rewrite(Lock::PATIENCE, change)
    }

    fn rewrite<T>(&self, patience: Duration, change: impl FnOnce(&mut Grants, Now) -> T) -> Result<T, StateError> {
        if self.owners == Owners::Root && !geteuid().is_root() {
            return Err(StateError::NeedsRoot);
        }
        let failed = |cause| self.unwritable(cause);
        Store::create(&self.directory).map_err(failed)?;
        let _lock = Lock::acquire_within(&self.directory.join("grants.lock"), patience).map_err(failed)?;
        let ((mut grants, old), now) = (self.read_and_keep()?, Now::read().map_err(failed)?);
        grants.prune(now).map_err(failed)?;
        let result = change(&mut grants, now);
        // No grant is given that a reboot could not end.
        grants.are_from_this_boot(now).map_err(failed)?;
        self.write(&grants)?;
        // Whoever could not get the lock may have ended grants in the file that has just been replaced.
        if let Some(old) = old
            && grants.drop_those_ended_in(&self.parse(&self.contents(&old)?)?)
        {
            self.write(&grants)?;
        }
        Ok(result)
    }

    fn write(&self, grants: &Grants) -> Result<(), StateError> {
        let stored = serde_json::to_vec(&Stored { version: FORMAT_VERSION, grants }).map_err(io::Error::from);
        stored.and_then(|stored| replace(&self.file, &stored, 0o644)).map_err(|cause| self.unwritable(cause))
    }

    fn unwritable(&self, cause: io::Error) -> StateError {
        StateError::Io { path: self.file.clone(), cause }
    }

    /// Ends grants, even where [`Store::update`] would fail: on a full disk, or with a lock that cannot be had.
    pub fn end(&self, ending: Ending) -> Result<Ended, StateError> {
        // Any process that can read the lock's file can hold it, and that must not keep a lane open for long.
        const PATIENCE: Duration = Duration::from_secs(5);
        survive_file_size_limit().map_err(|cause| self.unwritable(cause))?;
        let mut replaced = None;
        let outcome = self.rewrite(PATIENCE, |grants, _| {
            *grants = replaced.insert(ending.apply(std::mem::take(grants))).remaining.clone();
        });
        if let Err(StateError::Io { .. } | StateError::Untrusted(TrustError::Writable(_))) = outcome {
            let in_place = self.end_in_place(ending)?;
            // The failure may have come after the file was replaced, which left nothing to end.
            return Ok(replaced.filter(|_| in_place.others_lost.is_none()).unwrap_or(in_place));
        }
        outcome.map(|()| replaced.unwrap_or_default())
    }

    /// The file need not be trusted, since this can open nothing. Grants would come back when it is trusted again.
    fn end_in_place(&self, ending: Ending) -> Result<Ended, StateError> {
        let failed = |cause| self.unwritable(cause);
        loop {
            let file = match self.open_to_overwrite() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Ended::default()),
                opened => opened.map_err(failed)?,
            };
            let bytes = self.contents(&file)?;
            let mut grants = self.parse(&bytes)?;
            grants.drop_those_ended_in(&grants.clone());
            let mut ended = ending.apply(grants);
            if ended.arms.is_empty() && ended.bindings.is_empty() {
                return Ok(ended);
            }
            if let Err(cause) = in_place::end(&file, &bytes, ending) {
                self.drop_all(&file, &std::mem::take(&mut ended.remaining)).map_err(failed)?;
                ended.others_lost = Some(cause.to_string());
                return Ok(ended);
            }
            // If the holder of the lock has replaced the file meanwhile, the grants are in the new one too.
            if fs::symlink_metadata(&self.file).map_err(failed)?.ino() == file.metadata().map_err(failed)?.ino() {
                return Ok(ended);
            }
        }
    }

    fn open_to_overwrite(&self) -> io::Result<File> {
        let open = |may_write| no_follow().read(true).write(may_write).open(&self.file);
        match open(true) {
            // Its owner may have made it read-only, and can undo that.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                open(false)?.set_permissions(Permissions::from_mode(0o644)).map_err(|_| error)?;
                open(true)
            }
            opened => opened,
        }
    }

    /// The last resort, as on a full filesystem that copies on write.
    fn drop_all(&self, file: &File, others: &Grants) -> io::Result<()> {
        // No file would mean no grants, which frees a confined session. An empty one is corrupt, and closes everything.
        file.set_len(0)?;
        let synced = file.sync_all();
        if !others.bindings.values().any(|binding| binding.only) {
            fs::remove_file(&self.file)?;
        }
        synced
    }
}

/// The current grants for a long-lived reader: the file is parsed again only when it has changed.
pub struct GrantsCache {
    store: Store,
    /// The open file keeps the stamp meaningful.
    last: Option<(Stamp, Rc<Grants>, Option<File>)>,
}

impl GrantsCache {
    pub fn new(store: Store) -> Self {
        GrantsCache { store, last: None }
    }

    pub fn current(&mut self) -> Result<Rc<Grants>, StateError> {
        let stamp = Stamp::of(&self.store.file).map_err(TrustError::from)?;
        if let Some((_, grants, _)) = self.last.as_ref().filter(|last| last.0 == stamp) {
            return Ok(Rc::clone(grants));
        }
        self.last = None;
        let (grants, file) = self.store.read_and_keep()?;
        Ok(Rc::clone(&self.last.insert((stamp, Rc::new(grants), file)).1))
    }
}
