//! The one walker of patterns over the disk. The compiler, the hook and both fences learn from it what a pattern
//! matches, which symlinks it leads through, and where a match could be hiding. It does not follow `**`: see
//! [`super::any_depth`].

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lane_guard_disk::{Disk, DiskError, Entry, LastLink, ResolveError, ResolvedPath, resolve};
use lane_guard_table::{Segment, Token, glob_matches};
use serde::{Deserialize, Serialize};

use super::error::Result;

/// With more names than this to look for, one listing is quicker than a look at each.
const MAX_LOOKED_UP: usize = 16;

/// Patterns as a trie of their segments. Node 0 is where they all begin.
pub trait Patterns {
    /// The literal and glob edges that leave a node, unless there are more than `limit`.
    fn edges(&self, node: u32, limit: usize) -> Result<Option<Vec<(Segment, u32)>>>;

    /// The nodes that a name in this directory leads to.
    fn children(&self, node: u32, directory: &Path, name: &[u8]) -> Result<Vec<u32>>;

    /// Whether any pattern goes on past the node.
    fn goes_on(&self, node: u32) -> Result<bool>;
}

/// One pattern. A node is a count of its segments.
impl Patterns for &[Segment] {
    fn edges(&self, node: u32, _: usize) -> Result<Option<Vec<(Segment, u32)>>> {
        let next = self.get(node as usize).filter(|segment| **segment != Segment::AnyDepth);
        Ok(Some(Vec::from_iter(next.map(|segment| (segment.clone(), node + 1)))))
    }

    fn children(&self, node: u32, _: &Path, name: &[u8]) -> Result<Vec<u32>> {
        let is_match = match self.get(node as usize) {
            Some(Segment::Literal(own)) => own == name,
            Some(Segment::Glob(tokens)) => glob_matches(tokens, name),
            Some(Segment::AnyDepth) | None => false,
        };
        Ok(Vec::from_iter(is_match.then_some(node + 1)))
    }

    fn goes_on(&self, node: u32) -> Result<bool> {
        Ok((node as usize) < self.len())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Found {
    Directory,
    /// Or a device, socket or pipe.
    File,
    /// Only behind a symlink.
    Nothing,
    /// This user may not look, so anything may be there.
    Barred,
}

/// A name in a directory that an edge matches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Child {
    pub name: OsString,
    pub node: u32,
    /// `None` for a symlink.
    pub found: Option<Found>,
    pub goes_on: bool,
}

/// A place that the walk has come to.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub node: u32,
    /// The path as the patterns have it.
    pub written: &'a ResolvedPath,
    /// Where that leads. If the way is barred, the directory that bars it.
    pub real: &'a ResolvedPath,
    pub found: Found,
    /// Every symlink between the two.
    pub links: &'a [ResolvedPath],
    /// Those of them that the last name leads through, itself first.
    pub last_links: &'a [ResolvedPath],
}

/// Answers whether to go on.
pub type Visit<'a> = dyn FnMut(Step) -> Result<bool> + 'a;

/// The names in a directory that the node's edges match.
pub fn look(disk: &dyn Disk, patterns: &dyn Patterns, node: u32, directory: &ResolvedPath) -> Result<Vec<Child>> {
    let mut children = Vec::new();
    let mut add = |name: &OsStr, node, found| -> Result<()> {
        children.push(Child { name: name.to_owned(), node, found, goes_on: patterns.goes_on(node)? });
        Ok(())
    };
    let few = patterns.edges(node, MAX_LOOKED_UP)?;
    let edges = match few.filter(|edges| edges.iter().all(|(segment, _)| matches!(segment, Segment::Literal(_)))) {
        Some(literals) => literals,
        None => match disk.list(directory, usize::MAX) {
            Ok(listing) => {
                for listed in listing.unwrap_or_default() {
                    let found = if listed.is_directory { Found::Directory } else { Found::File };
                    for child in patterns.children(node, directory, listed.name.as_bytes())? {
                        add(&listed.name, child, (!listed.is_symlink).then_some(found))?;
                    }
                }
                Vec::new()
            }
            // Its names may still be open to a look.
            Err(error) if error.is_barred() => patterns.edges(node, usize::MAX)?.unwrap_or_default(),
            Err(error) => return Err(error.into()),
        },
    };
    for (segment, child) in edges {
        let name = example(&segment);
        let Segment::Literal(_) = segment else {
            add(&name, child, Some(Found::Barred))?;
            continue;
        };
        match disk.entry(&directory.join(&name)) {
            Ok(Entry::Missing) => {}
            Ok(Entry::Symlink(_)) => add(&name, child, None)?,
            Ok(entry) => add(&name, child, Some(Found::of(&entry)))?,
            Err(error) if error.is_barred() => add(&name, child, Some(Found::Barred))?,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(children)
}

/// Visits `/`, and then all that the patterns match or lead through.
pub fn walk(disk: &dyn Disk, patterns: &dyn Patterns, visit: &mut Visit) -> Result<()> {
    let top = ResolvedPath::root();
    walk_from(disk, patterns, Step::at(0, &top, &top), visit).map(drop)
}

/// False if the visitor broke off.
pub fn walk_from(disk: &dyn Disk, patterns: &dyn Patterns, start: Step, visit: &mut Visit) -> Result<bool> {
    let look = &mut |node, directory: &ResolvedPath| look(disk, patterns, node, directory);
    Walk { look, entry: &mut |path| disk.entry(path), visit }.enter(start, true)
}

/// A walk that gets its view of the disk from the caller.
pub struct Walk<'a, 'v> {
    pub look: &'a mut dyn FnMut(u32, &ResolvedPath) -> Result<Vec<Child>>,
    /// For following a symlink.
    pub entry: &'a mut dyn FnMut(&Path) -> std::result::Result<Entry, DiskError>,
    pub visit: &'a mut Visit<'v>,
}

impl Walk<'_, '_> {
    pub fn enter(&mut self, step: Step, goes_on: bool) -> Result<bool> {
        if !(self.visit)(step)? {
            return Ok(false);
        }
        if !goes_on || step.found != Found::Directory {
            return Ok(true);
        }
        for child in (self.look)(step.node, step.real)? {
            let (written, real) = (&step.written.child(&child.name), &step.real.child(&child.name));
            let next = Step { node: child.node, written, real, last_links: &[], ..step };
            let went_on = match child.found {
                Some(Found::Barred) => (self.visit)(Step { real: step.real, found: Found::Barred, ..next })?,
                Some(found) => self.enter(Step { found, ..next }, child.goes_on)?,
                None => self.follow(step.real, &child, next)?,
            };
            if !went_on {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn follow(&mut self, directory: &ResolvedPath, link: &Child, step: Step) -> Result<bool> {
        let mut barred = None;
        let entry = |path: &Path| match (self.entry)(path) {
            Err(error) if error.is_barred() => {
                barred = path.parent().map(|parent| ResolvedPath::from_kernel(parent.to_owned()));
                Ok(Entry::Missing)
            }
            entry => entry,
        };
        let target = match resolve(directory, link.name.as_ref(), LastLink::Follow, entry) {
            Ok(target) => target,
            Err(ResolveError::Disk(error)) => return Err(error.into()),
            // It leads to no fixed place.
            Err(_) => return Ok(true),
        };
        let links = [step.links, &Vec::from_iter(target.links.into_iter().map(|(link, _)| link))].concat();
        let (found, last_links) = (Found::of(&target.entry), &links[step.links.len()..]);
        let step = Step { real: &target.path, found, links: &links, last_links, ..step };
        Ok(self.enter(step, link.goes_on)?
            && barred.map_or(Ok(true), |real| {
                (self.visit)(Step { real: &real, found: Found::Barred, last_links: &[], ..step })
            })?)
    }
}

impl<'a> Step<'a> {
    /// A directory to start from.
    pub fn at(node: u32, written: &'a ResolvedPath, real: &'a ResolvedPath) -> Self {
        Step { node, written, real, found: Found::Directory, links: &[], last_links: &[] }
    }

    pub fn exists(&self) -> bool {
        matches!(self.found, Found::Directory | Found::File)
    }
}

impl Found {
    fn of(entry: &Entry) -> Found {
        match entry {
            Entry::Missing => Found::Nothing,
            Entry::Directory => Found::Directory,
            _ => Found::File,
        }
    }
}

/// A name that the segment matches.
pub fn example(segment: &Segment) -> OsString {
    let byte = |token: &Token| match token {
        Token::Byte(byte) => *byte,
        Token::Star => b'*',
        Token::Class(ranges) => {
            let mut members = ranges.iter().flat_map(|&(low, high)| low..=high);
            members
                .clone()
                .find(u8::is_ascii_alphanumeric)
                .or_else(|| members.rfind(|byte| !b"/.".contains(byte)))
                .unwrap_or(b'?')
        }
    };
    let name = match segment {
        Segment::Literal(name) => name.clone(),
        Segment::Glob(tokens) => tokens.iter().map(byte).collect(),
        Segment::AnyDepth => b"**".to_vec(),
    };
    OsStr::from_bytes(&name).to_owned()
}
