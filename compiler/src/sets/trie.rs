//! Patterns in a trie of their segments.

use std::ops::Range;

use lane_guard_table::{PathRule, Pattern, Policy, Segment, segments, sort_by_segments};

use super::edges::{Edge, Edges};

/// One pattern of one rule.
#[derive(Clone, Copy)]
pub struct Entry<'p> {
    pub pattern: &'p Pattern,
    pub rule: &'p PathRule,
    /// `None` for an exclusion, or any other rule that is not a lane's.
    pub lane: Option<usize>,
    /// For an `except`, its lane.
    pub except_of: Option<usize>,
    /// The rule's place among its lane's paths, or in its list.
    pub index: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId {
    pub lane: Option<usize>,
    except_of: Option<usize>,
    pub index: usize,
}

/// The rules that are read together: one lane's `except`s, or else the lanes or the exclusions of one file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    File(u32),
    ExceptsOf(usize),
}

pub struct Node<'p> {
    /// The entries that end here. Those that end further down follow them.
    pub here: Range<usize>,
    pub below: Range<usize>,
    pub edges: Edges<'p>,
    pub any_depth: Option<usize>,
    /// How many segments lead here.
    pub depth: usize,
    /// The edge that leads here is `**`.
    pub repeats: bool,
}

pub struct Trie<'p> {
    /// Sorted by pattern, then by scope and lane, and then as they were given.
    pub entries: Vec<Entry<'p>>,
    /// The first is `/`.
    pub nodes: Vec<Node<'p>>,
}

impl<'p> Entry<'p> {
    pub fn all(lane: Option<usize>, rules: &'p [PathRule]) -> impl Iterator<Item = Entry<'p>> {
        let entries = move |(index, rule): (usize, &'p PathRule)| {
            rule.patterns.iter().map(move |pattern| Entry { pattern, rule, lane, except_of: None, index })
        };
        rules.iter().enumerate().flat_map(entries)
    }

    pub fn of_lanes(policy: &'p Policy) -> impl Iterator<Item = Entry<'p>> {
        policy.lanes.iter().enumerate().flat_map(|(lane, definition)| Entry::all(Some(lane), &definition.paths))
    }

    pub fn of_excepts(policy: &'p Policy) -> impl Iterator<Item = Entry<'p>> {
        policy.lanes.iter().enumerate().flat_map(|(lane, definition)| {
            Entry::all(None, &definition.excepts).map(move |entry| Entry { except_of: Some(lane), ..entry })
        })
    }

    pub fn file(&self) -> u32 {
        self.rule.line.file
    }

    pub fn scope(&self) -> Scope {
        self.except_of.map_or_else(|| Scope::File(self.file()), Scope::ExceptsOf)
    }

    /// Tells rules apart, and sorts them as they are written.
    pub fn id(&self) -> RuleId {
        RuleId { lane: self.lane, except_of: self.except_of, index: self.index }
    }

    /// True for one entry of each rule.
    pub fn is_first(&self) -> bool {
        std::ptr::eq(self.pattern, &self.rule.patterns[0])
    }

    pub fn depth(&self) -> usize {
        self.pattern.0.len()
    }

    /// Of two lanes' entries that cover a path, the greater owns it.
    pub fn precedence(&self) -> (usize, u32) {
        (self.depth(), self.rule.rank)
    }
}

impl<'p> Trie<'p> {
    pub fn new(entries: impl IntoIterator<Item = Entry<'p>>) -> Self {
        Self::from_depth(entries.into_iter().collect(), 0)
    }

    /// Leaves out the first `depth` segments of each pattern.
    pub(super) fn from_depth(mut entries: Vec<Entry<'p>>, depth: usize) -> Self {
        entries.sort_by_key(|entry| (entry.scope(), entry.lane));
        let shared = sort_by_segments(&mut entries, |entry| &entry.pattern.0[depth..]);
        let shared: Vec<usize> = shared.into_iter().map(|count| depth + count).collect();
        let mut trie = Self { nodes: Vec::with_capacity(entries.len() + 1), entries };
        trie.add_node(0..trie.entries.len(), &shared, depth, false);
        trie
    }

    /// `shared` has, for each entry, the depth at which it leaves the one before it.
    fn add_node(&mut self, range: Range<usize>, shared: &[usize], depth: usize, repeats: bool) -> usize {
        let id = self.nodes.len();
        let ending_here = self.entries[range.clone()].iter().take_while(|entry| entry.depth() == depth);
        let mut start = range.start + ending_here.count();
        let (here, below) = (range.start..start, start..range.end);
        self.nodes.push(Node { here, below, edges: Edges::default(), any_depth: None, depth, repeats });
        while start < range.end {
            let segment = &self.entries[start].pattern.0[depth];
            let end = start + 1 + shared[start + 1..range.end].iter().take_while(|shared| **shared > depth).count();
            let child = self.add_node(start..end, shared, depth + 1, *segment == Segment::AnyDepth);
            let node = &mut self.nodes[id];
            match segment {
                Segment::Literal(_) => node.edges.literals.push(Edge { segment, child }),
                Segment::Glob(_) => node.edges.globs.push(Edge { segment, child }),
                Segment::AnyDepth => node.any_depth = Some(child),
            }
            start = end;
        }
        id
    }

    /// Whether a pattern names this path on its way to a longer one. `**` names nothing.
    pub fn goes_on_below(&self, path: &[u8]) -> bool {
        let step = |active: Vec<usize>, name| {
            active.into_iter().flat_map(|id| self.nodes[id].edges.matching(name)).map(|edge| edge.child).collect()
        };
        segments(path).fold(vec![0], step).into_iter().any(|id| !self.nodes[id].below.is_empty())
    }

    /// The entries that cover a path, the shallowest first.
    pub fn covering(&self, path: &[u8]) -> impl Iterator<Item = Entry<'p>> + use<'_, 'p> {
        self.covering_nodes(path).flatten().copied()
    }

    /// The same for one scope, at no cost for the others.
    pub fn covering_in(&self, scope: Scope, path: &[u8]) -> impl Iterator<Item = Entry<'p>> + use<'_, 'p> {
        self.covering_nodes(path).flat_map(move |here| {
            let from_first = &here[here.partition_point(|entry| entry.scope() < scope)..];
            from_first.iter().copied().take_while(move |entry| entry.scope() == scope)
        })
    }

    fn covering_nodes(&self, path: &[u8]) -> impl Iterator<Item = &[Entry<'p>]> + use<'_, 'p> {
        let mut found = Vec::new();
        let (mut active, mut next) = (Vec::new(), Vec::new());
        let mut names = segments(path);
        if !self.entries.is_empty() {
            active.push(0);
            active.extend(self.nodes[0].any_depth);
        }
        while !active.is_empty() {
            found.extend(active.iter().map(|id| self.nodes[*id].here.clone()).filter(|here| !here.is_empty()));
            let Some(name) = names.next() else { break };
            self.advance(&active, name, &mut next);
            std::mem::swap(&mut active, &mut next);
        }
        found.into_iter().map(|here| &self.entries[here])
    }

    /// Sets `next` to the nodes that a name leads to from these, with those of a `**` that matches nothing.
    pub fn advance(&self, active: &[usize], name: &[u8], next: &mut Vec<usize>) {
        next.clear();
        for &id in active {
            next.extend(self.nodes[id].repeats.then_some(id));
            let children = self.nodes[id].edges.matching(name).map(|edge| edge.child);
            next.extend(children.flat_map(|child| [Some(child), self.nodes[child].any_depth]).flatten());
        }
        next.sort_unstable();
        next.dedup();
    }
}

impl Node<'_> {
    /// The entries that end here or further down.
    pub fn all(&self) -> Range<usize> {
        self.here.start..self.below.end
    }
}
