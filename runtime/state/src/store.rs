//! Reads and writes `grants.json`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lane_guard_disk::{Lock, Owners, Stamp, TrustError, create_directories, open_trusted, replace};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use crate::{Grants, Now, users};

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
struct Stored<G> {
    version: u32,
    grants: G,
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
        let corrupt = |cause: String| StateError::Corrupt { path: self.file.clone(), cause };
        let mut text = String::new();
        (&file).take(MAX_FILE_SIZE).read_to_string(&mut text).map_err(|cause| corrupt(cause.to_string()))?;
        let (version, grants) = match serde_json::from_str::<Stored<Grants>>(&text) {
            Ok(stored) => (stored.version, Ok(stored.grants)),
            Err(cause) => {
                let other = serde_json::from_str::<Stored<serde::de::IgnoredAny>>(&text);
                (other.map_or(FORMAT_VERSION, |stored| stored.version), Err(corrupt(cause.to_string())))
            }
        };
        if version != FORMAT_VERSION {
            return Err(StateError::Version { path: self.file.clone(), version });
        }
        Ok((grants?, Some(file)))
    }

    /// Changes the grants under a lock, after pruning what has lapsed. `Ok` means that the change is on disk.
    pub fn update<T>(&self, change: impl FnOnce(&mut Grants, Now) -> T) -> Result<T, StateError> {
        if self.owners == Owners::Root && !geteuid().is_root() {
            return Err(StateError::NeedsRoot);
        }
        let failed = |cause| StateError::Io { path: self.file.clone(), cause };
        Store::create(&self.directory).map_err(failed)?;
        let _lock = Lock::acquire(&self.directory.join("grants.lock")).map_err(failed)?;
        let (mut grants, now) = (self.read()?, Now::read());
        grants.prune(now);
        let result = change(&mut grants, now);
        let stored = serde_json::to_vec(&Stored { version: FORMAT_VERSION, grants });
        replace(&self.file, &stored.map_err(|cause| failed(cause.into()))?, 0o644).map_err(failed)?;
        Ok(result)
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
