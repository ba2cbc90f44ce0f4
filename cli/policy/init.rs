//! `lane-guard init`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::Args;
use lane_guard_compiler::{Context, Source, check, glob_for_argument, starter};
use lane_guard_deploy::FileKind;
use lane_guard_disk::locations;
use lane_guard_hosts::Host;
use serde_json::json;

use super::report::{Report, counted};
use super::{default_policy, say, write_policy};
use crate::common::{Format, FormatArgument, Outcome};
use crate::output::refuse;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  lane-guard init ~/prod ~/.ssh\n  sudo lane-guard init --system /srv/prod\n  lane-guard init infra -o policy.lg"
)]
pub struct Arguments {
    /// The directories to protect
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// The policy to write [default: policy.lg beside the default table]
    #[arg(short, long, value_name = "POLICY", group = "destination")]
    output: Option<PathBuf>,
    /// Write the policy beside this table
    #[arg(long, value_name = "FILE", group = "destination")]
    table: Option<PathBuf>,
    /// Write /etc/lane-guard/policy.lg
    #[arg(long, group = "destination")]
    system: bool,
    /// Replace a policy that is already there
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    format: FormatArgument,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let format = arguments.format.format;
    let is_installable = arguments.output.is_none() && arguments.table.is_none();
    let table = arguments.table.or(arguments.system.then(locations::system_table));
    let path = arguments.output.or(table.map(|table| table.with_extension("lg"))).unwrap_or_else(default_policy);
    FileKind::Policy.check_output(&path)?;
    if !arguments.force && path.symlink_metadata().is_ok() {
        let fix = "add to it with `lane-guard lane add NAME PATH`, or replace it with --force";
        return refuse(&format!("{} exists: {fix}", path.display()), format);
    }
    // Two names of one directory would be two lanes that overlap.
    let mut directories = HashSet::new();
    let is_new = |path: &&String| Path::new(path).canonicalize().map_or(true, |real| directories.insert(real));
    let globs = match arguments
        .paths
        .iter()
        .filter(is_new)
        .map(|path| glob_for_argument(path))
        .collect::<Result<Vec<_>, _>>()
    {
        Ok(globs) => globs,
        Err(fault) => return refuse(&fault, format),
    };
    let source = Source::new(&path, starter(&globs));
    let mut checked = check(&source, &Context::here());
    let report = Report { source: &source, findings: checked.take_findings() };
    if report.has_errors() {
        return report.refuse("nothing was written", format);
    }
    write_policy(&path, source.text())?;
    let message = format!("wrote {} with {}", path.display(), counted(checked.policy.lanes.len(), "lane"));
    report.confirm(&message, json!({"policy": path.to_string_lossy()}), format)?;
    if is_installable && format == Format::Human {
        let scope = if arguments.system { " --system" } else { "" };
        let hosts = Host::all().map(Host::name).collect::<Vec<_>>().join(", ");
        say(&format!("next: lane-guard install HOST{scope}, where HOST is one of {hosts}"))?;
    }
    Ok(Outcome::Success)
}
