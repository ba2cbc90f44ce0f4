//! A policy's lanes and exclusions, indexed for questions about paths.

use lane_guard_table::{Lane, Policy};

use crate::sets::{Effort, Entry, Trie};
use crate::{Code, Finding, Site};

pub struct PathIndex<'p> {
    pub policy: &'p Policy,
    pub lanes: Trie<'p>,
    pub exclusions: Trie<'p>,
}

impl<'p> PathIndex<'p> {
    /// The policy's paths have their ranks.
    pub fn of(policy: &'p Policy) -> Self {
        let exclusions = Trie::new(Entry::all(None, &policy.exclusions));
        Self { policy, lanes: Trie::new(Entry::of_lanes(policy)), exclusions }
    }

    pub fn lane(&self, entry: &Entry) -> Option<&'p Lane> {
        entry.lane.map(|lane| &self.policy.lanes[lane])
    }

    pub fn protects(&self, entry: &Entry) -> bool {
        self.lane(entry).is_some_and(|lane| lane.protected)
    }

    pub fn exclusion(&self, path: &[u8]) -> Option<Entry<'p>> {
        self.exclusions.covering(path).next()
    }

    /// The exclusion or the lane's path that settles who may write there.
    pub fn decider(&self, path: &[u8]) -> Option<Entry<'p>> {
        self.exclusion(path).or_else(|| self.lanes.covering(path).max_by_key(Entry::precedence))
    }

    /// What takes the path from a lane's entry that covers it.
    pub fn rival(&self, entry: &Entry, path: &[u8]) -> Option<Entry<'p>> {
        self.decider(path).filter(|decider| decider.lane.is_none() || decider.precedence() > entry.precedence())
    }
}

pub fn effort_for<'p>(policies: impl IntoIterator<Item = &'p Policy>) -> Effort {
    let count = |policy: &Policy| Entry::of_lanes(policy).chain(Entry::all(None, &policy.exclusions)).count();
    Effort::for_patterns(policies.into_iter().map(count).sum())
}

pub fn too_complex(site: Site) -> Finding {
    Finding::new(Code::TooComplex, site, "these globs are too intricate to check exactly")
        .label("the check gave up at this one")
        .help("use fewer wildcards that can match the same names, or give each glob a literal start or end")
}
