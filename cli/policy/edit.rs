//! Edits the policy that a table comes from and recompiles, or leaves both as they were.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::Args;
use lane_guard_compiler::Source;
use lane_guard_deploy::{Comparison, LockedTable, PolicyEdit, Prepared};
use lane_guard_table::{Origin, Policy, Table};
use serde_json::Value;

use super::report::Report;
use super::{opened, read_policy};
use crate::common::{FormatArgument, Outcome, TableArgument};
use crate::output::{note, refuse, warn};

#[derive(Args)]
pub struct Target {
    /// The policy to edit [default: the one that the table was compiled from]
    #[arg(long, value_name = "FILE", global = true)]
    policy: Option<PathBuf>,
    #[command(flatten)]
    table: TableArgument,
    #[command(flatten)]
    pub format: FormatArgument,
}

pub struct Edited {
    pub text: String,
    /// It only closes, so it must work on a full disk too, and anything that opens comes as a surprise.
    pub closes: bool,
    pub summary: Box<Summary>,
}

/// What has been done, in a line and for a program.
type Summary = dyn FnOnce(&Policy) -> (String, Value);

impl Target {
    pub fn table(&self) -> PathBuf {
        let beside_policy = self.policy.as_ref().map(|policy| policy.with_extension("lgt"));
        self.table.given.clone().or(beside_policy).unwrap_or_else(|| self.table.path())
    }

    /// `edit` gives the new text, or why there is none.
    pub fn edit(&self, edit: impl FnOnce(&Source) -> Result<Edited, String>) -> anyhow::Result<Outcome> {
        let (table, format) = (self.table(), self.format.format);
        let recorded =
            origin(&table).map(|origin| PathBuf::from(origin.path)).filter(|path| path.is_absolute() && path.exists());
        let path = self.policy.clone().or(recorded).unwrap_or_else(|| table.with_extension("lg"));
        path.metadata().with_context(|| format!("cannot read the policy {}", path.display()))?;

        let locked = LockedTable::acquire(&table)?;
        let old = read_policy(&path)?;
        let Edited { text, closes, summary } = match edit(&old) {
            Ok(edited) => edited,
            Err(reason) => return refuse(&reason, format),
        };
        let new = Source::new(&path, text);
        let Prepared { findings, policy } = locked.prepare(&new)?;
        let report = Report { source: &new, findings };
        let Some(policy) = policy else { return report.refuse("nothing was changed", format) };
        if origin(&table).is_some_and(|origin| origin.digest != old.digest()) {
            note(&format!("{} has been edited since it was compiled, and those edits now count too", path.display()));
        }
        let comparison = if closes { Comparison::with(&table, &policy) } else { Comparison::default() };
        let (summary, details) = summary(&policy);
        warn(&locked.publish_edit(
            &PolicyEdit { path: &path, old: old.text(), new: new.text(), closes },
            &policy,
            &summary,
        )?);
        opened::tell(&comparison);
        report.confirm(&summary, details, format)
    }
}

fn origin(table: &Path) -> Option<Origin> {
    Table::from_file(File::open(table).ok()?).ok()?.origin().ok()
}
