//! The rules that cover one path, and which of them count.

use crate::LaneKind;
use crate::layout::{Mark, Node};

/// Everything in the policy that covers one path.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The index of one of the guard's own files at or above the path, preferring those without `**`.
    pub own: Option<u32>,
    /// How many segments of the path that matched.
    pub own_depth: usize,
    /// If it has `**`, the number of its root.
    pub(crate) own_root: Option<u32>,
    lanes: Vec<LaneHit>,
    /// The shallowest first.
    exclusions: Vec<ExclusionHit>,
    /// The nodes at which the path ends.
    pub(crate) ends: Vec<(u32, Node)>,
}

/// An exclusion, or an `except` of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExclusionHit {
    /// The lane whose `except` it is.
    pub lane: Option<u32>,
    pub index: u32,
    /// How many segments of the path it matched.
    pub depth: usize,
    has_any_depth: bool,
    file: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneHit {
    pub lane: u32,
    /// Which of the lane's paths matched.
    pub path: u32,
    /// How many segments of the path it matched.
    pub depth: usize,
    /// How many segments lead to the directory at which its last `**` stops.
    pub any_depth_end: Option<usize>,
    pub file: u32,
    pub kind: LaneKind,
    rank: u32,
}

/// A lane that has a say about a path, unless an exclusion or its own `except` takes that away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub hit: LaneHit,
    pub lifted_by: Option<ExclusionHit>,
}

impl Place {
    /// The owner in each file, and each lane of another kind that covers the path. All must allow a write.
    pub fn holds(&self) -> impl Iterator<Item = Hold> {
        let is_beaten = |hit: &LaneHit| {
            let beats = |other: &LaneHit| {
                (other.file, other.kind) == (hit.file, LaneKind::Ordinary)
                    && (other.depth, other.rank) > (hit.depth, hit.rank)
                    && self.except(other).is_none()
            };
            hit.kind == LaneKind::Ordinary && self.lanes.iter().rev().any(beats)
        };
        let exclusion = |hit: &LaneHit| {
            let of_its_file = |exclusion: &&ExclusionHit| exclusion.lane.is_none() && exclusion.file == hit.file;
            self.exclusions.iter().find(of_its_file).filter(|_| hit.kind != LaneKind::IncludedFile).copied()
        };
        // The deepest first, as that is the one that people think of.
        let unbeaten = self.lanes.iter().rev().filter(move |hit| !is_beaten(hit));
        unbeaten.map(move |hit| Hold { hit: *hit, lifted_by: self.except(hit).or_else(|| exclusion(hit)) })
    }

    fn except(&self, hit: &LaneHit) -> Option<ExclusionHit> {
        self.exclusions.iter().find(|except| except.lane == Some(hit.lane)).copied()
    }

    /// Whether the lane could hold nothing at or below the path.
    pub fn lifts(&self, lane: u32, file: u32) -> bool {
        self.exclusions.iter().any(|lifter| lifter.lane.map_or(lifter.file == file, |own| own == lane))
    }

    /// Leaves out each exclusion and `except` with `**`, unless it is that which keeps a lane from beginning.
    pub fn without_any_depth_exclusions(&mut self) {
        let lanes = &self.lanes;
        self.exclusions.retain(|lifter| {
            let is_lifted_whole = |hit: &LaneHit| {
                let applies = lifter.lane.map_or(lifter.file == hit.file, |own| own == hit.lane);
                !applies || hit.any_depth_end.is_some() && lifter.depth <= hit.depth
            };
            !lifter.has_any_depth || lanes.iter().all(is_lifted_whole)
        });
    }

    /// The nodes at which the path ends, without those of `**`, which could be anywhere.
    pub fn nodes(&self) -> impl Iterator<Item = u32> {
        self.fixed_ends().map(|(id, _)| *id)
    }

    /// The nodes at or behind a `**` from which a lane can begin below the path.
    pub fn any_depth_nodes(&self) -> impl Iterator<Item = u32> {
        let is_searching = |node: &Node| node.has(Node::BEHIND_ANY_DEPTH) && node.has(Node::LEADS_TO_ANY_DEPTH_LANE);
        self.ends.iter().filter(move |(_, node)| is_searching(node)).map(|(id, _)| *id)
    }

    /// Whether a lane or own file with `**` can begin below the path.
    pub fn is_within_any_depth(&self) -> bool {
        self.ends.iter().any(|(_, node)| node.has(Node::REPEATS) && node.roots_start != node.roots_end)
    }

    /// Those that lie behind a `**` here or above do not count.
    pub fn has_roots_below(&self) -> bool {
        self.fixed_ends().any(|(_, node)| node.roots_start != node.roots_end)
    }

    pub(crate) fn fixed_ends(&self) -> impl Iterator<Item = &(u32, Node)> {
        self.ends.iter().filter(|(_, node)| !node.has(Node::REPEATS))
    }

    pub(crate) fn note_own(&mut self, node: &Node, depth: usize) {
        let Some(index) = node.own_1.get().checked_sub(1) else { return };
        let own_root = node.roots_start.get().checked_sub(1).filter(|_| node.has(Node::BEHIND_ANY_DEPTH));
        if self.own.is_none() || self.own_root.is_some() && own_root.is_none() {
            (self.own, self.own_depth, self.own_root) = (Some(index), depth, own_root);
        }
    }

    pub(crate) fn note(&mut self, mark: Mark, node: &Node, depth: usize) {
        let (lane, index, file) = match mark {
            Mark::Lane { lane, path, rank, file, kind, tail } => {
                let any_depth_end = tail.map(|tail| depth.saturating_sub(tail as usize));
                return self.lanes.push(LaneHit { lane, path, depth, any_depth_end, file, kind, rank });
            }
            Mark::Exclusion { index, file } => (None, index, file),
            Mark::Except { lane, index } => (Some(lane), index, 0),
        };
        let has_any_depth = node.has(Node::BEHIND_ANY_DEPTH);
        self.exclusions.push(ExclusionHit { lane, index, depth, has_any_depth, file });
    }
}
