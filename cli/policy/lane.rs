//! `lane-guard lane`: edits the policy and recompiles, or leaves both as they were.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::{Args, Subcommand};
use lane_guard_compiler::{
    Context, Source, glob_for_argument, is_same_glob, lane_statement, name_fault, with_protection, with_statement,
};
use lane_guard_deploy::{LockedTable, Prepared};
use lane_guard_grammar::{nearest, parse, tree};
use lane_guard_table::{Origin, Table};
use serde_json::json;

use super::compile::bar_to_local_changes;
use super::report::Report;
use super::{read_policy, write_policy};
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
    let edited = match arguments.edit.apply(&old) {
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
    // The policy goes first: cut short between the two, the table is stale, and any compile completes the change.
    write_policy(&path, new.text())?;
    if let Err(failure) = locked.publish(&policy, &edited.summary).map(|warnings| warn(&warnings)) {
        write_policy(&path, old.text()).with_context(|| format!("{failure:#}, and the edit cannot be undone"))?;
        return Err(failure);
    }
    let details = json!({"lane": edited.name, "protected": edited.protected, "added": edited.is_new});
    report.confirm(&edited.summary, details, format)
}

fn origin(table: &Path) -> Option<Origin> {
    Table::from_file(File::open(table).ok()?).ok()?.origin().ok()
}

struct Edited<'a> {
    text: String,
    summary: String,
    name: &'a str,
    protected: bool,
    is_new: bool,
}

impl Edit {
    fn apply(&self, source: &Source) -> Result<Edited<'_>, String> {
        let (name, protected) = match self {
            Edit::Add(lane) => (&lane.name, !lane.unprotected),
            Edit::Protect { name } => (name, true),
            Edit::Unprotect { name } => (name, false),
        };
        let state = if protected { "protected" } else { "unprotected" };
        let (tree, errors) = parse(source.text());
        let existing = tree.lanes.iter().find(|lane| *lane.name == **name);
        let (text, summary) = match (self, existing) {
            // The check that follows shows the errors, of which the lane's own line may be one.
            _ if !errors.is_empty() => (source.text().into(), String::new()),
            (Edit::Add(new), None) => {
                let glob = new.glob()?;
                let statement = lane_statement(name, &glob, protected, new.description.as_deref().unwrap_or_default());
                (with_statement(source.text(), &statement), format!("added lane {name} at {glob}, {state}"))
            }
            (Edit::Add(new), Some(lane)) if !new.is_a_path_of(lane, source)? => {
                let line = source.line_number(lane.name.span.start);
                return Err(format!("lane `{name}` exists with another path, on line {line} of {}", source.name));
            }
            (_, Some(lane)) => (with_protection(source.text(), lane, protected), format!("lane {name} is now {state}")),
            (_, None) => {
                let near = nearest(name, tree.lanes.iter().map(|lane| &*lane.name));
                let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                return Err(format!("{} has no lane named `{name}`{hint}", source.name));
            }
        };
        Ok(Edited { text, summary, name, protected, is_new: existing.is_none() })
    }
}

impl NewLane {
    fn glob(&self) -> Result<String, String> {
        match name_fault(&self.name) {
            Some(rule) => Err(format!("`{}` cannot be the name of a lane: {rule}", self.name)),
            None => glob_for_argument(&self.path),
        }
    }

    fn is_a_path_of(&self, lane: &tree::Lane, source: &Source) -> Result<bool, String> {
        let glob = self.glob()?;
        Ok(lane.paths.iter().any(|path| is_same_glob(source, &Context::here(), [path, &glob])))
    }
}
