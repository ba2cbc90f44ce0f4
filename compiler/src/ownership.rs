//! Who owns a path that is written in a policy.

use lane_guard_table::{Lane, PathRule, Policy};

use crate::finding::readable;
use crate::lower::lower_anywhere;
use crate::path_index::PathIndex;
use crate::sets::{Effort, Entry, Search, Trie, sample};
use crate::{Context, Source, literal_path};

pub struct Ownership<'p> {
    /// The path, or for a glob one that it matches.
    pub path: String,
    pub is_example: bool,
    pub is_own_file: bool,
    pub exclusion: Option<&'p PathRule>,
    /// The lane that owns it, or would but for the exclusion.
    pub lane: Option<(&'p Lane, &'p PathRule)>,
}

/// `None` if `written` is not a path.
pub fn ownership<'p>(source: &Source, context: &Context, policy: &'p Policy, written: &str) -> Option<Ownership<'p>> {
    let rule = lower_anywhere(written, source, context).ok()?;
    let (path_index, pattern) = (PathIndex::of(policy), &rule.patterns[0]);
    // For a lane's own glob, the telling example is one that it does own.
    let taker = |path: &[u8]| path_index.decider(path).filter(|decider| decider.rule.glob != rule.glob);
    let owned = Search::roots_of(pattern).find(&Effort::for_patterns(0), taker).ok().flatten();
    let is_rule = path_index.lanes.entries.iter().any(|entry| entry.rule.glob == rule.glob);
    let path = owned.filter(|_| is_rule).unwrap_or_else(|| sample(pattern));
    let owner = path_index.lanes.covering(&path).max_by_key(Entry::precedence);
    Some(Ownership {
        is_example: rule.patterns.len() > 1 || literal_path(&pattern.0).is_none(),
        is_own_file: Trie::new(Entry::all(None, &policy.own)).covering(&path).next().is_some(),
        exclusion: path_index.exclusion(&path).map(|entry| entry.rule),
        lane: owner.and_then(|entry| Some((path_index.lane(&entry)?, entry.rule))),
        path: readable(&path),
    })
}
