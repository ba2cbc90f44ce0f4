//! `lane-guard map`.

use clap::Args;
use lane_guard_compiler::written;
use lane_guard_table::{IncludedFile, LaneKind, Policy, Segment};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::file_argument::FileArgument;
use crate::columns::aligned;
use crate::common::{Format, FormatArgument, Outcome};
use crate::output;

const SEVERAL_HOLDERS: &str = "A lane with `**`, or of another file, also holds what is shown as open below it.";

#[derive(Args)]
#[command(
    after_help = "Shows the policy with nothing armed or bound; `status` shows the grants.\n\nExamples:\n  lane-guard map\n  lane-guard map policy.lg"
)]
pub struct Arguments {
    #[command(flatten)]
    file: FileArgument,
    #[command(flatten)]
    format: FormatArgument,
}

/// One pattern, and what it makes of the paths that it covers.
#[derive(Serialize)]
struct Mark<'a> {
    #[serde(skip)]
    segments: &'a [Segment],
    path: String,
    kind: &'static str,
    closed: bool,
    lane: Option<&'a str>,
    strict: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    allows: &'static [&'static str],
    description: &'a str,
    alias_of: Option<&'a str>,
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "path_of")]
    file: Option<&'a IncludedFile>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let Some((policy, _)) = arguments.file.read()? else { return Ok(Outcome::Refused) };
    let marks = marks(&policy);
    match arguments.format.format {
        Format::Human if policy.lanes.iter().any(|lane| lane.kind != LaneKind::Ordinary) => {
            output::print(&format!("{}\n{SEVERAL_HOLDERS}\n", drawing(&marks)))?
        }
        Format::Human => output::print(&drawing(&marks))?,
        Format::Json => output::print_json(&json!({"paths": marks}))?,
    }
    Ok(Outcome::Success)
}

fn marks(policy: &Policy) -> Vec<Mark<'_>> {
    let mut marks = Vec::new();
    let lanes =
        policy.lanes.iter().flat_map(|lane| [(&lane.paths, "lane", Some(lane)), (&lane.excepts, "except", Some(lane))]);
    for (rules, kind, lane) in lanes.chain([(&policy.exclusions, "exclusion", None), (&policy.own, "own", None)]) {
        let terms = lane.filter(|_| kind == "lane");
        let patterns = rules.iter().flat_map(|rule| rule.patterns.iter().map(move |pattern| (rule, &pattern.0)));
        marks.extend(patterns.map(|(rule, segments)| Mark {
            segments,
            path: written(segments),
            kind,
            closed: terms.map_or(kind == "own", |lane| lane.protected),
            lane: lane.map(|lane| &*lane.name),
            strict: terms.is_some_and(|lane| lane.strict),
            allows: terms.map_or(&[], |lane| lane.allows.words()),
            description: terms.map_or("", |lane| &lane.description),
            alias_of: rule.alias_of.as_deref(),
            line: Some(rule.line.number).filter(|number| *number != 0),
            file: rule.line.file.checked_sub(1).and_then(|file| policy.included.get(file as usize)),
        }));
    }
    marks.sort_by_key(|mark| mark.segments);
    marks
}

fn path_of<S: Serializer>(file: &Option<&IncludedFile>, output: S) -> Result<S::Ok, S::Error> {
    file.map(|file| &file.path).serialize(output)
}

impl Mark<'_> {
    fn note(&self) -> String {
        let owner = match (self.kind, self.lane, self.file) {
            ("except", Some(lane), _) => format!("not in lane {lane}"),
            (_, Some(lane), _) => format!("lane {lane}{}", if self.strict { ", strict" } else { "" }),
            ("own", ..) => "lane-guard's own".into(),
            (_, _, Some(file)) => format!("excluded from the lanes of {}", file.prefix),
            _ => "excluded".into(),
        };
        let allows =
            if self.allows.is_empty() { String::new() } else { format!(", allows {}", self.allows.join(" and ")) };
        let alias = self.alias_of.map(|glob| format!(", as {glob}")).unwrap_or_default();
        let description = if self.description.is_empty() { String::new() } else { format!(": {}", self.description) };
        let state = if self.closed {
            "closed"
        } else if self.kind == "except" {
            "except"
        } else {
            "open"
        };
        format!("{state:6}  {owner}{allows}{alias}{description}")
    }
}

fn drawing(marks: &[Mark]) -> String {
    let mut rows = Vec::new();
    add_rows(marks, 0, ["", ""], &mut rows);
    aligned(&rows)
}

/// Draws marks that share their first `depth` segments, under what more they share. `prefixes` start the first
/// row and the others.
fn add_rows(marks: &[Mark], depth: usize, prefixes: [&str; 2], rows: &mut Vec<[String; 2]>) {
    let (Some(first), Some(last)) = (marks.first(), marks.last()) else { return };
    let shared = first.segments.iter().zip(last.segments).take_while(|(one, other)| one == other).count();
    let (here, below) = marks.split_at(marks.partition_point(|mark| mark.segments.len() == shared));
    let name = written(&first.segments[depth..shared]);
    let name = if prefixes[0].is_empty() { &name } else { &name[1..] };
    rows.push([format!("{}{name}", prefixes[0]), here.iter().map(Mark::note).collect::<Vec<_>>().join("; ")]);
    let mut groups = below.chunk_by(|one, next| one.segments[shared] == next.segments[shared]).peekable();
    while let Some(group) = groups.next() {
        let branches = if groups.peek().is_some() { ["├── ", "│   "] } else { ["└── ", "    "] };
        let [first_row, other_rows] = branches.map(|branch| format!("{}{branch}", prefixes[1]));
        add_rows(group, shared, [&first_row, &other_rows], rows);
    }
}
