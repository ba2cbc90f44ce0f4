//! Builds the trie of path segments that [`crate::walk`] follows.

use std::collections::BTreeMap;

use zerocopy::FromZeros;

use crate::freeze::Records;
use crate::layout::{Kind, Mark, Node};
use crate::{LaneKind, PathRule, Policy, Segment, Token, sort_by_segments};

/// One pattern, and what ends where it ends.
#[derive(Clone, Copy)]
struct Entry<'a> {
    pattern: &'a [Segment],
    /// How many leading segments it shares with the entry before it.
    shared: usize,
    ending: Ending,
}

#[derive(Clone, Copy)]
enum Ending {
    Rule(Mark),
    Own(u32),
}

struct Builder<'a> {
    policy: &'a Policy,
    records: &'a mut Records,
    nodes: Vec<Node>,
    roots: u32,
}

/// Returns the nodes, and adds the edges and roots to `records`.
pub fn build(policy: &Policy, records: &mut Records) -> Vec<Node> {
    let mut all = Vec::new();
    for (lane, definition) in (0..).zip(&policy.lanes) {
        let (file, kind) = (definition.line.file, definition.kind);
        for (path, rule) in (0..).zip(&definition.paths) {
            all.extend(rule.patterns.iter().map(|pattern| {
                let tail = pattern.tail_length().map(|length| length as u32);
                let ending = Ending::Rule(Mark::Lane { lane, path, rank: rule.rank, file, kind, tail });
                Entry { pattern: &pattern.0, shared: 0, ending }
            }));
        }
        for (index, rule) in (0..).zip(&definition.excepts) {
            all.extend(entries(rule, Ending::Rule(Mark::Except { lane, index })));
        }
    }
    for (index, rule) in (0..).zip(&policy.exclusions) {
        all.extend(entries(rule, Ending::Rule(Mark::Exclusion { index, file: rule.line.file })));
    }
    all.extend((0..).zip(&policy.own).flat_map(|(index, rule)| entries(rule, Ending::Own(index))));
    // Sorted, the patterns below each node are neighbours, and those that end at it come first.
    let shared = sort_by_segments(&mut all, |entry| entry.pattern);
    all.iter_mut().zip(shared).for_each(|(entry, shared)| entry.shared = shared);

    let mut builder = Builder { policy, records, nodes: Vec::new(), roots: 0 };
    builder.add_node(&all, 0, 0);
    builder.nodes
}

fn entries(rule: &PathRule, ending: Ending) -> impl Iterator<Item = Entry<'_>> {
    rule.patterns.iter().map(move |pattern| Entry { pattern: &pattern.0, shared: 0, ending })
}

impl Builder<'_> {
    fn add_node(&mut self, entries: &[Entry], depth: usize, flags: u32) -> u32 {
        let id = self.nodes.len() as u32;
        let mut node = Node::new_zeroed();
        self.nodes.push(node);
        node.depth.set(depth as u32);
        node.flags.set(flags);

        let (here, below) = entries.split_at(entries.partition_point(|entry| entry.pattern.len() == depth));
        for entry in here {
            self.end_at(&mut node, entry);
        }
        node.roots_start.set(self.roots);
        let marks =
            here.iter().filter_map(|entry| if let Ending::Rule(mark) = entry.ending { Some(mark) } else { None });
        if marks.clone().any(|mark| !self.fits_in_node(mark)) {
            self.records.add(Kind::Marks.numbered(id), &marks.collect::<Vec<_>>());
            node.flags |= Node::HAS_MARKS;
        }
        if below.iter().any(|entry| matches!(entry.ending, Ending::Rule(Mark::Lane { tail: Some(_), .. }))) {
            node.flags |= Node::LEADS_TO_ANY_DEPTH_LANE;
        }

        let mut globs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let inherited = flags & Node::BEHIND_ANY_DEPTH;
        for group in below.chunk_by(|_, next| next.shared > depth) {
            match &group[0].pattern[depth] {
                Segment::Literal(name) => {
                    let child = self.add_node(group, depth + 1, inherited);
                    self.records.add(Kind::LiteralEdge.key(id, name), &child);
                    node.flags |= Node::HAS_LITERAL_EDGES;
                }
                Segment::Glob(tokens) => {
                    let child = self.add_node(group, depth + 1, inherited);
                    globs.entry(longer_affix(tokens)).or_default().push((tokens, child));
                }
                Segment::AnyDepth => {
                    node.any_depth.set(self.add_node(group, depth + 1, Node::REPEATS | Node::BEHIND_ANY_DEPTH));
                }
            }
        }
        for ((is_suffix, affix), edges) in globs {
            let (kind, lengths) = match is_suffix {
                true => (Kind::SuffixEdges, &mut node.suffix_lengths),
                false => (Kind::PrefixEdges, &mut node.prefix_lengths),
            };
            *lengths |= 1 << affix.len();
            self.records.add(kind.key(id, &affix), &edges);
        }

        node.roots_end.set(self.roots);
        self.nodes[id as usize] = node;
        id
    }

    /// A node has room for one lane and one exclusion, which will do while the first of each settles the matter.
    fn fits_in_node(&self, mark: Mark) -> bool {
        match mark {
            Mark::Lane { lane, file: 0, kind: LaneKind::Ordinary, .. } => {
                self.policy.lanes[lane as usize].excepts.is_empty()
            }
            Mark::Exclusion { file: 0, .. } => true,
            _ => false,
        }
    }

    fn end_at(&mut self, node: &mut Node, entry: &Entry) {
        let lane = match entry.ending {
            Ending::Rule(Mark::Except { .. }) => return,
            Ending::Rule(Mark::Exclusion { index, .. }) => {
                if node.exclusion_1 == 0 {
                    node.exclusion_1.set(index + 1);
                }
                return;
            }
            Ending::Own(index) => {
                node.own_1.set(index + 1);
                None
            }
            Ending::Rule(Mark::Lane { lane, path, rank, .. }) => {
                if node.lane_1 == 0 || rank > node.rank.get() {
                    node.lane_1.set(lane + 1);
                    node.lane_path.set(path);
                    node.rank.set(rank);
                }
                Some(lane)
            }
        };
        // Encoded as a `Root` is, without cloning the pattern.
        self.records.add(Kind::Root.numbered(self.roots), &(lane, entry.pattern));
        self.roots += 1;
    }
}

/// The literal start or end of a glob, whichever is longer, and whether it is the end.
/// Filing edges under it keeps a lookup quick among thousands of globs in one directory.
pub fn longer_affix(tokens: &[Token]) -> (bool, Vec<u8>) {
    let byte = |token: &Token| if let Token::Byte(byte) = token { Some(*byte) } else { None };
    let prefix: Vec<u8> = tokens.iter().map_while(byte).take(Node::MAX_AFFIX_LENGTH).collect();
    let mut suffix: Vec<u8> = tokens.iter().rev().map_while(byte).take(Node::MAX_AFFIX_LENGTH).collect();
    suffix.reverse();
    if suffix.len() > prefix.len() { (true, suffix) } else { (false, prefix) }
}
