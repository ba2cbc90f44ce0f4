//! Follows a path through the trie.

use crate::layout::{Kind, Node};
use crate::{Result, Segment, Table, Token, glob_matches, segments};

/// Everything in the policy that covers one path. Precedence between the three is the caller's.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The index of one of the guard's own files at or above the path.
    pub own: Option<u32>,
    /// The shallowest exclusion, preferring those without `**`.
    pub exclusion: Option<ExclusionHit>,
    /// The lane rooted deepest, and among those the narrowest.
    pub lane: Option<LaneHit>,
    /// The nodes at which the path ends.
    ends: Vec<(u32, Node)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExclusionHit {
    pub index: u32,
    /// How many segments of the path it matched.
    pub depth: usize,
    pub has_any_depth: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneHit {
    pub lane: u32,
    /// Which of the lane's paths matched.
    pub path: u32,
    /// How many segments of the path it matched.
    pub depth: usize,
    rank: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RootBelow {
    /// The segments that lead from the place to the root.
    pub rest: Vec<Segment>,
    /// The whole pattern, from `/`, is free of globs.
    pub is_literal: bool,
}

impl Table {
    /// What covers an absolute path that has no `.` or `..` in it.
    pub fn place(&self, path: &[u8]) -> Result<Place> {
        let mut place = Place::default();
        self.arrive(&mut place, 0, 0)?;
        let mut previous = Vec::new();
        for (depth, name) in (1..).zip(segments(path)) {
            if place.ends.is_empty() {
                break;
            }
            std::mem::swap(&mut previous, &mut place.ends);
            for (id, node) in previous.drain(..) {
                self.step(&mut place, id, &node, name, depth)?;
            }
        }
        Ok(place)
    }

    /// The lanes and own files that can begin strictly below a place.
    /// Those that lie behind a `**` are left out, since they could be below anything.
    pub fn roots_below(&self, place: &Place) -> impl Iterator<Item = Result<RootBelow>> {
        let ends = place.ends.iter().map(|(_, node)| node).filter(|node| !node.has(Node::REPEATS));
        let roots = ends.flat_map(move |node| {
            (node.roots_start.get()..node.roots_end.get()).map(move |index| {
                let mut rest = self.root(index)?.pattern.0;
                let is_literal = rest.iter().all(|segment| matches!(segment, Segment::Literal(_)));
                rest.drain(..rest.len().min(node.depth.get() as usize));
                Ok(RootBelow { rest, is_literal })
            })
        });
        roots.filter(|root: &Result<RootBelow>| !root.as_ref().is_ok_and(|root| root.rest.contains(&Segment::AnyDepth)))
    }

    fn step(&self, place: &mut Place, id: u32, node: &Node, name: &[u8], depth: usize) -> Result<()> {
        if node.has(Node::REPEATS) {
            self.arrive(place, id, depth)?;
        }
        if node.has(Node::HAS_LITERAL_EDGES)
            && let Some(child) = self.find(Kind::LiteralEdge.key(id, name))?
        {
            self.arrive(place, child, depth)?;
        }
        let prefixes = set_bits(node.prefix_lengths.get(), name.len()).map(|n| Kind::PrefixEdges.key(id, &name[..n]));
        let suffixes =
            set_bits(node.suffix_lengths.get(), name.len()).map(|n| Kind::SuffixEdges.key(id, &name[name.len() - n..]));
        for key in prefixes.chain(suffixes) {
            for (tokens, child) in self.find::<Vec<(Vec<Token>, u32)>>(key)?.unwrap_or_default() {
                if glob_matches(&tokens, name) {
                    self.arrive(place, child, depth)?;
                }
            }
        }
        Ok(())
    }

    fn arrive(&self, place: &mut Place, mut id: u32, depth: usize) -> Result<()> {
        while !place.ends.iter().any(|(known, _)| *known == id) {
            let node = self.node(id)?;
            place.note(&node, depth);
            place.ends.push((id, node));
            // `**` also matches no segment at all.
            match node.any_depth.get() {
                0 => break,
                next => id = next,
            }
        }
        Ok(())
    }
}

impl Place {
    fn note(&mut self, node: &Node, depth: usize) {
        self.own = self.own.or(node.own_1.get().checked_sub(1));
        if let Some(index) = node.exclusion_1.get().checked_sub(1) {
            let has_any_depth = node.has(Node::BEHIND_ANY_DEPTH);
            if self.exclusion.is_none_or(|known| known.has_any_depth && !has_any_depth) {
                self.exclusion = Some(ExclusionHit { index, depth, has_any_depth });
            }
        }
        if let Some(lane) = node.lane_1.get().checked_sub(1) {
            let hit = LaneHit { lane, path: node.lane_path.get(), depth, rank: node.rank.get() };
            if self.lane.is_none_or(|known| (known.depth, known.rank) < (hit.depth, hit.rank)) {
                self.lane = Some(hit);
            }
        }
    }
}

/// The positions of the set bits, up to and including `highest`.
fn set_bits(mut bits: u64, highest: usize) -> impl Iterator<Item = usize> {
    let positions = std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    });
    positions.take_while(move |&position| position <= highest)
}
