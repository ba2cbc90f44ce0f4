//! Finds the symlinks behind a `**` that a lane should hold at their targets too: those that have a name which the
//! lane spells out, as `.env` or `.git/hooks`, and those in the directory where it starts, which stand for projects.
//!
//! The hook and the fence walk no tree to look for them, so they know one only when a write goes through it.

use std::io;
use std::os::unix::ffi::OsStrExt;

use lane_guard_disk::{Disk, Entry, RealDisk, ResolveError, ResolvedPath, is_within, resolve_on_disk, unless_barred};
use lane_guard_enforce::judging::KERNEL_DIRECTORIES;

use super::links::{Link, Survey};
use crate::path_index::PathIndex;
use crate::sets::Trie;
use crate::{Code, Finding};

/// For each directory at which a `**` starts. That takes about a second.
pub const MAX_NAMES: usize = 1_000_000;

/// `trie` has the policy's lanes, or their `except`s, for which only the first directory counts.
/// Gives a warning for each search that was cut short.
pub fn add(path_index: &PathIndex, trie: &Trie, survey: &mut Survey, max_names: usize) -> io::Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (start, written, top) in &survey.any_depth_starts {
        let (mut pending, mut names_left) = (vec![(vec![*start], written.clone(), top.clone())], max_names);
        while let Some((active, written, directory)) = pending.pop() {
            let mut entries = trie.entries[trie.nodes[*start].all()].iter();
            let is_held =
                entries.any(|entry| entry.lane.is_some() && path_index.excluder(entry, written.as_bytes()).is_none());
            if !is_held && directory != *top
                || KERNEL_DIRECTORIES.iter().any(|kernels| directory.as_os_str() == *kernels)
            {
                continue;
            }
            let Some(listing) = unless_barred(RealDisk.list(&directory, names_left))? else { continue };
            let Some(listing) = listing else {
                let message = format!(
                    "{} has more than {max_names} names below it, so the search for symlinks stopped",
                    top.display()
                );
                let line = &trie.entries[trie.nodes[*start].all()][0].rule.line;
                let help = "the target of a link that was not found stays open: start `**` deeper, or `except` large directories";
                findings.push(Finding::new(Code::UnfollowedLink, line, message).help(help));
                break;
            };
            names_left -= listing.len();
            for listed in listing.into_iter().filter(|listed| listed.is_directory || listed.is_symlink) {
                let (written, location, mut next) =
                    (written.child(&listed.name), directory.child(&listed.name), Vec::new());
                trie.advance(&active, listed.name.as_bytes(), &mut next);
                if listed.is_directory {
                    pending.push((next, written, location));
                    continue;
                }
                next.retain(|node| !trie.nodes[*node].repeats || directory == *top && node == start);
                let Some((target, entry)) = if next.is_empty() { Ok(None) } else { target_of(&location) }? else {
                    continue;
                };
                for node in next.into_iter().map(|node| &trie.nodes[node]) {
                    if !node.repeats || entry == Entry::Directory && !is_within(&target, top) {
                        // The `**` goes on behind the link.
                        let (entries, depth) = (node.all(), node.depth - usize::from(node.repeats));
                        let (written, location, target) =
                            (written.as_bytes().to_vec(), location.clone(), target.clone());
                        survey.links.push(Link { entries, depth, written, location, target });
                    }
                }
            }
        }
    }
    survey.links.sort_by(|left, right| (&left.written, left.entries.start).cmp(&(&right.written, right.entries.start)));
    Ok(findings)
}

/// `None` if the link leads to no fixed place that this user can see, or to a device such as `/dev/null`.
fn target_of(link: &ResolvedPath) -> io::Result<Option<(ResolvedPath, Entry)>> {
    match resolve_on_disk(link) {
        Ok(found) => Ok((found.entry != Entry::Special).then_some((found.path, found.entry))),
        Err(ResolveError::Disk(error)) if !error.is_barred() => Err(error.into()),
        Err(_) => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::links::survey;
    use crate::{Context, Source, check};

    #[test]
    fn a_search_that_is_cut_short_is_reported() {
        let top = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(top.path().join("a/b/c")).unwrap();
        let source = Source::new(&top.path().join("policy.lg"), "lane env \"**/.env\"".into());
        let policy = check(&source, &Context::Local { home: None }).policy;
        let index = PathIndex::of(&policy);
        let warnings = |limit| add(&index, &index.lanes, &mut survey(&index.lanes).unwrap(), limit).unwrap().len();
        assert_eq!([warnings(2), warnings(10)], [1, 0]);
    }
}
