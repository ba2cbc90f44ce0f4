//! Follows a path through the trie.

use crate::layout::{Kind, Node};
use crate::trie::longer_affix;
use crate::{Result, Segment, Table, TableError, Token, glob_matches, segments};

/// Everything in the policy that covers one path. Precedence between the three is the caller's.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The index of one of the guard's own files at or above the path, preferring those without `**`.
    pub own: Option<u32>,
    /// How many segments of the path that matched.
    pub own_depth: usize,
    /// If it has `**`, the number of its root.
    own_root: Option<u32>,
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
    /// `None` for one of the guard's own files.
    pub lane: Option<u32>,
    /// The segments that lead from the place to the root.
    pub rest: Vec<Segment>,
    /// The whole pattern, from `/`, is free of globs.
    pub is_literal: bool,
    /// There is a `**` on the way to the place.
    pub has_any_depth: bool,
}

impl Table {
    /// What covers an absolute path that has no `.` or `..` in it.
    pub fn place(&self, path: &[u8]) -> Result<Place> {
        self.place_by(path, |node, _, name, found| self.children(node, name, found))
    }

    /// The same, with `children` in the place of [`Self::children`]. It is also given the name's directory.
    pub fn place_by<E: From<TableError>>(
        &self,
        path: &[u8],
        mut children: impl FnMut(u32, &[u8], &[u8], &mut Vec<u32>) -> std::result::Result<(), E>,
    ) -> std::result::Result<Place, E> {
        let mut place = Place::default();
        self.arrive(&mut place, 0, 0)?;
        let (mut previous, mut found, mut end) = (Vec::new(), Vec::new(), 0);
        for (depth, name) in (1..).zip(segments(path)) {
            if place.ends.is_empty() {
                break;
            }
            std::mem::swap(&mut previous, &mut place.ends);
            for (id, node) in previous.drain(..) {
                if node.has(Node::REPEATS) {
                    self.arrive(&mut place, id, depth)?;
                }
                if node.has(Node::HAS_LITERAL_EDGES) || node.prefix_lengths | node.suffix_lengths != 0 {
                    children(id, &path[..end.max(1)], name, &mut found)?;
                    found.drain(..).try_for_each(|child| self.arrive(&mut place, child, depth))?;
                }
            }
            end += 1 + name.len();
        }
        Ok(place)
    }

    /// If the place's own file has `**`: how many segments of the path lie before what follows the last `**`.
    pub fn any_depth_end(&self, place: &Place) -> Result<Option<usize>> {
        let Some(root) = place.own_root else { return Ok(None) };
        let tail = self.root(root)?.pattern.0.iter().rev().position(|segment| *segment == Segment::AnyDepth);
        Ok(tail.and_then(|tail| place.own_depth.checked_sub(tail)))
    }

    /// The lanes and own files that can begin strictly below a place.
    /// Those that lie behind a further `**` are left out, since they could be below anything.
    pub fn roots_below(&self, place: &Place) -> impl Iterator<Item = Result<RootBelow>> {
        place.fixed_ends().flat_map(|(_, node)| self.roots_under(node))
    }

    /// The same for a node, with what begins at it.
    pub fn roots_from(&self, id: u32) -> Result<impl Iterator<Item = Result<RootBelow>>> {
        let here = |lane| Ok(RootBelow { lane, rest: Vec::new(), is_literal: false, has_any_depth: false });
        Ok(self.root_at(id)?.map(here).into_iter().chain(self.roots_under(&self.node(id)?)))
    }

    fn roots_under<'a>(&'a self, node: &Node) -> impl Iterator<Item = Result<RootBelow>> + use<'a> {
        let (depth, has_any_depth) = (node.depth.get() as usize, node.has(Node::BEHIND_ANY_DEPTH));
        let roots = (node.roots_start.get()..node.roots_end.get()).map(move |index| {
            let root = self.root(index)?;
            let mut rest = root.pattern.0;
            let is_literal = rest.iter().all(|segment| matches!(segment, Segment::Literal(_)));
            rest.drain(..rest.len().min(depth));
            Ok(RootBelow { lane: root.lane, rest, is_literal, has_any_depth })
        });
        roots.filter(|root: &Result<RootBelow>| !root.as_ref().is_ok_and(|root| root.rest.contains(&Segment::AnyDepth)))
    }

    /// The lane that begins at a node, or `Some(None)` for one of the guard's own files.
    pub fn root_at(&self, id: u32) -> Result<Option<Option<u32>>> {
        let node = self.node(id)?;
        Ok(if node.own_1 != 0 { Some(None) } else { node.lane_1.get().checked_sub(1).map(Some) })
    }

    /// How many lanes and own files begin strictly below a node.
    pub fn roots_past(&self, id: u32) -> Result<usize> {
        self.node(id).map(|node| node.roots_end.get().saturating_sub(node.roots_start.get()) as usize)
    }

    /// The literal and glob edges that lead from a node towards those, unless there are more than `limit`.
    pub fn edges(&self, id: u32, limit: usize) -> Result<Option<Vec<(Segment, u32)>>> {
        let node = self.node(id)?;
        let (mut edges, mut next) = (Vec::new(), node.roots_start.get());
        // Edges are filed by hash, but the roots are in order, and those behind one edge are neighbours.
        while next < node.roots_end.get() {
            let segment = self.root(next)?.pattern.0.into_iter().nth(node.depth.get() as usize);
            let child = match &segment {
                Some(Segment::AnyDepth) => break,
                _ if edges.len() == limit => return Ok(None),
                Some(Segment::Literal(name)) => self.find(Kind::LiteralEdge.key(id, name))?,
                Some(Segment::Glob(tokens)) => {
                    let (is_suffix, affix) = longer_affix(tokens);
                    let kind = if is_suffix { Kind::SuffixEdges } else { Kind::PrefixEdges };
                    let filed = self.find::<Vec<(Vec<Token>, u32)>>(kind.key(id, &affix))?.unwrap_or_default();
                    filed.into_iter().find(|(other, _)| other == tokens).map(|(_, child)| child)
                }
                None => None,
            };
            let (segment, child) = segment.zip(child).ok_or(TableError::Damaged)?;
            next = self.node(child)?.roots_end.get().max(next + 1);
            edges.push((segment, child));
        }
        Ok(Some(edges))
    }

    /// Adds the nodes that a name leads to from this one.
    pub fn children(&self, id: u32, name: &[u8], found: &mut Vec<u32>) -> Result<()> {
        let node = self.node(id)?;
        if node.has(Node::HAS_LITERAL_EDGES) {
            found.extend(self.find::<u32>(Kind::LiteralEdge.key(id, name))?);
        }
        let prefixes = set_bits(node.prefix_lengths.get(), name.len()).map(|n| Kind::PrefixEdges.key(id, &name[..n]));
        let suffixes =
            set_bits(node.suffix_lengths.get(), name.len()).map(|n| Kind::SuffixEdges.key(id, &name[name.len() - n..]));
        for key in prefixes.chain(suffixes) {
            let edges = self.find::<Vec<(Vec<Token>, u32)>>(key)?.unwrap_or_default();
            found.extend(edges.into_iter().filter(|(tokens, _)| glob_matches(tokens, name)).map(|(_, child)| child));
        }
        Ok(())
    }

    fn arrive(&self, place: &mut Place, mut id: u32, depth: usize) -> Result<()> {
        while !place.ends.iter().any(|(known, _)| *known == id) {
            let node = self.node(id)?;
            let rival = place.lane.filter(|known| (known.depth, known.rank) == (depth, node.rank.get()));
            // Only two spellings of one name can tie. The protected one counts.
            if let (Some(_), Some(lane)) = (rival, node.lane_1.get().checked_sub(1)) {
                place.lane = if self.lane(lane)?.protected { None } else { rival };
            }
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
    /// The nodes at which the path ends, without those of `**`, which could be anywhere.
    pub fn nodes(&self) -> impl Iterator<Item = u32> {
        self.fixed_ends().map(|(id, _)| *id)
    }

    pub fn has_roots_below(&self) -> bool {
        self.fixed_ends().any(|(_, node)| node.roots_start != node.roots_end)
    }

    fn fixed_ends(&self) -> impl Iterator<Item = &(u32, Node)> {
        self.ends.iter().filter(|(_, node)| !node.has(Node::REPEATS))
    }

    fn note(&mut self, node: &Node, depth: usize) {
        if let Some(index) = node.own_1.get().checked_sub(1) {
            let own_root = node.roots_start.get().checked_sub(1).filter(|_| node.has(Node::BEHIND_ANY_DEPTH));
            if self.own.is_none() || self.own_root.is_some() && own_root.is_none() {
                (self.own, self.own_depth, self.own_root) = (Some(index), depth, own_root);
            }
        }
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
