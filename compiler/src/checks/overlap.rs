//! Orders the lanes that can be rooted at one directory, and reports those that have no order.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use lane_guard_table::{LaneKind, Pattern, Policy};

use crate::path_index::{by_file, too_complex};
use crate::sets::{Budget, Entry, Meeting, RuleId, Scope, Search, TooComplex, Trie, covers, join};
use crate::{Code, Finding, Site, Spans};

/// A thousand lanes on one path are half a million overlaps.
const MAX_OVERLAPS: usize = 10_000;

/// Each pair is a path, and a path of another lane that is strictly wider.
pub type Narrower = HashSet<(RuleId, RuleId)>;

/// Sets the rank of every lane's paths. `None` if that is too complex, which is then among the findings.
pub fn rank(policy: &mut Policy, spans: &Spans, budget: &Budget, findings: &mut Vec<Finding>) -> Option<Narrower> {
    let narrower =
        compare_all(policy, spans, budget, findings).map_err(|site| findings.push(too_complex(site))).ok()?;
    policy.lanes.iter_mut().flat_map(|lane| &mut lane.paths).for_each(|rule| rule.rank = 0);
    for (RuleId { lane, index, .. }, rank) in longest_chains(&narrower) {
        policy.lanes[lane.expect("only lanes are compared")].paths[index].rank = rank;
    }
    Some(narrower)
}

fn compare_all(policy: &Policy, spans: &Spans, budget: &Budget, findings: &mut Vec<Finding>) -> Result<Narrower, Site> {
    let is_ordinary = |entry: &Entry| entry.lane.is_some_and(|lane| policy.lanes[lane].kind == LaneKind::Ordinary);
    let (mut narrower, mut overlaps) = (Narrower::new(), 0);
    let excepts = Trie::new(Entry::of_excepts(policy));
    for entries in by_file(Entry::of_lanes(policy).filter(is_ordinary)).into_values() {
        let file = File { policy, spans, budget, lanes: Trie::new(entries), excepts: &excepts };
        file.compare(&mut narrower, &mut overlaps, findings)?;
    }
    Ok(narrower)
}

/// The ordinary lanes of one file.
struct File<'a, 'p> {
    policy: &'p Policy,
    spans: &'a Spans,
    budget: &'a Budget,
    lanes: Trie<'p>,
    excepts: &'a Trie<'p>,
}

impl File<'_, '_> {
    fn compare(&self, narrower: &mut Narrower, overlaps: &mut usize, findings: &mut Vec<Finding>) -> Result<(), Site> {
        let File { policy, spans, budget, lanes: trie, excepts } = self;
        let mut compared = HashSet::new();
        let mut current = Site::START;
        let outcome = join(trie, trie, Meeting::AtRoot, budget, |earlier, later| {
            for earlier in earlier {
                let later = &later[later.partition_point(|later| later.lane <= earlier.lane)..];
                budget.spend(1 + later.len())?;
                for later in later {
                    let has_alternatives = earlier.rule.patterns.len() + later.rule.patterns.len() > 2;
                    if *overlaps == MAX_OVERLAPS {
                        return Ok(ControlFlow::Break(()));
                    } else if has_alternatives && compared.contains(&(earlier.id(), later.id())) {
                        continue;
                    }
                    current = spans.site(later);
                    match (is_within(earlier, later, budget)?, is_within(later, earlier, budget)?) {
                        (true, false) => drop(narrower.insert((earlier.id(), later.id()))),
                        (false, true) => drop(narrower.insert((later.id(), earlier.id()))),
                        (are_equal, _) => {
                            let except = |path: &[u8]| {
                                let mut lanes = earlier.lane.into_iter().chain(later.lane);
                                lanes.find_map(|lane| excepts.covering_in(Scope::ExceptsOf(lane), path).next())
                            };
                            let Ok(witness) = Search::common(&[earlier.pattern, later.pattern], budget, except)? else {
                                continue;
                            };
                            findings.push(overlap(policy, spans, [earlier, later], are_equal).witness(witness));
                            *overlaps += 1;
                        }
                    }
                    compared.extend(has_alternatives.then(|| (earlier.id(), later.id())));
                }
            }
            Ok(ControlFlow::Continue(()))
        });
        outcome.or(Err(current))
    }
}

/// Whether every root of one rule is a root of the other.
fn is_within(inner: &Entry, outer: &Entry, budget: &Budget) -> Result<bool, TooComplex> {
    for pattern in &inner.rule.patterns {
        budget.spend(outer.rule.patterns.len())?;
        let same_root = |path: &[u8]| {
            let path = Pattern::literal(path);
            let found = outer.rule.patterns.iter().find(|outer| outer.0.len() == path.0.len() && covers(outer, &path));
            found.map(|pattern| Entry { pattern, ..*outer })
        };
        if Search::roots_of(pattern).find(budget, same_root)?.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn overlap(policy: &Policy, spans: &Spans, entries: [&Entry; 2], are_equal: bool) -> Finding {
    let [earlier, later] = entries.map(|entry| entry.lane.map_or("", |lane| &policy.lanes[lane].name));
    let (fault, help) = if entries.iter().any(|entry| entry.rule.alias_of.is_some()) {
        ("are one directory through a symlink", "keep one lane for it, or remove the symlink")
    } else if are_equal {
        ("have the same path", "remove one of the two, or change its path")
    } else {
        (
            "can be rooted at the same directory, and neither is narrower",
            "change one so that they cannot match the same directory, or so that it matches only part of the other",
        )
    };
    let label = |entry: &Entry, name: &str| match entry.rule.alias_of {
        Some(_) => format!("`{name}` leads to {}", entry.rule.glob),
        None => format!("`{name}` claims it"),
    };
    Finding::new(Code::Overlap, spans.site(entries[1]), format!("lanes `{earlier}` and `{later}` {fault}"))
        .label(label(entries[1], later))
        .related(spans.site(entries[0]), label(entries[0], earlier))
        .help(help)
}

/// For each path, the length of the longest chain of wider ones. Strict inclusion has no cycles.
fn longest_chains(narrower: &Narrower) -> BTreeMap<RuleId, u32> {
    let mut inside: BTreeMap<RuleId, Vec<RuleId>> = BTreeMap::new();
    let mut unranked_wider: BTreeMap<RuleId, usize> = BTreeMap::new();
    for (narrow, wide) in narrower {
        inside.entry(*wide).or_default().push(*narrow);
        *unranked_wider.entry(*narrow).or_default() += 1;
    }
    let mut level: Vec<RuleId> = inside.keys().filter(|rule| !unranked_wider.contains_key(rule)).copied().collect();
    let mut ranks = BTreeMap::new();
    for rank in 0.. {
        if level.is_empty() {
            break;
        }
        ranks.extend(level.iter().map(|rule| (*rule, rank)));
        let is_ready =
            |narrow: &RuleId| *unranked_wider.entry(*narrow).and_modify(|count| *count -= 1).or_default() == 0;
        level = level.iter().filter_map(|wide| inside.get(wide)).flatten().copied().filter(is_ready).collect();
    }
    ranks
}
