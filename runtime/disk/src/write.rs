//! Writes that leave the old contents or the new, whole.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal};

use crate::{if_present, resolve_on_disk};

/// Replaces the file behind `path` atomically and durably. It gets exactly `mode`, and keeps its owner.
pub fn replace(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    let absolute = std::path::absolute(path)?;
    let real = resolve_on_disk(&absolute);
    let real = real.map_err(io::Error::other)?.path;
    let directory = real.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut draft = tempfile::Builder::new().prefix(".lane-guard-").tempfile_in(directory)?;
    draft.write_all(contents)?;
    if let Some(old) = if_present(&real, fs::metadata(&*real))? {
        if !old.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if rustix::process::geteuid().is_root() {
            fchown(draft.as_file(), Some(old.uid()), Some(old.gid()))?;
        }
    }
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    draft.as_file().sync_all()?;
    draft.persist(&*real)?;
    File::open(directory)?.sync_all()
}

/// From now on, this thread's writes past `ulimit -f` fail, where they would have ended the process.
pub fn survive_file_size_limit() -> io::Result<()> {
    Ok(SigSet::from(Signal::SIGXFSZ).thread_block()?)
}

/// Creates a directory and its missing parents with exactly `mode`, whatever the umask.
pub fn create_directories(path: &Path, mode: u32) -> io::Result<()> {
    let is_there = || if_present(path, fs::metadata(path)).map(|found| found.is_some_and(|found| found.is_dir()));
    if path.as_os_str().is_empty() || is_there()? {
        return Ok(());
    }
    if let Some(parent) = path.parent() {
        create_directories(parent, mode & 0o755)?;
    }
    match DirBuilder::new().mode(mode & 0o700).create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && is_there()? => Ok(()),
        Err(error) => Err(error),
        Ok(()) => fs::set_permissions(path, Permissions::from_mode(mode)),
    }
}

/// An exclusive lock, held until it is dropped or the process ends.
#[must_use]
pub struct Lock(#[expect(dead_code, reason = "closing it releases the lock")] File);

impl Lock {
    pub const PATIENCE: Duration = Duration::from_secs(60);

    /// Locks the file at `path`, which only its owner can open, so that no other user can hold it.
    pub fn acquire(path: &Path) -> io::Result<Lock> {
        Self::acquire_within(path, Self::PATIENCE)
    }

    pub fn acquire_within(path: &Path, patience: Duration) -> io::Result<Lock> {
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        // Whatever the umask, the next writer must be able to open it.
        file.set_permissions(Permissions::from_mode(0o600))?;
        lock_within(&file, patience).map(|()| Lock(file))
    }
}

/// Takes an exclusive lock, or fails with `TimedOut`.
pub fn lock_within(file: &File, patience: Duration) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if start.elapsed() >= patience => {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "another process keeps it locked"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(start.elapsed().min(Duration::from_millis(2))),
        }
    }
}
