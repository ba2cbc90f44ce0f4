//! A policy's lanes and exclusions, indexed for questions about paths.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use lane_guard_table::{Lane, LaneKind, Policy};

use crate::sets::{Budget, Entry, FEW, Meeting, Scope, TooComplex, Trie, join};
use crate::{Code, Finding, Site};

/// What noting that an entry has been given costs, next to one step.
const GIVING: usize = 5;

pub struct PathIndex<'p> {
    pub policy: &'p Policy,
    pub lanes: Trie<'p>,
    pub exclusions: Trie<'p>,
    pub excepts: Trie<'p>,
    ordinary: OnceCell<Trie<'p>>,
}

impl<'p> PathIndex<'p> {
    /// The policy's paths have their ranks.
    pub fn of(policy: &'p Policy) -> Self {
        let (exclusions, excepts) =
            (Trie::new(Entry::all(None, &policy.exclusions)), Trie::new(Entry::of_excepts(policy)));
        Self { policy, lanes: Trie::new(Entry::of_lanes(policy)), exclusions, excepts, ordinary: OnceCell::new() }
    }

    pub fn ordinary_lanes(&self) -> &Trie<'p> {
        self.ordinary.get_or_init(|| Trie::new(Entry::of_lanes(self.policy).filter(|entry| self.is_ordinary(entry))))
    }

    pub fn lane(&self, entry: &Entry) -> Option<&'p Lane> {
        entry.lane.map(|lane| &self.policy.lanes[lane])
    }

    pub fn protects(&self, entry: &Entry) -> bool {
        self.lane(entry).is_some_and(|lane| lane.protected)
    }

    pub fn is_ordinary(&self, entry: &Entry) -> bool {
        self.lane(entry).is_some_and(|lane| lane.kind == LaneKind::Ordinary)
    }

    /// Whether at most one of two lanes' entries can hold a path.
    pub fn compete(&self, one: &Entry, other: &Entry) -> bool {
        one.file() == other.file() && self.is_ordinary(one) && self.is_ordinary(other)
    }

    /// Whether an exclusion counts for a lane's entry.
    pub fn excludes(&self, exclusion: &Entry, entry: &Entry) -> bool {
        exclusion.file() == entry.file() && self.lane(entry).is_some_and(|lane| lane.kind != LaneKind::IncludedFile)
    }

    /// The `except` that takes a path out of an entry's lane.
    pub fn except(&self, entry: &Entry, path: &[u8]) -> Option<Entry<'p>> {
        self.lane(entry).filter(|lane| !lane.excepts.is_empty())?;
        self.excepts.covering_in(Scope::ExceptsOf(entry.lane?), path).next()
    }

    /// The exclusion or `except` that takes a path from a lane's entry.
    pub fn excluder(&self, entry: &Entry, path: &[u8]) -> Option<Entry<'p>> {
        let exclusion = self.exclusions.covering_in(entry.scope(), path).next().filter(|it| self.excludes(it, entry));
        exclusion.or_else(|| self.except(entry, path))
    }

    /// The entries of one file that cover a path, unless their lane excepts it.
    pub fn claimants(&self, file: Scope, path: &[u8]) -> impl Iterator<Item = Entry<'p>> {
        self.lanes.covering_in(file, path).filter(move |entry| self.except(entry, path).is_none())
    }

    /// What takes the path from a lane's entry that covers it.
    pub fn overrider(&self, entry: &Entry, path: &[u8]) -> Option<Entry<'p>> {
        let beats = |other: &Entry| self.compete(entry, other) && other.precedence() > entry.precedence();
        let winner = || self.claimants(entry.scope(), path).filter(beats).max_by_key(Entry::precedence);
        self.excluder(entry, path).or_else(|| self.is_ordinary(entry).then(winner)?)
    }

    /// The entries that must all allow a write to the path.
    pub fn holders(&self, path: &[u8]) -> impl Iterator<Item = Entry<'p>> {
        self.lanes.covering(path).filter(move |entry| self.overrider(entry, path).is_none())
    }
}

pub fn by_file<'p>(entries: impl Iterator<Item = Entry<'p>>) -> BTreeMap<u32, Vec<Entry<'p>>> {
    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    entries.for_each(|entry| files.entry(entry.file()).or_default().push(entry));
    files
}

/// The entries of a trie that meet this one. Thousands may where the first will do, so they are found in growing
/// batches, as they are asked for.
pub fn meeting<'p>(
    trie: &Trie<'p>,
    entry: Entry,
    place: Meeting,
    budget: &Budget,
) -> impl Iterator<Item = Result<Entry<'p>, TooComplex>> {
    let (single, mut given, mut limit) = (Trie::new([entry]), HashSet::new(), Some(FEW));
    let batches = std::iter::from_fn(move || {
        let (mut batch, wanted) = (Vec::new(), limit.take()?);
        let joined = join(trie, &single, place, budget, |met, _| {
            for entry in met {
                budget.spend(GIVING)?;
                batch.extend(given.insert(std::ptr::from_ref(entry.pattern)).then_some(Ok(*entry)));
                if batch.len() == wanted {
                    limit = Some(wanted * FEW);
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        });
        batch.extend(joined.err().map(Err));
        Some(batch)
    });
    batches.flatten()
}

pub fn budget_for<'p>(policies: impl IntoIterator<Item = &'p Policy>) -> Budget {
    let count = |policy: &Policy| {
        Entry::of_lanes(policy).chain(Entry::of_excepts(policy)).chain(Entry::all(None, &policy.exclusions)).count()
    };
    Budget::for_patterns(policies.into_iter().map(count).sum())
}

pub fn too_complex(site: Site) -> Finding {
    Finding::new(Code::TooComplex, site, "these globs are too complex to check exactly")
        .label("the check gave up at this one")
        .help("use fewer wildcards that can match the same names, or give each glob a literal start or end")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::absolute_glob;
    use crate::sets::meet;

    /// The globs come again and again, so that the trie builds its indexes and keeps its answers.
    #[test]
    fn each_entry_that_meets_is_given_once() {
        for seed in 0..10 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut rules = |count, parts: &[&str]| {
                let mut name = || (0..random.usize(1..5)).map(|_| *random.choice(parts).unwrap()).collect::<String>();
                let mut glob = || format!("/{}/{}", name(), name()).replace("**", "*").replace("**", "*");
                (0..count).map(|_| absolute_glob(&glob()).unwrap()).collect::<Vec<_>>()
            };
            let parts = ["a", "b", "c", "a", "b", "c", "*", "?", "[ab]"];
            let (stored, asked) = (rules(400, &parts), rules(20, &parts[3..]));
            let (trie, budget) = (Trie::new(Entry::all(None, &stored)), Budget::for_patterns(0));
            for entry in (0..=2 * FEW).flat_map(|_| Entry::all(None, &asked)) {
                let given = meeting(&trie, entry, Meeting::Anywhere, &budget).map(|met| met.unwrap().index);
                let mut given: Vec<_> = given.collect();
                given.sort_unstable();
                let expected = Entry::all(None, &stored).filter(|other| meet(other.pattern, entry.pattern));
                assert_eq!(given, Vec::from_iter(expected.map(|other| other.index)), "{}", entry.rule.glob);
            }
        }
    }
}
