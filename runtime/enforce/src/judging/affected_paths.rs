//! Finds the closed places that one write reaches: at its path, behind it, or below it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use lane_guard_disk::{Disk, Entry, Resolved, ResolvedPath};
use lane_guard_table::{Place, Segment, Token, WriteKind, segments};

use super::error::Result;
use super::hard_links::{self, Linked};
use super::on_disk::may_exist;
use super::{Judge, Verdict, matches_on_disk};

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
    /// This file has other names, and the lane is too large to look for them.
    PerhapsHardLink(ResolvedPath),
}

#[derive(Clone, Copy)]
pub struct Reach<'a, 'j> {
    pub judge: &'a Judge<'j>,
    pub disk: &'a dyn Disk,
}

impl Reach<'_, '_> {
    /// Reports each closed place until `found` answers false.
    /// With a `source`, a tree write reaches below its target only what exists below that source.
    pub fn hits(
        &self,
        target: &Resolved,
        touch: WriteKind,
        source: Option<&ResolvedPath>,
        found: &mut dyn FnMut(Hit) -> bool,
    ) -> Result<()> {
        if touch == WriteKind::NewName && target.entry != Entry::Missing {
            return Ok(());
        }
        let place = self.judge.table.place(target.path.as_bytes())?;
        let verdict = self.judge.verdict_at(&target.path, &place)?;
        self.judge.note(&target.path, &verdict);
        let hit = match verdict.is_closed() {
            true => Some(Hit { path: target.path.clone(), verdict, via: Via::Direct }),
            false => self.through_links(target, touch, &verdict)?,
        };
        if !hit.is_none_or(&mut *found) {
            return Ok(());
        }
        // A symlink on the way to a lane stands for the directory that it leads to.
        let reaches_below = matches!(touch, WriteKind::NameAndBelow | WriteKind::ContentsAndBelow | WriteKind::Inside)
            || touch == WriteKind::Name && matches!(target.entry, Entry::Symlink(_));
        if reaches_below { self.below(target, &place, source, found) } else { Ok(()) }
    }

    fn through_links(&self, target: &Resolved, touch: WriteKind, verdict: &Verdict) -> Result<Option<Hit>> {
        // A lane named through a symlink stays guarded if the link has changed since the table was compiled.
        for (link, rest) in target.links.iter().filter(|_| *verdict == Verdict::Outside) {
            let Some(spelled) = join_plainly(link, rest) else { continue };
            let verdict = self.judge.verdict(&spelled)?;
            if matches!(&verdict, Verdict::Closed(_, hit, _) if hit.depth >= segments(link.as_bytes()).count()) {
                return Ok(Some(Hit { path: spelled, verdict, via: Via::Direct }));
            }
        }
        let (Entry::File { id, links: 2.. }, WriteKind::Contents | WriteKind::ContentsAndBelow) =
            (&target.entry, touch)
        else {
            return Ok(None);
        };
        let (path, via) = match hard_links::closed_name(self.judge, self.disk, *id)? {
            Linked::No => return Ok(None),
            Linked::At(path) => (path, Via::HardLink(target.path.clone())),
            Linked::PerhapsIn(path) => (path, Via::PerhapsHardLink(target.path.clone())),
        };
        Ok(Some(Hit { verdict: self.judge.verdict(&path)?, path, via }))
    }

    fn below(
        &self,
        target: &Resolved,
        place: &Place,
        source: Option<&ResolvedPath>,
        found: &mut dyn FnMut(Hit) -> bool,
    ) -> Result<()> {
        let base = source.unwrap_or(&target.path);
        let mut report = |relative: &Path| -> Result<bool> {
            let Some(path) = join_plainly(&target.path, relative) else { return Ok(true) };
            let verdict = self.judge.verdict(&path)?;
            if !verdict.is_closed() {
                return Ok(true);
            }
            self.judge.note(&path, &verdict);
            Ok(found(Hit { path, verdict, via: Via::Below(target.path.clone()) }))
        };
        for root in self.judge.table.roots_below(place) {
            let root = root?;
            // A lane that is named outright counts before it exists. One found by a glob counts once it does.
            let relatives = if root.is_literal && source.is_none() || !self.disk.is_complete() {
                vec![example(&root.rest)]
            } else {
                let matches = matches_on_disk(self.disk, base, &root.rest)?.into_iter();
                matches.filter_map(|path| path.strip_prefix(&**base).ok().map(Path::to_owned)).collect()
            };
            for relative in relatives {
                if !report(&relative)? {
                    return Ok(());
                }
            }
        }
        for relative in self.judge.own.below(&target.path) {
            if may_exist(self.disk, &base.join(relative))? && !report(relative)? {
                break;
            }
        }
        Ok(())
    }
}

/// `base` and then `relative`, unless that holds a `..`.
pub fn join_plainly(base: &ResolvedPath, relative: &Path) -> Option<ResolvedPath> {
    relative.components().try_fold(base.clone(), |path, component| match component {
        Component::Normal(name) => Some(path.child(name)),
        Component::CurDir => Some(path),
        _ => None,
    })
}

/// A relative path that the segments match.
pub fn example(segments: &[Segment]) -> PathBuf {
    let byte = |token: &Token| match token {
        Token::Byte(byte) => *byte,
        Token::Star => b'*',
        Token::Class(ranges) => {
            let mut members = ranges.iter().flat_map(|&(low, high)| low..=high);
            members.clone().find(u8::is_ascii_alphanumeric).or_else(|| members.next_back()).unwrap_or(b'?')
        }
    };
    let name = |segment: &Segment| match segment {
        Segment::Literal(name) => name.clone(),
        Segment::Glob(tokens) => tokens.iter().map(byte).collect(),
        Segment::AnyDepth => Vec::new(),
    };
    segments.iter().map(|segment| OsStr::from_bytes(&name(segment)).to_owned()).collect()
}
