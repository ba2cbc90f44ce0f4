//! Matches names as their directory does: exactly, or whatever their letter case.
//!
//! The disk is asked only when the answer matters, because a name differs from the policy's in case alone, or when
//! asking is quicker than finding that out.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use lane_guard_disk::{ResolvedPath, fold_name, fold_text, ignores_case, sorted};
use lane_guard_table::{Place, Segment, Table, Token, segments, wildcard_matches};

use super::error::Result;
use super::walker::Patterns;

/// With more lanes than this below a node, asking the disk is quicker than reading its edges.
const MAX_COMPARED: usize = 24;
const MAX_REMEMBERED: usize = 1024;

/// What has been learnt about one table and this machine's directories.
#[derive(Default)]
pub struct Spelling {
    edges: RefCell<BTreeMap<u32, Rc<FoldedEdges>>>,
    ignores_case: RefCell<BTreeMap<Vec<u8>, bool>>,
}

#[derive(Default)]
struct FoldedEdges {
    /// Sorted.
    literals: Vec<(Vec<u8>, u32)>,
    /// Each as written and folded.
    globs: Vec<([Vec<Token>; 2], u32)>,
}

impl Spelling {
    /// For when a directory may have been replaced or covered.
    pub fn forget_directories(&self) {
        self.ignores_case.borrow_mut().clear();
    }

    pub fn ignores_case(&self, directory: &[u8]) -> Result<bool> {
        let mut known = self.ignores_case.borrow_mut();
        if let Some(answer) = known.get(directory) {
            return Ok(*answer);
        }
        if known.len() == MAX_REMEMBERED {
            known.clear();
        }
        let answer = ignores_case(OsStr::from_bytes(directory).as_ref())?;
        Ok(*known.entry(directory.to_vec()).or_insert(answer))
    }

    /// Adds to the nodes that a name leads to as it is spelled.
    fn add_children(
        &self,
        table: &Table,
        node: u32,
        directory: &[u8],
        name: &[u8],
        found: &mut Vec<u32>,
    ) -> Result<()> {
        let known = self.edges.borrow().get(&node).cloned();
        let edges = match known {
            Some(edges) => edges,
            None if table.roots_past(node)? > MAX_COMPARED && !self.ignores_case(directory)? => return Ok(()),
            None => Rc::clone(self.edges.borrow_mut().entry(node).or_insert(FoldedEdges::of(table, node)?.into())),
        };
        let (folded, exact) = (fold_name(name), found.len());
        let globs =
            edges.globs.iter().filter(|([written, other], _)| matches(written, name) || matches(other, &folded));
        let mut others = Vec::new();
        // The table cannot list the edges of exclusions, but most are written in lower case.
        if *folded != *name {
            table.children(node, &folded, &mut others)?;
        }
        let from = edges.literals.partition_point(|(other, _)| **other < *folded);
        let literals = edges.literals[from..].iter().take_while(|(other, _)| **other == *folded);
        for child in literals.map(|(_, child)| child).chain(globs.map(|(_, child)| child)).chain(&others) {
            if !found.contains(child) {
                found.push(*child);
            }
        }
        if found.len() > exact && !self.ignores_case(directory)? {
            found.truncate(exact);
        }
        Ok(())
    }
}

impl FoldedEdges {
    fn of(table: &Table, node: u32) -> Result<Self> {
        let mut edges = FoldedEdges::default();
        for (segment, child) in table.edges(node, usize::MAX)?.unwrap_or_default() {
            match segment {
                Segment::Literal(name) => edges.literals.push((fold_name(&name).into(), child)),
                Segment::Glob(tokens) => edges.globs.push(([tokens.clone(), fold_tokens(&tokens)], child)),
                Segment::AnyDepth => {}
            }
        }
        Ok(FoldedEdges { literals: sorted(edges.literals), ..edges })
    }
}

fn fold_tokens(tokens: &[Token]) -> Vec<Token> {
    let byte = |token: &Token| if let Token::Byte(byte) = token { Some(*byte) } else { None };
    let fold = |run: &[Token]| match run.iter().map(byte).collect::<Option<Vec<u8>>>() {
        Some(text) => fold_text(&text).iter().copied().map(Token::Byte).collect(),
        None => run.to_vec(),
    };
    tokens.chunk_by(|left, right| byte(left).and(byte(right)).is_some()).flat_map(fold).collect()
}

fn matches(tokens: &[Token], name: &[u8]) -> bool {
    let accepts =
        |token: &Token, byte: &u8| token.accepts(byte.to_ascii_lowercase()) || token.accepts(byte.to_ascii_uppercase());
    wildcard_matches(tokens, name, |token| *token == Token::Star, accepts)
}

/// The same for all paths that may be one.
pub fn fold_path(path: &ResolvedPath) -> Vec<u8> {
    let mut folded = Vec::with_capacity(path.as_bytes().len() + 1);
    folded.push(b'/');
    for name in segments(path.as_bytes()) {
        folded.extend_from_slice(&fold_name(name));
        folded.push(b'/');
    }
    folded
}

/// A table's lanes and own files, matched by this machine's spelling if it is given, and else exactly.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub table: &'a Table,
    pub spelling: Option<&'a Spelling>,
}

impl Rules<'_> {
    pub fn place(&self, path: &ResolvedPath) -> Result<Place> {
        self.table.place_by(path.as_bytes(), |node, directory, name, found| self.step(node, directory, name, found))
    }

    /// The place of a name in a directory whose own place is known.
    pub fn place_below(&self, place: &Place, directory: &ResolvedPath, name: &[u8]) -> Result<Place> {
        let directory = directory.as_bytes();
        let children = &mut |node, found: &mut Vec<u32>| self.step(node, directory, name, found);
        self.table.place_below(place, segments(directory).count() + 1, children)
    }

    fn step(&self, node: u32, directory: &[u8], name: &[u8], found: &mut Vec<u32>) -> Result<()> {
        self.table.children(node, name, found)?;
        self.spelling.map_or(Ok(()), |spelling| spelling.add_children(self.table, node, directory, name, found))
    }

    /// If `path` is `from` or below it, the same place below `to`.
    pub fn moved(&self, path: &ResolvedPath, from: &ResolvedPath, to: &ResolvedPath) -> Result<Option<ResolvedPath>> {
        Ok(self
            .rest(path, from)?
            .map(|rest| segments(rest).fold(to.clone(), |path, name| path.child(OsStr::from_bytes(name)))))
    }

    pub fn is_within(&self, path: &ResolvedPath, directory: &ResolvedPath) -> Result<bool> {
        Ok(self.rest(path, directory)?.is_some())
    }

    /// What is left of a path that is the directory or below it.
    fn rest<'p>(&self, path: &'p ResolvedPath, directory: &ResolvedPath) -> Result<Option<&'p [u8]>> {
        let (path, directory) = (path.as_bytes(), directory.as_bytes());
        let is_plain = |byte: &u8| byte.is_ascii() && *byte != b'.';
        let parting = path.iter().zip(directory).find(|(ours, theirs)| ours != theirs);
        if parting
            .is_some_and(|(ours, theirs)| is_plain(ours) && is_plain(theirs) && !ours.eq_ignore_ascii_case(theirs))
        {
            return Ok(None);
        }
        let (mut names, mut end) = (segments(path), 0);
        let mut respelled = Vec::new();
        for theirs in segments(directory) {
            match names.next() {
                Some(ours) if ours == theirs => end += 1 + ours.len(),
                Some(ours) if fold_name(ours) == fold_name(theirs) => {
                    respelled.push(&path[..end.max(1)]);
                    end += 1 + ours.len();
                }
                _ => return Ok(None),
            }
        }
        for directory in respelled {
            if !self.spelling.map_or(Ok(false), |spelling| spelling.ignores_case(directory))? {
                return Ok(None);
            }
        }
        Ok(Some(&path[end..]))
    }
}

impl Patterns for Rules<'_> {
    fn edges(&self, node: u32, limit: usize) -> Result<Option<Vec<(Segment, u32)>>> {
        Ok(self.table.edges(node, limit)?)
    }

    fn children(&self, node: u32, directory: &Path, name: &[u8]) -> Result<Vec<u32>> {
        let (mut all, mut kept) = (Vec::new(), Vec::new());
        self.step(node, directory.as_os_str().as_bytes(), name, &mut all)?;
        for child in all {
            // The others lead only to exclusions.
            if self.table.root_at(child)?.is_some() || self.goes_on(child)? {
                kept.push(child);
            }
        }
        Ok(kept)
    }

    fn goes_on(&self, node: u32) -> Result<bool> {
        Ok(self.table.roots_past(node)? > 0)
    }
}
