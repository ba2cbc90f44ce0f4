//! Finds a path that some lanes hold and others do not, exactly.
//!
//! A lane holds what it covers but for holes: its `except`s, exclusions, and deeper lanes. A first search takes each
//! lane that is in the way for whole. If that finds nothing, any answer lies in a hole of one of those, so each hole
//! is searched in turn.

use lane_guard_table::{Pattern, Segment};

use crate::path_index::{PathIndex, meeting};
use crate::sets::{Blocker, Budget, Entry, FEW, Search, TooComplex, meet};

/// What one more search costs before it has tried anything.
const SEARCH: usize = 100;

/// Something that the path must be in.
#[derive(Clone, Copy)]
pub struct Term<'a, 'p> {
    pattern: &'a Pattern,
    /// The lane's entry that must hold the path, in its policy. Else the pattern need only cover it.
    holder: Option<(&'a PathIndex<'p>, Entry<'p>)>,
}

impl<'a, 'p> Term<'a, 'p> {
    pub fn covering(pattern: &'a Pattern) -> Self {
        Term { pattern, holder: None }
    }

    /// For an exclusion or an `except`, that is the same.
    pub fn holding(index: &'a PathIndex<'p>, entry: Entry<'p>) -> Self {
        Term { pattern: entry.pattern, holder: entry.lane.and(Some((index, entry))) }
    }

    fn is(&self, other: &Term) -> bool {
        std::ptr::eq(self.pattern, other.pattern) && self.holder.is_some() == other.holder.is_some()
    }
}

/// Gives at least those that meet the pattern.
type Holes<'a, 'p> = Box<dyn Fn(&Pattern, &Budget) -> Result<Vec<Term<'a, 'p>>, TooComplex> + 'a>;

/// A rule that rules out the paths that it covers, but for those in its holes.
pub struct Obstacle<'a, 'p> {
    pub entry: Entry<'p>,
    holes: Vec<Holes<'a, 'p>>,
}

impl<'p> Blocker<'p> for Obstacle<'_, 'p> {
    fn pattern(&self) -> &'p Pattern {
        self.entry.pattern
    }
}

impl<'a, 'p> Obstacle<'a, 'p> {
    /// It is in the way wherever it covers a path, unless it is a lane's and that lane excepts the path.
    pub fn claiming(index: &'a PathIndex<'p>, entry: Entry<'p>) -> Self {
        let obstacle = Obstacle { entry, holes: Vec::new() };
        match index.lane(&entry).filter(|lane| !lane.excepts.is_empty()) {
            None => obstacle,
            Some(lane) if lane.excepts.len() <= FEW => obstacle.unless(move |_, _| {
                Ok(lane.excepts.iter().flat_map(|rule| &rule.patterns).map(Term::covering).collect())
            }),
            Some(_) => obstacle.unless(move |pattern, budget| {
                let excepts = meeting(&index.excepts, Entry { pattern, ..entry }, budget)?.into_iter();
                Ok(excepts.filter(|it| it.except_of == entry.lane).map(|it| Term::covering(it.pattern)).collect())
            }),
        }
    }

    /// It is in the way wherever it holds a path. Of the entries that can take one from it, those that `matter` would
    /// not be in the way themselves.
    pub fn holding(index: &'a PathIndex<'p>, entry: Entry<'p>, matter: impl Fn(&Entry) -> bool + 'a) -> Self {
        Obstacle::claiming(index, entry).unless(move |pattern, budget| {
            let within = Entry { pattern: narrowest([entry.pattern, pattern]), ..entry };
            let mut overriders = meeting(&index.exclusions, within, budget)?;
            overriders.retain(|exclusion| index.excludes(exclusion, &entry));
            if index.is_ordinary(&entry) {
                let beats = |other: &Entry| index.compete(&entry, other) && other.precedence() > entry.precedence();
                overriders
                    .extend(meeting(index.ordinary_lanes(), within, budget)?.into_iter().filter(beats).filter(&matter));
            }
            overriders.retain(|overrider| meet(overrider.pattern, entry.pattern));
            Ok(overriders.into_iter().map(|overrider| Term::holding(index, overrider)).collect())
        })
    }

    pub fn unless(mut self, holes: impl Fn(&Pattern, &Budget) -> Result<Vec<Term<'a, 'p>>, TooComplex> + 'a) -> Self {
        self.holes.push(Box::new(holes));
        self
    }
}

/// The pattern that is likely to meet the fewest others.
fn narrowest<'a>(patterns: impl IntoIterator<Item = &'a Pattern>) -> &'a Pattern {
    let literals = |pattern: &&Pattern| pattern.0.iter().take_while(|it| matches!(it, Segment::Literal(_))).count();
    patterns.into_iter().max_by_key(literals).expect("a search has a term")
}

/// A path that is in all the terms and meets no obstacle, or else the rules that leave none.
pub fn find<'a, 'p>(
    terms: &[Term<'a, 'p>],
    budget: &Budget,
    obstacle: &dyn Fn(&[u8]) -> Option<Obstacle<'a, 'p>>,
) -> Result<Result<Vec<u8>, Vec<Entry<'p>>>, TooComplex> {
    let blocker = |path: &[u8]| {
        let overrider = |term: &Term<'a, 'p>| {
            term.holder.and_then(|(index, entry)| Some(Obstacle::claiming(index, index.overrider(&entry, path)?)))
        };
        terms.iter().find_map(overrider).or_else(|| obstacle(path))
    };
    let patterns: Vec<&Pattern> = terms.iter().map(|term| term.pattern).collect();
    let obstacles = match Search::common(&patterns, budget, blocker)? {
        Ok(path) => return Ok(Ok(path)),
        Err(obstacles) => obstacles,
    };
    let mut blamed: Vec<Entry> = obstacles.iter().map(|obstacle| obstacle.entry).collect();
    for holes in obstacles.iter().flat_map(|obstacle| &obstacle.holes) {
        for hole in holes(narrowest(patterns.iter().copied()), budget)? {
            if terms.iter().all(|term| !term.is(&hole) && meet(term.pattern, hole.pattern)) {
                budget.spend(SEARCH)?;
                match find(&[terms, &[hole]].concat(), budget, obstacle)? {
                    Ok(path) => return Ok(Ok(path)),
                    Err(mut more) => blamed.append(&mut more),
                }
            }
        }
    }
    Ok(Err(blamed))
}
