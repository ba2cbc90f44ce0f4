//! `lane-guard compile`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use clap::Args;
use lane_guard_deploy::{Comparison, LockedTable, Prepared, find_pinned_key, unused_by_hosts};
use serde_json::json;

use super::report::{Report, counted};
use super::{default_policy, opened, read_policy, say};
use crate::common::{Format, FormatArgument, Outcome};
use crate::{output, signing};

#[derive(Args)]
#[command(after_help = "Examples:\n  lane-guard compile\n  lane-guard compile policy.lg -o policy.lgt")]
pub struct Arguments {
    /// The policy [default: the one beside the table]
    policy: Option<PathBuf>,
    /// The table to write [default: the policy's name, ending in .lgt]
    #[arg(short, long, visible_alias = "table", value_name = "TABLE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    signature: Option<signing::Signature>,
    #[command(flatten)]
    format: FormatArgument,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let beside_table =
        arguments.output.as_ref().map(|table| table.with_extension("lg")).filter(|policy| policy.exists());
    let policy = arguments.policy.or(beside_table).unwrap_or_else(default_policy);
    if let Some(signature) = &arguments.signature {
        return signing::compile(&policy, arguments.output, signature, arguments.format.format);
    }
    let table = arguments.output.unwrap_or_else(|| policy.with_extension("lgt"));
    compile(&policy, &table, arguments.format.format)
}

/// Compiles a policy file, replaces the table, and prints the findings and one line.
fn compile(policy: &Path, table: &Path, format: Format) -> anyhow::Result<Outcome> {
    let real = policy.canonicalize().with_context(|| format!("cannot read the policy {}", policy.display()))?;
    let is_policy = table.canonicalize().is_ok_and(|table| table == real);
    ensure!(!is_policy, "the table would overwrite the policy {}: choose another with -o", table.display());
    if let Some(reason) = why_only_signed(table)? {
        return output::refuse(&reason, format);
    }
    let locked = LockedTable::acquire(table)?;
    let source = read_policy(policy)?;
    let Prepared { findings, policy: prepared } = locked.prepare(&source)?;
    let report = Report { source: &source, findings };
    if format == Format::Human {
        report.warn();
    }
    let comparison = prepared.as_ref().map(|prepared| Comparison::with(table, prepared)).unwrap_or_default();
    if let Some(prepared) = &prepared {
        output::warn(&locked.publish(prepared, "compile")?);
        output::warn(&lane_guard_deploy::install::upgrade::warnings(table));
    }
    let unused = prepared.as_ref().and_then(|_| unused_by_hosts(table, Some(policy)));
    match (format, &prepared) {
        (Format::Json, _) => {
            let written = prepared.as_ref().map(|_| table.to_string_lossy());
            output::print_json(&json!({
                "findings": report.json().collect::<Vec<_>>(),
                "table": written,
                "opened": comparison.opened,
                "notes": Vec::from_iter(comparison.doubt.iter().chain(&unused)),
            }))?;
        }
        (Format::Human, Some(prepared)) => {
            say(&format!("compiled {} to {}", counted(prepared.lanes.len(), "lane"), table.display()))?;
            opened::tell(&comparison);
            unused.iter().for_each(|unused| output::note(unused));
        }
        (Format::Human, None) => {}
    }
    Ok(if prepared.is_some() { Outcome::Success } else { Outcome::Refused })
}

/// Why only signed tables may be put at `table`, if that is so.
pub fn why_only_signed(table: &Path) -> anyhow::Result<Option<String>> {
    let fix = "change the policy where it is signed, then run `lane-guard deploy`; or add lanes with `lane-guard include FILE`";
    let reason = |key: PathBuf| format!("{} is pinned, so only signed tables are accepted here: {fix}", key.display());
    Ok(find_pinned_key(table)?.map(reason))
}
