//! `lane-guard check`.

use std::path::PathBuf;

use clap::Args;
use lane_guard_compiler::{Context, check};

use super::report::{Report, ReportFormat};
use super::{default_policy, read_policy_or_input};
use crate::common::Outcome;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  lane-guard check policy.lg\n  lane-guard check policy.lg --format github --deny-warnings"
)]
pub struct Arguments {
    /// The policies; `-` is standard input [default: policy.lg beside the default table]
    #[arg(value_name = "POLICY")]
    policies: Vec<PathBuf>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
}

pub fn run(Arguments { mut policies, format, deny_warnings }: Arguments) -> anyhow::Result<Outcome> {
    if policies.is_empty() {
        policies.push(default_policy());
    }
    let sources = policies.iter().map(|path| read_policy_or_input(path)).collect::<anyhow::Result<Vec<_>>>()?;
    let context = Context::here();
    let reports: Vec<Report> =
        sources.iter().map(|source| Report { source, findings: check(source, &context).take_findings() }).collect();
    format.print(&reports)?;
    let fails =
        reports.iter().flat_map(|report| &report.findings.all).any(|finding| deny_warnings || finding.is_error());
    Ok(if fails { Outcome::Refused } else { Outcome::Success })
}
