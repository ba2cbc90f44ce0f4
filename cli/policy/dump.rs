//! `lane-guard dump`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Args, ValueEnum};
use lane_guard_compiler::written;
use lane_guard_table::{FORMAT_VERSION, PathRule, Policy, Table};
use serde_json::{Value, json};

use crate::common::{Outcome, TableArgument};
use crate::{output, terminal};

#[derive(Args)]
#[command(after_help = "Examples:\n  lane-guard dump | jq .lanes\n  lane-guard dump --table policy.lgt --format toml")]
pub struct Arguments {
    /// The same as --table
    #[arg(value_name = "TABLE", conflicts_with = "given")]
    path: Option<PathBuf>,
    #[command(flatten)]
    table: TableArgument,
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: DumpFormat,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum DumpFormat {
    #[default]
    Json,
    Toml,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let mut document = document(&thaw(&arguments.path.unwrap_or_else(|| arguments.table.path()))?)?;
    let text = match arguments.format {
        DumpFormat::Json => serde_json::to_string_pretty(&document)?,
        DumpFormat::Toml => {
            drop_nulls(&mut document);
            toml::to_string(&document)?
        }
    };
    // Both formats spell a character as `\uXXXX`.
    output::print(&text.lines().map(|line| terminal::json(line) + "\n").collect::<String>())?;
    Ok(Outcome::Success)
}

/// A table's whole policy. It is only shown, so it need not be one that the hook would trust.
pub fn thaw(path: &Path) -> anyhow::Result<Policy> {
    let thawed = File::open(path).map_err(Into::into).and_then(Table::from_file).and_then(|table| table.thaw());
    thawed.with_context(|| format!("cannot use the table {}", path.display()))
}

/// The policy with its patterns as globs, not as the bytes that they are stored as.
fn document(policy: &Policy) -> serde_json::Result<Value> {
    fn spell_out(shown: &mut Value, rules: &[PathRule]) {
        for (at, rule) in rules.iter().enumerate() {
            shown[at]["patterns"] = rule.patterns.iter().map(|pattern| written(&pattern.0)).collect();
        }
    }
    let mut document = serde_json::to_value(policy)?;
    document["version"] = json!(FORMAT_VERSION);
    for (at, lane) in policy.lanes.iter().enumerate() {
        spell_out(&mut document["lanes"][at]["paths"], &lane.paths);
    }
    spell_out(&mut document["exclusions"], &policy.exclusions);
    spell_out(&mut document["own"], &policy.own);
    Ok(document)
}

/// TOML has no null.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
