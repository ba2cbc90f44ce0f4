//! `deploy`: from a signed table to this machine's live one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use lane_guard_compiler::{Finding, literal_rule};
use lane_guard_disk::locations::TABLE_NAME;
use lane_guard_disk::{Owners, TrustError, if_present, open_trusted, replace};
use lane_guard_table::{Policy, Table, TableError};

use super::envelope::Envelope;
use super::keys;
use crate::{FileKind, LockedTable, pinned_key};

pub const KEPT_COPY_NAME: &str = "deployed.lgs";

pub struct Deployed {
    pub serial: u64,
    pub lanes: usize,
    pub warnings: Vec<String>,
}

/// The signed table in force. It keeps the serial when the live table is lost or damaged.
fn kept_copy(table: &Path) -> PathBuf {
    table.with_file_name(KEPT_COPY_NAME)
}

/// The outer error is one of reading or writing; the inner says why this table is not accepted.
pub fn deploy(signed: &Path, table: &Path) -> anyhow::Result<anyhow::Result<Deployed>> {
    let envelope = File::open(signed).and_then(Envelope::read);
    let envelope = envelope.with_context(|| format!("cannot read {}", signed.display()))?;
    FileKind::Table.check_output(table)?;
    if pinned_key(table).symlink_metadata().is_err() {
        return Ok(Err(anyhow!("no key is pinned: put the public key at {}", pinned_key(table).display())));
    }
    let locked = LockedTable::acquire(table)?;
    let in_force = serial_in_force(table)?;
    let admitted = envelope.and_then(|envelope| Ok((admit(&envelope, table, in_force)?, envelope)));
    let ((mut policy, serial), envelope) = match admitted {
        Ok(admitted) => admitted,
        Err(cause) => return Ok(Err(cause)),
    };

    let findings = locked.localise(&mut policy)?;
    let describe = |finding: &Finding| format!("{} ({})", finding.message, finding.code.word());
    let errors: Vec<String> = findings.iter().filter(|finding| finding.is_error()).map(describe).collect();
    if !errors.is_empty() {
        return Ok(Err(anyhow!("on this machine, {}", errors.join("; "))));
    }
    let beside = std::path::absolute(table)?.with_file_name(".").canonicalize()?.join(TABLE_NAME);
    let trusted_files = [pinned_key(table).canonicalize()?, pinned_key(&beside), kept_copy(&beside)];
    policy.own.extend(BTreeSet::from(trusted_files).iter().map(|file| literal_rule(file)));
    // The copy goes first, so that no crash leaves a table in force whose serial is not kept.
    let copy = kept_copy(table);
    let earlier = if_present(&copy, std::fs::read(&copy))?;
    replace(&copy, envelope.as_bytes(), 0o644).with_context(|| format!("cannot write {}", copy.display()))?;
    let warnings = locked.publish(&policy, &format!("deploy serial {serial}")).inspect_err(|_| {
        // If this fails too, the higher serial stays, which is the safe side.
        let _ = earlier.map_or_else(|| std::fs::remove_file(&copy), |earlier| replace(&copy, &earlier, 0o644));
    })?;

    let warnings = findings.iter().map(describe).chain(warnings).collect();
    Ok(Ok(Deployed { serial, lanes: policy.lanes.len(), warnings }))
}

/// The policy and its serial, if a pinned key signed it and it is no step back.
fn admit(envelope: &Envelope, table: &Path, in_force: Option<u64>) -> anyhow::Result<(Policy, u64)> {
    let pinned = keys::read_pinned(&pinned_key(table))?;
    ensure!(
        envelope.is_signed_by(&pinned),
        "it was altered, or not signed by a key in {}",
        pinned_key(table).display()
    );
    let policy = envelope.table()?.thaw()?;
    let serial = policy.origin.serial.context("it has no serial")?;
    if let Some(in_force) = in_force.filter(|in_force| serial < *in_force) {
        bail!("its serial {serial} is lower than {in_force}, which is in force; sign it again with a higher one");
    }
    Ok((policy, serial))
}

/// A file that is lost, damaged or untrusted has none, since a deployment is what repairs it. A failure to read one
/// is an error. The copy's signature is not checked, because its key may have been rotated out.
fn serial_in_force(table: &Path) -> anyhow::Result<Option<u64>> {
    let serial = |table: Table| Ok(table.origin()?.serial);
    let live = serial_in(table, |file| serial(Table::from_file(file)?))?;
    let kept = serial_in(&kept_copy(table), |file| serial(Envelope::read(file)??.table()?))?;
    Ok(live.max(kept))
}

fn serial_in(path: &Path, read: impl FnOnce(File) -> anyhow::Result<Option<u64>>) -> anyhow::Result<Option<u64>> {
    let is_unreadable = |cause: &anyhow::Error| {
        cause.is::<io::Error>()
            || matches!(cause.downcast_ref(), Some(TrustError::Io { .. }))
            || matches!(cause.downcast_ref(), Some(TableError::Io(_)))
    };
    match open_trusted(path, Owners::RootOrMe).map_err(Into::into).and_then(|trusted| read(trusted.file)) {
        Err(cause) if is_unreadable(&cause) => Err(cause.context(format!("cannot read {}", path.display()))),
        found => Ok(found.unwrap_or(None)),
    }
}
