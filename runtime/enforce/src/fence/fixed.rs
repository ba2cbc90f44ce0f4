//! The fixed fence, which closes what is closed when the command starts.

use std::io;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, Entry, RealDisk, ResolvedPath, if_present, resolve_on_disk, unless_barred};
use lane_guard_fence::{Boundary, Plan, could_create};
use lane_guard_state::{Session, Store};

use super::layer::access;
use crate::judging::{self, Loaded};

pub fn plan(loaded: &Loaded, session: Option<&Session>) -> Result<Plan, String> {
    judging::plan(&loaded.judge(&|| access(loaded, session))).map_err(|cause| cause.to_string())
}

/// For the processes that the live fence cannot ask about, to whom no grant may stay open after it has ended.
pub fn plan_without_grants(loaded: &Loaded) -> Result<Plan, String> {
    let nobody = Session::default();
    let access = || lane_guard_state::Access::without_grants(&nobody);
    judging::plan_without_search(&loaded.judge(&access)).map_err(|cause| cause.to_string())
}

pub fn enter(
    loaded: &Loaded,
    session: Option<&Session>,
    close: &[PathBuf],
    start_up: &[ResolvedPath],
) -> Result<(), String> {
    make_state_directory(loaded.state_directory())?;
    let mut if_mounted = Vec::new();
    for path in close {
        if_mounted.extend(with_its_links(path).map_err(|cause| format!("cannot close {}: {cause}", path.display()))?);
    }
    for name in loaded.unguarded(start_up) {
        let entry = unless_barred(RealDisk.entry(&name)).map_err(|cause| cause.to_string())?;
        let found = entry.filter(|entry| *entry != Entry::Missing);
        if_mounted.extend(found.map(|entry| closed(&name, entry == Entry::Directory)));
    }
    lane_guard_fence::enter(&plan(loaded, session)?, &if_mounted).map(drop).map_err(|why| why.to_string())
}

/// Only what exists is closed, so a missing one could be made by the command, with grants in it.
fn make_state_directory(state: &Path) -> Result<(), String> {
    if if_present(state, state.metadata()).map_err(|cause| cause.to_string())?.is_some() {
        return Ok(());
    }
    match Store::create(state) {
        Err(cause) if cause.kind() != io::ErrorKind::ReadOnlyFilesystem && could_create(state) => {
            Err(format!("the state directory {} is missing and cannot be made: {cause}", state.display()))
        }
        _ => Ok(()),
    }
}

fn closed(path: &Path, is_directory: bool) -> Boundary {
    Boundary { path: path.to_owned(), is_closed: true, is_directory }
}

/// The real path if it exists, and the symlinks that lead to it.
fn with_its_links(path: &Path) -> io::Result<Vec<Boundary>> {
    let found = resolve_on_disk(&std::path::absolute(path)?).map_err(io::Error::other)?;
    if found.entry == Entry::Missing {
        return Ok(Vec::new());
    }
    let links = found.links.iter().map(|(link, _)| closed(link, false));
    Ok(links.chain([closed(&found.path, found.entry == Entry::Directory)]).collect())
}
