//! Finds the patterns of two tries that meet, by walking both at once. Those that cannot meet are never compared.

use std::ops::ControlFlow;

use lane_guard_table::{Pattern, Segment};

use super::edges::{Edge, FEW, Met, Starless};
use super::names::share_a_name;
use super::token_trie::{Groups, TokenTrie, pair_globs};
use super::trie::Node;
use super::{Budget, Entry, TooComplex, Trie};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meeting {
    /// They have a root in common.
    AtRoot,
    /// They cover a path in common.
    Anywhere,
    /// The same, but those on the left with fewer segments than this may be left out.
    FromDepth(usize),
}

/// Up to this many literals for each glob, it is quicker to look the literals up among the globs.
const LITERALS_FOR_EACH_GLOB: usize = 64;

/// `Break` holds why the walk ended early: the caller has seen enough, or the budget is spent.
type Flow<T = ()> = ControlFlow<Result<(), TooComplex>, T>;

fn flow<T>(result: Result<T, TooComplex>) -> Flow<T> {
    result.map_or_else(|fault| ControlFlow::Break(Err(fault)), ControlFlow::Continue)
}

/// Calls `meet` with two groups of entries, of which each on the left meets each on the right. Every such pair comes
/// exactly once. With `**` they can only meet anywhere. Groups that meet at their roots are sorted by scope and lane.
pub fn join<'l, 'r>(
    left: &Trie<'l>,
    right: &Trie<'r>,
    meeting: Meeting,
    budget: &Budget,
    mut meet: impl FnMut(&[Entry<'l>], &[Entry<'r>]) -> Result<ControlFlow<()>, TooComplex>,
) -> Result<(), TooComplex> {
    let mut meet = |ones: &[Entry<'l>], others: &[Entry<'r>]| flow(meet(ones, others))?.map_break(Ok);
    let mut join = Join { meeting, budget, meet: &mut meet };
    join.visit(Subtree::whole(left), Subtree::whole(right)).break_value().unwrap_or(Ok(()))
}

/// Whether two patterns cover a path in common.
pub fn meet(one: &Pattern, other: &Pattern) -> bool {
    let mut pairs = one.0.iter().zip(&other.0).take_while(|(one, other)| ![*one, *other].contains(&&Segment::AnyDepth));
    pairs.all(|(one, other)| share_a_name(one, other))
}

#[derive(Clone, Copy)]
struct Subtree<'a, 'p> {
    trie: &'a Trie<'p>,
    node: &'a Node<'p>,
}

impl<'a, 'p> Subtree<'a, 'p> {
    fn whole(trie: &'a Trie<'p>) -> Self {
        Subtree { trie, node: &trie.nodes[0] }
    }

    fn child(self, id: usize) -> Self {
        Subtree { node: &self.trie.nodes[id], ..self }
    }

    /// All that follows a group of its edges, in few subtrees.
    fn behind(self, group: &'a TokenTrie<'p>, budget: &Budget) -> Flow<Vec<Self>> {
        ControlFlow::Continue(match group.count() {
            0..=FEW => group.edges().map(|edge| self.child(edge.child)).collect(),
            _ => vec![Subtree::whole(flow(group.merged(self.trie, budget))?)],
        })
    }

    /// The entries that end here, those that go on with a name, and those that go on with `**`.
    fn split(self) -> [&'a [Entry<'p>]; 3] {
        let Node { here, below, any_depth, .. } = self.node;
        let start = any_depth.map_or(below.end, |child| self.trie.nodes[child].here.start);
        [here.clone(), below.start..start, start..below.end].map(|range| &self.trie.entries[range])
    }
}

struct Join<'a, 'l, 'r> {
    meeting: Meeting,
    budget: &'a Budget,
    meet: &'a mut dyn FnMut(&[Entry<'l>], &[Entry<'r>]) -> Flow,
}

impl<'l, 'r> Join<'_, 'l, 'r> {
    /// Two nodes that one path leads to.
    fn visit(&mut self, one: Subtree<'_, 'l>, other: Subtree<'_, 'r>) -> Flow {
        let ([our_here, _, our_any_depth], [their_here, their_fixed, their_any_depth]) = (one.split(), other.split());
        let our_below = &one.trie.entries[one.node.below.clone()];
        let is_too_shallow = matches!(self.meeting, Meeting::FromDepth(depth) if one.node.depth < depth);
        let our_here = if is_too_shallow { &[] } else { our_here };
        let groups: &[_] = match self.meeting {
            Meeting::AtRoot => &[(our_here, their_here)],
            // A `**` can stand for all the rest of the other pattern.
            Meeting::Anywhere | Meeting::FromDepth(_) => &[
                (our_here, &other.trie.entries[other.node.all()]),
                (our_below, their_here),
                (our_below, their_any_depth),
                (our_any_depth, their_fixed),
            ],
        };
        for (ones, others) in groups.iter().filter(|(ones, others)| !ones.is_empty() && !others.is_empty()) {
            (self.meet)(ones, others)?;
        }
        match one.node.edges.count() <= other.node.edges.count() {
            true => pair_children(one, other, self.budget, &mut |few, many| self.visit(few, many)),
            false => pair_children(other, one, self.budget, &mut |few, many| self.visit(many, few)),
        }
    }
}

/// Gives the subtrees behind each two edges that have a name in common.
fn pair_children<'f, 'm>(
    few: Subtree<'_, 'f>,
    many: Subtree<'_, 'm>,
    budget: &Budget,
    pair: &mut dyn FnMut(Subtree<'_, 'f>, Subtree<'_, 'm>) -> Flow,
) -> Flow {
    let spend = |steps| flow(budget.spend(steps));
    let (ours, theirs) = (&few.node.edges, &many.node.edges);
    spend(1 + ours.count())?;
    // A trie that is joined with itself needs no names looked up.
    let is_same_node = std::ptr::addr_eq(ours, theirs) && ours.globs.is_empty();
    for edge in &ours.literals {
        let mut pair = |child| pair(few.child(edge.child), many.child(child));
        match is_same_node {
            true => pair(edge.child)?,
            false => theirs.matching(edge.name()).try_for_each(|other| pair(other.child))?,
        }
    }
    if ours.globs.is_empty() {
        return ControlFlow::Continue(());
    }
    let mut pairing = Pairing { few, many, budget, pair };
    if theirs.literals.len() <= FEW {
        pairing.compare(ours.globs.iter().copied(), &theirs.literals)?;
    } else if ours.globs.len() > FEW && theirs.literals.len() <= ours.globs.len() * LITERALS_FOR_EACH_GLOB {
        spend(theirs.literals.len())?;
        for other in &theirs.literals {
            ours.matching_globs(other.name()).into_iter().try_for_each(|edge| pairing.edges(edge, *other))?;
        }
    } else {
        ours.globs.iter().try_for_each(|edge| pairing.look_up(*edge, theirs.indexed_literals()))?;
    }
    if theirs.globs.len() <= FEW {
        return pairing.compare(ours.globs.iter().copied(), &theirs.globs);
    }
    let (ours, theirs) = (ours.indexed_globs(), theirs.indexed_globs());
    for edge in ours.fixed.edges() {
        let mut steps = 0;
        let candidates = theirs.starred.candidates(edge.segment, &mut steps);
        spend(steps)?;
        pairing.compare([edge], &candidates)?;
    }
    ours.starred.edges().try_for_each(|edge| pairing.look_up(edge, &theirs.fixed_by_glob))?;
    let mut alike =
        pair_globs(&ours.fixed, &theirs.fixed, budget).chain(pair_globs(&ours.starred, &theirs.starred, budget));
    alike.try_for_each(|groups| pairing.groups(flow(groups)?))
}

/// Two nodes whose edges are being paired.
struct Pairing<'a, 'f, 'm> {
    few: Subtree<'a, 'f>,
    many: Subtree<'a, 'm>,
    budget: &'a Budget,
    pair: &'a mut dyn FnMut(Subtree<'_, 'f>, Subtree<'_, 'm>) -> Flow,
}

impl<'f, 'm> Pairing<'_, 'f, 'm> {
    fn edges(&mut self, one: Edge, other: Edge) -> Flow {
        (self.pair)(self.few.child(one.child), self.many.child(other.child))
    }

    fn compare(&mut self, globs: impl IntoIterator<Item = Edge<'f>>, others: &[Edge]) -> Flow {
        for glob in globs {
            for other in others {
                if flow(other.meets(glob.segment, self.budget))? {
                    self.edges(glob, *other)?;
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn look_up(&mut self, glob: Edge, among: &Starless<'m>) -> Flow {
        match flow(among.met_by(glob.segment, self.budget))? {
            Met::Edges(others) => others.into_iter().try_for_each(|other| self.edges(glob, other)),
            Met::Group(group) => {
                let others = self.many.behind(&group, self.budget)?;
                others.into_iter().try_for_each(|other| (self.pair)(self.few.child(glob.child), other))
            }
        }
    }

    fn groups(&mut self, Groups { left, right, all_meet }: Groups<'_, 'f, 'm>) -> Flow {
        if !all_meet {
            return right.edges().try_for_each(|other| self.compare(left.edges(), &[other]));
        }
        // Only what follows can tell these apart, so they are not taken pair by pair.
        let others = self.many.behind(right, self.budget)?;
        for one in self.few.behind(left, self.budget)? {
            others.iter().try_for_each(|other| (self.pair)(one, *other))?;
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::absolute_glob;

    const FORMS: &str = "/% /%* /*% /*%* /%*c /?%* /%? /?% /%[bc]? /[ab]*%*? /%*% /*%[ab] /* /* /**/%";

    #[test]
    fn each_pair_that_meets_comes_once() {
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut rule = |_| {
                let mut glob = String::new();
                for _ in 0..random.usize(1..4) {
                    let form = random.choice(FORMS.split(' ').collect::<Vec<_>>()).unwrap();
                    glob += &form.replace('%', &format!("{}{}", random.char('a'..='d'), random.char('a'..='d')));
                }
                absolute_glob(&glob).unwrap()
            };
            let rules = [300, if seed < 10 { 30 * (seed + 1) } else { 1 }]
                .map(|count| (0..count).map(&mut rule).collect::<Vec<_>>());
            let [left, right] = rules.each_ref().map(|rules| Trie::new(Entry::all(None, rules)));
            for (left, right) in [(&left, &right), (&right, &left), (&right, &right)] {
                let mut found = Vec::new();
                let joined = join(left, right, Meeting::Anywhere, &Budget::for_patterns(0), |ones, others| {
                    found.extend(ones.iter().flat_map(|one| others.iter().map(|other| (one.index, other.index))));
                    Ok(ControlFlow::Continue(()))
                });
                joined.unwrap();
                let pairs = left.entries.iter().flat_map(|one| right.entries.iter().map(move |other| (one, other)));
                let pairs = pairs.filter(|(one, other)| meet(one.pattern, other.pattern));
                let mut expected: Vec<_> = pairs.map(|(one, other)| (one.index, other.index)).collect();
                found.sort_unstable();
                expected.sort_unstable();
                assert_eq!(found, expected, "seed {seed}");
            }
        }
    }
}
