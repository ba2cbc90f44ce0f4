//! One change as a unified diff.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use lane_guard_enforce::record::{Kind, State};
use lane_guard_undo::{Change, ChangeKind, Version};
use similar::TextDiff;

use super::wording::loss;
use crate::terminal;

/// After this the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn unified(change: &Change) -> String {
    let from = if let ChangeKind::Moved(from) = &change.kind { from } else { &change.path };
    let [old_name, new_name] =
        [(from, &change.before), (&change.path, &change.after)].map(|(path, version)| match version.state {
            Some(_) => terminal::line(&path.to_string_lossy()).into_owned(),
            None => "/dev/null".into(),
        });
    let mut notes = change.before.state.iter().zip(&change.after.state).flat_map(attributes).collect::<Vec<_>>();
    let mut hunks = String::new();
    if change.before.file().is_none() || !change.before.has_contents_of(&change.after) {
        match text_of(&change.before).and_then(|old| Ok((old, text_of(&change.after)?))) {
            Ok((old, new)) => {
                hunks = TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new).unified_diff().to_string()
            }
            Err(why) => notes.push(format!("contents not shown: {why}")),
        }
    }
    notes.extend(change.is_overtaken.then(|| "someone else has changed it since, which this shows too".into()));
    let notes: String = notes.iter().map(|note| format!("# {note}\n")).collect();
    format!("--- {old_name}\n+++ {new_name}\n{notes}{hunks}")
}

fn attributes((old, new): (&State, &State)) -> impl Iterator<Item = String> {
    let [old_mode, new_mode] = [old, new].map(|state| state.mode & 0o7777);
    let [old_owner, new_owner] = [old, new].map(|state| format!("{}:{}", state.user, state.group));
    let notes = [
        (old_mode != new_mode).then(|| format!("mode was {old_mode:04o}, is now {new_mode:04o}")),
        (old_owner != new_owner).then(|| format!("owner was {old_owner}, is now {new_owner}")),
        (old.attributes != new.attributes).then(|| "extended attributes differ".into()),
    ];
    notes.into_iter().flatten()
}

/// A symlink's text is its target.
fn text_of(version: &Version) -> Result<String, String> {
    let bytes = match version.state.as_ref().map(|state| &state.kind) {
        Some(Kind::Symlink { target }) => [b"symlink to ", &target[..], b"\n"].concat(),
        _ => version
            .read()
            .map_err(|error| error.to_string())?
            .ok_or_else(|| loss(&version.contents).unwrap_or("it is very long".into()))?,
    };
    if bytes.contains(&0) { Err("it is binary".into()) } else { Ok(String::from_utf8_lossy(&bytes).into_owned()) }
}

/// What [`unified`] gave, safe for a terminal.
pub fn shown(diff: &str, has_colour: bool) -> String {
    let line = |(number, line): (usize, &str)| {
        let style = match line.as_bytes().first() {
            _ if !has_colour => Style::new(),
            _ if number < 2 => Style::new().bold(),
            Some(b'+') => AnsiColor::Green.on_default(),
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'@' | b'#') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", terminal::block(line))
    };
    diff.split_terminator('\n').enumerate().map(line).collect()
}
