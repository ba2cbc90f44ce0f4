//! What `map` and `dump` show: a table, a signed table or a policy.

use std::path::PathBuf;

use clap::Args;
use lane_guard_compiler::{Context, check};
use lane_guard_table::{FORMAT_VERSION, Policy};

use super::default_policy;
use super::input::Input;
use super::report::Report;
use crate::common::TableArgument;

#[derive(Args)]
pub struct FileArgument {
    /// A policy, table or signed table to show in place of the live table
    #[arg(conflicts_with = "given")]
    file: Option<PathBuf>,
    #[command(flatten)]
    table: TableArgument,
}

impl FileArgument {
    /// The policy and its format version.
    /// `None` for a policy with errors, which are printed.
    pub fn read(self) -> anyhow::Result<Option<(Policy, u32)>> {
        let table = self.table.path();
        let is_uncompiled = self.table.given.is_none() && !table.exists();
        let path = self.file.unwrap_or_else(|| if is_uncompiled { default_policy() } else { table.clone() });
        let source = match Input::read(&path, path == table)? {
            Input::Table { policy, version, .. } => return Ok(Some((*policy, version))),
            Input::Text(source) => source,
        };
        let mut checked = check(&source, &Context::here());
        let report = Report { source: &source, findings: checked.take_findings() };
        if report.has_errors() {
            report.warn();
            return Ok(None);
        }
        Ok(Some((checked.policy, FORMAT_VERSION)))
    }
}
