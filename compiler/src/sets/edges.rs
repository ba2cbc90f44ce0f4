//! The edges out of one trie node, indexed so that thousands of them are as quick as a few.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use lane_guard_table::{Segment, Token};

use super::names::matches;

/// Up to this many edges are simply tried in turn.
pub const FEW: usize = 8;

#[derive(Clone, Copy)]
pub struct Edge<'p> {
    pub segment: &'p Segment,
    pub child: usize,
}

#[derive(Default)]
pub struct Edges<'p> {
    /// Sorted by name.
    pub literals: Vec<Edge<'p>>,
    pub globs: Vec<Edge<'p>>,
    runs: OnceCell<Box<Runs<'p>>>,
    /// For literals, globs that start with a literal, and other globs. Mixed, neither end would tell them apart.
    affixes: OnceCell<Box<[Affixes<'p>; 3]>>,
}

impl<'p> Edge<'p> {
    /// Empty for a glob.
    pub fn name(&self) -> &'p [u8] {
        if let Segment::Literal(name) = self.segment { name } else { &[] }
    }
}

impl<'p> Edges<'p> {
    pub fn count(&self) -> usize {
        self.literals.len() + self.globs.len()
    }

    pub fn matching(&self, name: &[u8]) -> impl Iterator<Item = Edge<'p>> + use<'p> {
        let literal = self.literals.binary_search_by(|edge| edge.name().cmp(name)).ok().map(|at| self.literals[at]);
        literal.into_iter().chain(self.matching_globs(name))
    }

    pub fn matching_globs(&self, name: &[u8]) -> Vec<Edge<'p>> {
        let is_match = |edge: &Edge| matches(edge.segment, name);
        if self.globs.len() <= FEW {
            return self.globs.iter().copied().filter(is_match).collect();
        }
        let runs = self.runs.get_or_init(|| Box::new(Runs::of(&self.globs)));
        let pieces = runs.lengths.iter().flat_map(|length| name.windows(*length)).chain([&[][..]]);
        let mut found: Vec<Edge> =
            pieces.filter_map(|run| runs.edges.get(run)).flatten().copied().filter(is_match).collect();
        found.sort_by_key(|edge| edge.child);
        found.dedup_by_key(|edge| edge.child);
        found
    }

    /// Every edge that shares a name with the glob, and some that do not.
    pub fn candidates(&self, glob: &Segment, with_literals: bool) -> Vec<Edge<'p>> {
        let literals = if with_literals { &self.literals[..] } else { &[] };
        if literals.len() + self.globs.len() <= FEW {
            return [literals, &self.globs].concat();
        }
        let families = self.affixes.get_or_init(|| {
            let (prefixed, others): (Vec<_>, Vec<_>) =
                self.globs.iter().partition(|edge| !ends(edge.segment)[0].is_empty());
            Box::new([&self.literals, &prefixed, &others].map(|family| Affixes::of(family)))
        });
        let ends = ends(glob);
        families[usize::from(!with_literals)..].iter().flat_map(|family| family.compatible(&ends)).collect()
    }
}

/// A segment's literal stretches, with an empty one between neighbouring wildcards and at a wild end.
fn literal_runs(segment: &Segment) -> Vec<Vec<u8>> {
    let byte = |token: &Token| if let Token::Byte(byte) = token { Some(*byte) } else { None };
    match segment {
        Segment::Literal(name) => vec![name.clone()],
        Segment::Glob(tokens) => {
            tokens.split(|token| byte(token).is_none()).map(|run| run.iter().filter_map(byte).collect()).collect()
        }
        Segment::AnyDepth => vec![Vec::new()],
    }
}

/// The literal start, and the literal end backwards.
fn ends(segment: &Segment) -> [Vec<u8>; 2] {
    let mut runs = literal_runs(segment);
    let suffix = runs[runs.len() - 1].iter().rev().copied().collect();
    [runs.swap_remove(0), suffix]
}

/// Globs, each filed under its rarest literal stretch, which a name that it matches must contain.
struct Runs<'p> {
    edges: HashMap<Vec<u8>, Vec<Edge<'p>>>,
    lengths: BTreeSet<usize>,
}

impl<'p> Runs<'p> {
    fn of(globs: &[Edge<'p>]) -> Self {
        let all: Vec<Vec<Vec<u8>>> = globs.iter().map(|edge| literal_runs(edge.segment)).collect();
        let mut counts: HashMap<&[u8], usize> = HashMap::new();
        all.iter().flatten().for_each(|run| *counts.entry(run).or_default() += 1);
        let mut edges: HashMap<Vec<u8>, Vec<Edge>> = HashMap::new();
        for (edge, runs) in globs.iter().zip(&all) {
            let rarest = runs.iter().filter(|run| !run.is_empty()).min_by_key(|run| counts[&run[..]]);
            edges.entry(rarest.cloned().unwrap_or_default()).or_default().push(*edge);
        }
        Self { lengths: edges.keys().map(Vec::len).filter(|length| *length > 0).collect(), edges }
    }
}

type Filed<'p> = (Vec<u8>, Edge<'p>);

/// Edges sorted by each of their [`ends`].
struct Affixes<'p>([Vec<Filed<'p>>; 2]);

impl<'p> Affixes<'p> {
    fn of(edges: &[Edge<'p>]) -> Self {
        let mut sides = [Vec::new(), Vec::new()];
        for edge in edges {
            sides.iter_mut().zip(ends(edge.segment)).for_each(|(side, end)| side.push((end, *edge)));
        }
        sides.iter_mut().for_each(|side| side.sort_by(|left, right| left.0.cmp(&right.0)));
        Self(sides)
    }

    /// Those whose start, or whose end if that leaves fewer, continues the given one or is continued by it.
    fn compatible(&self, ends: &[Vec<u8>; 2]) -> impl Iterator<Item = Edge<'p>> {
        let [by_start, by_end] = [0, 1].map(|side| {
            let (mut rest, end) = (&self.0[side][..], &ends[side]);
            let mut ranges = Vec::new();
            for (at, byte) in end.iter().enumerate() {
                let (shorter, longer) = rest.split_at(rest.partition_point(|filed| filed.0.len() == at));
                ranges.push(shorter);
                rest = &longer[longer.partition_point(|filed| filed.0[at] < *byte)..];
                rest = &rest[..rest.partition_point(|filed| filed.0[at] == *byte)];
            }
            ranges.push(rest);
            ranges
        });
        let size = |ranges: &Vec<&[Filed]>| ranges.iter().map(|range| range.len()).sum::<usize>();
        std::cmp::min_by_key(by_start, by_end, size).into_iter().flatten().map(|filed| filed.1)
    }
}
