//! Finds the closed places that one write reaches: at its path, by another name, or below it.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use lane_guard_disk::{Disk, Entry, FileId, LastLink, ResolveError, Resolved, ResolvedPath, resolve, unless_barred};
use lane_guard_table::{RootBelow, WriteKind, segments};

use super::error::Result;
use super::hard_links::Linked;
use super::walker::{Found, Step, example, walk_from};
use super::{Judge, Verdict};

/// A closed place that a write reaches.
pub struct Hit {
    pub path: ResolvedPath,
    pub verdict: Verdict,
    pub via: Via,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Via {
    Direct,
    /// It lies below this directory, which is written whole.
    Below(ResolvedPath),
    /// It is the same file as this one.
    HardLink(ResolvedPath),
    /// This file has other names, and the lane could not be searched for them.
    PerhapsHardLink(ResolvedPath),
}

#[derive(Clone, Copy)]
pub struct Reach<'a, 'j> {
    pub judge: &'a Judge<'j>,
    pub disk: &'a dyn Disk,
}

/// Answers whether to look for more.
type Report<'a> = dyn FnMut(Hit) -> bool + 'a;

/// The tree that a write changes, removes or puts in place.
#[derive(Clone, Copy)]
struct Tree<'a> {
    top: &'a ResolvedPath,
    /// Where its contents are now. A lane or own file counts if it exists there.
    source: &'a ResolvedPath,
    /// So does one without globs that does not.
    counts_absent: bool,
    /// So does one that begins with `**`: the survey would not find the link that leads to it.
    is_new_link: bool,
}

impl Reach<'_, '_> {
    /// Reports each closed place until `found` answers false.
    /// With a `source`, a tree write reaches below its target only what exists below that source.
    pub fn hits(
        &self,
        target: &Resolved,
        touch: WriteKind,
        source: Option<&ResolvedPath>,
        found: &mut Report,
    ) -> Result<()> {
        self.hits_at(target, touch, source, found).map(drop)
    }

    /// For a rename. An exchange is one in each direction.
    pub fn hits_of_move(&self, from: &Resolved, to: &Resolved, found: &mut Report) -> Result<()> {
        let touch = if from.entry == Entry::Directory { WriteKind::NameAndBelow } else { WriteKind::Name };
        let replaced = matches!(to.entry, Entry::Symlink(_)).then_some(&to.path);
        if !self.hits_at(from, touch, Some(&from.path), found)?
            || !self.hits_at(to, WriteKind::Name, replaced, found)?
        {
            return Ok(());
        }
        match &from.entry {
            Entry::Directory => {
                self.below(Tree { top: &to.path, source: &from.path, counts_absent: false, is_new_link: false }, found)
            }
            Entry::Symlink(text) => self.behind_link(&to.path, text, found),
            _ => Ok(true),
        }
        .map(drop)
    }

    /// For a new symlink, which puts what it points to wherever a lane or own file is expected behind it.
    pub fn hits_of_symlink(&self, at: &ResolvedPath, text: &Path, found: &mut Report) -> Result<()> {
        let name = Resolved { path: at.clone(), entry: Entry::Missing, links: Vec::new() };
        if self.hits_at(&name, WriteKind::Name, None, found)? {
            self.behind_link(at, text, found)?;
        }
        Ok(())
    }

    /// For a file that is known only by its inode.
    pub fn hit_of_inode(&self, id: FileId) -> Result<Option<Hit>> {
        self.hard_link(id, None)
    }

    /// Whether anything that is or could be closed can lie below the path, whatever the disk holds there.
    pub fn may_have_closed_below(&self, path: &ResolvedPath) -> Result<bool> {
        for (place, name) in self.judge.names_within(path)? {
            let has_roots = self.judge.rules().place(&name)?.has_roots_below();
            if has_roots || !self.judge.own_below(&name)?.is_empty() || place != *path {
                return Ok(true);
            }
        }
        Ok(!self.judge.links_within(path)?.is_empty())
    }

    /// False if `found` has had enough, here and below.
    fn hits_at(
        &self,
        target: &Resolved,
        touch: WriteKind,
        source: Option<&ResolvedPath>,
        found: &mut Report,
    ) -> Result<bool> {
        if touch == WriteKind::NewName && target.entry != Entry::Missing {
            return Ok(true);
        }
        let verdict = self.judge.verdict(&target.path)?;
        self.judge.note(&target.path, &verdict);
        let hit = match (&target.entry, touch) {
            _ if verdict.is_closed() => Some(Hit { path: target.path.clone(), verdict, via: Via::Direct }),
            _ if let Some(hit) = self.as_written(target, &verdict)? => Some(hit),
            (Entry::File { id, links: 2.. }, WriteKind::Contents | WriteKind::ContentsAndBelow) => {
                self.hard_link(*id, Some(&target.path))?
            }
            _ => None,
        };
        if !hit.is_none_or(&mut *found) {
            return Ok(false);
        }
        // A symlink on the way to a lane stands for the directory that it leads to.
        let reaches_below = matches!(touch, WriteKind::NameAndBelow | WriteKind::ContentsAndBelow | WriteKind::Inside)
            || touch == WriteKind::Name && matches!(target.entry, Entry::Symlink(_));
        let (top, counts_absent) = (&target.path, source.is_none());
        let tree = Tree { top, source: source.unwrap_or(top), counts_absent, is_new_link: false };
        if reaches_below { self.below(tree, found) } else { Ok(true) }
    }

    /// The survey knows neither the links behind a `**` nor those that a command has yet to make.
    fn as_written(&self, target: &Resolved, verdict: &Verdict) -> Result<Option<Hit>> {
        for (link, rest) in target.links.iter().filter(|_| *verdict == Verdict::Outside) {
            let Some(written) = join_plainly(link, rest) else { continue };
            let place = self.judge.rules().place(&written)?;
            let depth = place.own.map_or(place.lane.map(|lane| lane.depth), |_| Some(place.own_depth));
            let verdict = self.judge.verdict_at(&written, &place)?;
            if verdict.is_closed() && depth >= Some(segments(link.as_bytes()).count()) {
                return Ok(Some(Hit { path: written, verdict, via: Via::Direct }));
            }
        }
        Ok(None)
    }

    fn hard_link(&self, id: FileId, name: Option<&ResolvedPath>) -> Result<Option<Hit>> {
        let Some(machine) = self.judge.machine else { return Ok(None) };
        let (path, via): (_, fn(_) -> _) = match machine.hard_links.closed_name(self.judge, id, name)? {
            Linked::No => return Ok(None),
            Linked::At(path) => (path, Via::HardLink),
            Linked::PerhapsIn(path) => (path, Via::PerhapsHardLink),
        };
        let via = name.map_or(Via::Direct, |name| via(name.clone()));
        Ok(Some(Hit { verdict: self.judge.verdict(&path)?, path, via }))
    }

    fn behind_link(&self, at: &ResolvedPath, text: &Path, found: &mut Report) -> Result<bool> {
        if !self.may_have_closed_below(at)? {
            return Ok(true);
        }
        let target = self.directory_at(&at.directory().unwrap_or_else(ResolvedPath::root), text)?;
        self.below(
            Tree { top: at, source: target.as_ref().unwrap_or(at), counts_absent: true, is_new_link: true },
            found,
        )
    }

    fn below(&self, tree: Tree, found: &mut Report) -> Result<bool> {
        let mut seen = BTreeSet::new();
        let mut offer = |path: ResolvedPath| -> Result<bool> {
            let verdict = self.judge.verdict(&path)?;
            if path == *tree.top || !verdict.is_closed() || !seen.insert(path.clone()) {
                return Ok(true);
            }
            self.judge.note(&path, &verdict);
            Ok(found(Hit { path, verdict, via: Via::Below(tree.top.clone()) }))
        };
        for (place, name) in self.judge.names_within(tree.top)? {
            let Some(source) = &place.moved(tree.top, tree.source) else { continue };
            if place != *tree.top && self.may_exist(source)? && !offer(place.clone())?
                || !self.offer_roots(Tree { top: &place, source, ..tree }, &name, &mut offer)?
            {
                return Ok(false);
            }
        }
        // Whoever changes one of the links that lead to a lane moves the lane.
        for (hop, written) in self.judge.links_within(tree.top)? {
            let is_changed =
                hop == *tree.top || hop.moved(tree.top, tree.source).map_or(Ok(true), |at| self.may_exist(&at))?;
            let lane = Tree { top: &written, source: &written, is_new_link: false, ..tree };
            if is_changed && !(offer(written.clone())? && self.offer_roots(lane, &written, &mut offer)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Offers each path in the tree at which a lane or own file begins, if the tree has this `name`.
    fn offer_roots(
        &self,
        tree: Tree,
        name: &ResolvedPath,
        offer: &mut dyn FnMut(ResolvedPath) -> Result<bool>,
    ) -> Result<bool> {
        let (rules, table) = (self.judge.rules(), self.judge.table);
        let example_below = |top: &ResolvedPath, root: &RootBelow| {
            root.rest.iter().fold(top.clone(), |path, segment| path.child(&example(segment)))
        };
        let place = rules.place(name)?;
        if place.has_roots_below() {
            let counts_all = !self.disk.is_complete();
            for root in table.roots_below(&place).take_while(|_| tree.counts_absent || counts_all) {
                let root = root?;
                let counts = counts_all || root.is_literal || root.has_any_depth && tree.is_new_link;
                if counts && !offer(example_below(tree.top, &root))? {
                    return Ok(false);
                }
            }
            let mut visit = |step: Step| {
                let is_barred = step.found == Found::Barred;
                // A link that comes with a tree may point elsewhere once it is there.
                if is_barred || !step.last_links.is_empty() && tree.source != tree.top {
                    for root in table.roots_from(step.node)? {
                        let root = root?;
                        let counts = is_barred || root.is_literal || root.has_any_depth;
                        if counts && !offer(example_below(step.written, &root))? {
                            return Ok(false);
                        }
                    }
                }
                // A link holds a lane's place even while it points at nothing.
                if table.root_at(step.node)?.is_some() { offer(step.written.clone()) } else { Ok(true) }
            };
            let source = self.directory_at(&ResolvedPath::root(), tree.source)?.filter(|_| !counts_all);
            for (node, source) in place.nodes().zip(source.iter().cycle()) {
                if !walk_from(self.disk, &rules, Step::at(node, tree.top, source), &mut visit)? {
                    return Ok(false);
                }
            }
        }
        for own in self.judge.own_below(name)? {
            let (Some(path), Some(source)) = (rules.moved(own, name, tree.top)?, rules.moved(own, name, tree.source)?)
            else {
                continue;
            };
            if self.may_exist(&source)? && !offer(path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Where a path leads, unless that is surely not a directory.
    fn directory_at(&self, base: &ResolvedPath, path: &Path) -> Result<Option<ResolvedPath>> {
        let entry = |step: &Path| Ok(unless_barred(self.disk.entry(step))?.unwrap_or(Entry::Directory));
        match resolve(base, path, LastLink::Follow, entry) {
            Ok(found) => Ok((found.entry == Entry::Directory).then_some(found.path)),
            Err(ResolveError::Disk(error)) => Err(error.into()),
            Err(_) => Ok(None),
        }
    }

    fn may_exist(&self, path: &Path) -> Result<bool> {
        Ok(unless_barred(self.disk.entry(path))? != Some(Entry::Missing))
    }
}

/// `base` and then `relative`, unless that holds a `..`.
fn join_plainly(base: &ResolvedPath, relative: &Path) -> Option<ResolvedPath> {
    relative.components().try_fold(base.clone(), |path, component| match component {
        Component::Normal(name) => Some(path.child(name)),
        Component::CurDir => Some(path),
        _ => None,
    })
}
