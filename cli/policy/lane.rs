//! `lane-guard lane`: edits the policy and recompiles, or leaves both as they were.

use clap::{Args, Subcommand};
use lane_guard_compiler::{self as compiler, LaneEdit};
use serde_json::json;

use super::compile::why_only_signed;
use super::edit::{Edited, Target};
use crate::common::Outcome;
use crate::output::refuse;

#[derive(Args)]
#[command(after_help = "Examples:\n  lane-guard lane add billing /srv/billing\n  lane-guard lane unprotect billing")]
pub struct Arguments {
    #[command(subcommand)]
    edit: Edit,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Edit {
    /// Add a lane at the end of the policy
    #[command(after_help = "Example:\n  lane-guard lane add docs /srv/prod/docs --unprotected")]
    Add(NewLane),
    /// Close a lane unless it is armed or bound
    #[command(after_help = "Example:\n  lane-guard lane protect docs")]
    Protect {
        /// The lane's name
        name: String,
    },
    /// Open a lane to all agents, with no time limit
    #[command(after_help = "Example:\n  lane-guard lane unprotect docs")]
    Unprotect {
        /// The lane's name
        name: String,
    },
}

#[derive(Args)]
struct NewLane {
    /// The new lane's name
    name: String,
    /// A directory or file, or a glob
    path: String,
    /// Leave the lane open
    #[arg(long)]
    unprotected: bool,
    /// What the lane contains
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
}

pub fn run(Arguments { edit, target }: Arguments) -> anyhow::Result<Outcome> {
    if let Some(reason) = why_only_signed(&target.table())? {
        return refuse(&reason, target.format.format);
    }
    target.edit(|old| {
        let edit @ LaneEdit { name, protected, .. } = edit.as_lane_edit();
        let compiler::Edited { text, added } = edit.apply(old)?;
        let state = if protected { "protected" } else { "unprotected" };
        let summary = match &added {
            Some(glob) => format!("added lane {name} at {glob}, {state}"),
            None => format!("lane {name} is now {state}"),
        };
        let details = json!({"lane": name, "protected": protected, "added": added.is_some()});
        Ok(Edited { text, closes: protected, summary: Box::new(|_| (summary, details)) })
    })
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
