//! The guard on this machine: the current table and grants, the clock, the disk and the log.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use lane_guard_disk::{Entry, LastLink, Owners, RealDisk, ResolvedPath, Stamp, locations, open_trusted, resolve};
use lane_guard_fence::{Backend, Plan, survey};
use lane_guard_state::{Access, Event, EventKind, GrantsCache, Log, Now, Session, Store};
use lane_guard_table::Table;

use crate::{Call, Cause, Decision, Judge, OwnFiles, Refusal, Surroundings, decide};

/// A trusted table, and what it points to.
pub struct Loaded {
    pub table: Table,
    pub own: OwnFiles,
    /// Who is trusted with the state.
    pub owners: Owners,
    grants_need_sudo: bool,
    grants: RefCell<GrantsCache>,
    log: Log,
    stamp: Stamp,
}

impl Loaded {
    /// What is open to a session right now.
    pub fn access<'a>(&self, session: &'a Session) -> Access<'a> {
        let grants = self.grants.borrow_mut().current().map_err(|fault| fault.to_string());
        if grants.as_ref().is_ok_and(|grants| grants.arms.is_empty() && grants.bindings.is_empty()) {
            return Access::without_grants(session);
        }
        Access::new(grants, session, self.table.settings(), Now::read())
    }

    pub fn state_directory(&self) -> &Path {
        Path::new(&self.table.settings().state_dir)
    }
}

pub struct Guard {
    table_path: PathBuf,
    binary: Option<ResolvedPath>,
    host_files: Vec<ResolvedPath>,
    loaded: Option<Loaded>,
}

impl Guard {
    pub const SURROUNDINGS: Surroundings<'static> =
        Surroundings { disk: &RealDisk, environment: &variable, fence_has_mounts: &fence_has_mounts };

    /// Reads nothing until it is asked.
    pub fn new(table_path: &Path) -> Guard {
        let table_path = std::path::absolute(table_path).unwrap_or_else(|_| table_path.to_owned());
        // The kernel's name for the running program is resolved already.
        let as_given = |path: PathBuf| resolve(&ResolvedPath::root(), &path, LastLink::Keep, |_| Entry::Missing).ok();
        Guard {
            table_path,
            binary: std::env::current_exe().ok().and_then(as_given).map(|found| found.path),
            host_files: Vec::new(),
            loaded: None,
        }
    }

    /// Treats these host files as the guard's own from now on, in place of any given before.
    pub fn set_host_files(&mut self, paths: Vec<ResolvedPath>) {
        if paths != self.host_files {
            (self.host_files, self.loaded) = (paths, None);
        }
    }

    /// Absolute.
    pub fn table_path(&self) -> &Path {
        &self.table_path
    }

    /// The running program.
    pub fn binary(&self) -> Option<&ResolvedPath> {
        self.binary.as_ref()
    }

    /// The table as it is now, opened again if it has changed.
    pub fn load(&mut self) -> Result<&Loaded, Box<Refusal>> {
        let stamp = Stamp::of(&self.table_path);
        let loaded = match self.loaded.take() {
            Some(loaded) if loaded.stamp == stamp => loaded,
            _ => self.open(stamp)?,
        };
        Ok(self.loaded.insert(loaded))
    }

    fn open(&self, stamp: Stamp) -> Result<Loaded, Box<Refusal>> {
        let unusable = |cause: &dyn std::fmt::Display| {
            Refusal::fault(format_args!("the table {} cannot be used: {cause}", self.table_path.display()))
        };
        let trusted = open_trusted(&self.table_path, Owners::RootOrMe).map_err(|cause| unusable(&cause))?;
        let table = Table::from_file(trusted.file).map_err(|cause| unusable(&cause))?;
        let state = &table.settings().state_dir;
        if !state.starts_with('/') {
            return Err(unusable(&"it has not been deployed on this machine"));
        }
        let mut own = OwnFiles::new(&trusted.path, self.binary.as_ref());
        own.add_links(trusted.links);
        self.host_files.iter().for_each(|path| own.close(path.clone()));
        Ok(Loaded {
            own,
            owners: trusted.owners,
            grants_need_sudo: trusted.owners == Owners::Root && !rustix::process::geteuid().is_root(),
            grants: RefCell::new(GrantsCache::new(Store::new(state, trusted.owners))),
            log: Log::new(state),
            stamp,
            table,
        })
    }

    /// Decides, and logs a refusal. Any failure is a denial.
    pub fn decide(&mut self, call: &Call) -> Decision {
        let (decision, _) = self.weigh(call, Purpose::Enforce);
        self.record(call.tool, call.session, &decision);
        decision
    }

    /// The same decision, with each path that was weighed. Nothing is logged.
    pub fn explain(&mut self, call: &Call) -> (Decision, Vec<(ResolvedPath, crate::Verdict)>) {
        self.weigh(call, Purpose::Explain)
    }

    /// Denies a call that an adapter cannot read or will not pass, and logs that.
    pub fn deny(&mut self, tool: &str, session: &Session, refusal: Box<Refusal>) -> Decision {
        let decision = Decision::Deny(self.load().err().unwrap_or(refusal));
        self.record(tool, session, &decision);
        decision
    }

    fn weigh(&mut self, call: &Call, purpose: Purpose) -> (Decision, Vec<(ResolvedPath, crate::Verdict)>) {
        let loaded = match self.load().and_then(|loaded| Ok(loaded.table.verify_if_small().map(|()| loaded)?)) {
            Ok(loaded) => loaded,
            Err(refusal) => return (Decision::Deny(refusal), Vec::new()),
        };
        let read_access = || loaded.access(call.session);
        let judge = Judge::new(&loaded.table, &loaded.own, &read_access);
        let judge = if purpose == Purpose::Explain { judge.recording() } else { judge };
        let mut decision = decide(&judge, call, Self::SURROUNDINGS);
        let (record, needs_root) = (judge.take_record(), loaded.grants_need_sudo);
        if let Decision::Deny(refusal) | Decision::Ask(refusal) = &mut decision {
            let is_default = self.table_path == locations::system_table();
            let table = self.table_path.to_str().filter(|_| !is_default);
            refusal.add_way_to_open(call.session, table, needs_root);
        }
        (decision, record)
    }

    fn record(&mut self, tool: &str, session: &Session, decision: &Decision) {
        let (Some(refusal), Some(loaded)) = (decision.refusal(), &mut self.loaded) else { return };
        let kind = if matches!(decision, Decision::Ask(_)) { EventKind::Ask } else { EventKind::Deny };
        // Other summaries can quote pieces of the call, which may be secret.
        let detail = if refusal.cause == Cause::Fault { &refusal.summary } else { refusal.cause.code() };
        let event = Event {
            lane: refusal.lanes.first().cloned(),
            session: Some(session.key.clone()).filter(|key| !key.is_empty()),
            tool: Some(tool.to_owned()).filter(|tool| !tool.is_empty()),
            path: refusal.path.clone(),
            ..Event::now(kind, detail)
        };
        // A log that cannot be written changes no decision.
        let _ = loaded.log.append(event);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Enforce,
    Explain,
}

fn fence_has_mounts() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| survey(&Plan::new(Vec::new())).is_ok_and(|found| found.backend == Backend::Mounts))
}

fn variable(name: &str) -> Option<String> {
    let registered = || locations::registered_home()?.into_os_string().into_string().ok();
    std::env::var(name).ok().or_else(|| (name == "HOME").then(registered)?)
}
