//! Which paths a fence closes.

use std::cmp::Ordering;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A path that is closed or open with all below it, as far down as the next boundary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boundary {
    /// Absolute and normalised, and no symlink leads to it. If it is a symlink itself, the link is meant.
    pub path: PathBuf,
    pub is_closed: bool,
    pub is_directory: bool,
}

/// Boundaries at which open and closed alternate, each directly before those below it. `/` is open unless listed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan(Vec<Boundary>);

impl Plan {
    /// Drops the boundaries that change nothing. A path that is given as both open and closed is closed.
    pub fn new(mut given: Vec<Boundary>) -> Plan {
        given.sort_unstable_by(|a, b| tree_order(&a.path, &b.path).then(b.is_closed.cmp(&a.is_closed)));
        given.dedup_by(|later, first| later.path.as_os_str() == first.path.as_os_str());
        let mut kept: Vec<Boundary> = Vec::with_capacity(given.len());
        let mut above: Vec<usize> = Vec::new();
        for boundary in given {
            while above.pop_if(|&mut index| !kept[index].covers(&boundary.path)).is_some() {}
            if boundary.is_closed != above.last().is_some_and(|&index| kept[index].is_closed) {
                above.push(kept.len());
                kept.push(boundary);
            }
        }
        Plan(kept)
    }

    /// This plan with more paths closed, and nothing open below them.
    pub fn also_closing(&self, more: &[Boundary]) -> Plan {
        let kept = self.0.iter().filter(|boundary| !more.iter().any(|closed| closed.covers(&boundary.path)));
        Plan::new(kept.chain(more).cloned().collect())
    }

    pub fn boundaries(&self) -> &[Boundary] {
        &self.0
    }

    /// The boundary at exactly this path.
    pub fn at(&self, path: &Path) -> Option<&Boundary> {
        self.0.binary_search_by(|boundary| tree_order(&boundary.path, path)).ok().map(|index| &self.0[index])
    }

    /// The nearest boundary at or above a path.
    pub fn governing(&self, path: &Path) -> Option<&Boundary> {
        path.ancestors().find_map(|ancestor| self.at(ancestor))
    }

    pub fn closes(&self, path: &Path) -> bool {
        self.governing(path).is_some_and(|boundary| boundary.is_closed)
    }
}

impl Boundary {
    /// Whether `path` is at or below this boundary.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        lane_guard_disk::is_within(path, &self.path)
    }
}

/// The order of [`Path`], for normalised paths and at a fraction of its cost.
fn tree_order(a: &Path, b: &Path) -> Ordering {
    let (a, b) = (a.as_os_str().as_bytes(), b.as_os_str().as_bytes());
    let rank = |byte: u8| if byte == b'/' { 0 } else { byte };
    match a.iter().zip(b).find(|(a, b)| a != b) {
        Some((&a, &b)) => rank(a).cmp(&rank(b)),
        None => a.len().cmp(&b.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `-PATH` is closed and `+PATH` is open.
    fn plan(boundaries: &str) -> Plan {
        let boundary =
            |word: &str| Boundary { path: word[1..].into(), is_closed: word.starts_with('-'), is_directory: true };
        Plan::new(boundaries.split_whitespace().map(boundary).collect())
    }

    #[test]
    fn keeps_only_the_boundaries_where_open_and_closed_alternate() {
        for (given, kept) in [
            ("+/a -/a -/a", "/a"),
            ("+/a +/ -/a/b -/a/b/c", "/a/b"),
            ("+/a/b -/a.old -/a -/a/b/c/d +/a/b/c +/ab", "/a /a/b /a/b/c/d /a.old"),
            ("-/a +/b -/", "/ /b"),
        ] {
            let paths: Vec<_> = plan(given).0.iter().map(|boundary| boundary.path.display().to_string()).collect();
            assert_eq!(paths.join(" "), kept, "{given}");
        }
    }

    #[test]
    fn the_nearest_boundary_decides() {
        let plan = plan("-/a +/a/b -/a/b/c -/a-z");
        for (path, is_closed) in [("/", false), ("/a/x", true), ("/a/b/x", false), ("/a/b/c", true), ("/ab", false)] {
            assert_eq!(plan.closes(path.as_ref()), is_closed, "{path}");
        }
    }
}
