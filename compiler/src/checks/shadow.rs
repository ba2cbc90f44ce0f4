//! Lanes that own nothing, and exclusions that open nothing.

use std::ops::ControlFlow;

use lane_guard_table::{Lane, Pattern, Segment, Token, segments};

use super::overlap::Narrower;
use crate::path_index::{PathIndex, too_complex};
use crate::sets::{Effort, Entry, Meeting, Search, TooComplex, Trie, covers, join, sample};
use crate::{Code, Finding, Site, Spans, escape};

pub struct Shadows<'a, 'p> {
    pub path_index: &'a PathIndex<'p>,
    pub spans: &'a Spans,
    pub effort: &'a Effort,
    pub findings: &'a mut Vec<Finding>,
}

impl<'p> Shadows<'_, 'p> {
    /// Unless the policy `is_whole`, a lane that could not be read might be what an exclusion is for.
    pub fn check(mut self, narrower: &Narrower, is_whole: bool) {
        if let Err(site) = self.lanes(narrower).and_then(|()| self.exclusions(is_whole)) {
            self.findings.push(too_complex(site));
        }
    }

    fn lanes(&mut self, narrower: &Narrower) -> Result<(), Site> {
        let path_index = self.path_index;
        for entry in Entry::of_lanes(path_index.policy).filter(Entry::is_first) {
            let lane = path_index.lane(&entry).expect("it is a lane's entry");
            let finding = match self.shadowed(lane, entry, narrower) {
                Ok(None) if lane.protected => self.hollow(lane, entry),
                other => other,
            };
            self.findings.extend(finding.or(Err(self.spans.site(&entry)))?);
        }
        Ok(())
    }

    /// A path that owns anything owns one of its roots, so only those are searched.
    fn shadowed(&self, lane: &Lane, entry: Entry, narrower: &Narrower) -> Result<Option<Finding>, TooComplex> {
        let taker = |path: &[u8]| {
            let depth = segments(path).count();
            let wins = |other: &Entry| other.depth() == depth && narrower.contains(&(other.id(), entry.id()));
            let other_lane = || (!narrower.is_empty()).then(|| self.path_index.lanes.covering(path).find(wins))?;
            self.path_index.exclusion(path).or_else(other_lane)
        };
        let Some(takers) = self.cover(&entry.rule.patterns, taker)? else { return Ok(None) };
        let message = match lane.paths.len() {
            1 => format!("lane `{}` owns nothing", lane.name),
            _ => format!("this path of lane `{}` owns nothing", lane.name),
        };
        let finding = Finding::new(Code::ShadowedLane, self.spans.site(&entry), message)
            .label("nothing is left of this")
            .witness(sample(entry.pattern))
            .help(match takers.iter().any(|taker| taker.lane.is_none()) {
                true => {
                    "an exclusion wins over every lane: narrow it, make it an `unprotected` lane, or remove this path"
                }
                false => "remove this path, or widen it",
            });
        Ok(Some(self.blame(finding, &takers)))
    }

    fn hollow(&self, lane: &Lane, entry: Entry) -> Result<Option<Finding>, TooComplex> {
        let children = |pattern: &Pattern| Pattern([&pattern.0[..], &[Segment::Glob(vec![Token::Star])]].concat());
        let inside: Vec<Pattern> = entry.rule.patterns.iter().map(children).collect();
        let Some(takers) = self.cover(&inside, |path| self.path_index.exclusion(path))? else { return Ok(None) };
        let message = format!("everything inside this path of lane `{}` is excluded", lane.name);
        let finding = Finding::new(Code::HollowLane, self.spans.site(&entry), message)
            .label("only the name itself is protected")
            .witness(sample(&inside[0]))
            .help("narrow the exclusion, or mark the lane `unprotected`");
        Ok(Some(self.blame(finding, &takers)))
    }

    fn exclusions(&mut self, is_whole: bool) -> Result<(), Site> {
        let PathIndex { policy, exclusions, .. } = self.path_index;
        let mut is_useless = vec![false; policy.exclusions.len()];
        let touches = touching_a_lane(self.path_index, self.effort);
        // From the last, and without those already reported, so that all that are reported can be removed together.
        for (index, rule) in policy.exclusions.iter().enumerate().rev() {
            let site = self.spans.site(&Entry { pattern: &rule.patterns[0], rule, lane: None, index });
            let other =
                |path: &[u8]| exclusions.covering(path).find(|other| other.index != index && !is_useless[other.index]);
            let finding = if is_whole && !touches.as_ref().or(Err(site))?[index] {
                Finding::new(Code::UselessExclusion, site, "this exclusion touches no lane")
                    .help("a path in no lane is open anyway: remove the exclusion, or correct its path")
            } else if let Some(others) = self.cover(&rule.patterns, other).or(Err(site))? {
                let finding = Finding::new(Code::UselessExclusion, site, "this exclusion is already covered");
                let is_only_for_hook = others.iter().any(|other| other.pattern.has_any_depth())
                    && !rule.patterns.iter().any(Pattern::has_any_depth);
                self.blame(finding.label("this adds nothing"), &others).help(match is_only_for_hook {
                    true => "remove it, unless you use the fixed fence, which does not open `**` exclusions",
                    false => "remove it",
                })
            } else {
                continue;
            };
            is_useless[index] = true;
            self.findings.push(finding.witness(sample(&rule.patterns[0])));
        }
        Ok(())
    }

    /// The rules that together cover all the patterns' roots, or `None` if some root is free.
    fn cover(
        &self,
        patterns: &[Pattern],
        blocker: impl Fn(&[u8]) -> Option<Entry<'p>>,
    ) -> Result<Option<Vec<Entry<'p>>>, TooComplex> {
        let mut blockers = Vec::new();
        for pattern in patterns {
            let mut search = Search::roots_of(pattern);
            if search.find(self.effort, &blocker)?.is_some() {
                return Ok(None);
            }
            blockers.append(&mut search.blockers);
        }
        blockers.sort_by_key(Entry::id);
        blockers.dedup_by_key(|entry| entry.id());
        Ok(Some(blockers))
    }

    fn blame(&self, finding: Finding, takers: &[Entry]) -> Finding {
        let share = if takers.len() == 1 { "it" } else { "part of it" };
        takers.iter().fold(finding, |finding, taker| {
            let by =
                self.path_index.lane(taker).map_or("this exclusion".into(), |lane| format!("lane `{}`", lane.name));
            finding.related(self.spans.site(taker), format!("{by} covers {share}"))
        })
    }
}

/// For each exclusion, whether it covers a path that some lane covers.
pub fn touching_a_lane(path_index: &PathIndex, effort: &Effort) -> Result<Vec<bool>, TooComplex> {
    let PathIndex { policy, lanes, exclusions } = path_index;
    // For each entry, the furthest end of a range that starts there.
    let mut ends = vec![0; exclusions.entries.len()];
    join(lanes, exclusions, Meeting::Anywhere, effort, |_, met| {
        ends[met.start] = ends[met.start].max(met.end);
        Ok(ControlFlow::Continue(()))
    })?;
    let (mut touches, mut end) = (vec![false; policy.exclusions.len()], 0);
    for (at, entry) in exclusions.entries.iter().enumerate() {
        end = end.max(ends[at]);
        touches[entry.index] |= at < end;
    }
    Ok(touches)
}

/// Lanes inside the guard's own files, which no grant opens.
pub fn lanes_in_own_files(path_index: &PathIndex, spans: &Spans) -> Vec<Finding> {
    let own = Trie::new(Entry::all(None, &path_index.policy.own));
    let finding = |entry: Entry| {
        let (lane, path) = (path_index.lane(&entry)?, sample(entry.pattern));
        let holder = own.covering(&path).find(|holder| covers(holder.pattern, entry.pattern))?;
        let message = format!("lane `{}` lies within {}, which is lane-guard's own", lane.name, holder.rule.glob);
        let finding = Finding::new(Code::LaneInOwnFiles, spans.site(&entry), message)
            .label("nothing can open this")
            .witness(path)
            .help("the state directory is closed whole, and so is the policy's if it is named `lane-guard`: move one");
        Some(match spans.state_dir.filter(|_| holder.rule.glob == escape(&path_index.policy.settings.state_dir)) {
            Some(span) => finding.related(span, "the state directory"),
            None => finding,
        })
    };
    Entry::of_lanes(path_index.policy).filter_map(finding).collect()
}
