//! Each user's private directory in the state directory.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::Store;

pub const DIRECTORY: &str = "users";

/// What holds every user's directory.
pub fn users_directory_path(state: &Path) -> PathBuf {
    state.join(DIRECTORY)
}

/// Where this user's directory is, if it has been made.
pub fn user_directory_path(state: &Path) -> PathBuf {
    users_directory_path(state).join(rustix::process::geteuid().as_raw().to_string())
}

/// This user's directory, made if need be. The fence closes it, so only the hook and the owner write there.
pub fn user_directory(state: &Path) -> io::Result<PathBuf> {
    let path = user_directory_path(state);
    let metadata = match fs::symlink_metadata(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => match create(state, &path) {
            // Another hook may win the race to make it.
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => fs::symlink_metadata(&path)?,
        },
        found => found?,
    };
    if !is_private(&metadata) {
        return Err(io::Error::other(format!("{} is not this user's private directory", path.display())));
    }
    Ok(path)
}

/// Only the state's owner can make `users` again after it has been deleted.
fn create(state: &Path, path: &Path) -> io::Result<()> {
    if state.metadata()?.uid() == rustix::process::geteuid().as_raw() {
        Store::create(state)?;
    }
    DirBuilder::new().mode(0o700).create(path)
}

/// The same if it is there. Nothing is made, and what another user has put under that name does not count.
pub fn existing_user_directory(state: &Path) -> io::Result<Option<PathBuf>> {
    let path = user_directory_path(state);
    Ok(lane_guard_disk::if_present(&path, fs::symlink_metadata(&path))?.filter(is_private).map(|_| path))
}

/// On a root-owned install anyone can make a directory here, and might have taken this user's name.
fn is_private(metadata: &fs::Metadata) -> bool {
    metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}
