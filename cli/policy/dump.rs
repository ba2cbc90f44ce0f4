//! `lane-guard dump`.

use clap::{Args, ValueEnum};
use lane_guard_compiler::written;
use lane_guard_table::{Command, Lane, LaneKind, PathRule, Policy, RecordLimits, Settings, SourceLine};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::file_argument::FileArgument;
use crate::common::Outcome;
use crate::{output, terminal};

#[derive(Args)]
#[command(after_help = "Examples:\n  lane-guard dump | jq .lanes\n  lane-guard dump --table policy.lgt --format toml")]
pub struct Arguments {
    #[command(flatten)]
    file: FileArgument,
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

/// The members of an object, in the order that they are best read in.
struct Document(Vec<(&'static str, Value)>);

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let Some((policy, version)) = arguments.file.read()? else { return Ok(Outcome::Refused) };
    let mut document = document(&policy, version);
    let text = match arguments.format {
        DumpFormat::Json => serde_json::to_string_pretty(&document)?,
        DumpFormat::Toml => {
            document.0.iter_mut().for_each(|(_, value)| drop_nulls(value));
            toml::to_string(&document)?
        }
    };
    // Both formats spell a character as `\uXXXX`.
    output::print(&text.lines().map(|line| terminal::json(line) + "\n").collect::<String>())?;
    Ok(Outcome::Success)
}

fn document(policy: &Policy, version: u32) -> Document {
    let Policy {
        origin,
        settings,
        lanes,
        exclusions,
        own,
        commands,
        unfenced,
        routes,
        tools,
        gates,
        included,
        deferred,
    } = policy;
    let mut document = Document(vec![
        ("version", json!(version)),
        ("origin", json!(origin)),
        ("settings", settings_as_json(settings, version)),
        ("lanes", lanes.iter().map(lane_as_json).collect()),
        ("exclusions", spelled_out(exclusions)),
        ("own", spelled_out(own)),
        ("unfenced", json!(unfenced)),
        ("gates", json!(gates)),
        ("routes", json!(routes)),
        ("tools", json!(tools)),
        ("commands", commands.iter().map(command_as_json).collect()),
    ]);
    let deferred = deferred.iter().map(|include| json!({"glob": include.files.glob, "prefix": include.prefix}));
    let more = [("included", json!(included)), ("deferred", deferred.collect())];
    document.0.extend(more.into_iter().filter(|(_, list)| *list != json!([])));
    document
}

/// A member that has its default is left out.
fn lane_as_json(lane: &Lane) -> Value {
    let mut shown = with_member(lane, "paths", spelled_out(&lane.paths));
    let more = [
        ("kind", json!(lane.kind), lane.kind != LaneKind::Ordinary),
        ("allows", json!(lane.allows.words()), lane.allows.anything()),
        ("record", json!(false), lane.is_unrecorded),
        ("excepts", spelled_out(&lane.excepts), !lane.excepts.is_empty()),
    ];
    more.into_iter().filter(|(.., is_set)| *is_set).for_each(|(key, value, _)| shown[key] = value);
    with_file(shown, &lane.line)
}

/// Files count from 1, in `included`.
fn with_file(mut shown: Value, line: &SourceLine) -> Value {
    if line.file != 0 {
        shown["line"]["file"] = line.file.into();
    }
    shown
}

/// The rules with their patterns as globs, not as the bytes that they are stored as.
fn spelled_out(rules: &[PathRule]) -> Value {
    let globs = |rule: &PathRule| rule.patterns.iter().map(|pattern| written(&pattern.0)).collect();
    rules.iter().map(|rule| with_file(with_member(rule, "patterns", globs(rule)), &rule.line)).collect()
}

fn with_member(object: &impl Serialize, key: &str, value: Value) -> Value {
    let mut object = json!(object);
    object[key] = value;
    object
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

/// Scripts read `fence` as a flag, which is all that a table of version 1 holds.
fn settings_as_json(settings: &Settings, version: u32) -> Value {
    let mut shown = with_member(settings, "fence", settings.fence.is_on().into());
    if settings.record != RecordLimits::default() {
        shown["record"] = json!(settings.record);
    }
    if version > 1 { with_member(&shown, "fence_kind", json!(settings.fence)) } else { shown }
}

fn command_as_json(command: &Command) -> Value {
    if command.modes.is_empty() { json!(command) } else { with_member(command, "modes", json!(command.modes)) }
}
