//! What `map` and `dump` show: a table, a signed table or a policy.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Context as _;
use clap::Args;
use lane_guard_compiler::{Context, check};
use lane_guard_deploy::signed::Envelope;
use lane_guard_table::{FORMAT_VERSION, Policy, Table};

use super::report::Report;
use super::{STANDARD_INPUT, default_policy, read_policy_or_input};
use crate::common::TableArgument;

#[derive(Args)]
pub struct Shown {
    /// A policy, table or signed table to show in place of the live table
    #[arg(conflicts_with = "given")]
    file: Option<PathBuf>,
    #[command(flatten)]
    table: TableArgument,
}

impl Shown {
    /// The policy and its format version.
    /// `None` for a policy with errors, which are printed. What is only shown need not be trusted or verified.
    pub fn read(self) -> anyhow::Result<Option<(Policy, u32)>> {
        let table = self.table.path();
        let is_uncompiled = self.table.given.is_none() && !table.exists();
        let path = self.file.unwrap_or_else(|| if is_uncompiled { default_policy() } else { table.clone() });
        // A pipe can be read only once, and a table is never one.
        if path != *STANDARD_INPUT && (path.is_file() || path == table) {
            let thaw = || -> anyhow::Result<(Policy, u32)> {
                let table = match Envelope::read(File::open(&path)?)? {
                    Ok(signed) => signed.table()?,
                    Err(_) => Table::from_file(File::open(&path)?)?,
                };
                Ok((table.thaw()?, table.version()))
            };
            let is_table = path == table || path.extension().is_some_and(|end| end == "lgt" || end == "lgs");
            let thawed = thaw();
            if is_table || thawed.is_ok() {
                return thawed.map(Some).with_context(|| format!("cannot use the table {}", path.display()));
            }
        }
        let source = read_policy_or_input(&path)?;
        let mut checked = check(&source, &Context::here());
        let report = Report { source: &source, findings: checked.take_findings() };
        if report.has_errors() {
            report.warn();
            return Ok(None);
        }
        Ok(Some((checked.policy, FORMAT_VERSION)))
    }
}
