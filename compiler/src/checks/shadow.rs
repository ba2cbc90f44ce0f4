//! Lanes that own nothing, and exclusions that open nothing.

use std::collections::HashSet;
use std::ops::ControlFlow;

use lane_guard_table::{Lane, LaneKind, Pattern, Segment, Token, segments};

use super::overlap::Narrower;
use crate::path_index::{PathIndex, by_file, too_complex};
use crate::sets::{Budget, Entry, FEW, Meeting, Search, TooComplex, Trie, covers, join, sample};
use crate::witness::{self, Obstacle, Term};
use crate::{Code, Finding, Site, Spans, escape};

pub struct Shadows<'a, 'p> {
    pub path_index: &'a PathIndex<'p>,
    pub spans: &'a Spans,
    pub budget: &'a Budget,
    pub findings: &'a mut Vec<Finding>,
}

impl<'p> Shadows<'_, 'p> {
    pub fn check(mut self, narrower: &Narrower, is_whole: bool) {
        // Unless the policy is whole, a lane that could not be read might be what an exclusion is for.
        if let Err(site) =
            self.lanes(narrower).and_then(|()| self.exclusions(is_whole)).and_then(|()| self.excepts(is_whole))
        {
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

    fn shadowed(&self, lane: &Lane, entry: Entry<'p>, narrower: &Narrower) -> Result<Option<Finding>, TooComplex> {
        let index = self.path_index;
        let wins = |other: &Entry| {
            let is_narrower = || other.depth() == entry.depth() && narrower.contains(&(other.id(), entry.id()));
            other.lane != entry.lane && index.compete(&entry, other) && (other.depth() > entry.depth() || is_narrower())
        };
        let overrider = |path: &[u8]| {
            let may_be_overridden = !narrower.is_empty() || segments(path).count() > entry.depth();
            let other_lane = || {
                (may_be_overridden && index.is_ordinary(&entry))
                    .then(|| index.claimants(entry.scope(), path).find(wins))?
            };
            index.excluder(&entry, path).or_else(other_lane)
        };
        let Some(overriders) = self.cover(&entry.rule.patterns, overrider)? else { return Ok(None) };
        let message = match lane.paths.len() {
            1 => format!("lane `{}` owns nothing", lane.name),
            _ => format!("this path of lane `{}` owns nothing", lane.name),
        };
        let finding = Finding::new(Code::ShadowedLane, self.spans.site(&entry), message)
            .label("nothing is left of this")
            .witness(sample(entry.pattern))
            .help(match overriders.iter().any(|overrider| overrider.lane.or(overrider.except_of).is_none()) {
                true => {
                    "an exclusion wins over every lane: narrow it, make it an `unprotected` lane, or remove this path"
                }
                false => "remove this path, or widen it",
            });
        Ok(Some(self.blame(finding, &overriders)))
    }

    fn hollow(&self, lane: &Lane, entry: Entry<'p>) -> Result<Option<Finding>, TooComplex> {
        let children = |pattern: &Pattern| Pattern([&pattern.0[..], &[Segment::Glob(vec![Token::Star])]].concat());
        let inside: Vec<Pattern> = entry.rule.patterns.iter().map(children).collect();
        let Some(overriders) = self.cover(&inside, |path| self.path_index.excluder(&entry, path))? else {
            return Ok(None);
        };
        let message = format!("everything inside this path of lane `{}` is excluded", lane.name);
        let finding = Finding::new(Code::HollowLane, self.spans.site(&entry), message)
            .label("only the name itself is protected")
            .witness(sample(&inside[0]))
            .help(match lane.kind {
                LaneKind::Ordinary => "narrow the exclusion, or mark the lane `unprotected`",
                _ => "narrow the exclusion, or remove this path",
            });
        Ok(Some(self.blame(finding, &overriders)))
    }

    fn exclusions(&mut self, is_whole: bool) -> Result<(), Site> {
        let PathIndex { policy, exclusions, .. } = self.path_index;
        let mut is_useless = vec![false; policy.exclusions.len()];
        let touches = touching_a_lane(self.path_index, self.budget);
        // From the last, and without those already reported, so that all that are reported can be removed together.
        for (index, rule) in policy.exclusions.iter().enumerate().rev() {
            let entry = Entry { pattern: &rule.patterns[0], rule, lane: None, except_of: None, index };
            let site = self.spans.site(&entry);
            let counts = |other: &Entry| other.index != index && !is_useless[other.index];
            let other = |path: &[u8]| exclusions.covering_in(entry.scope(), path).find(counts);
            let finding = if is_whole && !touches.as_ref().or(Err(site))?[index] {
                match policy.included.is_empty() {
                    true => Finding::new(Code::UselessExclusion, site, "this exclusion touches no lane")
                        .help("a path in no lane is open anyway: remove the exclusion, or correct its path"),
                    false => {
                        Finding::new(Code::UselessExclusion, site, "this exclusion touches no lane of its own file")
                            .help("it cannot open another file's lanes: remove it, or correct its path")
                    }
                }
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

    fn excepts(&mut self, is_whole: bool) -> Result<(), Site> {
        for (number, lane) in
            self.path_index.policy.lanes.iter().enumerate().filter(|(_, lane)| !lane.excepts.is_empty())
        {
            let mut touches = vec![!is_whole; lane.excepts.len()];
            let paths = Trie::new(Entry::all(Some(number), &lane.paths));
            let own_excepts =
                Trie::new(Entry::all(None, &lane.excepts).map(|it| Entry { except_of: Some(number), ..it }));
            let marked = mark_met(&paths, &own_excepts, &mut touches, self.budget, |_, _| Ok(true));
            let mut is_useless = vec![false; lane.excepts.len()];
            for (index, rule) in lane.excepts.iter().enumerate().rev() {
                let entry = Entry { pattern: &rule.patterns[0], rule, lane: None, except_of: Some(number), index };
                let site = self.spans.site(&entry);
                marked.or(Err(site))?;
                let counts = |other: &Entry| other.index != index && !is_useless[other.index];
                let other = |path: &[u8]| own_excepts.covering(path).find(counts);
                let finding = if !touches[index] {
                    Finding::new(Code::UselessExclusion, site, format!("this is not in lane `{}`", lane.name))
                        .help("correct it or remove it; a relative path starts beside this file, and not at the lane")
                } else if let Some(others) = self.cover(&rule.patterns, other).or(Err(site))? {
                    let finding = Finding::new(Code::UselessExclusion, site, "this is already excepted");
                    self.blame(finding.label("this adds nothing"), &others).help("remove it")
                } else {
                    continue;
                };
                is_useless[index] = true;
                self.findings.push(finding.witness(sample(entry.pattern)));
            }
        }
        Ok(())
    }

    /// The rules that together take all that the patterns cover, or `None` if something is left.
    fn cover<'e>(
        &'e self,
        patterns: &'e [Pattern],
        overrider: impl Fn(&[u8]) -> Option<Entry<'p>>,
    ) -> Result<Option<Vec<Entry<'p>>>, TooComplex> {
        let mut overriders = Vec::new();
        for pattern in patterns {
            let obstacle =
                |path: &[u8]| overrider(path).map(|overrider| Obstacle::claiming(self.path_index, overrider));
            match witness::find(&[Term::covering(pattern)], self.budget, &obstacle)? {
                Ok(_) => return Ok(None),
                Err(mut more) => overriders.append(&mut more),
            }
        }
        overriders.sort_by_key(Entry::id);
        overriders.dedup_by_key(|entry| entry.id());
        Ok(Some(overriders))
    }

    fn blame(&self, finding: Finding, overriders: &[Entry]) -> Finding {
        let share = if overriders.len() == 1 { "it" } else { "part of it" };
        overriders.iter().fold(finding, |finding, overrider| {
            let excluder = if overrider.except_of.is_some() { "this `except`" } else { "this exclusion" };
            let by = self.path_index.lane(overrider).map_or(excluder.into(), |lane| format!("lane `{}`", lane.name));
            finding.related(self.spans.site(overrider), format!("{by} covers {share}"))
        })
    }
}

/// For each exclusion, whether it covers a path that some lane of its file covers and does not except.
pub fn touching_a_lane(path_index: &PathIndex, budget: &Budget) -> Result<Vec<bool>, TooComplex> {
    let mut touches = vec![false; path_index.policy.exclusions.len()];
    let counts = |lane: &Entry, exclusion: &Entry| {
        if path_index.lane(lane).is_some_and(|lane| lane.excepts.is_empty()) {
            return Ok(path_index.excludes(exclusion, lane));
        }
        let except = |path: &[u8]| path_index.except(lane, path);
        Ok(Search::common(&[lane.pattern, exclusion.pattern], budget, except)?.is_ok())
    };
    if path_index.policy.included.is_empty() {
        mark_met(&path_index.lanes, &path_index.exclusions, &mut touches, budget, counts)?;
        return Ok(touches);
    }
    let mut lanes = by_file(Entry::of_lanes(path_index.policy));
    for (file, exclusions) in by_file(Entry::all(None, &path_index.policy.exclusions)) {
        let lanes = Trie::new(lanes.remove(&file).unwrap_or_default());
        mark_met(&lanes, &Trie::new(exclusions), &mut touches, budget, counts)?;
    }
    Ok(touches)
}

/// Marks, by its index, each of the `rules` that meets one of the `lanes` in a way that `counts`.
fn mark_met(
    lanes: &Trie,
    rules: &Trie,
    marks: &mut [bool],
    budget: &Budget,
    counts: impl Fn(&Entry, &Entry) -> Result<bool, TooComplex>,
) -> Result<(), TooComplex> {
    // A large group can meet many lanes in turn.
    let mut finished = HashSet::new();
    join(lanes, rules, Meeting::Anywhere, budget, |lanes, rules| {
        let group = (rules.len() > FEW).then_some((rules.as_ptr().addr(), rules.len()));
        if group.is_none_or(|group| !finished.contains(&group)) {
            budget.spend(rules.len())?;
            for rule in rules {
                let mut lanes = lanes.iter();
                while let Some(lane) = lanes.next().filter(|_| !marks[rule.index]) {
                    marks[rule.index] = counts(lane, rule)?;
                }
            }
            finished.extend(group.filter(|_| rules.iter().all(|rule| marks[rule.index])));
        }
        Ok(ControlFlow::Continue(()))
    })
}

/// Lanes inside the guard's own files, which no grant opens.
pub fn lanes_in_own_files(path_index: &PathIndex, spans: &Spans) -> Vec<Finding> {
    let own = Trie::new(Entry::all(None, &path_index.policy.own));
    let finding = |entry: Entry| {
        let lane = path_index.lane(&entry).filter(|lane| lane.kind != LaneKind::IncludedFile)?;
        let path = sample(entry.pattern);
        let holder = own.covering(&path).find(|holder| covers(holder.pattern, entry.pattern))?;
        let message = format!("lane `{}` lies within {}, which is lane-guard's own", lane.name, holder.rule.glob);
        let finding = Finding::new(Code::LaneInOwnFiles, spans.site(&entry), message)
            .label("nothing can open this")
            .witness(path)
            .help(match entry.pattern.0.get(holder.pattern.0.len()) {
                Some(Segment::AnyDepth) => "a path that starts with `**` is relative to the policy: start it with `~/`",
                _ => {
                    "the state directory is closed whole, and so is the policy's if it is named `lane-guard`: move one"
                }
            });
        Some(match spans.state_dir.filter(|_| holder.rule.glob == escape(&path_index.policy.settings.state_dir)) {
            Some(span) => finding.related(span, "the state directory"),
            None => finding,
        })
    };
    Entry::of_lanes(path_index.policy).filter_map(finding).collect()
}
