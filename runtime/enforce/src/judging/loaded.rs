//! The table in force, opened again whenever it changes, and the grants that it points to.

use std::cell::RefCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lane_guard_disk::{Entry, LastLink, Owners, ResolvedPath, Stamp, open_trusted, resolve};
use lane_guard_state::{Access, GrantsCache, Session, Store};
use lane_guard_table::Table;

use super::lease::Lease;
use super::machine::Machine;
use super::{Judge, OwnFiles};

/// A trusted table, and what it points to.
pub struct Loaded {
    pub table: Table,
    pub own: OwnFiles,
    /// Who is trusted with the state.
    pub owners: Owners,
    grants: RefCell<GrantsCache>,
    stamp: Stamp,
    machine: Machine,
    /// While it holds, the table's path is taken to lead to this file.
    lease: Option<(Lease, File)>,
}

impl Loaded {
    /// The judge for one decision on this machine.
    pub fn judge<'a>(&'a self, access: &'a dyn Fn() -> Access<'a>) -> Judge<'a> {
        Judge::new(&self.table, &self.own, access).on(&self.machine)
    }

    /// Has the next decision check symlinks, mounts and the table's path again.
    pub fn end_lease(&self) {
        self.machine.end_lease();
        self.lease.iter().for_each(|(lease, _)| lease.end());
    }

    /// What is open to a session right now.
    pub fn access<'a>(&self, session: &'a Session) -> Access<'a> {
        let grants = self.grants.borrow_mut().current().map_err(|fault| fault.to_string());
        if grants.as_ref().is_ok_and(|grants| grants.arms.is_empty() && grants.bindings.is_empty()) {
            return Access::without_grants(session);
        }
        Access::now(grants, session, self.table.settings())
    }

    /// Of the table's file, as it was when it was opened.
    pub fn stamp(&self) -> &Stamp {
        &self.stamp
    }

    pub fn state_directory(&self) -> &Path {
        Path::new(&self.table.settings().state_dir)
    }

    pub fn grants_need_sudo(&self) -> bool {
        self.owners == Owners::Root && !rustix::process::geteuid().is_root()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the table {path} cannot be used: {cause}")]
pub struct UnusableTable {
    pub path: PathBuf,
    pub cause: String,
}

pub struct CurrentTable {
    path: PathBuf,
    binary: Option<ResolvedPath>,
    host_files: Vec<ResolvedPath>,
    start_up_files: Vec<ResolvedPath>,
    lease: Option<Duration>,
    keeps_survey: bool,
    loaded: Option<Loaded>,
}

impl CurrentTable {
    /// Reads nothing until it is asked.
    pub fn new(path: &Path) -> Self {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        // The kernel's name for the running program is resolved already.
        let as_given =
            |path: PathBuf| resolve(&ResolvedPath::root(), &path, LastLink::Keep, |_| Ok(Entry::Missing)).ok();
        let binary = std::env::current_exe().ok().and_then(as_given).map(|found| found.path);
        let (host_files, start_up_files) = Default::default();
        CurrentTable { path, binary, host_files, start_up_files, lease: None, keeps_survey: false, loaded: None }
    }

    /// Takes symlinks, mounts, hard links and the table's path to stay as they are for this long after each check, or
    /// for thirty times what the check took. The table's file and the grants are still checked each time.
    pub fn lease(&mut self, shortest: Duration) {
        (self.lease, self.loaded) = (Some(shortest), None);
    }

    /// Allows the survey of symlinks to be saved in the table's state directory, for other processes to start from.
    pub fn keep_survey(&mut self) {
        self.keeps_survey = true;
    }

    /// Treats these host files as the guard's own from now on, in place of any given before.
    pub fn set_host_files(&mut self, paths: Vec<ResolvedPath>) {
        if paths != self.host_files {
            (self.host_files, self.loaded) = (paths, None);
        }
    }

    /// The same for [`super::start_up_names`]. They are closed only while the policy has a fence.
    pub fn set_start_up_files(&mut self, names: Vec<ResolvedPath>) {
        if names != self.start_up_files {
            (self.start_up_files, self.loaded) = (names, None);
        }
    }

    /// Absolute.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The running program.
    pub fn binary(&self) -> Option<&ResolvedPath> {
        self.binary.as_ref()
    }

    /// What the last call of [`Self::load`] gave, if it succeeded.
    pub fn last_loaded(&self) -> Option<&Loaded> {
        self.loaded.as_ref()
    }

    /// The table as it is now.
    pub fn load(&mut self) -> Result<&Loaded, UnusableTable> {
        if !self.loaded.as_ref().is_some_and(|loaded| self.is_current(loaded)) {
            self.loaded = None;
        }
        let loaded = match self.loaded {
            Some(ref loaded) => loaded,
            None => self.loaded.insert(self.open()?),
        };
        loaded.machine.keeps_survey.set(self.keeps_survey);
        Ok(loaded)
    }

    fn is_current(&self, loaded: &Loaded) -> bool {
        let check = || Stamp::of(&self.path).is_ok_and(|stamp| stamp == loaded.stamp).then_some(()).ok_or(());
        match &loaded.lease {
            Some((lease, file)) if lease.holds() => loaded.stamp.matches(file),
            Some((lease, _)) => lease.renew(check).is_ok(),
            None => check().is_ok(),
        }
    }

    fn open(&self) -> Result<Loaded, UnusableTable> {
        let unusable =
            |cause: &dyn std::fmt::Display| UnusableTable { path: self.path.clone(), cause: cause.to_string() };
        let stamp = Stamp::of(&self.path).map_err(|cause| unusable(&cause))?;
        let trusted = open_trusted(&self.path, Owners::RootOrMe).map_err(|cause| unusable(&cause))?;
        let lease = self.lease.map(|_| trusted.file.try_clone().map(|file| (Lease::new(self.lease), file)));
        let lease = lease.transpose().map_err(|cause| unusable(&cause))?;
        let table = Table::from_file(trusted.file).map_err(|cause| unusable(&cause))?;
        let state = &table.settings().state_dir;
        if !state.starts_with('/') {
            return Err(unusable(&"it has not been deployed on this machine"));
        }
        let mut own = OwnFiles::new(&trusted.path, self.binary.as_ref());
        own.add_links(trusted.links);
        self.host_files.iter().for_each(|path| own.close(path.clone()));
        let grants = RefCell::new(GrantsCache::new(Store::new(state, trusted.owners)));
        let machine = Machine::new(self.lease);
        let mut loaded = Loaded { own, owners: trusted.owners, grants, stamp, table, machine, lease };
        if !self.start_up_files.is_empty() && loaded.table.settings().fence.is_on() {
            for name in loaded.unguarded(&self.start_up_files) {
                loaded.own.close_start_up_file(name);
            }
        }
        Ok(loaded)
    }
}
