//! Walks patterns over the disk, to learn which exist and which lead through symlinks.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::{fs, io};

use lane_guard_disk::{Disk, Entry as OnDisk, LastLink, RealDisk, ResolvedPath, resolve};

use crate::sets::{Node, Trie};

/// With more names than this to look for, one listing is quicker than a look at each.
const MAX_LOOKED_UP: usize = 32;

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
}

pub fn survey(trie: &Trie) -> Survey {
    let mut walk = Walk { trie, survey: Survey { links: Vec::new(), may_exist: vec![false; trie.entries.len()] } };
    walk.visit(&trie.nodes[0], &ResolvedPath::root(), &[], 0);
    walk.survey
        .links
        .sort_by(|left, right| (&left.written, left.entries.start).cmp(&(&right.written, right.entries.start)));
    walk.survey
}

struct Walk<'a, 'p> {
    trie: &'a Trie<'p>,
    survey: Survey,
}

impl Walk<'_, '_> {
    fn visit(&mut self, node: &Node, directory: &ResolvedPath, written: &[u8], depth: usize) {
        self.survey.may_exist[node.here.clone()].fill(true);
        for (name, child, kind) in self.children(node, directory) {
            let child = &self.trie.nodes[child];
            if !kind.is_symlink() && child.below.is_empty() {
                self.survey.may_exist[child.here.clone()].fill(true);
                continue;
            }
            let written = [written, b"/", &name].concat();
            let mut path = directory.child(OsStr::from_bytes(&name));
            if kind.is_symlink() {
                let name = Path::new(OsStr::from_bytes(&name));
                let Ok(target) = resolve(directory, name, LastLink::Follow, |step| RealDisk.entry(step)) else {
                    continue;
                };
                let location = std::mem::replace(&mut path, target.path.clone());
                let link = Link {
                    entries: child.all(),
                    depth: depth + 1,
                    written: written.clone(),
                    location,
                    target: target.path,
                };
                self.survey.links.push(link);
                if target.entry == OnDisk::Missing {
                    continue;
                }
            }
            self.visit(child, &path, &written, depth + 1);
        }
    }

    /// Each name in the directory that an edge matches, with the node behind that edge.
    fn children(&mut self, node: &Node, directory: &ResolvedPath) -> Vec<(Vec<u8>, usize, fs::FileType)> {
        let mut children = Vec::new();
        if !node.edges.globs.is_empty() || node.edges.literals.len() > MAX_LOOKED_UP {
            match fs::read_dir(&**directory) {
                Ok(listing) => {
                    for (name, kind) in
                        listing.flatten().filter_map(|found| Some((found.file_name(), found.file_type().ok()?)))
                    {
                        let name = name.into_vec();
                        children.extend(node.edges.matching(&name).map(|edge| (name.clone(), edge.child, kind)));
                    }
                    return children;
                }
                // Its names may still be open to a look.
                Err(error) => node.edges.globs.iter().for_each(|edge| self.note_failure(edge.child, &error)),
            }
        }
        for edge in &node.edges.literals {
            match fs::symlink_metadata(directory.join(OsStr::from_bytes(edge.name()))) {
                Ok(found) => children.push((edge.name().to_vec(), edge.child, found.file_type())),
                Err(error) => self.note_failure(edge.child, &error),
            }
        }
        children
    }

    fn note_failure(&mut self, node: usize, error: &io::Error) {
        if error.kind() == io::ErrorKind::PermissionDenied {
            self.survey.may_exist[self.trie.nodes[node].all()].fill(true);
        }
    }
}
