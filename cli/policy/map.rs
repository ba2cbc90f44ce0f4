//! `lane-guard map`.

use clap::Args;
use lane_guard_compiler::written;
use lane_guard_table::{Lane, PathRule, Policy, Segment};
use serde::Serialize;
use serde_json::json;

use super::shown::Shown;
use crate::common::{Format, FormatArgument, Outcome};
use crate::{output, terminal};

/// A longer name does not push the other rows' notes to the right.
const WIDEST_COLUMN: usize = 56;

#[derive(Args)]
#[command(
    after_help = "Shows the policy with nothing armed or bound; `status` shows the grants.\n\nExamples:\n  lane-guard map\n  lane-guard map policy.lg"
)]
pub struct Arguments {
    #[command(flatten)]
    shown: Shown,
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
    description: &'a str,
    alias_of: Option<&'a str>,
    line: Option<u32>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let Some((policy, _)) = arguments.shown.read()? else { return Ok(Outcome::Refused) };
    let marks = marks(&policy);
    match arguments.format.format {
        Format::Human => output::print(&drawing(&marks))?,
        Format::Json => output::print_json(&json!({"paths": marks}))?,
    }
    Ok(Outcome::Success)
}

fn marks(policy: &Policy) -> Vec<Mark<'_>> {
    fn of<'a>(rules: &'a [PathRule], kind: &'static str, lane: Option<&'a Lane>) -> impl Iterator<Item = Mark<'a>> {
        let patterns = rules.iter().flat_map(|rule| rule.patterns.iter().map(move |pattern| (rule, &pattern.0)));
        patterns.map(move |(rule, segments)| Mark {
            segments,
            path: written(segments),
            kind,
            closed: lane.map_or(kind == "own", |lane| lane.protected),
            lane: lane.map(|lane| &*lane.name),
            strict: lane.is_some_and(|lane| lane.strict),
            description: lane.map_or("", |lane| &lane.description),
            alias_of: rule.alias_of.as_deref(),
            line: Some(rule.line.number).filter(|number| *number != 0),
        })
    }
    let lanes = policy.lanes.iter().flat_map(|lane| of(&lane.paths, "lane", Some(lane)));
    let mut marks: Vec<Mark> =
        lanes.chain(of(&policy.exclusions, "exclusion", None)).chain(of(&policy.own, "own", None)).collect();
    marks.sort_by_key(|mark| mark.segments);
    marks
}

impl Mark<'_> {
    fn note(&self) -> String {
        let owner = match (self.lane, self.closed) {
            (Some(lane), _) => format!("lane {lane}{}", if self.strict { ", strict" } else { "" }),
            (None, true) => "lane-guard's own".into(),
            (None, false) => "excluded".into(),
        };
        let alias = self.alias_of.map(|glob| format!(", as {glob}")).unwrap_or_default();
        let description = if self.description.is_empty() { String::new() } else { format!(": {}", self.description) };
        format!("{:6}  {owner}{alias}{description}", if self.closed { "closed" } else { "open" })
    }
}

fn drawing(marks: &[Mark]) -> String {
    let mut rows = Vec::new();
    add_rows(marks, 0, ["", ""], &mut rows);
    let widths = rows.iter().filter(|(_, note)| !note.is_empty()).map(|(name, _)| name.chars().count());
    let width = widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0);
    rows.iter()
        .map(|(name, note)| terminal::line(format!("{name:width$}  {note}").trim_end()).into_owned() + "\n")
        .collect()
}

/// Draws marks that share their first `depth` segments, under what more they share. `prefixes` start the first
/// row and the others.
fn add_rows(marks: &[Mark], depth: usize, prefixes: [&str; 2], rows: &mut Vec<(String, String)>) {
    let (Some(first), Some(last)) = (marks.first(), marks.last()) else { return };
    let shared = first.segments.iter().zip(last.segments).take_while(|(one, other)| one == other).count();
    let (here, below) = marks.split_at(marks.partition_point(|mark| mark.segments.len() == shared));
    let name = written(&first.segments[depth..shared]);
    let name = if prefixes[0].is_empty() { &name } else { &name[1..] };
    rows.push((format!("{}{name}", prefixes[0]), here.iter().map(Mark::note).collect::<Vec<_>>().join("; ")));
    let mut groups = below.chunk_by(|one, next| one.segments[shared] == next.segments[shared]).peekable();
    while let Some(group) = groups.next() {
        let branches = if groups.peek().is_some() { ["├── ", "│   "] } else { ["└── ", "    "] };
        let [first_row, other_rows] = branches.map(|branch| format!("{}{branch}", prefixes[1]));
        add_rows(group, shared, [&first_row, &other_rows], rows);
    }
}
