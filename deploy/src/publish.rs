//! Replacing the table that the hook reads.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use lane_guard_compiler::{Checked, Context, Finding, Findings, Source, Spans, check, localise};
use lane_guard_disk::{Lock, Owners, create_directories, open_trusted, replace};
use lane_guard_state::{Event, EventKind, Log, Store};
use lane_guard_table::{Policy, freeze};

use crate::install::upgrade;
use crate::manifest::Manifest;
use crate::table_file::lock_file;
use crate::{FileKind, write_policy};

/// The right to replace a table and edit its policy.
pub struct LockedTable {
    path: PathBuf,
    _lock: Lock,
}

/// A policy that has been checked and fitted to this machine. With errors there is none.
pub struct Prepared {
    pub findings: Findings,
    pub policy: Option<Policy>,
}

impl From<Checked> for Prepared {
    fn from(mut checked: Checked) -> Self {
        let has_errors = checked.has_errors();
        Prepared { findings: checked.take_findings(), policy: (!has_errors).then_some(checked.policy) }
    }
}

/// A change to the text of the policy at `path`.
pub struct PolicyEdit<'a> {
    pub path: &'a Path,
    pub old: &'a str,
    pub new: &'a str,
    /// It closes a lane, which must work on a full disk too.
    pub closes: bool,
}

impl LockedTable {
    /// Refuses a file that is no table. Else creates the table's directory, and waits for other writers.
    pub fn acquire(table: &Path) -> anyhow::Result<Self> {
        FileKind::Table.check_output(table)?;
        let lock = || {
            let path = table.canonicalize().or_else(|_| std::path::absolute(table))?;
            create_directories(path.parent().ok_or(io::ErrorKind::IsADirectory)?, 0o755)?;
            Lock::acquire(&lock_file(&path))
        };
        let _lock = lock().with_context(|| format!("cannot write the table {}", table.display()))?;
        Ok(Self { path: table.to_owned(), _lock })
    }

    pub fn prepare(&self, source: &Source) -> anyhow::Result<Prepared> {
        let mut checked = check(source, &Context::here());
        if !checked.has_errors() {
            checked.localise(source, Manifest::own_rules(&self.path)?)?;
        }
        Ok(checked.into())
    }

    /// Fits a policy whose text is not here.
    pub(crate) fn localise(&self, policy: &mut Policy) -> anyhow::Result<Vec<Finding>> {
        Ok(localise(policy, &Spans::default(), Manifest::own_rules(&self.path)?)?)
    }

    /// Creates the state directory, replaces the table and logs the `change`. Gives warnings for the owner.
    pub fn publish(&self, policy: &Policy, change: &str) -> anyhow::Result<Vec<String>> {
        self.publish_by(policy, change, |table| replace(&self.path, table, 0o644))
    }

    /// Saves an edit and publishes its `policy`, or leaves both as they were.
    pub fn publish_edit(&self, edit: &PolicyEdit, policy: &Policy, change: &str) -> anyhow::Result<Vec<String>> {
        // The policy goes first: cut short between the two, the table is stale, and any compile completes the change.
        let unsaved = match write_policy(edit.path, edit.new) {
            Err(failure) if edit.closes && failure.downcast_ref().is_some_and(is_disk_full) => {
                overwrite(edit.path, edit.new.as_bytes()).err().map(|_| failure)
            }
            saved => saved.map(|()| None)?,
        };
        let published = self.publish_by(policy, change, |table| match replace(&self.path, table, 0o644) {
            Err(failure) if edit.closes && is_disk_full(&failure) => overwrite(&self.path, table),
            replaced => replaced,
        });
        match (published, unsaved) {
            (Ok(_), Some(failure)) => Err(failure
                .context("the lane is closed, but only until the next compile: free some space and run this again")),
            (Err(failure), None) => {
                write_policy(edit.path, edit.old)
                    .with_context(|| format!("{failure:#}, and the edit cannot be undone"))?;
                Err(failure)
            }
            (published, _) => published,
        }
    }

    fn publish_by(
        &self,
        policy: &Policy,
        change: &str,
        write: impl FnOnce(&[u8]) -> io::Result<()>,
    ) -> anyhow::Result<Vec<String>> {
        let state = &policy.settings.state_dir;
        Store::create(state.as_ref()).with_context(|| format!("cannot create the state directory {state}"))?;
        let unwritable = || format!("cannot write the table {}", self.path.display());
        let table = freeze(policy).with_context(unwritable)?;
        let upgraded = upgrade::before_new_format(&self.path, policy);
        write(&table).with_context(unwritable)?;

        let grants = open_trusted(&self.path, Owners::RootOrMe).map(|table| Store::new(state, table.owners).read());
        let unusable = match grants {
            Err(fault) => Some(format!("the hook will not trust this table, and will deny everything: {fault}")),
            Ok(Err(fault)) => Some(format!("the hook cannot use the state, so every lane is closed: {fault}")),
            Ok(Ok(_)) => None,
        };
        let event = Event { path: Some(policy.origin.path.clone()), ..Event::now(EventKind::Policy, change) };
        let unlogged = Log::new(state).append(event).err();
        let unlogged = unlogged.map(|fault| format!("the change is made, but cannot be logged in {state}: {fault}"));
        Ok(upgraded.into_iter().chain(unusable).chain(unlogged).collect())
    }
}

fn is_disk_full(failure: &io::Error) -> bool {
    matches!(failure.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Needs no room for a second copy, and is not atomic. Pages of two tables fail each other's checksums, so a torn
/// read of a table only denies.
fn overwrite(path: &Path, contents: &[u8]) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let old_length = file.metadata()?.len();
    // What needs new room goes first, while the old contents can still be kept.
    let (within, beyond) = contents.split_at(contents.len().min(old_length as usize));
    if let Err(failure) = file.write_all_at(beyond, old_length) {
        return file.set_len(old_length).and(Err(failure));
    }
    file.write_all_at(within, 0)?;
    file.set_len(contents.len() as u64)?;
    file.sync_all()
}
