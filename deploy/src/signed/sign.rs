//! From a policy to a signed table.

use std::path::Path;

use anyhow::Context as _;
use lane_guard_compiler::{Context, Source, check};
use lane_guard_disk::{create_directories, replace};
use lane_guard_table::freeze;

use super::envelope::Envelope;
use super::keys;
use crate::{FileKind, Prepared};

/// Writes `signed`, unless the policy has errors. It looks at nothing on this machine but the policy, the files that it
/// includes by relative paths, and the key, so the same input gives the same bytes anywhere.
pub fn sign(source: &Source, key: &Path, serial: u64, signed: &Path) -> anyhow::Result<Prepared> {
    let key = keys::read_secret(key)?;
    FileKind::SignedTable.check_output(signed)?;
    let mut checked = check(source, &Context::Portable);
    if checked.has_errors() {
        return Ok(checked.into());
    }
    checked.policy.origin.serial = Some(serial);
    let envelope = Envelope::seal(&freeze(&checked.policy)?, &key);
    let written = create_directories(signed.parent().unwrap_or(signed), 0o755);
    let written = written.and_then(|()| replace(signed, envelope.as_bytes(), 0o644));
    written.with_context(|| format!("cannot write {}", signed.display()))?;
    Ok(checked.into())
}
