//! Gives a path that leads through a symlink a second rule, for its real path.
//!
//! An alias that closes is always added. One that opens is added only where it cannot open a protected lane that
//! the owner did not mean, since whoever can write an open directory can plant a link in it.

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::ControlFlow;

use lane_guard_table::{Lane, PathRule, Pattern, Segment};

use super::any_depth_links;
use super::links::{Link, Survey, survey};
use crate::finding::readable;
use crate::path_index::{PathIndex, budget_for, too_complex};
use crate::sets::{Budget, Entry, Meeting, TooComplex, Trie, join, meet, sample};
use crate::{Code, Finding, Spans, literal_path, written};

/// A rule for the real path of one pattern.
pub struct Alias {
    /// `None` for an exclusion.
    pub lane: Option<usize>,
    pub except_of: Option<usize>,
    /// The index of the rule that it comes from.
    pub original: usize,
    pub rule: PathRule,
    /// The rule names the link, rather than meeting it through a wildcard.
    is_spelled_out: bool,
}

impl Alias {
    fn new(entry: &Entry, link: &Link) -> Self {
        let (before, after) = entry.pattern.0.split_at(link.depth);
        let mut pattern = Pattern::literal(link.target.as_bytes());
        pattern.0.extend_from_slice(after);
        let (alias_of, line) = (Some(entry.rule.glob.clone()), entry.rule.line.clone());
        let rule = PathRule { glob: written(&pattern.0), patterns: vec![pattern], rank: 0, alias_of, line };
        let (lane, except_of, original) = (entry.lane, entry.except_of, entry.index);
        Alias { lane, except_of, original, rule, is_spelled_out: literal_path(before).is_some() }
    }

    /// It stands where its original is written.
    fn entry(&self) -> Entry<'_> {
        let (rule, lane, except_of) = (&self.rule, self.lane, self.except_of);
        Entry { pattern: &rule.patterns[0], rule, lane, except_of, index: self.original }
    }
}

fn crossings<'a, 'p>(trie: &'a Trie<'p>, survey: &'a Survey) -> impl Iterator<Item = (&'a Entry<'p>, &'a Link)> {
    survey.links.iter().flat_map(|link| trie.entries[link.entries.clone()].iter().map(move |entry| (entry, link)))
}

pub fn of_own_files(own: &[PathRule]) -> io::Result<Vec<PathRule>> {
    let trie = Trie::new(Entry::all(None, own));
    Ok(crossings(&trie, &survey(&trie)?).map(|(entry, link)| Alias::new(entry, link).rule).collect())
}

/// `lanes` is the survey of the policy's lanes.
pub fn of_policy(
    path_index: &PathIndex,
    lanes: &Survey,
    spans: &Spans,
    findings: &mut Vec<Finding>,
) -> io::Result<Vec<Alias>> {
    let (mut closing, mut opening): (Vec<_>, Vec<_>) =
        crossings(&path_index.lanes, lanes).partition(|(entry, _)| only_closes(path_index, entry));
    let exclusions = survey(&path_index.exclusions)?;
    opening.extend(crossings(&path_index.exclusions, &exclusions));
    // A link that another rule takes from the lane is not the lane's.
    closing.retain(|(entry, link)| {
        path_index
            .overrider(entry, &link.written)
            .is_none_or(|overrider| overrider.lane.is_some() && entry.depth() > link.depth)
    });
    let mut aliases: Vec<Alias> = closing.iter().map(|(entry, link)| Alias::new(entry, link)).collect();
    let mut excepts = excepts_of(path_index, &closing, &aliases)?;
    if opening.is_empty() {
        aliases.append(&mut excepts);
        return Ok(without_duplicates(path_index, aliases));
    }

    let written = path_index.lanes.entries.iter().filter(|entry| path_index.protects(entry)).copied();
    let protected = Trie::new(written.chain(aliases.iter().map(Alias::entry)));
    let links =
        aliases.iter().zip(&closing).map(|(alias, (_, link))| (std::ptr::from_ref(&alias.rule), &link.location));
    let links: HashMap<_, _> = links.collect();
    let budget = budget_for([path_index.policy]);
    let (mut safe, mut opened) = (Vec::new(), HashMap::new());
    for (entry, link) in opening {
        let alias = Alias::new(entry, link);
        let shares_link = |other: &Entry| links.get(&std::ptr::from_ref(other.rule)) == Some(&&link.location);
        // From a `**` on, anything may be met, so what comes before it decides.
        let fixed = alias.entry().pattern.0.iter().take_while(|segment| **segment != Segment::AnyDepth);
        let found = opened.entry((&link.location, (alias.lane, entry.file()), Pattern(fixed.cloned().collect())));
        match *found.or_insert_with_key(|(_, _, pattern)| {
            opened_lane(path_index, &protected, Entry { pattern, ..alias.entry() }, shares_link, &budget)
        }) {
            Ok(None) => safe.push(alias),
            // On the very same path, the two lanes are reported as overlapping.
            Ok(Some(other)) if alias.lane.is_some() && other.pattern == alias.entry().pattern => safe.push(alias),
            Ok(Some(other)) if alias.is_spelled_out => {
                findings.push(unfollowed(path_index, spans, entry, link, &other))
            }
            Ok(Some(_)) => {}
            Err(TooComplex) => {
                findings.push(too_complex(spans.site(entry)));
                break;
            }
        }
    }
    aliases.append(&mut safe);
    aliases.append(&mut excepts);
    Ok(without_duplicates(path_index, aliases))
}

/// An ordinary lane that allows something would allow it in a lane that it came to be nested in.
fn only_closes(path_index: &PathIndex, entry: &Entry) -> bool {
    path_index.lane(entry).is_some_and(Lane::is_sealed) || !path_index.is_ordinary(entry)
}

/// An `except` follows the links that its lane does, unless it would then take from another part of the lane.
fn excepts_of(path_index: &PathIndex, crossed: &[(&Entry, &Link)], aliases: &[Alias]) -> io::Result<Vec<Alias>> {
    let mut followed: HashMap<_, Vec<_>> = HashMap::new();
    for ((entry, link), alias) in crossed.iter().zip(aliases) {
        followed.entry(entry.lane).or_default().push((&link.location, &alias.rule.patterns[0]));
    }
    if followed.is_empty() {
        return Ok(Vec::new());
    }
    let mut excepts = survey(&path_index.excepts)?;
    any_depth_links::add(path_index, &path_index.excepts, &mut excepts, any_depth_links::MAX_NAMES)?;
    let if_safe = |(entry, link): (&Entry, &Link)| {
        let (alias, followed) = (Alias::new(entry, link), followed.get(&entry.except_of)?);
        let written = path_index.policy.lanes[entry.except_of?].paths.iter().flat_map(|rule| &rule.patterns);
        let elsewhere =
            followed.iter().filter(|(location, _)| **location != link.location).map(|(_, pattern)| *pattern);
        let takes_more = written.chain(elsewhere).any(|pattern| meet(pattern, &alias.rule.patterns[0]));
        (!takes_more && followed.iter().any(|(location, _)| **location == link.location)).then_some(alias)
    };
    Ok(crossings(&path_index.excepts, &excepts).filter_map(if_safe).collect())
}

/// A protected path that `opener` would take from, other than those that reach it through the same link.
fn opened_lane<'p>(
    path_index: &PathIndex,
    protected: &Trie<'p>,
    opener: Entry,
    shares_link: impl Fn(&Entry) -> bool,
    budget: &Budget,
) -> Result<Option<Entry<'p>>, TooComplex> {
    // What lies above the lane that the opener was written in is that lane's to give away.
    let host = protected.covering(&sample(opener.pattern)).filter(&shares_link).last();
    let is_opened = |other: &&Entry| {
        let is_nested = opener.lane.is_some() && other.depth() > opener.depth();
        let is_given = host.is_some_and(|host| {
            other.depth() < host.depth() || (other.depth(), other.lane) == (host.depth(), host.lane)
        });
        let is_exposed = match opener.lane {
            Some(_) => path_index.compete(&opener, other),
            None => path_index.excludes(&opener, other),
        };
        is_exposed && !is_nested && !is_given && !shares_link(other)
    };
    let mut found = None;
    join(protected, &Trie::new([opener]), Meeting::Anywhere, budget, |met, _| {
        found = met.iter().find(is_opened).copied();
        Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(found)
}

/// Drops the aliases that their lane has already. One that a wildcard met also gives way to another lane's.
fn without_duplicates(path_index: &PathIndex, mut aliases: Vec<Alias>) -> Vec<Alias> {
    if aliases.is_empty() {
        return Vec::new();
    }
    let key = |entry: &Entry| (entry.lane, entry.except_of, entry.file(), entry.pattern.clone());
    let tries = [&path_index.lanes, &path_index.exclusions, &path_index.excepts];
    let mut in_lane: HashSet<_> = tries.iter().flat_map(|trie| &trie.entries).map(key).collect();
    let ordinary = path_index.lanes.entries.iter().filter(|entry| path_index.is_ordinary(entry));
    let mut claimed: HashSet<_> = ordinary.map(|entry| (entry.file(), entry.pattern.clone())).collect();
    let is_open = |alias: &Alias| alias.lane.is_none_or(|lane| !path_index.policy.lanes[lane].protected);
    aliases.sort_by_key(|alias| (!alias.is_spelled_out, is_open(alias)));
    aliases.retain(|alias| {
        let entry = alias.entry();
        let is_free = !path_index.is_ordinary(&entry) || claimed.insert((entry.file(), entry.pattern.clone()));
        (is_free || alias.is_spelled_out) && in_lane.insert(key(&entry))
    });
    aliases
}

fn unfollowed(path_index: &PathIndex, spans: &Spans, entry: &Entry, link: &Link, holder: &Entry) -> Finding {
    let lane = path_index.lane(holder).map_or("", |lane| &lane.name);
    let message =
        format!("{} is a symlink into lane `{lane}`, where it opens nothing", readable(link.location.as_bytes()));
    Finding::new(Code::UnfollowedLink, spans.site(entry), message)
        .related(spans.site(holder), "its target stays closed")
        .witness(link.target.as_bytes())
        .help("paths are judged where they really are: to open the target, write its real path")
}
