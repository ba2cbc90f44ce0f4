//! `keygen`, `compile --sign` and `deploy`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use lane_guard_deploy::signed::{self, Deployed, KeyPair};
use lane_guard_deploy::{Prepared, pinned_key_path, read_policy, unused_by_hosts};
use serde_json::json;

use crate::common::{Format, FormatArgument, Outcome, TableArgument};
use crate::policy::opened;
use crate::policy::report::{Report, counted};
use crate::{output, terminal};

#[derive(Args)]
pub struct Signature {
    /// Write a signed table for `deploy` instead, ending in .lgs, with this secret key. Paths must start with / or ~/
    #[arg(long = "sign", value_name = "KEY", required = false, requires = "serial")]
    key: PathBuf,
    /// The signed table's number; a machine refuses one that is lower than its own
    #[arg(long, value_name = "N", required = false, requires = "key")]
    serial: u64,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make a key pair for signing tables
    #[command(after_help = "Examples:\n  lane-guard keygen\n  lane-guard keygen -o ci.key")]
    Keygen {
        /// The secret key's file; the public key goes beside it, ending in .pub. Neither may exist
        #[arg(short, long, value_name = "FILE", default_value = "deploy.key")]
        output: PathBuf,
        #[command(flatten)]
        format: FormatArgument,
    },
    /// Install a signed table, if its signature matches a key in deploy.pub beside the live table
    #[command(after_help = "Example:\n  sudo lane-guard deploy policy.lgs --table /etc/lane-guard/policy.lgt")]
    Deploy {
        /// What `compile --sign` wrote
        #[arg(value_name = "TABLE")]
        signed: PathBuf,
        #[command(flatten)]
        table: TableArgument,
        #[command(flatten)]
        format: FormatArgument,
    },
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Keygen { output, format } => keygen(&output, format.format),
        Command::Deploy { signed, table, format } => deploy(&signed, &live_table(table), format.format),
    }
}

/// A machine's first deployment has a key pinned and no table yet, so the key tells where the table belongs.
fn live_table(table: TableArgument) -> PathBuf {
    let system = lane_guard_disk::locations::system_table();
    let is_pinned = pinned_key_path(&system).exists();
    if table.given.is_none() && is_pinned { system } else { table.path() }
}

fn keygen(secret_file: &Path, format: Format) -> anyhow::Result<Outcome> {
    let KeyPair { public_file, public_key } = signed::generate_keys(secret_file)?;
    let (secret_file, public_file) = (secret_file.to_string_lossy(), public_file.to_string_lossy());
    match format {
        Format::Json => output::print_json(
            &json!({"secret_file": secret_file, "public_file": public_file, "public_key": public_key}),
        )?,
        Format::Human => output::print(&format!(
            "wrote {}: keep it secret, and give it to `compile --sign`\n\
             wrote {}: put it beside each machine's table, named deploy.pub\n",
            terminal::line(&secret_file),
            terminal::line(&public_file),
        ))?,
    }
    Ok(Outcome::Success)
}

pub fn compile(policy: &Path, file: Option<PathBuf>, signature: &Signature, format: Format) -> anyhow::Result<Outcome> {
    let file = file.unwrap_or_else(|| policy.with_extension("lgs"));
    let (source, serial) = (read_policy(policy)?, signature.serial);
    let Prepared { findings, policy } = signed::sign(&source, &signature.key, serial, &file)?;
    let (report, file) = (Report { source: &source, findings }, file.to_string_lossy());
    if format == Format::Json {
        let (findings, written) = (report.json().collect::<Vec<_>>(), policy.as_ref().map(|_| &file));
        output::print_json(&json!({"findings": findings, "table": written, "serial": serial}))?;
    } else {
        report.warn();
        if let Some(policy) = &policy {
            let lanes = counted(policy.lanes.len(), "lane");
            output::print(&format!("signed {lanes} as serial {serial} in {}\n", terminal::line(&file)))?;
        }
    }
    Ok(if policy.is_some() { Outcome::Success } else { Outcome::Refused })
}

fn deploy(file: &Path, table: &Path, format: Format) -> anyhow::Result<Outcome> {
    match signed::deploy(file, table)? {
        Ok(deployed) => confirm("deployed", deployed, table, format),
        Err(cause) => output::refuse(&format!("{} is not deployed: {cause:#}", file.display()), format),
    }
}

/// `action` goes before the word "serial".
pub fn confirm(action: &str, deployed: Deployed, table: &Path, format: Format) -> anyhow::Result<Outcome> {
    let Deployed { serial, lanes, warnings, comparison } = deployed;
    let message = format!("{action} serial {serial}, with {}, to {}", counted(lanes, "lane"), table.display());
    let unused = unused_by_hosts(table, None);
    match format {
        Format::Json => output::print_json(&json!({
            "ok": true,
            "message": message,
            "serial": serial,
            "warnings": warnings,
            "opened": comparison.opened,
            "notes": Vec::from_iter(comparison.doubt.iter().chain(&unused)),
        }))?,
        Format::Human => {
            output::warn(&warnings);
            output::print(&format!("{}\n", terminal::line(&message)))?;
            opened::tell(&comparison);
            unused.iter().for_each(|unused| output::note(unused));
        }
    }
    Ok(Outcome::Success)
}
