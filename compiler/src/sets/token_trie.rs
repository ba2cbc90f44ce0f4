//! The edges out of one node, in a trie of their bytes and wildcards. It grows only where it is searched.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;

use lane_guard_table::{Segment, Token};

use super::edges::{Edge, FEW};
use super::names::common_byte;
use super::{Budget, TooComplex, Trie};

/// Stands before and after each segment, since no name has it.
const BOUNDARY: Token = Token::Byte(b'/');
/// What filing an edge under its next token costs, and what merging an entry does, next to one step.
const FILING: usize = 8;
const MERGING: usize = 100;

pub struct TokenTrie<'p> {
    /// Each edge at or below this place, with the position of its next token.
    items: Vec<(Edge<'p>, usize)>,
    is_backward: bool,
    /// In the order of tokens: bytes, classes, and `*`.
    children: OnceCell<Vec<(Cow<'p, Token>, TokenTrie<'p>)>>,
    backward: OnceCell<Box<TokenTrie<'p>>>,
    merged: OnceCell<Box<Trie<'p>>>,
}

fn length(segment: &Segment) -> usize {
    match segment {
        Segment::Literal(name) => name.len(),
        Segment::Glob(tokens) => tokens.len(),
        Segment::AnyDepth => 0,
    }
}

/// Position 0 is the boundary before the segment.
fn token(segment: &Segment, at: usize) -> Cow<'_, Token> {
    match segment {
        Segment::Literal(name) if (1..=name.len()).contains(&at) => Cow::Owned(Token::Byte(name[at - 1])),
        Segment::Glob(tokens) if (1..=tokens.len()).contains(&at) => Cow::Borrowed(&tokens[at - 1]),
        _ => Cow::Owned(BOUNDARY),
    }
}

fn distinct<'a, 'p: 'a>(places: impl IntoIterator<Item = &'a TokenTrie<'p>>) -> Vec<Edge<'p>> {
    let mut edges: Vec<Edge> = places.into_iter().flat_map(TokenTrie::edges).collect();
    edges.sort_unstable_by_key(|edge| edge.child);
    edges.dedup_by_key(|edge| edge.child);
    edges
}

impl<'p> TokenTrie<'p> {
    pub fn of(edges: impl IntoIterator<Item = Edge<'p>>) -> Self {
        Self::new(edges.into_iter().map(|edge| (edge, 1)).collect(), false)
    }

    /// Each edge from each of its positions on, for [`Self::containing`].
    pub fn of_suffixes(edges: &[Edge<'p>], budget: &Budget) -> Result<Self, TooComplex> {
        budget.spend(edges.iter().map(|edge| FILING * length(edge.segment)).sum())?;
        Ok(Self::new(edges.iter().flat_map(|edge| (0..=length(edge.segment)).map(|at| (*edge, at))).collect(), false))
    }

    fn new(items: Vec<(Edge<'p>, usize)>, is_backward: bool) -> Self {
        Self { items, is_backward, children: OnceCell::new(), backward: OnceCell::new(), merged: OnceCell::new() }
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }

    pub fn edges(&self) -> impl Iterator<Item = Edge<'p>> {
        self.items.iter().map(|(edge, _)| *edge)
    }

    /// What follows any of these edges of `trie`, as if they were one edge.
    pub fn merged(&self, trie: &Trie<'p>, budget: &Budget) -> Result<&Trie<'p>, TooComplex> {
        if let Some(merged) = self.merged.get() {
            return Ok(merged);
        }
        let entries: Vec<_> = self.edges().flat_map(|it| &trie.entries[trie.nodes[it.child].all()]).copied().collect();
        budget.spend(MERGING * entries.len())?;
        Ok(self.merged.get_or_init(|| Trie::from_depth(entries, trie.nodes[self.items[0].0.child].depth).into()))
    }

    fn children(&self) -> &[(Cow<'p, Token>, Self)] {
        self.children.get_or_init(|| {
            let mut by_token: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for &(edge, at) in &self.items {
                let Some(from_end) = (length(edge.segment) + 1).checked_sub(at) else { continue };
                let next = token(edge.segment, if self.is_backward { from_end } else { at });
                by_token.entry(next).or_default().push((edge, at + 1));
            }
            by_token.into_iter().map(|(token, items)| (token, Self::new(items, self.is_backward))).collect()
        })
    }

    /// The children behind a byte or a class, and the one behind `*`.
    fn split(&self) -> (&[(Cow<'p, Token>, Self)], Option<&Self>) {
        match self.children() {
            [others @ .., (last, star)] if **last == Token::Star => (others, Some(star)),
            all => (all, None),
        }
    }

    /// The children behind a byte or a class that has a byte in common with this one.
    fn after<'a>(&'a self, token: &Token, steps: &mut usize) -> impl Iterator<Item = &'a Self> {
        let children = self.split().0;
        let (mut bytes, classes) = children.split_at(children.partition_point(|it| matches!(*it.0, Token::Byte(_))));
        if let Token::Byte(_) = token {
            bytes = bytes.binary_search_by(|(own, _)| (**own).cmp(token)).map_or(&[], |at| &bytes[at..=at]);
        }
        *steps += 1 + bytes.len() + classes.len();
        bytes.iter().chain(classes).filter(|(own, _)| common_byte(own, token).is_some()).map(|(_, child)| child)
    }

    /// Every edge that shares a name with a segment that has no `*`, and some that do not. Adds its work to `steps`.
    pub fn candidates(&self, segment: &Segment, steps: &mut usize) -> Vec<Edge<'p>> {
        let (mut active, mut next, mut found) = (vec![self], Vec::new(), Vec::new());
        // A `*` that has been reached can take any token that follows.
        let mut stars = BTreeMap::new();
        for at in 1..=length(segment) + 1 {
            stars.extend(active.iter().filter_map(|place| place.split().1).map(|it| (std::ptr::from_ref(it), it)));
            let token = token(segment, at);
            for place in active.drain(..).chain(stars.values().copied()) {
                for child in place.after(&token, steps) {
                    if child.count() == 1 { found.push(child) } else { next.push(child) }
                }
            }
            std::mem::swap(&mut active, &mut next);
        }
        distinct(found.into_iter().chain(active))
    }

    /// Of suffixes without `*`: every edge that shares a name with the glob, and some that do not. They are those
    /// with room for its rarest literal stretch.
    pub fn containing(&self, glob: &Segment, budget: &Budget) -> Result<Vec<Edge<'p>>, TooComplex> {
        let tokens: Vec<_> = (0..=length(glob) + 1).map(|at| token(glob, at)).collect();
        let size = |places: &Vec<&Self>| places.iter().map(|place| place.count()).sum::<usize>();
        let mut rarest = vec![self];
        for run in tokens.split(|token| !matches!(**token, Token::Byte(_))) {
            let mut places = vec![self];
            for token in run {
                let mut steps = 0;
                for place in std::mem::take(&mut places) {
                    budget.spend(place.filing())?;
                    places.extend(place.after(token, &mut steps));
                }
                budget.spend(steps)?;
            }
            rarest = std::cmp::min_by_key(rarest, places, size);
        }
        budget.spend(size(&rarest))?;
        Ok(distinct(rarest))
    }

    /// What it will cost to find the children.
    fn filing(&self) -> usize {
        self.children.get().map_or(FILING * self.count(), |_| 0)
    }

    fn backward(&self) -> &Self {
        self.backward.get_or_init(|| Self::new(self.edges().map(|edge| (edge, 1)).collect(), true).into())
    }
}

/// Two groups of edges.
pub struct Groups<'a, 'l, 'r> {
    pub left: &'a TokenTrie<'l>,
    pub right: &'a TokenTrie<'r>,
    /// Each on the left shares a name with each on the right. Else the groups are small, and must be compared.
    pub all_meet: bool,
}

/// Gives each two globs that share a name exactly once. All on both sides have a `*`, or none does.
///
/// Two globs with stars meet exactly if their starts agree and their ends do. So the tries are walked side by side
/// until one comes to a `*`, and then what is left of both is walked from the end.
pub fn pair_globs<'a, 'l, 'r>(
    left: &'a TokenTrie<'l>,
    right: &'a TokenTrie<'r>,
    budget: &'a Budget,
) -> impl Iterator<Item = Result<Groups<'a, 'l, 'r>, TooComplex>> {
    // With each pair, whether one of the two is behind a `*`.
    let mut pending = vec![(left, right, false)];
    let mut next = move || {
        while let Some((left, right, is_past_star)) = pending.pop() {
            let all_meet = is_past_star && left.is_backward;
            if all_meet || left.count().saturating_mul(right.count()) <= FEW {
                return Ok(Some(Groups { left, right, all_meet }));
            } else if is_past_star {
                pending.push((left.backward(), right.backward(), false));
                continue;
            }
            budget.spend(left.filing() + right.filing())?;
            let ((ours, our_star), their_star, mut steps) = (left.split(), right.split().1, 0);
            pending.extend(our_star.map(|star| (star, right, true)));
            for (token, child) in ours.iter().rev() {
                pending.extend(their_star.map(|star| (child, star, true)));
                pending.extend(right.after(token, &mut steps).map(|other| (child, other, false)));
            }
            budget.spend(steps)?;
        }
        Ok(None)
    };
    std::iter::from_fn(move || next().transpose())
}
