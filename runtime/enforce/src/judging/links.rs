//! The symlinks that lanes and own files lead through, found by where they are or where they point.

use lane_guard_disk::{ResolvedPath, sorted};

use super::spelling::fold_path;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    /// The path as the policy has it.
    pub written: ResolvedPath,
    pub target: ResolvedPath,
    /// The symlink itself, and any more that it leads through.
    pub hops: Vec<ResolvedPath>,
}

/// The lookups ignore letter case, so the caller compares what they give.
#[derive(Default)]
pub struct Links {
    all: Vec<Link>,
    by_target: Index,
    by_hop: Index,
}

/// Folded paths in order, each with the number of a link.
#[derive(Default)]
struct Index(Vec<(Vec<u8>, usize)>);

impl Index {
    fn new(entries: Vec<(Vec<u8>, usize)>) -> Self {
        Index(sorted(entries))
    }

    fn from(&self, key: &[u8]) -> std::slice::Iter<'_, (Vec<u8>, usize)> {
        self.0[self.0.partition_point(|(other, _)| **other < *key)..].iter()
    }
}

impl Links {
    pub fn new(all: Vec<Link>) -> Self {
        let numbered = || all.iter().enumerate();
        let by_target = Index::new(numbered().map(|(number, link)| (fold_path(&link.target), number)).collect());
        let hops = numbered().flat_map(|(number, link)| link.hops.iter().map(move |hop| (fold_path(hop), number)));
        Links { by_target, by_hop: Index::new(hops.collect()), all }
    }

    pub fn all(&self) -> &[Link] {
        &self.all
    }

    /// Those that point at the path, or above it.
    pub fn leading_to(&self, path: &ResolvedPath) -> Vec<&Link> {
        let folded = if self.all.is_empty() { Vec::new() } else { fold_path(path) };
        let ancestors = (1..=folded.len()).map(|end| &folded[..end]).filter(|ancestor| ancestor.ends_with(b"/"));
        let found =
            ancestors.flat_map(|ancestor| self.by_target.from(ancestor).take_while(move |(key, _)| key == ancestor));
        found.map(|(_, number)| &self.all[*number]).collect()
    }

    pub fn pointing_within(&self, directory: &ResolvedPath) -> Vec<&Link> {
        self.within(&self.by_target, directory)
    }

    pub fn passing_within(&self, directory: &ResolvedPath) -> Vec<&Link> {
        self.within(&self.by_hop, directory)
    }

    fn within(&self, index: &Index, directory: &ResolvedPath) -> Vec<&Link> {
        let folded = if self.all.is_empty() { Vec::new() } else { fold_path(directory) };
        let found = index.from(&folded).take_while(|(key, _)| key.starts_with(&folded));
        found.map(|(_, number)| &self.all[*number]).collect()
    }
}
