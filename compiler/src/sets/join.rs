//! Finds the patterns of two tries that meet, by walking both at once. Those that cannot meet are never compared.

use std::ops::{ControlFlow, Range};

use super::edges::{Edges, FEW};
use super::names::common_name;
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

/// Calls `meet` with ranges of entries, of which each on the left meets each on the right. Every such pair comes
/// exactly once. Only `right` may have `**`.
pub fn join(
    left: &Trie,
    right: &Trie,
    meeting: Meeting,
    effort: &Effort,
    mut meet: impl FnMut(Range<usize>, Range<usize>) -> Result<ControlFlow<()>, TooComplex>,
) -> Result<(), TooComplex> {
    let mut pending = vec![(0, 0)];
    while let Some((one, other)) = pending.pop() {
        let (one, other) = (&left.nodes[one], &right.nodes[other]);
        let behind_any_depth = other.any_depth.map_or(0..0, |child| right.nodes[child].all());
        let ranges: &[_] = match meeting {
            Meeting::AtRoot => &[(one.here.clone(), other.here.clone())],
            Meeting::Anywhere => &[
                (one.here.clone(), other.all()),
                (one.below.clone(), other.here.clone()),
                (one.below.clone(), behind_any_depth),
            ],
        };
        for (ones, others) in ranges.iter().filter(|(ones, others)| !ones.is_empty() && !others.is_empty()) {
            if meet(ones.clone(), others.clone())?.is_break() {
                return Ok(());
            }
        }
        let first_new = pending.len();
        match one.edges.count() <= other.edges.count() {
            true => pair_edges(&one.edges, &other.edges, effort, |few, many| pending.push((few, many)))?,
            false => pair_edges(&other.edges, &one.edges, effort, |few, many| pending.push((many, few)))?,
        }
        pending[first_new..].reverse();
        effort.spend(pending.len() - first_new + 1)?;
    }
    Ok(())
}

/// Gives the children behind each two edges that have a name in common.
fn pair_edges(
    few: &Edges,
    many: &Edges,
    effort: &Effort,
    mut pair: impl FnMut(usize, usize),
) -> Result<(), TooComplex> {
    effort.spend(few.count())?;
    for edge in &few.literals {
        many.matching(edge.name(), |other| pair(edge.child, other.child));
    }
    let looks_up_literals = few.globs.len() > FEW && many.literals.len() <= few.globs.len() * LITERALS_FOR_EACH_GLOB;
    if looks_up_literals {
        effort.spend(many.literals.len())?;
        for other in &many.literals {
            few.matching_globs(other.name(), |edge| pair(edge.child, other.child));
        }
    }
    for edge in &few.globs {
        for other in many.candidates(edge.segment, !looks_up_literals) {
            effort.spend(if other.name().is_empty() { GLOB_COMPARISON } else { 2 })?;
            if common_name(edge.segment, other.segment).is_some() {
                pair(edge.child, other.child);
            }
        }
    }
    Ok(())
}
