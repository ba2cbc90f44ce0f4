//! `changes`: what agents did under each grant.

use std::io::{self, IsTerminal};
use std::path::Path;

use clap::Args;
use lane_guard_undo::{Change, ChangeKind, GrantChanges, History};
use serde_json::{Value, json};

use super::wording::{Progress, common_directory, gaps, loss, name_of, paths, type_of};
use super::{Common, blind_spot, diff, in_each_record};
use crate::common::{Format, Outcome};
use crate::grants::known_lane;
use crate::time::utc;
use crate::{output, terminal};

/// Show what agents created, changed, moved or removed in protected lanes while those were open
#[derive(Args)]
#[command(after_help = "Examples:\n  lane-guard changes\n  lane-guard changes prod --since 2h --diff")]
#[group(id = "changes")]
pub struct Arguments {
    /// Only this lane
    lane: Option<String>,
    /// Show the changes themselves, as a unified diff
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    common: Common,
}

struct Section {
    lane: String,
    grant: GrantChanges,
    /// One for each change, if they were asked for. They are made with the rights of the record's user.
    diffs: Vec<String>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let (table, _) = arguments.common.table.open()?;
    let (filter, format) = (arguments.common.filter(), arguments.common.format.format);
    let (sections, is_whole) = in_each_record(&table, |store| {
        let mut sections = Vec::new();
        for lane in arguments.lane.clone().map_or_else(|| History::lanes(store), |lane| Ok(vec![lane]))? {
            let history = History::read(store, &lane)?;
            if history.damaged > 0 {
                output::note(&format!("damaged entries left out of the record of {lane}: {}", history.damaged));
            }
            gaps(&lane, history.gaps.iter().map(|(_, gap)| gap)).iter().for_each(|note| output::note(note));
            for grant in history.changes(filter) {
                let mut progress = Progress::new("comparing", grant.changes.len());
                let wanted = grant.changes.iter().filter(|_| arguments.diff).inspect(|_| progress.advance());
                sections.push(Section { lane: lane.clone(), diffs: wanted.map(diff::unified).collect(), grant });
            }
        }
        Ok(sections)
    })?;
    let mut sections: Vec<Section> = sections.into_iter().flatten().collect();
    sections.sort_by_key(|section| section.grant.last_ns);
    // The record of a lane that has left the policy can still be read.
    let lane = match arguments.lane.as_deref().map(|name| known_lane(&table, name)).transpose()?.transpose() {
        Err(unknown) if sections.is_empty() => return output::refuse(&unknown, format),
        lane => lane.unwrap_or_default(),
    };
    blind_spot(&table, lane.as_ref()).iter().for_each(|note| output::note(note));
    match format {
        Format::Json => {
            output::print_json(&json!({"changes": sections.iter().flat_map(Section::json).collect::<Vec<_>>()}))?
        }
        Format::Human if sections.is_empty() => output::print("no changes are recorded\n")?,
        Format::Human => output::print(&sections.iter().map(Section::text).collect::<Vec<_>>().join("\n"))?,
    }
    Ok(if is_whole { Outcome::Success } else { Outcome::Status(2) })
}

pub fn word_for(kind: &ChangeKind) -> &'static str {
    match kind {
        ChangeKind::Created => "created",
        ChangeKind::Changed => "changed",
        ChangeKind::Moved(_) => "moved",
        ChangeKind::Removed => "removed",
    }
}

fn source_of(change: &Change) -> Option<&Path> {
    if let ChangeKind::Moved(from) = &change.kind { Some(from) } else { None }
}

impl Section {
    fn json(&self) -> impl Iterator<Item = Value> {
        self.grant.changes.iter().enumerate().map(|(at, change)| {
            json!({
                "lane": self.lane,
                "granted_at": utc(self.grant.given_ms),
                "change": word_for(&change.kind),
                "path": change.path.to_string_lossy(),
                "from": source_of(change).map(Path::to_string_lossy),
                "type": type_of(&change.after).or(type_of(&change.before)),
                "sessions": change.sessions,
                "time": utc(change.time_ns / 1_000_000),
                "changed_since": change.is_overtaken,
                "restorable": change.before.is_restorable(),
                "lost_because": loss(&change.before.contents),
                "diff": self.diffs.get(at),
            })
        })
    }

    fn text(&self) -> String {
        let GrantChanges { given_ms, changes, undone, .. } = &self.grant;
        let top =
            common_directory(changes.iter().flat_map(|change| source_of(change).into_iter().chain([&*change.path])));
        let by = |change: &Change| {
            if change.sessions.is_empty() { String::new() } else { format!("by {}", change.sessions.join(", ")) }
        };
        let sole_author = changes.first().map(by).filter(|first| changes.iter().all(|change| by(change) == *first));
        let mut heading = format!("{}, opened {}:", self.lane, utc(*given_ms));
        if !changes.is_empty() {
            heading += format!(
                " {} in {} {}",
                paths(changes.len()),
                top.display(),
                sole_author.as_deref().unwrap_or_default()
            )
            .trim_end();
        }
        if *undone > 0 {
            heading += &format!("{} {} undone", if changes.is_empty() { "" } else { ";" }, paths(*undone));
        }
        let mut text = format!("{}\n", terminal::line(&heading));
        for change in changes {
            let version = if change.kind == ChangeKind::Removed { &change.before } else { &change.after };
            let name = |path: &Path| name_of(path.strip_prefix(&top).unwrap_or(path), version);
            let from = source_of(change).map(|from| format!("{} -> ", name(from))).unwrap_or_default();
            let notes = [
                sole_author.is_none().then(|| by(change)).filter(|by| !by.is_empty()),
                change.is_overtaken.then(|| "someone else has changed it since".into()),
                loss(&change.before.contents).map(|why| format!("cannot be restored: {why}")),
            ];
            let notes: String = notes.iter().flatten().map(|note| format!("  ({})", terminal::line(note))).collect();
            text += &format!("  {:<7}  {from}{}{notes}\n", word_for(&change.kind), name(&change.path));
        }
        let has_colour = terminal::has_colour(io::stdout().is_terminal());
        // The summary has said all that there is to say of a bare pair of names.
        let diffs = self.diffs.iter().filter(|diff| diff.lines().nth(2).is_some());
        text.extend(diffs.map(|diff| format!("\n{}", diff::shown(diff, has_colour))));
        text
    }
}
