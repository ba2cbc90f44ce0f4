//! Finds the closed places that one write reaches: at its path, by another name, or below it.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use lane_guard_disk::{Disk, Entry, FileId, LastLink, ResolveError, Resolved, ResolvedPath, resolve, unless_barred};
use lane_guard_table::{LaneKind, Place, WriteKind};

use super::allowances::PathWrite;
use super::any_depth::{Match, Search, example_below};
use super::error::Result;
use super::hard_links::Linked;
use super::walker::{Found, Step, walk_from};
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
pub struct AffectedPaths<'a, 'j> {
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
    /// What is done to each path in it.
    write: PathWrite,
}

/// Answers whether to go on.
type Offer<'a> = dyn FnMut(ResolvedPath) -> Result<bool> + 'a;

impl AffectedPaths<'_, '_> {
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

    /// For a write that only adds to the end of a file, or makes it if it is missing.
    pub fn hits_of_append(&self, target: &Resolved, found: &mut Report) -> Result<()> {
        self.hits_of_write(target, PathWrite::Append, true, found).map(drop)
    }

    /// For a call that fails if the name is taken, so that it does not matter whether it is.
    pub fn hits_of_new_name(&self, target: &Resolved, found: &mut Report) -> Result<()> {
        self.hits_of_write(target, PathWrite::Create, false, found).map(drop)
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
                let (top, source) = (&to.path, &from.path);
                self.below(
                    Tree { top, source, counts_absent: false, is_new_link: false, write: PathWrite::Write },
                    found,
                )
            }
            Entry::Symlink(text) => self.behind_link(&to.path, text, found),
            _ => Ok(true),
        }
        .map(drop)
    }

    /// For a new symlink, which puts what it points to wherever a lane or own file is expected behind it.
    pub fn hits_of_symlink(&self, name: &Resolved, text: &Path, found: &mut Report) -> Result<()> {
        if self.hits_of_write(name, PathWrite::Create, false, found)? {
            self.behind_link(&name.path, text, found)?;
        }
        Ok(())
    }

    /// For a file that is known only by its inode.
    pub fn hit_of_inode(&self, id: FileId) -> Result<Option<Hit>> {
        self.hard_link(id, None, PathWrite::Alter)
    }

    /// Whether it matters what a directory holds that is moved here, even where [`Self::may_have_closed_below`] is false.
    pub fn depends_on_names_below(&self, path: &ResolvedPath) -> Result<bool> {
        let table = self.judge.table;
        if !table.has_any_depth_lanes() && !table.allows().create {
            return Ok(false);
        }
        for (_, name) in self.judge.names_within(path)? {
            let place = self.judge.rules().place(&name)?;
            if place.any_depth_nodes().chain(place.holds().map(|hold| hold.hit.lane)).next().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// As [`AffectedPaths::may_have_closed_below`], but rules with `**` count too, unless the directory is new and so spared.
    /// Lanes that are open now do not.
    pub fn may_close_any_name_below(&self, path: &ResolvedPath, is_new: bool) -> Result<bool> {
        let has_any_depth =
            || Result::Ok(self.depends_on_names_below(path)? || self.judge.rules().place(path)?.is_within_any_depth());
        let table = self.judge.table;
        let has_closed_roots = |place: &Place| {
            if table.has_any_depth_lanes() {
                return Ok(place.has_roots_below());
            }
            for root in table.roots_below(place) {
                let lane = root?.lane.map(|lane| table.lane(lane)).transpose()?;
                if lane.is_none_or(|lane| self.judge.access().opens(&lane).is_err()) {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        Ok(self.has_rules_below(path, &has_closed_roots)? || !is_new && has_any_depth()?)
    }

    /// Whether anything that is or could be closed can lie below the path, whatever the disk holds there.
    pub fn may_have_closed_below(&self, path: &ResolvedPath) -> Result<bool> {
        self.has_rules_below(path, &|place| Ok(place.has_roots_below()))
    }

    fn has_rules_below(&self, path: &ResolvedPath, has_roots: &dyn Fn(&Place) -> Result<bool>) -> Result<bool> {
        for (place, name) in self.judge.names_within(path)? {
            let has_roots = has_roots(&self.judge.rules().place(&name)?)?;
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
        let changes_contents = matches!(touch, WriteKind::Contents | WriteKind::ContentsAndBelow);
        let write = match touch {
            WriteKind::Inside => PathWrite::Fill,
            WriteKind::ContentsAndBelow if source.is_some() => PathWrite::Enter,
            WriteKind::Contents | WriteKind::NewName => PathWrite::Write,
            WriteKind::NameAndBelow if source.is_some_and(|source| *source != target.path) => PathWrite::Write,
            _ => PathWrite::Alter,
        };
        if !self.hits_of_write(target, write, changes_contents, found)? {
            return Ok(false);
        }
        // A symlink on the way to a lane stands for the directory that it leads to.
        let reaches_below = matches!(touch, WriteKind::NameAndBelow | WriteKind::ContentsAndBelow | WriteKind::Inside)
            || touch == WriteKind::Name && matches!(target.entry, Entry::Symlink(_));
        let (top, counts_absent) = (&target.path, source.is_none());
        let tree = Tree { top, source: source.unwrap_or(top), counts_absent, is_new_link: false, write };
        if reaches_below { self.below(tree, found) } else { Ok(true) }
    }

    /// At the path alone, by each of its names.
    fn hits_of_write(
        &self,
        target: &Resolved,
        write: PathWrite,
        changes_contents: bool,
        found: &mut Report,
    ) -> Result<bool> {
        let verdicts = self.verdicts_for_write(&target.path, Some(&target.entry), write)?;
        let is_outside = verdicts.is_empty();
        let mut hits = self.note(&target.path, verdicts, &Via::Direct);
        if hits.is_empty() {
            hits = self.as_written(target, is_outside, write)?;
        }
        if let (true, Entry::File { id, links: 2.. }) = (changes_contents && hits.is_empty(), &target.entry) {
            hits.extend(self.hard_link(*id, Some(&target.path), write)?);
        }
        Ok(hits.into_iter().all(found))
    }

    /// Records the verdicts on a path for `explain`, and gives a hit for each that closes it.
    fn note(&self, path: &ResolvedPath, verdicts: Vec<Verdict>, via: &Via) -> Vec<Hit> {
        if *via == Via::Direct && verdicts.is_empty() {
            self.judge.note(path, &Verdict::Outside);
        }
        let worth_noting = verdicts.iter().filter(|verdict| *via == Via::Direct || verdict.is_closed());
        worth_noting.for_each(|verdict| self.judge.note(path, verdict));
        let closed = verdicts.into_iter().filter(Verdict::is_closed);
        closed.map(|verdict| Hit { path: path.clone(), verdict, via: via.clone() }).collect()
    }

    /// The survey knows neither the links behind a `**` nor those that a command has yet to make.
    /// Where the real path has an owner, only a lane that adds to any owner counts.
    fn as_written(&self, target: &Resolved, is_outside: bool, write: PathWrite) -> Result<Vec<Hit>> {
        let has_news = is_outside || self.judge.table.has_any_depth_lanes();
        for (link, rest) in target.links.iter().filter(|_| has_news) {
            let Some(written) = join_plainly(link, rest) else { continue };
            let place = self.judge.rules().place(&written)?;
            let mut verdicts = self.judge.verdicts_at(&written, &place, &target.path)?;
            verdicts.retain(|verdict| {
                let adds = matches!(verdict, Verdict::Closed(_, hit, _) if hit.kind == LaneKind::AnyDepth);
                (is_outside || adds) && verdict.closes_behind(link, &place)
            });
            let mut verdicts = self.apply_allowances(verdicts, &target.path, Some(&target.entry), write)?;
            verdicts.retain(Verdict::is_closed);
            if !verdicts.is_empty() {
                return Ok(self.note(&written, verdicts, &Via::Direct));
            }
        }
        Ok(Vec::new())
    }

    fn hard_link(&self, id: FileId, name: Option<&ResolvedPath>, write: PathWrite) -> Result<Option<Hit>> {
        let Some(machine) = self.judge.machine else { return Ok(None) };
        let closing =
            |path: &ResolvedPath| Ok(self.verdicts_for_write(path, None, write)?.into_iter().find(Verdict::is_closed));
        let (path, verdict, via): (_, _, fn(_) -> _) =
            match machine.hard_links.closed_name(self.judge, id, name, &closing)? {
                Linked::No => return Ok(None),
                Linked::At(path, verdict) => (path, verdict, Via::HardLink),
                Linked::PerhapsIn(path, verdict) => (path, verdict, Via::PerhapsHardLink),
            };
        Ok(Some(Hit { path, verdict: *verdict, via: name.map_or(Via::Direct, |name| via(name.clone())) }))
    }

    fn behind_link(&self, at: &ResolvedPath, text: &Path, found: &mut Report) -> Result<bool> {
        if !self.may_have_closed_below(at)? {
            return Ok(true);
        }
        let target = self.directory_at(&at.directory().unwrap_or_else(ResolvedPath::root), text)?;
        let source = target.as_ref().unwrap_or(at);
        self.below(Tree { top: at, source, counts_absent: true, is_new_link: true, write: PathWrite::Unknown }, found)
    }

    fn below(&self, tree: Tree, found: &mut Report) -> Result<bool> {
        let mut seen = BTreeSet::new();
        let via = Via::Below(tree.top.clone());
        let mut offer = |path: ResolvedPath| -> Result<bool> {
            let mut pending = vec![path];
            while let Some(path) = pending.pop() {
                if !seen.insert(path.clone()) {
                    continue;
                }
                let verdicts = self.verdicts_for_write(&path, None, tree.write)?;
                // A lane that allows this much of a directory has not said so of what is in it.
                if verdicts.iter().any(|verdict| matches!(verdict, Verdict::Allowed(..)))
                    && tree.write != PathWrite::Fill
                {
                    let source = path.moved(tree.top, tree.source).unwrap_or_else(|| path.clone());
                    if self.disk.entry(&source)? == Entry::Directory {
                        let names = self.disk.list(&source, usize::MAX)?.into_iter().flatten();
                        pending.extend(names.map(|listed| path.child(&listed.name)));
                    }
                }
                if path != *tree.top && !self.note(&path, verdicts, &via).into_iter().all(&mut *found) {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        if self.judge.table.allows().anything() && !offer(tree.top.clone())? {
            return Ok(false);
        }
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
    fn offer_roots(&self, tree: Tree, name: &ResolvedPath, offer: &mut Offer) -> Result<bool> {
        let (rules, table) = (self.judge.rules(), self.judge.table);
        let place = rules.place(name)?;
        let mut search = Search::new(self.judge, self.disk, tree.source != tree.top);
        // `written` is at or below the top, and `real` is where its contents are.
        let mut offer_matches = |written: &ResolvedPath, real: &ResolvedPath, offer: &mut Offer| {
            let Some(as_named) = written.moved(tree.top, name) else { return Ok(true) };
            let visit = &mut |found: Match| found.written.moved(name, tree.top).map_or(Ok(true), &mut *offer);
            search.below(&as_named, real, visit)
        };
        let is_searched = place.any_depth_nodes().next().is_some()
            && !tree.is_new_link
            && unless_barred(self.disk.entry(tree.source))?.is_none_or(|entry| entry == Entry::Directory);
        if is_searched && !offer_matches(tree.top, tree.source, offer)? {
            return Ok(false);
        }
        if place.has_roots_below() {
            let counts_all = !self.disk.is_complete();
            for root in table.roots_below(&place).take_while(|_| tree.counts_absent || counts_all) {
                let root = root?;
                let counts = counts_all || root.is_literal || root.has_any_depth && tree.is_new_link;
                if counts && !offer(example_below(tree.top, &root.rest))? {
                    return Ok(false);
                }
            }
            // Where the disk is not known, a tree holds a match if it holds the start of the `**`.
            for node in place.nodes().filter(|_| counts_all && table.has_any_depth_lanes()) {
                for past in table.lanes_past(node)? {
                    if !offer(example_below(tree.top, &past?.1))? {
                        return Ok(false);
                    }
                }
            }
            let mut visit = |step: Step| {
                let is_barred = step.found == Found::Barred;
                // A link that comes with a tree may point elsewhere once it is there.
                if is_barred || !step.last_links.is_empty() && tree.source != tree.top {
                    for root in table.roots_from(step.node)? {
                        let root = root?;
                        let counts = is_barred || root.is_literal || root.has_any_depth;
                        if counts && !offer(example_below(step.written, &root.rest))? {
                            return Ok(false);
                        }
                    }
                }
                let starts_search = step.found == Found::Directory && table.any_depth_edge(step.node)?.is_some();
                let is_done = is_searched && step.written == tree.top;
                if starts_search && !is_done && !offer_matches(step.written, step.real, offer)? {
                    return Ok(false);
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
