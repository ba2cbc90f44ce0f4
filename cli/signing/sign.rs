//! `compile --sign KEY --serial N`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use clap::Args;
use lane_guard_compiler::{Context, check};
use lane_guard_disk::{create_directories, locations, replace};
use lane_guard_table::freeze;
use serde_json::json;

use super::envelope::Envelope;
use super::keys;
use crate::common::{Format, Outcome};
use crate::policy::compile::pinned_key;
use crate::policy::read_policy;
use crate::policy::report::{Report, counted};
use crate::{output, terminal};

#[derive(Args)]
pub struct Signature {
    /// Write a signed table for `deploy` instead, ending in .lgs, with this secret key. Paths must be absolute
    #[arg(long = "sign", value_name = "KEY", required = false, requires = "serial")]
    key: PathBuf,
    /// The signed table's number; a machine refuses one that is lower than its own
    #[arg(long, value_name = "N", required = false, requires = "key")]
    serial: u64,
}

/// Looks at nothing on this machine but the policy and the key, so the same input gives the same bytes anywhere.
pub fn compile(
    policy: &Path,
    signed: Option<PathBuf>,
    signature: &Signature,
    format: Format,
) -> anyhow::Result<Outcome> {
    let signed = signed.unwrap_or_else(|| policy.with_extension("lgs"));
    let key = keys::read_secret(&signature.key)?;
    let source = read_policy(policy)?;
    check_destination(&signed, policy, &signature.key)?;
    let checked = check(&source, &Context::Portable);
    let (report, mut policy) = (Report { source: &source, findings: checked.findings }, checked.policy);
    if format == Format::Human {
        report.warn();
    }
    let written = (!report.has_errors()).then(|| signed.to_string_lossy());
    if written.is_some() {
        policy.origin.serial = Some(signature.serial);
        let envelope = Envelope::seal(&freeze(&policy)?, &key);
        let write = create_directories(signed.parent().unwrap_or(&signed), 0o755);
        let write = write.and_then(|()| replace(&signed, envelope.as_bytes(), 0o644));
        write.with_context(|| format!("cannot write {}", signed.display()))?;
    }
    match (format, &written) {
        (Format::Json, _) => {
            let findings: Vec<_> = report.json().collect();
            output::print_json(&json!({"findings": findings, "table": written, "serial": signature.serial}))?;
        }
        (Format::Human, Some(file)) => {
            let lanes = counted(policy.lanes.len(), "lane");
            output::print(&format!("signed {lanes} as serial {} in {}\n", signature.serial, terminal::line(file)))?;
        }
        (Format::Human, None) => {}
    }
    Ok(if written.is_some() { Outcome::Success } else { Outcome::Refused })
}

fn check_destination(signed: &Path, policy: &Path, key: &Path) -> anyhow::Result<()> {
    let Ok(real) = signed.canonicalize() else { return Ok(()) };
    for (file, what) in [
        (policy, "the policy"),
        (key, "the signing key"),
        (&pinned_key(&real), "the pinned key"),
        (&locations::default_table(), "the live table, which only `deploy` may fill from it"),
    ] {
        ensure!(file.canonicalize().ok().as_ref() != Some(&real), "the signed table would overwrite {what}");
    }
    Ok(())
}
