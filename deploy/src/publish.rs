//! Replacing the table that the hook reads.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use lane_guard_compiler::{Context, Finding, Source, Spans, check, localise};
use lane_guard_disk::{Lock, Owners, create_directories, open_trusted, replace};
use lane_guard_state::{Event, EventKind, Log, Store};
use lane_guard_table::{Policy, freeze};

use crate::FileKind;
use crate::record::Record;
use crate::table_file::lock_file;

/// The right to replace a table and edit its policy.
pub struct LockedTable {
    path: PathBuf,
    _lock: Lock,
}

/// A policy that has been checked and fitted to this machine. With errors there is none.
pub struct Prepared {
    pub findings: Vec<Finding>,
    pub policy: Option<Policy>,
}

impl LockedTable {
    /// Refuses a file that is no table. Else creates the table's directory, and waits for other writers.
    pub fn acquire(table: &Path) -> anyhow::Result<Self> {
        FileKind::Table.check_output(table)?;
        let lock = || {
            let path = table.canonicalize().or_else(|_| std::path::absolute(table))?;
            create_directories(path.parent().ok_or(std::io::ErrorKind::IsADirectory)?, 0o755)?;
            Lock::acquire(&lock_file(&path))
        };
        let _lock = lock().with_context(|| format!("cannot write the table {}", table.display()))?;
        Ok(Self { path: table.to_owned(), _lock })
    }

    pub fn prepare(&self, source: &Source) -> anyhow::Result<Prepared> {
        let mut checked = check(source, &Context::here());
        if !checked.has_errors() {
            checked.localise(source, Record::own_rules(&self.path)?)?;
        }
        let policy = (!checked.has_errors()).then_some(checked.policy);
        Ok(Prepared { findings: checked.findings, policy })
    }

    /// Fits a policy whose text is not here.
    pub(crate) fn localise(&self, policy: &mut Policy) -> anyhow::Result<Vec<Finding>> {
        Ok(localise(policy, &Spans::default(), Record::own_rules(&self.path)?)?)
    }

    /// Creates the state directory, replaces the table and logs the `change`. Gives warnings for the owner.
    pub fn publish(&self, policy: &Policy, change: &str) -> anyhow::Result<Vec<String>> {
        let state = &policy.settings.state_dir;
        Store::create(state.as_ref()).with_context(|| format!("cannot create the state directory {state}"))?;
        let unwritable = || format!("cannot write the table {}", self.path.display());
        replace(&self.path, &freeze(policy).with_context(unwritable)?, 0o644).with_context(unwritable)?;

        let grants = open_trusted(&self.path, Owners::RootOrMe).map(|table| Store::new(state, table.owners).read());
        let unusable = match grants {
            Err(fault) => Some(format!("the hook will not trust this table, and will deny everything: {fault}")),
            Ok(Err(fault)) => Some(format!("the hook cannot use the state, so every lane is closed: {fault}")),
            Ok(Ok(_)) => None,
        };
        let event = Event { path: Some(policy.origin.path.clone()), ..Event::now(EventKind::Policy, change) };
        let unlogged = Log::new(state).append(event).err();
        let unlogged = unlogged.map(|fault| format!("the change is made, but cannot be logged in {state}: {fault}"));
        Ok(unusable.into_iter().chain(unlogged).collect())
    }
}
