//! `lane-guard lane`: edits the policy and recompiles, or leaves both as they were.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::{Args, Subcommand};
use lane_guard_compiler::{self as compiler, LaneEdit, Source};
use lane_guard_deploy::{LockedTable, PolicyEdit, Prepared};
use lane_guard_table::{Origin, Table};
use serde_json::json;

use super::compile::bar_to_local_changes;
use super::read_policy;
use super::report::Report;
use crate::common::{FormatArgument, Outcome, TableArgument};
use crate::output::{note, refuse, warn};

#[derive(Args)]
#[command(after_help = "Examples:\n  lane-guard lane add billing /srv/billing\n  lane-guard lane unprotect billing")]
pub struct Arguments {
    #[command(subcommand)]
    edit: Edit,
    /// The policy to edit [default: the one that the table was compiled from]
    #[arg(long, value_name = "FILE", global = true)]
    policy: Option<PathBuf>,
    #[command(flatten)]
    table: TableArgument,
    #[command(flatten)]
    format: FormatArgument,
}

#[derive(Subcommand)]
enum Edit {
    /// Add a lane at the end of the policy
    #[command(after_help = "Example:\n  lane-guard lane add docs /srv/prod/docs --unprotected")]
    Add(NewLane),
    /// Close a lane unless it is armed or bound
    #[command(after_help = "Example:\n  lane-guard lane protect docs")]
    Protect { name: String },
    /// Open a lane
    #[command(after_help = "Example:\n  lane-guard lane unprotect docs")]
    Unprotect { name: String },
}

#[derive(Args)]
struct NewLane {
    name: String,
    /// A directory or file, or a glob
    path: String,
    /// Leave the lane open
    #[arg(long)]
    unprotected: bool,
    /// What the lane holds
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let beside_policy = arguments.policy.as_ref().map(|policy| policy.with_extension("lgt"));
    let table = arguments.table.given.clone().or(beside_policy).unwrap_or_else(|| arguments.table.path());
    let format = arguments.format.format;
    if let Some(reason) = bar_to_local_changes(&table)? {
        return refuse(&reason, format);
    }
    let recorded =
        origin(&table).map(|origin| PathBuf::from(origin.path)).filter(|path| path.is_absolute() && path.exists());
    let path = arguments.policy.or(recorded).unwrap_or_else(|| table.with_extension("lg"));
    path.metadata().with_context(|| format!("cannot read the policy {}", path.display()))?;

    let locked = LockedTable::acquire(&table)?;
    let old = read_policy(&path)?;
    let edit = arguments.edit.as_lane_edit();
    let edited = match edit.apply(&old) {
        Ok(edited) => edited,
        Err(reason) => return refuse(&reason, format),
    };
    let new = Source::new(&path, edited.text);
    let Prepared { findings, policy } = locked.prepare(&new)?;
    let report = Report { source: &new, findings };
    let Some(policy) = policy else { return report.refuse("nothing was changed", format) };
    if origin(&table).is_some_and(|origin| origin.digest != old.digest()) {
        note(&format!("{} has been edited since it was compiled, and those edits now count too", path.display()));
    }
    let (LaneEdit { name, protected, .. }, added) = (edit, edited.added);
    let state = if protected { "protected" } else { "unprotected" };
    let summary = match &added {
        Some(glob) => format!("added lane {name} at {glob}, {state}"),
        None => format!("lane {name} is now {state}"),
    };
    let edit = PolicyEdit { path: &path, old: old.text(), new: new.text(), closes: protected };
    warn(&locked.publish_edit(&edit, &policy, &summary)?);
    report.confirm(&summary, json!({"lane": name, "protected": protected, "added": added.is_some()}), format)
}

fn origin(table: &Path) -> Option<Origin> {
    Table::from_file(File::open(table).ok()?).ok()?.origin().ok()
}

impl Edit {
    fn as_lane_edit(&self) -> LaneEdit<'_> {
        match self {
            Edit::Add(NewLane { name, path, unprotected, description }) => {
                let new = compiler::NewLane { path, description: description.as_deref().unwrap_or_default() };
                LaneEdit { name, protected: !unprotected, new: Some(new) }
            }
            Edit::Protect { name } => LaneEdit { name, protected: true, new: None },
            Edit::Unprotect { name } => LaneEdit { name, protected: false, new: None },
        }
    }
}
