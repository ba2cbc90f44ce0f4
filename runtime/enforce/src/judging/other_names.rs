//! The names that symlinks and second mounts give to a path. Another name can close a path, and never open it.

use lane_guard_disk::ResolvedPath;
use lane_guard_table::{LaneHit, PathRule, Segment, segments};

use super::error::Result;
use super::judge::Exclusions;
use super::links::{Link, Links};
use super::{Judge, Verdict};

fn depth(path: &ResolvedPath) -> usize {
    segments(path.as_bytes()).count()
}

impl Judge<'_> {
    /// The verdict of a name that closes the path, whose own verdict does not.
    pub(super) fn closed_by_another_name(
        &self,
        path: &ResolvedPath,
        own: &Verdict,
        exclusions: Exclusions,
    ) -> Result<Option<Verdict>> {
        let Some(aliases) = self.aliases(Some(path))? else { return Ok(None) };
        let mut closed = self.closed_by_a_link(&aliases.links, path, own, exclusions)?;
        for name in aliases.mounts.other_names(path) {
            if closed.is_none() {
                let verdict = self.verdict_by_name(&name, exclusions)?;
                closed = match verdict.is_closed() {
                    true => Some(verdict),
                    false => self.closed_by_a_link(&aliases.links, &name, &verdict, exclusions)?,
                };
            }
        }
        Ok(closed)
    }

    /// As if the policy had been compiled just now, the rules that lead through a link also stand at its target.
    fn closed_by_a_link(
        &self,
        links: &Links,
        path: &ResolvedPath,
        own: &Verdict,
        exclusions: Exclusions,
    ) -> Result<Option<Verdict>> {
        let rules = self.rules();
        for link in links.leading_to(path) {
            let Some(name) = rules.moved(path, &link.target, &link.written)? else { continue };
            let place = self.place(&name, exclusions)?;
            let verdict = self.verdict_at(&name, &place)?;
            // A rule that ends above the link covers the link, and not what it points to.
            let closes = match &verdict {
                Verdict::Own(index) => index.is_some() && place.own_depth >= depth(&link.written),
                Verdict::Closed(_, hit, _) => hit.depth >= depth(&link.written) && !self.stays_open(own, hit, link)?,
                _ => false,
            };
            if closes {
                return Ok(Some(verdict));
            }
        }
        Ok(None)
    }

    /// Whether the rule that opens the real path comes before a lane that a link has led there.
    fn stays_open(&self, own: &Verdict, linked: &LaneHit, link: &Link) -> Result<bool> {
        let is_literal = |rule: PathRule, length| {
            let mut leading = rule.patterns.iter().flat_map(|pattern| pattern.0.iter().take(length));
            leading.all(|segment| matches!(segment, Segment::Literal(_)))
        };
        Ok(match own {
            // One that the compiler moved here was vetted only against the links of that day.
            Verdict::Excluded(exclusion, _) => self.table.exclusion(exclusion.index)?.alias_of.is_none(),
            Verdict::Open(_, open, _) => {
                let linked_depth = linked.depth - depth(&link.written) + depth(&link.target);
                // On the same path, a lane that names it comes before a link that a wildcard happened to meet.
                open.depth > linked_depth
                    || open.depth == linked_depth
                        && is_literal(self.table.lane_path(open.lane, open.path)?, usize::MAX)
                        && !is_literal(self.table.lane_path(linked.lane, linked.path)?, depth(&link.written))
            }
            _ => false,
        })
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
