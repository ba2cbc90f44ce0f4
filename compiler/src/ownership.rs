//! Who owns a path that is written in a policy.

use lane_guard_table::{Lane, PathRule, Policy};

use crate::finding::readable;
use crate::lower::lower_anywhere;
use crate::path_index::PathIndex;
use crate::sets::{Budget, Entry, Trie, sample};
use crate::witness::{self, Term};
use crate::{Context, Source, literal_path};

pub struct Ownership<'p> {
    /// The path, or for a glob one that it matches.
    pub path: String,
    pub is_example: bool,
    pub is_own_file: bool,
    /// The lanes that must all allow a write, each with its path that matches.
    pub holders: Vec<(&'p Lane, &'p PathRule)>,
    /// The lanes that an exclusion or an `except` has taken it from, each with that rule.
    pub lifted: Vec<(&'p Lane, &'p PathRule)>,
}

/// `None` if `written` is not a path.
pub fn ownership<'p>(source: &Source, context: &Context, policy: &'p Policy, written: &str) -> Option<Ownership<'p>> {
    let rule = lower_anywhere(written, source, context).ok()?;
    let (index, pattern) = (PathIndex::of(policy), &rule.patterns[0]);
    // For a lane's own glob, the telling example is one that it does own.
    let own_entry = index.lanes.entries.iter().find(|entry| entry.rule.glob == rule.glob);
    let held = |entry: &Entry<'p>| {
        witness::find(&[Term::holding(&index, *entry)], &Budget::for_patterns(0), &|_| None).ok()?.ok()
    };
    let path =
        own_entry.filter(|_| literal_path(&pattern.0).is_none()).and_then(held).unwrap_or_else(|| sample(pattern));
    let mut holders: Vec<_> =
        index.holders(&path).filter_map(|entry| Some((index.lane(&entry)?, entry.rule))).collect();
    holders.dedup_by_key(|(lane, _)| &lane.name);
    let lifted = index
        .lanes
        .covering(&path)
        .filter_map(|entry| Some((index.lane(&entry)?, index.excluder(&entry, &path)?.rule)));
    Some(Ownership {
        is_example: rule.patterns.len() > 1 || literal_path(&pattern.0).is_none(),
        is_own_file: Trie::new(Entry::all(None, &policy.own)).covering(&path).next().is_some(),
        holders,
        lifted: lifted.collect(),
        path: readable(&path),
    })
}
