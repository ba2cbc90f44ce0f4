//! Finds the patterns of two tries that meet, by walking both at once. Those that cannot meet are never compared.

use std::ops::{ControlFlow, Range};

use lane_guard_table::{Pattern, Segment};

use super::edges::{Edges, FEW};
use super::names::share_a_name;
use super::trie::Node;
use super::{Effort, TooComplex, Trie};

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

/// `Break` holds why the walk ended early: the caller has seen enough, or the effort is spent.
type Flow = ControlFlow<Result<(), TooComplex>>;

/// Calls `meet` with ranges of entries, of which each on the left meets each on the right. Every such pair comes
/// exactly once. With `**` they can only meet anywhere.
pub fn join(
    left: &Trie,
    right: &Trie,
    meeting: Meeting,
    effort: &Effort,
    mut meet: impl FnMut(Range<usize>, Range<usize>) -> Result<ControlFlow<()>, TooComplex>,
) -> Result<(), TooComplex> {
    let mut meet = |ones, others| match meet(ones, others) {
        Ok(flow) => flow.map_break(Ok),
        Err(fault) => ControlFlow::Break(Err(fault)),
    };
    Join { left, right, meeting, effort, meet: &mut meet }.visit(0, 0).break_value().unwrap_or(Ok(()))
}

/// Whether two patterns cover a path in common.
pub fn meet(one: &Pattern, other: &Pattern) -> bool {
    let mut pairs = one.0.iter().zip(&other.0).take_while(|(one, other)| ![*one, *other].contains(&&Segment::AnyDepth));
    pairs.all(|(one, other)| share_a_name(one, other))
}

struct Join<'a, 'l, 'r> {
    left: &'a Trie<'l>,
    right: &'a Trie<'r>,
    meeting: Meeting,
    effort: &'a Effort,
    meet: &'a mut dyn FnMut(Range<usize>, Range<usize>) -> Flow,
}

impl Join<'_, '_, '_> {
    /// Two nodes that one path leads to.
    fn visit(&mut self, one: usize, other: usize) -> Flow {
        let (one, other, effort) = (&self.left.nodes[one], &self.right.nodes[other], self.effort);
        // A `**` can stand for all the rest of the other pattern. Its entries come last among those below.
        let split = |trie: &Trie, node: &Node| {
            let start = node.any_depth.map_or(node.below.end, |child| trie.nodes[child].here.start);
            (node.below.start..start, start..node.below.end)
        };
        let ((_, our_any_depth), (their_fixed, their_any_depth)) = (split(self.left, one), split(self.right, other));
        let ranges: &[_] = match self.meeting {
            Meeting::AtRoot => &[(one.here.clone(), other.here.clone())],
            Meeting::Anywhere => &[
                (one.here.clone(), other.all()),
                (one.below.clone(), other.here.clone()),
                (one.below.clone(), their_any_depth),
                (our_any_depth, their_fixed),
            ],
        };
        for (ones, others) in ranges.iter().filter(|(ones, others)| !ones.is_empty() && !others.is_empty()) {
            (self.meet)(ones.clone(), others.clone())?;
        }
        match one.edges.count() <= other.edges.count() {
            true => pair_edges(&one.edges, &other.edges, effort, &mut |few, many| self.visit(few, many)),
            false => pair_edges(&other.edges, &one.edges, effort, &mut |few, many| self.visit(many, few)),
        }
    }
}

/// Gives the children behind each two edges that have a name in common.
fn pair_edges(few: &Edges, many: &Edges, effort: &Effort, pair: &mut dyn FnMut(usize, usize) -> Flow) -> Flow {
    let spend = |steps| effort.spend(steps).map_or_else(|fault| ControlFlow::Break(Err(fault)), ControlFlow::Continue);
    spend(1 + few.count())?;
    for edge in &few.literals {
        many.matching(edge.name()).try_for_each(|other| pair(edge.child, other.child))?;
    }
    let looks_up_literals = few.globs.len() > FEW && many.literals.len() <= few.globs.len() * LITERALS_FOR_EACH_GLOB;
    if looks_up_literals {
        spend(many.literals.len())?;
        for other in &many.literals {
            few.matching_globs(other.name()).into_iter().try_for_each(|edge| pair(edge.child, other.child))?;
        }
    }
    for edge in &few.globs {
        for other in many.candidates(edge.segment, !looks_up_literals) {
            spend(if other.name().is_empty() { GLOB_COMPARISON } else { 2 })?;
            if share_a_name(edge.segment, other.segment) {
                pair(edge.child, other.child)?;
            }
        }
    }
    ControlFlow::Continue(())
}
