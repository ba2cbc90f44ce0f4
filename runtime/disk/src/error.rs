//! A look at the disk that failed, which says nothing about what is there.

use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot look at {path}: {errno}")]
pub struct DiskError {
    pub path: PathBuf,
    pub errno: Errno,
}

impl DiskError {
    pub fn new(path: &Path, cause: impl Into<io::Error>) -> Self {
        DiskError { path: path.to_owned(), errno: Errno::from_io_error(&cause.into()).unwrap_or(Errno::IO) }
    }

    /// This user may not look there. The owner of the directory, or root, still may.
    pub fn is_barred(&self) -> bool {
        matches!(self.errno, Errno::ACCESS | Errno::PERM)
    }
}

impl From<DiskError> for io::Error {
    fn from(error: DiskError) -> Self {
        io::Error::new(error.errno.kind(), error)
    }
}

/// `None` if this user may not look.
pub fn unless_barred<T>(outcome: Result<T, DiskError>) -> Result<Option<T>, DiskError> {
    outcome.map(Some).or_else(|error| if error.is_barred() { Ok(None) } else { Err(error) })
}

/// The outcome of a system call on `path`, with `None` only if nothing has that name.
pub fn if_present<T>(path: &Path, outcome: Result<T, impl Into<io::Error>>) -> Result<Option<T>, DiskError> {
    const NAME_MAX: usize = 255;
    const PATH_MAX: usize = 4096;
    let text = path.as_os_str().as_encoded_bytes();
    let has_long_name = || text.len() < PATH_MAX && path.iter().any(|name| name.len() > NAME_MAX);
    match outcome.map_err(|cause| DiskError::new(path, cause)) {
        Ok(found) => Ok(Some(found)),
        Err(DiskError { errno: Errno::NOENT | Errno::NOTDIR, .. }) => Ok(None),
        // No file can have such a name.
        Err(error) if text.contains(&0) || error.errno == Errno::NAMETOOLONG && has_long_name() => Ok(None),
        Err(error) => Err(error),
    }
}
