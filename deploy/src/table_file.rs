//! A table on the disk, and the files that lie beside it.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use lane_guard_disk::locations::PINNED_KEY_NAME;
use lane_guard_disk::{Owners, TrustError, if_present, open_trusted, resolve_on_disk};
use lane_guard_table::Table;

/// The table, and who is trusted with the state that it points to.
pub fn open_table(path: &Path) -> anyhow::Result<(Table, Owners)> {
    let context = || format!("cannot use the table {}", path.display());
    let trusted = match open_trusted(path, Owners::RootOrMe) {
        Err(missing @ TrustError::Missing(_)) => {
            bail!("{missing}; `lane-guard init PATH` writes a policy, and `lane-guard compile` its table")
        }
        opened => opened.with_context(context)?,
    };
    Ok((Table::from_file(trusted.file).with_context(context)?, trusted.owners))
}

/// The key that tables must be signed with, if this file exists.
pub fn pinned_key_path(table: &Path) -> PathBuf {
    table.with_file_name(PINNED_KEY_NAME)
}

/// The pinned key, if there is one and so only signed tables may be put at `table`.
pub fn find_pinned_key(table: &Path) -> anyhow::Result<Option<PathBuf>> {
    for key in std::iter::once(table.to_owned()).chain(if_present(table, table.canonicalize())?) {
        let key = pinned_key_path(&key);
        if if_present(&key, key.symlink_metadata())?.is_some() {
            return Ok(Some(key));
        }
    }
    Ok(None)
}

pub fn lock_file(table: &Path) -> PathBuf {
    table.with_file_name(format!(".{}.lock", table.file_name().unwrap_or_default().display()))
}

/// For a command that the owner is told to run.
pub fn quote_path(path: &Path) -> String {
    lane_guard_shell::quote(&path.to_string_lossy()).into_owned()
}

/// Absolute and free of symlinks, as far as it exists.
pub fn real_path(path: &Path) -> anyhow::Result<PathBuf> {
    let found = resolve_on_disk(&std::path::absolute(path)?);
    Ok(found.with_context(|| format!("cannot resolve {}", path.display()))?.path.to_path_buf())
}
