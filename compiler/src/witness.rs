//! Finds a path that some lanes hold and others do not, exactly.
//!
//! A lane holds what it covers but for holes: its `except`s, exclusions, and deeper lanes. A first search takes each
//! lane that is in the way for whole. If that finds nothing, any answer lies in a hole of one of those, so each hole
//! is searched in turn.

use lane_guard_table::{PathRule, Pattern, Segment};

use crate::path_index::{PathIndex, meeting};
use crate::sets::{Blocker, Budget, Entry, FEW, Meeting, Search, TooComplex, Trie, meet};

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

/// The entries of a trie that meet an obstacle, and for which `term` gives one.
struct Holes<'a, 'p> {
    among: &'a Trie<'p>,
    place: Meeting,
    term: Box<dyn Fn(Entry<'p>) -> Option<Term<'a, 'p>> + 'a>,
}

/// A rule that rules out the paths that it covers, but for those in its holes.
pub struct Obstacle<'a, 'p> {
    pub entry: Entry<'p>,
    /// Holes that are too few to look up.
    excepts: &'p [PathRule],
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
        let obstacle = Obstacle { entry, excepts: &[], holes: Vec::new() };
        match index.lane(&entry).map_or(&[][..], |lane| &lane.excepts) {
            excepts if excepts.len() <= FEW => Obstacle { excepts, ..obstacle },
            _ => obstacle.unless(&index.excepts, Meeting::Anywhere, move |except| {
                (except.except_of == entry.lane).then(|| Term::covering(except.pattern))
            }),
        }
    }

    /// It is in the way wherever it holds a path. `rivals` are the ordinary lanes that would not be in the way
    /// themselves, if they took a path from it.
    pub fn holding(index: &'a PathIndex<'p>, entry: Entry<'p>, rivals: &'a Trie<'p>) -> Self {
        let obstacle =
            Obstacle::claiming(index, entry).unless(&index.exclusions, Meeting::Anywhere, move |exclusion| {
                index.excludes(&exclusion, &entry).then(|| Term::holding(index, exclusion))
            });
        if !index.is_ordinary(&entry) {
            return obstacle;
        }
        obstacle.unless(rivals, Meeting::FromDepth(entry.depth()), move |rival| {
            let beats = index.compete(&entry, &rival) && rival.precedence() > entry.precedence();
            beats.then(|| Term::holding(index, rival))
        })
    }

    pub fn unless(
        mut self,
        among: &'a Trie<'p>,
        place: Meeting,
        term: impl Fn(Entry<'p>) -> Option<Term<'a, 'p>> + 'a,
    ) -> Self {
        self.holes.push(Holes { among, place, term: Box::new(term) });
        self
    }

    /// At least those that meet the pattern.
    fn holes(&self, pattern: &'a Pattern, budget: &Budget) -> impl Iterator<Item = Result<Term<'a, 'p>, TooComplex>> {
        let within = Entry { pattern: narrowest([self.entry.pattern, pattern]), ..self.entry };
        let looked_up = self.holes.iter().flat_map(move |holes| {
            let met = meeting(holes.among, within, holes.place, budget);
            met.filter_map(|entry| entry.map(&holes.term).transpose())
        });
        self.excepts.iter().flat_map(|rule| &rule.patterns).map(|it| Ok(Term::covering(it))).chain(looked_up)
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
    for blocker in &obstacles {
        for hole in blocker.holes(narrowest(patterns.iter().copied()), budget) {
            let hole = hole?;
            let is_new = terms.iter().all(|term| !term.is(&hole));
            if is_new && patterns.iter().chain([&blocker.pattern()]).all(|pattern| meet(pattern, hole.pattern)) {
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
