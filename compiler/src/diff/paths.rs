//! The paths that other lanes hold than before.
//!
//! Among one file's ordinary lanes a path is settled by one rule in each policy, and that can differ only if one of
//! the two is not in the other policy. So each such rule is paired with the rules that it meets, and each pair is
//! searched for a path that both settle. A lane of another kind is paired only with exclusions, and with nothing.
//! What one lane gives up and another takes over, in another file or with `**`, has changed hands and not opened.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use lane_guard_table::{Lane, LaneKind, Policy};

use super::{Difference, Direction, Subject};
use crate::finding::readable;
use crate::path_index::{PathIndex, budget_for};
use crate::sets::{Budget, Entry, Meeting, RuleId, TooComplex, Trie, join};
use crate::witness::{self, Obstacle, Term};

const MAX_LISTED: usize = 20_000;

/// What settles a path in the old policy and in the new: a lane's path, an exclusion or nothing.
type Owners<'p> = [Option<Entry<'p>>; 2];

/// The old policy and the new.
#[derive(Clone, Copy)]
struct Sides<'a, 'p> {
    indices: &'a [PathIndex<'p>; 2],
    successors: &'a [Option<usize>],
}

struct Comparison<'a, 'p> {
    sides: Sides<'a, 'p>,
    budget: &'a Budget,
    changes: Vec<Difference>,
    /// A rule with alternatives can open at one and change hands at another.
    reported: HashSet<([Option<RuleId>; 2], Direction)>,
    has_opened: bool,
}

/// The changes, and whether some are left out.
pub fn changes(
    old: &Policy,
    new: &Policy,
    successors: &[Option<usize>],
) -> Result<(Vec<Difference>, bool), TooComplex> {
    let (indices, budget) = (&[PathIndex::of(old), PathIndex::of(new)], &budget_for([old, new]));
    let sides = Sides { indices, successors };
    let mut comparison = Comparison { sides, budget, changes: Vec::new(), reported: HashSet::new(), has_opened: false };
    let [(old_kept, old_lanes), (_, new_lanes)] = sides.split_lanes();
    let [old_exclusions, new_exclusions] = [0, 1].map(|side| {
        let key = |side: usize, entry: &Entry<'_>| (sides.file(side, entry), entry.pattern.clone());
        let others: HashSet<_> =
            indices[1 - side].exclusions.entries.iter().map(|entry| key(1 - side, entry)).collect();
        Trie::new(indices[side].exclusions.entries.iter().filter(|entry| !others.contains(&key(side, entry))).copied())
    });
    let [old_kept, old_ordinary, all_new, new_ordinary] =
        [(0, &old_kept), (0, &old_lanes), (1, &indices[1].lanes), (1, &new_lanes)].map(|(side, trie)| {
            Trie::new(trie.entries.iter().filter(|entry| indices[side].is_ordinary(entry)).copied())
        });

    old_lanes.entries.iter().try_for_each(|entry| comparison.compare([Some(*entry), None]))?;
    comparison.compare_all(&indices[0].lanes, &new_exclusions, 0)?;
    comparison.compare_all(&old_lanes, &indices[1].exclusions, 0)?;
    comparison.compare_all(&new_lanes, &indices[0].exclusions, 1)?;
    comparison.compare_all(&old_ordinary, &all_new, 0)?;
    comparison.compare_all(&old_kept, &new_ordinary, 0)?;
    new_lanes.entries.iter().try_for_each(|entry| comparison.compare([None, Some(*entry)]))?;
    comparison.compare_all(&indices[1].lanes, &old_exclusions, 1)?;
    let is_truncated = comparison.is_full();
    Ok((comparison.changes, is_truncated))
}

impl<'a, 'p> Sides<'a, 'p> {
    /// What an entry's lane is called in both policies, and whether it is protected.
    fn identity(self, side: usize, entry: &Entry) -> (Option<usize>, bool) {
        let lane = if side == 0 { entry.lane.and_then(|lane| self.successors[lane]) } else { entry.lane };
        (lane, self.indices[side].protects(entry))
    }

    /// Tells an entry's file in both policies.
    fn file(self, side: usize, entry: &Entry) -> &'p str {
        let included = entry.file().checked_sub(1).map(|file| &self.indices[side].policy.included[file as usize]);
        included.map_or("", |file| &file.path)
    }

    /// For each policy, the lane paths that the other has too, on the same terms, and the rest.
    fn split_lanes(self) -> [(Trie<'p>, Trie<'p>); 2] {
        let terms = [0, 1].map(|side| {
            let patterns =
                |lane: &'p Lane| lane.excepts.iter().flat_map(|rule| &rule.patterns).collect::<BTreeSet<_>>();
            self.indices[side].policy.lanes.iter().map(|lane| (lane.kind, patterns(lane))).collect::<Vec<_>>()
        });
        // By the number that a lane has in the new policy.
        let mut has_same_terms = vec![false; terms[1].len()];
        for (old, new) in terms[0].iter().zip(self.successors) {
            new.iter().for_each(|new| has_same_terms[*new] = *old == terms[1][*new]);
        }
        let keys = [0, 1].map(|side| {
            let firsts = self.indices[side].lanes.entries.iter().filter(|entry| entry.is_first());
            let key = |entry: &Entry<'p>| (self.identity(side, entry), self.file(side, entry), &entry.rule.patterns);
            let keys = firsts.map(|entry| (key(entry), entry.id()));
            keys.filter(|(((lane, _), ..), _)| lane.is_some_and(|lane| has_same_terms[lane])).collect::<Vec<_>>()
        });
        [0, 1].map(|side| {
            let others: HashSet<_> = keys[1 - side].iter().map(|(key, _)| key).collect();
            let kept: HashSet<RuleId> =
                keys[side].iter().filter(|(key, _)| others.contains(key)).map(|(_, id)| *id).collect();
            let (kept, rest): (Vec<Entry>, Vec<Entry>) =
                self.indices[side].lanes.entries.iter().partition(|entry| kept.contains(&entry.id()));
            (Trie::new(kept), Trie::new(rest))
        })
    }

    /// Whether a rule of the other policy could settle a path in the place of a lane's entry on this side.
    fn stands_for(self, side: usize, entry: &Entry, other: &Entry) -> bool {
        let (ours, theirs) = (&self.indices[side], &self.indices[1 - side]);
        self.file(side, entry) == self.file(1 - side, other)
            && match other.lane {
                Some(_) => ours.is_ordinary(entry) && theirs.is_ordinary(other),
                None => ours.lane(entry).is_some_and(|lane| lane.kind != LaneKind::IncludedFile),
            }
    }

    /// What keeps a path from being one that has exactly these owners, and that their lanes do not keep.
    fn obstacle(self, owners: Owners<'p>, path: &[u8]) -> Option<Obstacle<'a, 'p>> {
        (0..2).find_map(|side| {
            let (entry, theirs) = (owners[side].filter(|entry| entry.lane.is_some())?, &self.indices[1 - side]);
            let successor = || {
                let claimants = theirs.lanes.covering(path).filter(|lane| theirs.except(lane, path).is_none());
                let mut rules = theirs.exclusions.covering(path).chain(claimants);
                rules.find(|other| self.stands_for(side, &entry, other)).map(|other| Obstacle::claiming(theirs, other))
            };
            let itself = || {
                let kept =
                    theirs.holders(path).find(|other| self.identity(1 - side, other) == self.identity(side, &entry));
                kept.map(|kept| Obstacle::holding(theirs, kept, theirs.ordinary_lanes()))
            };
            owners[1 - side].is_none().then(successor).flatten().or_else(itself)
        })
    }

    /// A protected lane on this side that holds the path, and does not on the other.
    fn new_holder(self, side: usize, path: &[u8], counts: impl Fn(&Lane) -> bool) -> Option<Entry<'p>> {
        let (ours, theirs) = (&self.indices[side], &self.indices[1 - side]);
        ours.holders(path).find(|holder| {
            ours.lane(holder).is_some_and(|lane| lane.protected && counts(lane))
                && theirs.holders(path).all(|other| self.identity(1 - side, &other) != self.identity(side, holder))
        })
    }

    fn new_holder_as_obstacle(self, side: usize, new_holder: Entry<'p>) -> Obstacle<'a, 'p> {
        let (ours, theirs) = (&self.indices[side], &self.indices[1 - side]);
        Obstacle::holding(ours, new_holder, ours.ordinary_lanes()).unless(
            &theirs.lanes,
            Meeting::Anywhere,
            move |other| {
                let is_itself = self.identity(1 - side, &other) == self.identity(side, &new_holder);
                is_itself.then(|| Term::holding(theirs, other))
            },
        )
    }
}

impl<'a, 'p> Comparison<'a, 'p> {
    fn is_full(&self) -> bool {
        self.changes.len() >= MAX_LISTED
    }

    /// `lanes` are from the policy on `side`, and `others` from the other one.
    fn compare_all(&mut self, lanes: &Trie<'p>, others: &Trie<'p>, side: usize) -> Result<(), TooComplex> {
        let sides = self.sides;
        join(lanes, others, Meeting::Anywhere, self.budget, |ones, met| {
            for one in ones {
                // Once the list is full, all that matters is whether anything opened.
                if self.is_full() && (self.has_opened || side == 1) {
                    return Ok(ControlFlow::Break(()));
                }
                self.budget.spend(met.len())?;
                for other in met.iter().filter(|other| sides.stands_for(side, one, other)) {
                    let mut owners = [Some(*one), Some(*other)];
                    owners.rotate_left(side);
                    self.compare(owners)?;
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    fn compare(&mut self, owners: Owners<'p>) -> Result<(), TooComplex> {
        let sides = self.sides;
        let lanes_of =
            |owners: Owners<'p>| [0, 1].map(|side| owners[side].and_then(|entry| sides.indices[side].lane(&entry)));
        let lanes = lanes_of(owners);
        let identities = [0, 1].map(|side| lanes[side].and(owners[side]).map(|entry| sides.identity(side, &entry)));
        let key = owners.map(|owner| owner.map(|entry| entry.id()));
        let is_needed = !self.is_full() || direction(lanes) == Direction::Opened && !self.has_opened;
        if identities[0] == identities[1] || !is_needed || self.reported.contains(&(key, direction(lanes))) {
            return Ok(());
        }
        let Some((witness, owners)) = self.witness(owners, lanes)? else { return Ok(()) };
        let lanes = lanes_of(owners);
        if !self.reported.insert((key, direction(lanes))) {
            return Ok(());
        }
        let [was, is] = [0, 1].map(|side| self.describe(side, owners, &witness));
        let [old_line, new_line] = owners.map(|owner| owner.map(|entry| &entry.rule.line));
        let [old_lane, new_lane] = lanes.map(|lane| lane.map(|lane| lane.name.clone()));
        let change = Difference::new(direction(lanes), Subject::Path, format!("was {was}, is now {is}"));
        self.has_opened |= change.direction == Direction::Opened;
        self.changes.push(Difference {
            witness: Some(readable(&witness)),
            old_lane,
            new_lane,
            ..change.lines(old_line, new_line)
        });
        Ok(())
    }

    /// A path with these owners. If a lane has taken over every such path that would have opened, it is the new owner.
    fn witness(
        &self,
        owners: Owners<'p>,
        lanes: [Option<&'p Lane>; 2],
    ) -> Result<Option<(Vec<u8>, Owners<'p>)>, TooComplex> {
        let sides = self.sides;
        let terms: Vec<Term> =
            (0..2).filter_map(|side| Some(Term::holding(&sides.indices[side], owners[side]?))).collect();
        let find = |more: &dyn Fn(&[u8]) -> Option<Obstacle<'a, 'p>>| {
            witness::find(&terms, self.budget, &|path| sides.obstacle(owners, path).or_else(|| more(path)))
                .map(Result::ok)
        };
        let is_no_looser = |lane: &Lane| direction([lanes[0], Some(lane)]) != Direction::Opened;
        let found = match direction(lanes) {
            Direction::Changed => find(&|_| None)?,
            // The lane that gave it up tells of a path that has changed hands.
            Direction::Closed => {
                find(&|path| Some(sides.new_holder_as_obstacle(0, sides.new_holder(0, path, |_| true)?)))?
            }
            Direction::Opened => {
                match find(&|path| Some(sides.new_holder_as_obstacle(1, sides.new_holder(1, path, is_no_looser)?)))? {
                    Some(path) => Some(path),
                    None => {
                        let taken_over = |path: Vec<u8>| {
                            let owners = [owners[0], sides.new_holder(1, &path, is_no_looser)];
                            (path, owners)
                        };
                        return Ok(find(&|_| None)?.map(taken_over));
                    }
                }
            }
        };
        Ok(found.map(|path| (path, owners)))
    }

    fn describe(&self, side: usize, owners: Owners<'p>, path: &[u8]) -> String {
        let index = &self.sides.indices[side];
        if let Some((entry, lane)) = owners[side].and_then(|entry| Some((entry, index.lane(&entry)?))) {
            let state = match lane.allows.words() {
                _ if !lane.protected => "open".into(),
                [] => "closed".into(),
                words => format!("closed but for `allow {}`", words.join(", ")),
            };
            return format!("{state} in lane `{}` ({})", lane.name, entry.rule.glob);
        }
        let other = index.holders(path).find_map(|holder| index.lane(&holder).filter(|lane| lane.protected));
        let except = || index.lanes.covering(path).find_map(|entry| index.except(&entry, path));
        match (other, owners[side]) {
            (Some(lane), _) => format!("closed in lane `{}` without it", lane.name),
            (None, Some(exclusion)) => format!("excluded ({})", exclusion.rule.glob),
            (None, None) => except().map_or("in no lane".into(), |except| format!("excepted ({})", except.rule.glob)),
        }
    }
}

fn direction(lanes: [Option<&Lane>; 2]) -> Direction {
    let is_looser = |old: &Lane, new: &Lane| {
        let allows_more = new.allows.create && !old.allows.create || new.allows.append && !old.allows.append;
        allows_more || old.strict && !new.strict || old.arm_max_seconds < new.arm_max_seconds
    };
    match lanes.map(|lane| lane.filter(|lane| lane.protected)) {
        [Some(_), None] => Direction::Opened,
        [None, Some(_)] => Direction::Closed,
        [Some(old), Some(new)] if is_looser(old, new) => Direction::Opened,
        _ => Direction::Changed,
    }
}
