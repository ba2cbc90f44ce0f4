//! Follows a path through the trie.

use crate::layout::{Kind, Mark, Node, Root};
use crate::trie::longer_affix;
use crate::{LaneKind, Place, Result, Segment, Table, TableError, Token, glob_matches, segments};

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

/// Adds the nodes that the next name leads to from a node.
type Children<'a, E> = dyn FnMut(u32, &mut Vec<u32>) -> std::result::Result<(), E> + 'a;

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
        let (mut buffers, mut end) = (Default::default(), 0);
        for (depth, name) in (1..).zip(segments(path)) {
            if place.ends.is_empty() {
                break;
            }
            let directory = &path[..end.max(1)];
            self.step(&mut place, depth, &mut buffers, &mut |node, found| children(node, directory, name, found))?;
            end += 1 + name.len();
        }
        Ok(place)
    }

    /// The place of one name in a directory whose own place is known. `depth` counts the segments with that name.
    pub fn place_below<E: From<TableError>>(
        &self,
        directory: &Place,
        depth: usize,
        children: &mut Children<E>,
    ) -> std::result::Result<Place, E> {
        let mut place = directory.clone();
        self.step(&mut place, depth, &mut Default::default(), children).map(|()| place)
    }

    fn step<E: From<TableError>>(
        &self,
        place: &mut Place,
        depth: usize,
        (previous, found): &mut (Vec<(u32, Node)>, Vec<u32>),
        children: &mut Children<E>,
    ) -> std::result::Result<(), E> {
        std::mem::swap(previous, &mut place.ends);
        for (id, node) in previous.drain(..) {
            if node.has(Node::REPEATS) {
                self.arrive(place, id, depth)?;
            }
            if node.has(Node::HAS_LITERAL_EDGES) || node.prefix_lengths | node.suffix_lengths != 0 {
                children(id, found)?;
                found.drain(..).try_for_each(|child| self.arrive(place, child, depth))?;
            }
        }
        Ok(())
    }

    /// If the place's own file has `**`: how many segments of the path lie before what follows the last `**`.
    pub fn any_depth_end(&self, place: &Place) -> Result<Option<usize>> {
        let Some(root) = place.own_root else { return Ok(None) };
        let tail = self.root(root)?.pattern.tail_length();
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

    /// The node behind this one's `**`, if the path of a lane leads that way.
    pub fn any_depth_edge(&self, id: u32) -> Result<Option<u32>> {
        let next = self.node(id)?.any_depth.get();
        Ok((next != 0 && self.node(next)?.has(Node::LEADS_TO_ANY_DEPTH_LANE)).then_some(next))
    }

    /// The lanes that begin strictly below a node, each with the segments that lead there from it.
    pub fn lanes_past(&self, id: u32) -> Result<impl Iterator<Item = Result<(u32, Vec<Segment>)>>> {
        let node = self.node(id)?;
        let from_node = move |root: Root| Some((root.lane?, root.pattern.0.get(node.depth.get() as usize..)?.to_vec()));
        let roots = node.roots_start.get()..node.roots_end.get();
        Ok(roots.filter_map(move |index| self.root(index).map(from_node).transpose()))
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
            place.note_own(&node, depth);
            if node.has(Node::HAS_MARKS) {
                let marks: Vec<Mark> = self.require(Kind::Marks.numbered(id))?;
                marks.into_iter().for_each(|mark| place.note(mark, &node, depth));
            } else {
                let (path, rank, kind) = (node.lane_path.get(), node.rank.get(), LaneKind::Ordinary);
                let lane = node.lane_1.get().checked_sub(1);
                let lane = lane.map(|lane| Mark::Lane { lane, path, rank, file: 0, kind, tail: None });
                let exclusion = node.exclusion_1.get().checked_sub(1).map(|index| Mark::Exclusion { index, file: 0 });
                lane.into_iter().chain(exclusion).for_each(|mark| place.note(mark, &node, depth));
            }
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

/// The positions of the set bits, up to and including `highest`.
fn set_bits(mut bits: u64, highest: usize) -> impl Iterator<Item = usize> {
    let positions = std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    });
    positions.take_while(move |&position| position <= highest)
}
