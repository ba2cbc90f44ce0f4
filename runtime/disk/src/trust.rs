//! The one door through which tables and grants are read.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, StatVfsMountFlags};
use rustix::process::{getegid, geteuid};

use crate::{DiskError, Entry, LastLink, ResolveError, ResolvedPath, if_present, resolve};

/// How a user namespace shows the owners that it does not map.
const UNMAPPED: u32 = 65534;
const STICKY: u32 = 0o1000;

/// Who may own a trusted file and the directories that lead to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owners {
    Root,
    RootOrMe,
}

#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error("{0} does not exist")]
    Missing(PathBuf),
    #[error("{path} belongs to user {owner}, who is not trusted with it")]
    Owner { path: PathBuf, owner: u32 },
    #[error("{0} can be written by other users (fix: chmod go-w on it)")]
    Writable(PathBuf),
    #[error("{0} is not a regular file")]
    NotAFile(PathBuf),
    #[error("cannot read {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

impl From<DiskError> for TrustError {
    fn from(DiskError { path, errno }: DiskError) -> Self {
        TrustError::Io { path, cause: errno.into() }
    }
}

pub struct Trusted {
    pub file: File,
    pub path: ResolvedPath,
    /// The symlinks that led to it.
    pub links: Vec<ResolvedPath>,
    /// Who is trusted with whatever this file points to: a root-owned table trusts only root's grants.
    pub owners: Owners,
}

/// Opens a file if nobody but `owners` can have written or replaced it.
/// [`TrustError::Missing`] says that the directories which do exist are trusted.
pub fn open_trusted(path: &Path, owners: Owners) -> Result<Trusted, TrustError> {
    let io_error = |path: &Path, cause: io::Error| TrustError::Io { path: path.to_owned(), cause };
    let me = geteuid().as_raw();
    let mut fault = None;
    let vetted_entry = |step: &Path| {
        let Some(metadata) = if_present(step, fs::symlink_metadata(step))? else { return Ok(Entry::Missing) };
        fault = fault.take().or(check_owner_and_mode(step, &metadata, owners, me).err());
        Entry::of(step, &metadata)
    };
    let absolute = std::path::absolute(path).map_err(|cause| io_error(path, cause))?;
    let resolved = resolve(&ResolvedPath::root(), &absolute, LastLink::Follow, vetted_entry);
    fault.map_or(Ok(()), Err)?;
    let resolved = resolved.map_err(|cause| match cause {
        ResolveError::Disk(cause) => cause.into(),
        cause => io_error(path, io::Error::other(cause)),
    })?;
    match resolved.entry {
        Entry::Missing => return Err(TrustError::Missing(path.to_owned())),
        Entry::File { .. } => {}
        _ => return Err(TrustError::NotAFile(path.to_owned())),
    }

    let file = no_follow().read(true).open(&*resolved.path).map_err(|cause| io_error(path, cause))?;
    // Ask the handle: the name may already point elsewhere.
    let metadata = file.metadata().map_err(|cause| io_error(path, cause))?;
    check_owner_and_mode(path, &metadata, owners, me)?;
    let is_unmapped = metadata.uid() == UNMAPPED && me != UNMAPPED;
    if is_unmapped && !rustix::fs::fstatvfs(&file).is_ok_and(|fs| fs.f_flag.contains(StatVfsMountFlags::RDONLY)) {
        return Err(TrustError::Owner { path: path.to_owned(), owner: UNMAPPED });
    }
    let owners = if metadata.uid() == 0 || is_unmapped { Owners::Root } else { Owners::RootOrMe };
    let links = resolved.links.into_iter().map(|(link, _)| link).collect();
    Ok(Trusted { file, path: resolved.path, links, owners })
}

/// Options with which a symlink or a pipe in a file's place neither redirects nor stalls us. A new file is private.
pub fn no_follow() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600).custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32);
    options
}

fn check_owner_and_mode(path: &Path, metadata: &Metadata, owners: Owners, me: u32) -> Result<(), TrustError> {
    let (owner, mode) = (metadata.uid(), metadata.mode());
    let is_mine = owner == me && owners == Owners::RootOrMe;
    if !(owner == 0 || is_mine || owner == UNMAPPED && root_is_unmapped()) {
        return Err(TrustError::Owner { path: path.to_owned(), owner });
    }
    if metadata.is_symlink() || metadata.is_dir() && mode & STICKY != 0 {
        return Ok(());
    }
    // With a umask of 002, a user's directories are writable by a group that holds that user alone.
    let private_group = || metadata.is_dir() && is_mine && me != 0 && metadata.gid() == me && getegid().as_raw() == me;
    if mode & 0o002 != 0 || mode & 0o020 != 0 && !private_group() {
        return Err(TrustError::Writable(path.to_owned()));
    }
    Ok(())
}

/// `/` is always root's, so this holds only inside a user namespace.
fn root_is_unmapped() -> bool {
    fs::metadata("/").is_ok_and(|root| root.uid() == UNMAPPED)
}
