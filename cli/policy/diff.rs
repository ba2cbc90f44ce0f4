//! `lane-guard diff`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use lane_guard_compiler::{Diff, Difference, Direction, Subject};

use super::compare::compare;
use super::input::Input;
use super::report::{Report, ReportFormat};
use crate::common::Outcome;
use crate::{output, terminal};

const NO_CHANGE: &str = "No change in meaning.";
const TRUNCATED: &str = "More paths changed than are listed.";
/// GitHub takes comments of up to 65,536 characters.
const MAX_TABLE_LENGTH: usize = 60_000;

#[derive(Args)]
#[command(
    after_help = "Exits with 1 if anything opened.\n\nExamples:\n  lane-guard diff old.lg new.lg\n  lane-guard diff deployed.lgs policy.lg\n  lane-guard diff <(git show main:policy.lg) policy.lg --format markdown"
)]
pub struct Arguments {
    /// The old policy, table or signed table. A policy's relative paths start where the new one's do
    old: PathBuf,
    /// The new policy, table or signed table
    new: PathBuf,
    /// How to print the changes
    #[arg(long, value_enum, default_value_t)]
    format: DiffFormat,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum DiffFormat {
    #[default]
    Human,
    Json,
    /// For a comment on a pull request
    #[value(alias = "md")]
    Markdown,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let (mut old, new) = (Input::read(&arguments.old, false)?, Input::read(&arguments.new, false)?);
    if let (Input::Text(old), Input::Text(new)) = (&mut old, &new) {
        old.move_to(&new.path);
    }
    let diff = match compare([old, new])? {
        Ok(diff) => diff,
        Err(faulty) => {
            let (sources, findings): (Vec<_>, Vec<_>) = faulty.into_iter().unzip();
            let reports = sources.iter().zip(findings).map(|(source, findings)| Report { source, findings });
            let reports: Vec<Report> = reports.collect();
            match arguments.format {
                DiffFormat::Json => ReportFormat::Json.print(&reports)?,
                _ => reports.iter().for_each(Report::warn),
            }
            output::note("a policy with these errors cannot be compared");
            return Ok(Outcome::Refused);
        }
    };
    let names = [&arguments.old, &arguments.new].map(|path| path.display().to_string());
    match arguments.format {
        DiffFormat::Human => output::print(&human(&diff, [&names[0], &names[1]]))?,
        DiffFormat::Json => output::print_json(&diff)?,
        DiffFormat::Markdown => output::print(&markdown(&diff))?,
    }
    Ok(if diff.opened { Outcome::Refused } else { Outcome::Success })
}

fn summary(diff: &Diff) -> String {
    let groups = diff.changes.chunk_by(|one, next| one.direction == next.direction);
    let counts: Vec<String> = groups.map(|group| format!("{} {}", group.len(), group[0].direction.word())).collect();
    match (counts.is_empty(), diff.truncated) {
        (true, _) => NO_CHANGE.into(),
        (false, false) => format!("{}.", counts.join(", ")),
        (false, true) => format!("{}. {TRUNCATED}", counts.join(", ")),
    }
}

/// A command's witness is in its message already.
pub fn path_witness(change: &Difference) -> Option<&str> {
    change.witness.as_deref().filter(|_| change.subject == Subject::Path)
}

fn places(change: &Difference, names: [&str; 2]) -> String {
    let files =
        [&change.old_file, &change.new_file].into_iter().zip(names).map(|(file, name)| file.as_deref().unwrap_or(name));
    let lines = files.zip([change.old_line, change.new_line]);
    lines.filter_map(|(name, line)| Some(format!("{name}:{}", line?))).collect::<Vec<_>>().join(", ")
}

fn human(diff: &Diff, names: [&str; 2]) -> String {
    let mut text = String::new();
    for change in &diff.changes {
        let lines =
            path_witness(change).map(String::from).into_iter().chain([change.message.clone(), places(change, names)]);
        for (at, line) in lines.filter(|line| !line.is_empty()).enumerate() {
            text += &format!("{:8} {}\n", if at == 0 { change.direction.word() } else { "" }, terminal::line(&line));
        }
    }
    text + &summary(diff) + "\n"
}

fn markdown(diff: &Diff) -> String {
    let verdict = if diff.opened { "this change opens something" } else { "this change opens nothing" };
    let mut text = format!("### lane-guard: {verdict}\n\n{}\n", summary(diff));
    if !diff.changes.is_empty() {
        text += "\n| | Witness | Change | Lines |\n|---|---|---|---|\n";
    }
    for (shown, change) in diff.changes.iter().enumerate() {
        if text.len() > MAX_TABLE_LENGTH {
            return format!("{text}\n{} more are not shown.\n", diff.changes.len() - shown);
        }
        let emphasis = if change.direction == Direction::Opened { "**" } else { "" };
        let witness = change.witness.as_deref().map(code).unwrap_or_default();
        let (word, message, places) = (change.direction.word(), code(&change.message), places(change, ["old", "new"]));
        let places = if change.old_file.is_some() || change.new_file.is_some() { code(&places) } else { places };
        text += &format!("| {emphasis}{word}{emphasis} | {witness} | {message} | {places} |\n");
    }
    text
}

/// A code span for a table cell, in which nothing becomes a link, a mention or markup.
fn code(text: &str) -> String {
    let inert = terminal::line(text).replace('|', "\\|");
    let longest_run = inert.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{inert}{padding}{fence}")
}
