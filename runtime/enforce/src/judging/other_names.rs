//! The names that symlinks and second mounts give to a path. Another name can close a path, and never open it.

use lane_guard_disk::ResolvedPath;
use lane_guard_table::{Hold, LaneHit, LaneKind, Place, Segment, segments};

use super::Own;
use super::error::Result;
use super::judge::Exclusions;
use super::links::{Link, Links};
use super::{Judge, Verdict};

fn depth(path: &ResolvedPath) -> usize {
    segments(path.as_bytes()).count()
}

impl Verdict {
    /// Whether it closes what a link points to, on a path through that link which has this place.
    /// A rule that ends above the link covers the link alone.
    pub(super) fn closes_behind(&self, link: &ResolvedPath, place: &Place) -> bool {
        match self {
            Verdict::Own(own) => matches!(own, Own::Listed(_)) && place.own_depth >= depth(link),
            Verdict::Closed(_, hit, _) => hit.depth >= depth(link),
            _ => false,
        }
    }
}

impl Judge<'_> {
    /// Adds the verdicts by which another name closes the path, whose own place is given.
    pub(super) fn add_other_names(
        &self,
        path: &ResolvedPath,
        place: &Place,
        exclusions: Exclusions,
        verdicts: &mut Vec<Verdict>,
    ) -> Result<()> {
        let Some(aliases) = self.aliases(Some(path))? else { return Ok(()) };
        verdicts.extend(self.closed_by_links(&aliases.links, path, place, path, exclusions)?);
        for name in aliases.mounts.other_names(path) {
            let place = self.place(&name, exclusions)?;
            verdicts.extend(self.verdicts_at(&name, &place, path)?.into_iter().filter(Verdict::is_closed));
            verdicts.extend(self.closed_by_links(&aliases.links, &name, &place, path, exclusions)?);
        }
        Ok(())
    }

    /// As if the policy had been compiled just now, the rules that lead through a link also stand at its target.
    fn closed_by_links(
        &self,
        links: &Links,
        path: &ResolvedPath,
        own_place: &Place,
        real: &ResolvedPath,
        exclusions: Exclusions,
    ) -> Result<Vec<Verdict>> {
        let mut closed = Vec::new();
        for link in links.leading_to(path) {
            let Some(name) = self.rules().moved(path, &link.target, &link.written)? else { continue };
            let place = self.place(&name, exclusions)?;
            for verdict in self.verdicts_at(&name, &place, real)? {
                if verdict.closes_behind(&link.written, &place)
                    && !matches!(&verdict, Verdict::Closed(_, hit, _) if self.stays_open(own_place, hit, link)?)
                {
                    closed.push(verdict);
                }
            }
        }
        Ok(closed)
    }

    /// Whether a rule of the same file opens the real path, and comes before a lane that a link has led there.
    fn stays_open(&self, own_place: &Place, linked: &LaneHit, link: &Link) -> Result<bool> {
        let is_literal = |hit: &LaneHit, length| -> Result<bool> {
            let rule = self.table.lane_path(hit.lane, hit.path)?;
            let mut leading = rule.patterns.iter().flat_map(|pattern| pattern.0.iter().take(length));
            Ok(leading.all(|segment| matches!(segment, Segment::Literal(_))))
        };
        let linked_depth = linked.depth - depth(&link.written) + depth(&link.target);
        let of_its_file = |hold: &Hold| hold.hit.file == linked.file && linked.kind != LaneKind::IncludedFile;
        for Hold { hit, lifted_by } in own_place.holds().filter(of_its_file) {
            let opens = match lifted_by {
                Some(lifter) if lifter.lane.is_some_and(|lane| lane != linked.lane) => false,
                // One that the compiler moved here was vetted only against the links of that day.
                Some(lifter) => self.table.lifter(&lifter)?.alias_of.is_none(),
                None if [hit.kind, linked.kind] != [LaneKind::Ordinary; 2] => false,
                None if self.access().opens(&self.table.lane(hit.lane)?).is_err() => false,
                // On the same path, a lane that names it comes before a link that a wildcard happened to meet.
                None if hit.depth == linked_depth => {
                    is_literal(&hit, usize::MAX)? && !is_literal(linked, depth(&link.written))?
                }
                None => hit.depth > linked_depth,
            };
            if opens {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The directory under each of its names, and each place below it where another name begins, with that name.
    pub(super) fn names_within(&self, directory: &ResolvedPath) -> Result<Vec<(ResolvedPath, ResolvedPath)>> {
        let mut names = self.mounted_within(directory)?;
        let Some(aliases) = self.aliases(Some(directory))? else { return Ok(names) };
        let rules = self.rules();
        let mut linked = Vec::new();
        for (place, name) in &names {
            for link in aliases.links.leading_to(name) {
                linked.extend(rules.moved(name, &link.target, &link.written)?.map(|written| (place.clone(), written)));
            }
            for link in aliases.links.pointing_within(name) {
                let below = rules.moved(&link.target, name, place)?.filter(|below| below != place);
                linked.extend(below.map(|below| (below, link.written.clone())));
            }
        }
        names.append(&mut linked);
        Ok(names)
    }

    /// Each symlink at or below a path that a pattern leads through, with the path that the pattern has for it.
    pub(super) fn links_within(&self, directory: &ResolvedPath) -> Result<Vec<(ResolvedPath, ResolvedPath)>> {
        let Some(aliases) = self.aliases(Some(directory))?.filter(|aliases| !aliases.links.all().is_empty()) else {
            return Ok(Vec::new());
        };
        let mut found = Vec::new();
        for (place, name) in self.mounted_within(directory)? {
            for link in aliases.links.passing_within(&name) {
                for hop in &link.hops {
                    found.extend(self.rules().moved(hop, &name, &place)?.map(|hop| (hop, link.written.clone())));
                }
            }
        }
        Ok(found)
    }

    fn mounted_within(&self, directory: &ResolvedPath) -> Result<Vec<(ResolvedPath, ResolvedPath)>> {
        let mut names = vec![(directory.clone(), directory.clone())];
        names.extend(
            self.aliases(Some(directory))?.iter().flat_map(|aliases| aliases.mounts.other_names_within(directory)),
        );
        Ok(names)
    }
}
