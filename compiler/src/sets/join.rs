//! Finds the patterns of two tries that meet, by walking both at once. Those that cannot meet are never compared.

use std::ops::ControlFlow;

use lane_guard_table::{Pattern, Segment, Token};

use super::edges::{Edge, FEW, Family, has_affix};
use super::names::share_a_name;
use super::trie::Node;
use super::{Budget, Entry, TooComplex, Trie};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meeting {
    /// They have a root in common.
    AtRoot,
    /// They cover a path in common.
    Anywhere,
}

/// What comparing two globs costs, next to one step.
const GLOB_COMPARISON: usize = 20;
/// Up to this many literals for each glob, it is quicker to look the literals up among the globs.
const LITERALS_FOR_EACH_GLOB: usize = 64;

/// `Break` holds why the walk ended early: the caller has seen enough, or the budget is spent.
type Flow = ControlFlow<Result<(), TooComplex>>;

/// Calls `meet` with two groups of entries, of which each on the left meets each on the right. Every such pair comes
/// exactly once. With `**` they can only meet anywhere. Groups that meet at their roots are sorted by scope and lane.
pub fn join<'l, 'r>(
    left: &Trie<'l>,
    right: &Trie<'r>,
    meeting: Meeting,
    budget: &Budget,
    mut meet: impl FnMut(&[Entry<'l>], &[Entry<'r>]) -> Result<ControlFlow<()>, TooComplex>,
) -> Result<(), TooComplex> {
    let mut meet = |ones: &[Entry<'l>], others: &[Entry<'r>]| match meet(ones, others) {
        Ok(flow) => flow.map_break(Ok),
        Err(fault) => ControlFlow::Break(Err(fault)),
    };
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

    /// All that follows the edges of a family, in few subtrees.
    fn behind(self, family: &'a Family<'p>) -> Vec<Self> {
        match family.edges.len() {
            0..=FEW => family.edges.iter().map(|edge| self.child(edge.child)).collect(),
            _ => vec![Subtree::whole(family.merged(self.trie))],
        }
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
        let groups: &[_] = match self.meeting {
            Meeting::AtRoot => &[(our_here, their_here)],
            // A `**` can stand for all the rest of the other pattern.
            Meeting::Anywhere => &[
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
    let spend = |steps| budget.spend(steps).map_or_else(|fault| ControlFlow::Break(Err(fault)), ControlFlow::Continue);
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
    let looks_up_literals = ours.globs.len() > FEW
        && (theirs.literals.len() <= ours.globs.len() * LITERALS_FOR_EACH_GLOB
            || ours.globs.iter().filter(|edge| !has_affix(edge.segment)).count() > FEW);
    if looks_up_literals {
        spend(theirs.literals.len())?;
        for other in &theirs.literals {
            let mut matching = ours.matching_globs(other.name()).into_iter();
            matching.try_for_each(|edge| pair(few.child(edge.child), many.child(other.child)))?;
        }
    }
    // Single patterns are asked about by the thousand, so a `*` in one must not visit each name.
    let is_single = few.trie.entries.len() == 1 && theirs.literals.len() > FEW;
    let is_star = |edge: &&Edge| matches!(edge.segment, Segment::Glob(tokens) if tokens[..] == [Token::Star]);
    let lone_star = ours.globs.first().filter(|edge| is_single && is_star(edge));
    if let Some(edge) = lone_star {
        pair(few.child(edge.child), Subtree::whole(theirs.merged_literals(many.trie)))?;
    }
    let mut compare = |edge: &Edge, others: &[Edge]| {
        for other in others {
            spend(if other.name().is_empty() { GLOB_COMPARISON } else { 2 })?;
            if share_a_name(edge.segment, other.segment) {
                pair(few.child(edge.child), many.child(other.child))?;
            }
        }
        ControlFlow::Continue(())
    };
    for edge in ours.globs.iter().filter(|_| !looks_up_literals && lone_star.is_none()) {
        compare(edge, &theirs.literal_candidates(edge.segment))?;
    }
    if ours.globs.is_empty() || theirs.globs.len() <= FEW {
        return ours.globs.iter().try_for_each(|edge| compare(edge, &theirs.globs));
    }
    let families = ours.families().iter().flat_map(|one| theirs.families().iter().map(move |other| (one, other)));
    let (certain, uncertain): (Vec<_>, Vec<_>) = families.partition(|(one, other)| one.shape.always_meets(other.shape));
    for (one, other) in uncertain {
        one.edges.iter().try_for_each(|edge| compare(edge, &other.candidates(edge.segment)))?;
    }
    // Only what follows can tell these apart, so they are not taken pair by pair.
    for (one, other) in certain {
        for one in few.behind(one) {
            many.behind(other).into_iter().try_for_each(|other| pair(one, other))?;
        }
    }
    ControlFlow::Continue(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::absolute_glob;

    #[test]
    fn each_pair_that_meets_comes_once() {
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut rule = |_| {
                let mut glob = String::new();
                for _ in 0..random.usize(1..4) {
                    let form = random
                        .choice(["/%", "/%*", "/*%", "/*%*", "/%*c", "/?%*", "/%?", "/*%[ab]", "/*", "/*", "/**/%"])
                        .unwrap();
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
