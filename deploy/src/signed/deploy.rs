//! `deploy`: from a signed table to this machine's live one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use lane_guard_compiler::{self as compiler, Finding, Source, fit_signed, literal_rule, only_includes, with_include};
use lane_guard_disk::locations::TABLE_NAME;
use lane_guard_disk::{Owners, TrustError, if_present, open_trusted, replace};
use lane_guard_table::{Policy, Table, TableError};

use super::envelope::Envelope;
use super::keys;
use crate::{Comparison, FileKind, LockedTable, pinned_key_path, write_policy};

pub const KEPT_COPY_NAME: &str = "deployed.lgs";
/// Beside the table: the `include` lines that this machine adds to every signed table.
const LOCAL_NAME: &str = "local.lg";
const LOCAL_HEADING: &str = "# Files that this machine adds to the signed policy. They can only close more.\n";

pub struct Deployed {
    pub serial: u64,
    pub lanes: usize,
    pub warnings: Vec<String>,
    pub comparison: Comparison,
}

/// The signed table in force. It keeps the serial when the live table is lost or damaged.
fn kept_copy(table: &Path) -> PathBuf {
    table.with_file_name(KEPT_COPY_NAME)
}

/// The outer error is one of reading or writing; the inner says why this table is not accepted.
pub fn deploy(signed: &Path, table: &Path) -> anyhow::Result<anyhow::Result<Deployed>> {
    deploy_with(signed, table, None)
}

/// Deploys the signed table that is in force again, with more files of this machine's.
pub fn include_locally(table: &Path, glob: &str, prefix: Option<&str>) -> anyhow::Result<anyhow::Result<Deployed>> {
    let signed = kept_copy(table);
    match if_present(&signed, signed.metadata())? {
        Some(_) => deploy_with(&signed, table, Some((glob, prefix))),
        None => Ok(Err(anyhow!("a key is pinned here, so run `lane-guard deploy` first"))),
    }
}

fn deploy_with(
    signed: &Path,
    table: &Path,
    addition: Option<(&str, Option<&str>)>,
) -> anyhow::Result<anyhow::Result<Deployed>> {
    let envelope = File::open(signed).and_then(Envelope::read);
    let envelope = envelope.with_context(|| format!("cannot read {}", signed.display()))?;
    FileKind::Table.check_output(table)?;
    if pinned_key_path(table).symlink_metadata().is_err() {
        return Ok(Err(anyhow!("no key is pinned: put the public key at {}", pinned_key_path(table).display())));
    }
    let locked = LockedTable::acquire(table)?;
    let in_force = serial_in_force(table)?;
    let verified = envelope.and_then(|envelope| Ok((verify(&envelope, table, in_force)?, envelope)));
    let ((policy, serial), envelope) = match verified {
        Ok(verified) => verified,
        Err(cause) => return Ok(Err(cause)),
    };

    let local_path = table.with_file_name(LOCAL_NAME);
    let written = if_present(&local_path, Source::read(&local_path))?;
    let written = written.unwrap_or_else(|| Source::new(&local_path, LOCAL_HEADING.into()));
    let text = addition.map_or_else(|| written.text().into(), |(glob, prefix)| with_include(&written, glob, prefix));
    let local = Source::new(&local_path, text);
    let (mut policy, findings) = match fit(&locked, policy, &local)? {
        Ok(fitted) => fitted,
        Err(errors) => {
            let has_lines = written.text() != LOCAL_HEADING;
            let hint = has_lines.then(|| format!("; the files that it adds are listed in {}", local_path.display()));
            return Ok(Err(anyhow!("on this machine, {}{}", errors.join("; "), hint.unwrap_or_default())));
        }
    };
    let beside = std::path::absolute(table)?.with_file_name(".").canonicalize()?.join(TABLE_NAME);
    let trusted_files = [
        pinned_key_path(table).canonicalize()?,
        pinned_key_path(&beside),
        kept_copy(&beside),
        beside.with_file_name(LOCAL_NAME),
    ];
    policy.own.extend(BTreeSet::from(trusted_files).iter().map(|file| literal_rule(file)));
    let comparison = Comparison::with(table, &policy);
    if local.text() != written.text() {
        write_policy(&local_path, local.text())?;
    }
    // The copy goes first, so that no crash leaves a table in force whose serial is not kept.
    let copy = kept_copy(table);
    let earlier = if_present(&copy, std::fs::read(&copy))?;
    replace(&copy, envelope.as_bytes(), 0o644).with_context(|| format!("cannot write {}", copy.display()))?;
    let warnings = locked.publish(&policy, &format!("deploy serial {serial}")).inspect_err(|_| {
        // If this fails too, the higher serial stays, which is the safe side.
        let _ = earlier.map_or_else(|| std::fs::remove_file(&copy), |earlier| replace(&copy, &earlier, 0o644));
    })?;

    Ok(Ok(Deployed { serial, lanes: policy.lanes.len(), warnings: [findings, warnings].concat(), comparison }))
}

/// The policy as it is to be enforced here with its warnings, or its errors.
type Fitted = Result<(Policy, Vec<String>), Vec<String>>;

fn fit(locked: &LockedTable, signed: Policy, local: &Source) -> anyhow::Result<Fitted> {
    let describe = |finding: &Finding, source: Option<&Source>| {
        let line = |source: &Source| source.line_number(source.span(finding.label.site).start);
        let place = source.filter(|source| !source.text().is_empty()).map(|it| format!("{}:{}: ", it.name, line(it)));
        format!("{}{} ({})", place.unwrap_or_default(), finding.message, finding.code.word())
    };
    let includes = match only_includes(local) {
        Ok(includes) => includes,
        Err(findings) => return Ok(Err(findings.iter().map(|finding| describe(finding, Some(local))).collect())),
    };
    let mut checked = fit_signed(signed, includes, &compiler::Context::here());
    if !checked.has_errors() {
        checked.findings.extend(locked.localise(&mut checked.policy)?);
    }
    let has_errors = checked.has_errors();
    let told = checked.findings.iter().filter(|finding| finding.is_error() == has_errors);
    let file = |finding: &Finding| checked.included.get(finding.label.site.file.checked_sub(1)? as usize);
    let told = told.map(|finding| describe(finding, file(finding))).collect();
    Ok(if has_errors { Err(told) } else { Ok((checked.policy, told)) })
}

/// The policy and its serial, if a pinned key signed it and it is no step back.
fn verify(envelope: &Envelope, table: &Path, in_force: Option<u64>) -> anyhow::Result<(Policy, u64)> {
    let pinned = keys::read_pinned(&pinned_key_path(table))?;
    ensure!(
        envelope.is_signed_by(&pinned),
        "it was altered, or not signed by a key in {}",
        pinned_key_path(table).display()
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
