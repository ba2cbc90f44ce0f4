//! The paths that have another owner.
//!
//! A path's owner is settled by one rule in each policy, and it can differ only if one of the two is not in the
//! other policy. So each such rule is paired with the rules that it meets, and each pair is searched for a path
//! that both settle.

use std::collections::HashSet;
use std::ops::ControlFlow;

use lane_guard_table::{Lane, Policy};

use super::{Difference, Direction, Subject};
use crate::checks::overlap::RuleId;
use crate::finding::readable;
use crate::path_index::{PathIndex, effort_for};
use crate::sets::{Effort, Entry, Meeting, Search, TooComplex, Trie, join};

const MAX_LISTED: usize = 20_000;

/// What settles a path in the old policy and in the new: a lane's path, an exclusion or nothing.
type Owners<'p> = [Option<Entry<'p>>; 2];

struct Comparison<'a, 'p> {
    grounds: &'a [PathIndex<'p>; 2],
    successors: &'a [Option<usize>],
    effort: &'a Effort,
    changes: Vec<Difference>,
    reported: HashSet<[Option<RuleId>; 2]>,
    has_opened: bool,
}

/// The changes, and whether some are left out.
pub fn changes(
    old: &Policy,
    new: &Policy,
    successors: &[Option<usize>],
) -> Result<(Vec<Difference>, bool), TooComplex> {
    let (grounds, effort) = (&[PathIndex::of(old), PathIndex::of(new)], &effort_for([old, new]));
    let mut comparison =
        Comparison { grounds, successors, effort, changes: Vec::new(), reported: HashSet::new(), has_opened: false };
    let [(old_kept, old_lanes), (_, new_lanes)] = comparison.split_lanes();
    let [old_exclusions, new_exclusions] = [0, 1].map(|side| {
        let others: HashSet<_> = grounds[1 - side].exclusions.entries.iter().map(|entry| entry.pattern).collect();
        Trie::new(grounds[side].exclusions.entries.iter().filter(|entry| !others.contains(entry.pattern)).copied())
    });

    old_lanes.entries.iter().try_for_each(|entry| comparison.compare([Some(*entry), None]))?;
    comparison.compare_all(&grounds[0].lanes, &new_exclusions, 0)?;
    comparison.compare_all(&old_lanes, &grounds[1].lanes, 0)?;
    comparison.compare_all(&old_kept, &new_lanes, 0)?;
    new_lanes.entries.iter().try_for_each(|entry| comparison.compare([None, Some(*entry)]))?;
    comparison.compare_all(&grounds[1].lanes, &old_exclusions, 1)?;
    let is_truncated = comparison.is_full();
    Ok((comparison.changes, is_truncated))
}

impl<'p> Comparison<'_, 'p> {
    /// What an entry's lane is called in both policies, and whether it is protected.
    fn identity(&self, side: usize, entry: &Entry) -> (Option<usize>, bool) {
        let lane = if side == 0 { entry.lane.and_then(|lane| self.successors[lane]) } else { entry.lane };
        (lane, self.grounds[side].protects(entry))
    }

    /// For each policy, the lane paths that the other has too, and the rest.
    fn split_lanes(&self) -> [(Trie<'p>, Trie<'p>); 2] {
        let keys = [0, 1].map(|side| {
            let firsts = self.grounds[side].lanes.entries.iter().filter(|entry| entry.is_first());
            firsts.map(|entry| ((self.identity(side, entry), &entry.rule.patterns), entry.id())).collect::<Vec<_>>()
        });
        [0, 1].map(|side| {
            let others: HashSet<_> = keys[1 - side].iter().map(|(key, _)| key).collect();
            let kept: HashSet<RuleId> =
                keys[side].iter().filter(|(key, _)| others.contains(key)).map(|(_, id)| *id).collect();
            let (kept, rest): (Vec<Entry>, Vec<Entry>) =
                self.grounds[side].lanes.entries.iter().partition(|entry| kept.contains(&entry.id()));
            (Trie::new(kept), Trie::new(rest))
        })
    }

    fn is_full(&self) -> bool {
        self.changes.len() >= MAX_LISTED
    }

    /// `lanes` are from the policy on `side`, and `others` from the other one.
    fn compare_all(&mut self, lanes: &Trie<'p>, others: &Trie<'p>, side: usize) -> Result<(), TooComplex> {
        join(lanes, others, Meeting::Anywhere, self.effort, |ones, met| {
            for one in &lanes.entries[ones] {
                // Once the list is full, all that matters is whether anything opened.
                if self.is_full() && (self.has_opened || side == 1) {
                    return Ok(ControlFlow::Break(()));
                }
                self.effort.spend(met.len())?;
                for other in &others.entries[met.clone()] {
                    let mut owners = [Some(*one), Some(*other)];
                    owners.rotate_left(side);
                    self.compare(owners)?;
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    fn compare(&mut self, owners: Owners<'p>) -> Result<(), TooComplex> {
        let lanes = [0, 1].map(|side| owners[side].and_then(|entry| self.grounds[side].lane(&entry)));
        let identities = [0, 1].map(|side| lanes[side].and(owners[side]).map(|entry| self.identity(side, &entry)));
        let (direction, key) = (direction(lanes), owners.map(|owner| owner.map(|entry| entry.id())));
        let is_needed = !self.is_full() || direction == Direction::Opened && !self.has_opened;
        if identities[0] == identities[1] || !is_needed || self.reported.contains(&key) {
            return Ok(());
        }
        let Some(witness) = self.witness(owners)? else { return Ok(()) };
        let describe = |side: usize| match (owners[side], lanes[side]) {
            (Some(entry), Some(lane)) => {
                let state = if lane.protected { "closed" } else { "open" };
                format!("{state} in lane `{}` ({})", lane.name, entry.rule.glob)
            }
            (Some(exclusion), None) => format!("excluded ({})", exclusion.rule.glob),
            (None, _) => "in no lane".into(),
        };
        let [old_line, new_line] = owners.map(|owner| owner.map(|entry| &entry.rule.line));
        let [old_lane, new_lane] = lanes.map(|lane| lane.map(|lane| lane.name.clone()));
        let change = Difference::new(direction, Subject::Path, format!("was {}, is now {}", describe(0), describe(1)));
        self.changes.push(Difference {
            witness: Some(readable(&witness)),
            old_lane,
            new_lane,
            ..change.lines(old_line, new_line)
        });
        self.reported.insert(key);
        self.has_opened |= direction == Direction::Opened;
        Ok(())
    }

    /// A path with exactly these owners.
    fn witness(&self, owners: Owners<'p>) -> Result<Option<Vec<u8>>, TooComplex> {
        let blocker = |path: &[u8]| {
            self.grounds.iter().zip(&owners).find_map(|(path_index, owner)| match owner {
                None => path_index.decider(path),
                Some(entry) => entry.lane.and_then(|_| path_index.rival(entry, path)),
            })
        };
        match owners {
            [Some(lane), Some(other)] | [Some(other), Some(lane)] if lane.lane.is_some() => {
                Search::common(lane.pattern, other.pattern, self.effort, blocker)
            }
            [Some(only), _] | [_, Some(only)] => Search::roots_of(only.pattern).find(self.effort, blocker),
            [None, None] => Ok(None),
        }
    }
}

fn direction(lanes: [Option<&Lane>; 2]) -> Direction {
    match lanes.map(|lane| lane.filter(|lane| lane.protected)) {
        [Some(_), None] => Direction::Opened,
        [None, Some(_)] => Direction::Closed,
        [Some(old), Some(new)] if old.strict && !new.strict || old.arm_max_seconds < new.arm_max_seconds => {
            Direction::Opened
        }
        _ => Direction::Changed,
    }
}
