//! The edges out of one trie node, indexed so that thousands of them are as quick as a few.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use lane_guard_table::{Segment, Token};

use super::Trie;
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
    pub literals: Vec<Edge<'p>>,
    pub globs: Vec<Edge<'p>>,
    indexes: OnceCell<Box<Indexes<'p>>>,
}

/// Each is built when it is first needed.
#[derive(Default)]
struct Indexes<'p> {
    literals_by_name: OnceCell<HashMap<&'p [u8], Edge<'p>>>,
    literal_affixes: OnceCell<Affixes<'p>>,
    merged_literals: OnceCell<Trie<'p>>,
    runs: OnceCell<Runs<'p>>,
    families: OnceCell<Vec<Family<'p>>>,
}

/// Where a glob has its wildcards.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    has_star: bool,
    starts_with_star: bool,
    ends_with_star: bool,
    /// How many `?` and `[…]` stand at its start and at its end. The index looks at what comes after those.
    classes: [usize; 2],
}

/// A node's globs of one shape.
pub struct Family<'p> {
    pub shape: Shape,
    pub edges: Vec<Edge<'p>>,
    affixes: OnceCell<Affixes<'p>>,
    merged: OnceCell<Trie<'p>>,
}

impl Shape {
    fn of(segment: &Segment) -> Shape {
        let tokens = if let Segment::Glob(tokens) = segment { &tokens[..] } else { &[] };
        let is_class = |token: &&Token| matches!(token, Token::Class(_));
        Shape {
            has_star: tokens.contains(&Token::Star),
            starts_with_star: tokens.first() == Some(&Token::Star),
            ends_with_star: tokens.last() == Some(&Token::Star),
            classes: [tokens.iter().take_while(is_class).count(), tokens.iter().rev().take_while(is_class).count()],
        }
    }

    /// Whether any two globs of these shapes match a name in common, as `a*` and `*b` do.
    pub fn always_meets(self, other: Shape) -> bool {
        (self.has_star && other.has_star)
            && (self.starts_with_star || other.starts_with_star)
            && (self.ends_with_star || other.ends_with_star)
    }
}

impl<'p> Family<'p> {
    /// Every edge that shares a name with the glob, and some that do not.
    pub fn candidates(&self, glob: &Segment) -> Vec<Edge<'p>> {
        Affixes::candidates(&self.affixes, &self.edges, self.shape.classes, glob)
    }

    /// What follows any of these edges of `trie`, as if they were one edge.
    pub fn merged(&self, trie: &Trie<'p>) -> &Trie<'p> {
        self.merged.get_or_init(|| merge(&self.edges, trie))
    }
}

fn merge<'p>(edges: &[Edge], trie: &Trie<'p>) -> Trie<'p> {
    let entries = edges.iter().flat_map(|edge| &trie.entries[trie.nodes[edge.child].all()]);
    Trie::from_depth(entries.copied().collect(), trie.nodes[edges[0].child].depth)
}

impl<'p> Edge<'p> {
    /// Empty for a glob.
    pub fn name(&self) -> &'p [u8] {
        if let Segment::Literal(name) = self.segment { name } else { &[] }
    }
}

impl<'p> Edges<'p> {
    fn indexes(&self) -> &Indexes<'p> {
        self.indexes.get_or_init(Box::default)
    }

    pub fn count(&self) -> usize {
        self.literals.len() + self.globs.len()
    }

    pub fn matching(&self, name: &[u8]) -> impl Iterator<Item = Edge<'p>> + use<'p> {
        let literal = if self.literals.len() <= FEW {
            self.literals.iter().find(|edge| edge.name() == name)
        } else {
            let by_name = || self.literals.iter().map(|edge| (edge.name(), *edge)).collect();
            self.indexes().literals_by_name.get_or_init(by_name).get(name)
        };
        literal.copied().into_iter().chain(self.matching_globs(name))
    }

    pub fn matching_globs(&self, name: &[u8]) -> Vec<Edge<'p>> {
        let is_match = |edge: &Edge| matches(edge.segment, name);
        if self.globs.len() <= FEW {
            return self.globs.iter().copied().filter(is_match).collect();
        }
        let runs = self.indexes().runs.get_or_init(|| Runs::of(&self.globs));
        let pieces = runs.lengths.iter().flat_map(|length| name.windows(*length)).chain([&[][..]]);
        let mut found: Vec<Edge> =
            pieces.filter_map(|run| runs.edges.get(run)).flatten().copied().filter(is_match).collect();
        found.sort_by_key(|edge| edge.child);
        found.dedup_by_key(|edge| edge.child);
        found
    }

    /// Every literal that the glob matches, and some that it does not.
    pub fn literal_candidates(&self, glob: &Segment) -> Vec<Edge<'p>> {
        if self.literals.len() <= FEW {
            return self.literals.clone();
        }
        Affixes::candidates(&self.indexes().literal_affixes, &self.literals, [0, 0], glob)
    }

    /// As [`Family::merged`].
    pub fn merged_literals(&self, trie: &Trie<'p>) -> &Trie<'p> {
        self.indexes().merged_literals.get_or_init(|| merge(&self.literals, trie))
    }

    pub fn families(&self) -> &[Family<'p>] {
        self.indexes().families.get_or_init(|| {
            let mut by_shape: BTreeMap<Shape, Vec<Edge>> = BTreeMap::new();
            self.globs.iter().for_each(|edge| by_shape.entry(Shape::of(edge.segment)).or_default().push(*edge));
            let family = |(shape, edges)| Family { shape, edges, affixes: OnceCell::new(), merged: OnceCell::new() };
            by_shape.into_iter().map(family).collect()
        })
    }
}

/// Whether a glob starts or ends with a literal, by which an index can rule names out.
pub fn has_affix(glob: &Segment) -> bool {
    let Segment::Glob(tokens) = glob else { return false };
    [tokens.first(), tokens.last()].into_iter().any(|token| matches!(token, Some(Token::Byte(_))))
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

/// The literal start, and the literal end backwards. `skip` says how many bytes of a name each passes over first.
fn ends(segment: &Segment, skip: [usize; 2]) -> [Vec<u8>; 2] {
    fn run<'a>(tokens: impl Iterator<Item = &'a Token>, skip: usize) -> Vec<u8> {
        let byte = |token: &Token| if let Token::Byte(byte) = token { Some(*byte) } else { None };
        tokens.take_while(|token| **token != Token::Star).skip(skip).map_while(byte).collect()
    }
    match segment {
        Segment::Literal(name) => {
            [name.iter().skip(skip[0]).copied().collect(), name.iter().rev().skip(skip[1]).copied().collect()]
        }
        Segment::Glob(tokens) => [run(tokens.iter(), skip[0]), run(tokens.iter().rev(), skip[1])],
        Segment::AnyDepth => Default::default(),
    }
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
    fn candidates(index: &OnceCell<Self>, edges: &[Edge<'p>], skip: [usize; 2], glob: &Segment) -> Vec<Edge<'p>> {
        match edges.len() {
            0..=FEW => edges.to_vec(),
            _ => index.get_or_init(|| Self::of(edges, skip)).compatible(&ends(glob, skip)).collect(),
        }
    }

    fn of(edges: &[Edge<'p>], skip: [usize; 2]) -> Self {
        let mut sides = [Vec::new(), Vec::new()];
        for edge in edges {
            sides.iter_mut().zip(ends(edge.segment, skip)).for_each(|(side, end)| side.push((end, *edge)));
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
