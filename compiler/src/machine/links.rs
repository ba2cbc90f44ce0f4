//! Learns from the walker which patterns exist on the disk, and which lead through symlinks.

use std::io;
use std::path::Path;

use lane_guard_disk::{RealDisk, ResolvedPath};
use lane_guard_enforce::judging::{Found, JudgeError, Patterns, walk};
use lane_guard_table::{Segment, segments};

use crate::sets::Trie;

/// A symlink that some patterns lead through.
pub struct Link {
    /// The entries of the trie that do.
    pub entries: std::ops::Range<usize>,
    /// How many of their segments lead to it.
    pub depth: usize,
    /// The names that those segments matched.
    pub written: Vec<u8>,
    pub location: ResolvedPath,
    pub target: ResolvedPath,
}

pub struct Survey {
    /// Sorted by what is written.
    pub links: Vec<Link>,
    /// For each entry: something matches it, or might in a directory that cannot be read.
    pub may_exist: Vec<bool>,
    /// The directories at which a `**` starts: the node behind it, the path as written, and the real one.
    pub any_depth_starts: Vec<(usize, ResolvedPath, ResolvedPath)>,
}

pub fn survey(trie: &Trie) -> io::Result<Survey> {
    let (mut links, mut may_exist) = (Vec::new(), vec![false; trie.entries.len()]);
    let mut any_depth_starts = Vec::new();
    walk(&RealDisk, trie, &mut |step| {
        let (node, written) = (&trie.nodes[step.node as usize], step.written.as_bytes());
        match step.found {
            Found::Barred => may_exist[node.all()].fill(true),
            Found::Directory | Found::File => may_exist[node.here.clone()].fill(true),
            Found::Nothing => {}
        }
        if let Some(behind) = node.any_depth.filter(|_| step.found == Found::Directory) {
            may_exist[trie.nodes[behind].all()].fill(true);
            any_depth_starts.push((behind, step.written.clone(), step.real.clone()));
        }
        links.extend(step.last_links.first().map(|location| Link {
            entries: node.all(),
            depth: segments(written).count(),
            written: written.to_vec(),
            location: location.clone(),
            target: step.real.clone(),
        }));
        Ok(true)
    })
    .map_err(io::Error::other)?;
    links.sort_by(|left, right| (&left.written, left.entries.start).cmp(&(&right.written, right.entries.start)));
    Ok(Survey { links, may_exist, any_depth_starts })
}

impl Patterns for Trie<'_> {
    fn edges(&self, node: u32, limit: usize) -> Result<Option<Vec<(Segment, u32)>>, JudgeError> {
        let edges = &self.nodes[node as usize].edges;
        let all = edges.literals.iter().chain(&edges.globs).map(|edge| (edge.segment.clone(), edge.child as u32));
        Ok((edges.count() <= limit).then(|| all.collect()))
    }

    fn children(&self, node: u32, _: &Path, name: &[u8]) -> Result<Vec<u32>, JudgeError> {
        Ok(self.nodes[node as usize].edges.matching(name).map(|edge| edge.child as u32).collect())
    }

    fn goes_on(&self, node: u32) -> Result<bool, JudgeError> {
        Ok(!self.nodes[node as usize].below.is_empty())
    }
}
