//! `lane-guard compile`, and the steps of it that other commands share.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use clap::Args;
use lane_guard_compiler::{Context, Source, check};
use lane_guard_disk::locations::PINNED_KEY_NAME;
use lane_guard_disk::{Lock, Owners, create_directories, open_trusted, replace};
use lane_guard_state::{Event, EventKind, Log, Store};
use lane_guard_table::{Policy, freeze};
use serde_json::json;

use super::report::{Report, counted};
use super::{default_policy, read_policy, say};
use crate::common::{Format, FormatArgument, Outcome};
use crate::output::{self, note};
use crate::signing;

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
pub fn compile(policy: &Path, table: &Path, format: Format) -> anyhow::Result<Outcome> {
    let real = policy.canonicalize().with_context(|| format!("cannot read the policy {}", policy.display()))?;
    let is_policy = table.canonicalize().is_ok_and(|table| table == real || table.extension() == Some("lg".as_ref()));
    ensure!(!is_policy, "the table would overwrite the policy {}: choose another with -o", table.display());
    if let Some(reason) = bar_to_local_changes(table) {
        return output::refuse(&reason, format);
    }
    let locked = LockedTable::acquire(table)?;
    let source = read_policy(policy)?;
    let (report, prepared) = locked.prepare(&source)?;
    if format == Format::Human {
        report.warn();
    }
    if let Some(prepared) = &prepared {
        locked.publish(prepared, "compile")?;
    }
    match (format, &prepared) {
        (Format::Json, _) => {
            let written = prepared.as_ref().map(|_| table.to_string_lossy());
            output::print_json(&json!({"findings": report.json().collect::<Vec<_>>(), "table": written}))?;
        }
        (Format::Human, Some(prepared)) => {
            say(&format!("compiled {} to {}", counted(prepared.lanes.len(), "lane"), table.display()))?;
        }
        (Format::Human, None) => {}
    }
    Ok(if prepared.is_some() { Outcome::Success } else { Outcome::Refused })
}

/// The key that tables must be signed with, if this file exists.
pub fn pinned_key(table: &Path) -> PathBuf {
    table.with_file_name(PINNED_KEY_NAME)
}

/// Why only signed tables may be put at `table`, if that is so.
pub fn bar_to_local_changes(table: &Path) -> Option<String> {
    let names = [Some(table.to_owned()), table.canonicalize().ok()];
    let key = names.iter().flatten().map(|name| pinned_key(name)).find(|key| key.symlink_metadata().is_ok())?;
    let cure = "change the policy where it is signed, then run `lane-guard deploy`";
    Some(format!("{} is pinned, so only signed tables are accepted here: {cure}", key.display()))
}

/// The right to replace a table and edit its policy.
pub struct LockedTable {
    path: PathBuf,
    _lock: Lock,
}

impl LockedTable {
    /// Creates the table's directory, and waits for other writers.
    pub fn acquire(table: &Path) -> anyhow::Result<Self> {
        let lock = || {
            let path = table.canonicalize().or_else(|_| std::path::absolute(table))?;
            let (directory, name) = path.parent().zip(path.file_name()).ok_or(std::io::ErrorKind::IsADirectory)?;
            create_directories(directory, 0o755)?;
            Lock::acquire(&directory.join(format!(".{}.lock", name.display())))
        };
        let _lock = lock().with_context(|| format!("cannot write the table {}", table.display()))?;
        Ok(Self { path: table.to_owned(), _lock })
    }

    /// Checks a policy and fits it to this machine. With errors there is no policy.
    pub fn prepare<'a>(&self, source: &'a Source) -> anyhow::Result<(Report<'a>, Option<Policy>)> {
        let mut checked = check(source, &Context::here());
        if !checked.has_errors() {
            checked.localise(source, &self.path)?;
        }
        let report = Report { source, findings: checked.findings };
        let policy = (!report.has_errors()).then_some(checked.policy);
        Ok((report, policy))
    }

    /// Creates the state directory, replaces the table and logs the `change`. The policy has been localised.
    pub fn publish(&self, policy: &Policy, change: &str) -> anyhow::Result<()> {
        let state = &policy.settings.state_dir;
        Store::create(state.as_ref()).with_context(|| format!("cannot create the state directory {state}"))?;
        let unwritable = || format!("cannot write the table {}", self.path.display());
        replace(&self.path, &freeze(policy).with_context(unwritable)?, 0o644).with_context(unwritable)?;

        let warn = |text: String| note(&format!("warning: {text}"));
        match open_trusted(&self.path, Owners::RootOrMe).map(|table| Store::new(state, table.owners).read()) {
            Err(fault) => warn(format!("the hook will not trust this table, and will deny everything: {fault}")),
            Ok(Err(fault)) => warn(format!("the hook cannot use the state, so every lane is closed: {fault}")),
            Ok(Ok(_)) => {}
        }
        let event = Event { path: Some(policy.origin.path.clone()), ..Event::now(EventKind::Policy, change) };
        if let Err(fault) = Log::new(state).append(event) {
            warn(format!("the change is made, but cannot be logged in {state}: {fault}"));
        }
        Ok(())
    }
}
