//! What a change to a policy means.

mod commands;
mod includes;
mod paths;
mod settings;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lane_guard_table::{Lane, Pattern, Policy, SourceLine};
use serde::Serialize;

use crate::Checked;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// Agents can do more than before, or for longer, or something new is trusted.
    Opened,
    Closed,
    Changed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Path,
    Lane,
    Setting,
    Command,
    Unfenced,
    Tool,
    Route,
    Gate,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub direction: Direction,
    pub subject: Subject,
    /// The numbers of the files that the two lines are in.
    #[serde(skip)]
    files: [u32; 2],
    pub new_line: Option<u32>,
    pub old_line: Option<u32>,
    pub message: String,
    /// A path or command that shows it.
    pub witness: Option<String>,
    /// For a path: the lane that owned the witness, and the one that owns it now.
    pub old_lane: Option<String>,
    pub new_lane: Option<String>,
    /// For a line that is in an included file.
    pub old_file: Option<String>,
    pub new_file: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub opened: bool,
    /// What opened comes first.
    pub changes: Vec<Difference>,
    /// There are more changes to paths than are listed. `opened` is exact all the same.
    pub truncated: bool,
}

/// Compares two policies that [have a meaning](Checked::has_meaning). `None` if their globs are too complex.
pub fn diff(old: &Checked, new: &Checked) -> Option<Diff> {
    compare(&old.policy, &new.policy, true)
}

/// The same for what two tables hold. Their standard grammars may be of two releases, so those are not compared.
pub fn diff_of_tables(old: &Policy, new: &Policy) -> Option<Diff> {
    compare(old, new, false)
}

/// A table does not say, but only the standard grammar gives it tools that are on no line.
fn uses_standard(policy: &Policy) -> bool {
    policy.tools.iter().any(|tool| tool.line.number == 0)
}

fn compare(old: &Policy, new: &Policy, is_same_release: bool) -> Option<Diff> {
    let successors = successors(old, new);
    let is_same = old.lanes == new.lanes && old.exclusions == new.exclusions;
    let (mut changes, truncated) =
        if is_same { Default::default() } else { paths::changes(old, new, &successors).ok()? };
    changes.extend(settings::changes(old, new, &successors));
    let has_same_standard = uses_standard(old) == uses_standard(new);
    changes.extend(commands::changes(old, new, is_same_release && has_same_standard));
    changes.extend(includes::changes(old, new));
    if !has_same_standard {
        // Either way, some commands that were refused are not any more.
        let message = format!("the standard command grammar is now {}", if uses_standard(new) { "on" } else { "off" });
        changes.push(Difference::new(Direction::Opened, Subject::Setting, message));
    }
    for change in &mut changes {
        let path = |policy: &Policy, file: u32| Some(policy.included.get(file.checked_sub(1)? as usize)?.path.clone());
        (change.old_file, change.new_file) = (path(old, change.files[0]), path(new, change.files[1]));
    }
    changes.sort();
    changes.dedup();
    Some(Diff { opened: changes.iter().any(|change| change.direction == Direction::Opened), changes, truncated })
}

/// For each old lane, the new one that it is: that of its name, or else a newly named one with its paths.
fn successors(old: &Policy, new: &Policy) -> Vec<Option<usize>> {
    fn patterns(lane: &Lane) -> BTreeSet<&Pattern> {
        lane.paths.iter().flat_map(|rule| &rule.patterns).collect()
    }
    let mut by_name: HashMap<&str, usize> = new.lanes.iter().enumerate().map(|(at, lane)| (&*lane.name, at)).collect();
    let by_same_name: Vec<Option<usize>> = old.lanes.iter().map(|lane| by_name.remove(&*lane.name)).collect();
    let mut by_paths: HashMap<_, usize> = by_name.into_values().map(|at| (patterns(&new.lanes[at]), at)).collect();
    old.lanes
        .iter()
        .zip(by_same_name)
        .map(|(lane, same_name)| same_name.or_else(|| by_paths.remove(&patterns(lane))))
        .collect()
}

impl Direction {
    fn opened_if(is_looser: bool) -> Self {
        if is_looser { Direction::Opened } else { Direction::Closed }
    }

    pub fn word(self) -> &'static str {
        match self {
            Direction::Opened => "opened",
            Direction::Closed => "closed",
            Direction::Changed => "changed",
        }
    }
}

impl Difference {
    fn new(direction: Direction, subject: Subject, message: String) -> Self {
        let (old_line, new_line, witness, old_lane, new_lane, files, old_file, new_file) = Default::default();
        Self { direction, subject, message, old_line, new_line, witness, old_lane, new_lane, files, old_file, new_file }
    }

    fn lines(self, old: Option<&SourceLine>, new: Option<&SourceLine>) -> Self {
        let number = |line: Option<&SourceLine>| line.map(|line| line.number).filter(|number| *number != 0);
        let files = [old, new].map(|line| line.map_or(0, |line| line.file));
        Self { old_line: number(old), new_line: number(new), files, ..self }
    }
}

/// Each key that either list has, with its first item in the old one and in the new.
fn paired<'a, T, K: Ord>(
    old: impl IntoIterator<Item = &'a T>,
    new: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> impl Iterator<Item = (K, [Option<&'a T>; 2])>
where
    T: 'a,
{
    let mut pairs = BTreeMap::<K, [Option<&T>; 2]>::new();
    for (side, item) in old.into_iter().map(|item| (0, item)).chain(new.into_iter().map(|item| (1, item))) {
        pairs.entry(key(item)).or_default()[side].get_or_insert(item);
    }
    pairs.into_iter()
}
