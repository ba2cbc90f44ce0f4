//! Looks for a path that nothing blocks.
//!
//! A likely path is tried first. Each pattern that blocks a try is set aside, and the next try is found exactly
//! among what is left. So the answer is exact, and automata are built only for patterns that really interact.

use std::collections::HashSet;

use lane_guard_table::{Pattern, Segment, Token};

use super::names::{common_name, matches, sample_name};
use super::{Budget, Entry, TooComplex, automaton};

/// After this many blockers, each round makes many tries, so that thousands need few rounds.
const SINGLE_TRIES: usize = 8;
const TRIES_FOR_EACH_BLOCKER: usize = 16;
/// Every rule is tried at least once, so most tries should fit their first allocation.
const USUAL_PATH_LENGTH: usize = 96;

/// Something that rules out all the paths that its pattern covers.
pub trait Blocker<'p> {
    fn pattern(&self) -> &'p Pattern;
}

impl<'p> Blocker<'p> for Entry<'p> {
    fn pattern(&self) -> &'p Pattern {
        self.pattern
    }
}

/// Among the roots of `pattern` that all of `under` cover.
pub struct Search<'a, B> {
    pattern: &'a Pattern,
    under: Vec<&'a Pattern>,
    /// What has blocked a try. If nothing is found, these together cover all the roots.
    pub blockers: Vec<B>,
}

impl<'a, 'p, B: Blocker<'p>> Search<'a, B> {
    pub fn roots_of(pattern: &'a Pattern) -> Self {
        Self { pattern, under: Vec::new(), blockers: Vec::new() }
    }

    /// A topmost path that all the patterns cover and that nothing blocks, or else what blocks them all.
    pub fn common(
        patterns: &[&'a Pattern],
        budget: &Budget,
        mut blocker: impl FnMut(&[u8]) -> Option<B>,
    ) -> Result<Result<Vec<u8>, Vec<B>>, TooComplex> {
        // It is a root of one of them: of one with `**`, or of the longest of the others.
        let (any_depth, fixed): (Vec<_>, Vec<_>) = (0..patterns.len()).partition(|at| patterns[*at].has_any_depth());
        let longest = fixed.into_iter().rev().max_by_key(|at| patterns[*at].0.len());
        let search = |at: usize| {
            let under = [&patterns[..at], &patterns[at + 1..]].concat();
            Search { pattern: patterns[at], under, blockers: Vec::new() }
        };
        let mut searches: Vec<Self> = longest.into_iter().chain(any_depth).map(search).collect();
        if searches.len() > 1 {
            searches.sort_by_cached_key(|search| search.guess(0).is_none());
        }
        let mut blockers = Vec::new();
        for mut search in searches {
            match search.find(budget, &mut blocker)? {
                Some(path) => return Ok(Ok(path)),
                None if search
                    .blockers
                    .iter()
                    .any(|blocker| patterns.iter().any(|it| covers(blocker.pattern(), it))) =>
                {
                    return Ok(Err(search.blockers));
                }
                None => blockers.append(&mut search.blockers),
            }
        }
        Ok(Err(blockers))
    }

    /// `blocker` gives one that covers the path, or accepts the path.
    pub fn find(
        &mut self,
        budget: &Budget,
        mut blocker: impl FnMut(&[u8]) -> Option<B>,
    ) -> Result<Option<Vec<u8>>, TooComplex> {
        let is_single = self.pattern.0.iter().all(|segment| matches!(segment, Segment::Literal(_)));
        let (mut tries, mut has_guessed_again) = (Vec::from_iter(self.guess(0)), false);
        let mut known = HashSet::new();
        loop {
            for path in tries.drain(..) {
                budget.spend(path.len())?;
                let Some(found) = blocker(&path) else { return Ok(Some(path)) };
                if is_single || [self.pattern].iter().chain(&self.under).any(|within| covers(found.pattern(), within)) {
                    self.blockers = vec![found];
                    return Ok(None);
                }
                self.blockers.extend(known.insert(found.pattern()).then_some(found));
            }
            if is_single {
                return Ok(None);
            }
            if !std::mem::replace(&mut has_guessed_again, true) {
                tries.extend(self.guess(1));
                continue;
            }
            let blockers: Vec<&Pattern> = self.blockers.iter().map(B::pattern).collect();
            let count = 1 + blockers.len().saturating_sub(SINGLE_TRIES) * TRIES_FOR_EACH_BLOCKER;
            tries = automaton::free_roots(self.pattern, &self.under, &blockers, count, budget)?;
            if tries.is_empty() {
                return Ok(None);
            }
        }
    }

    /// One of the paths that are searched, unless none is easy to see.
    fn guess(&self, skip: usize) -> Option<Vec<u8>> {
        fn halves(pattern: &Pattern) -> (&[Segment], &[Segment]) {
            pattern.0.split_at(pattern.0.iter().take_while(|segment| **segment != Segment::AnyDepth).count())
        }
        let (start, end) = halves(self.pattern);
        let starts: Vec<&[Segment]> =
            [start].into_iter().chain(self.under.iter().map(|under| halves(under).0)).collect();
        // A `**` can stand for as much of the others as they have.
        let length = if end.is_empty() { start.len() } else { starts.iter().map(|start| start.len()).max()? };
        let mut path = Vec::with_capacity(USUAL_PATH_LENGTH);
        for at in 0..length {
            let mut segments = starts.iter().filter_map(|start| start.get(at));
            let first = segments.next()?;
            let name = sample_name(first, skip);
            path.push(b'/');
            match segments.find(|other| !matches(other, &name)) {
                Some(other) => path.extend(common_name(first, other)?),
                None => path.extend_from_slice(&name),
            }
        }
        let extended = |mut path: Vec<u8>, segments: &[Segment]| {
            for segment in segments.iter().filter(|segment| **segment != Segment::AnyDepth) {
                path.push(b'/');
                path.extend_from_slice(&sample_name(segment, skip));
            }
            path
        };
        let is_searched = |path: &[u8]| self.under.iter().all(|under| covers(under, &Pattern::literal(path)));
        let start_length = path.len();
        let mut whole = extended(path, end);
        if !end.is_empty() && !is_searched(&whole) {
            whole.truncate(start_length);
            whole = extended(self.under.iter().fold(whole, |path, under| extended(path, halves(under).1)), end);
        }
        is_searched(&whole).then(|| if whole.is_empty() { b"/".to_vec() } else { whole })
    }
}

/// A readable root of the pattern.
pub fn sample(pattern: &Pattern) -> Vec<u8> {
    Search::<Entry>::roots_of(pattern).guess(0).expect("every pattern has a root")
}

/// Whether `outer` plainly covers all that `inner` does. The answer is exact if `inner` has no wildcard.
pub fn covers(outer: &Pattern, inner: &Pattern) -> bool {
    let includes = |outer: &Segment, inner: &Segment| match (outer, inner) {
        (_, Segment::Literal(name)) => matches(outer, name),
        (Segment::Glob(outer), Segment::Glob(inner)) => outer == inner || widens(outer, inner),
        _ => false,
    };
    let starts = |piece: &[Segment], rest: &[Segment]| {
        piece.len() <= rest.len() && piece.iter().zip(rest).all(|(outer, inner)| includes(outer, inner))
    };
    let mut rest = &inner.0[..];
    outer.0.split(|segment| *segment == Segment::AnyDepth).enumerate().all(|(number, piece)| {
        let last_start = if number == 0 { 0 } else { rest.len() };
        let start = (0..=last_start).find(|start| starts(piece, &rest[*start..]));
        start.inspect(|start| rest = &rest[start + piece.len()..]).is_some()
    })
}

/// Whether `outer` is `inner` with a `*` in place of some stretch, as `app*` is of `app-[0-9]*`.
fn widens(outer: &[Token], inner: &[Token]) -> bool {
    let fits = |star: usize| inner.strip_prefix(&outer[..star]).is_some_and(|rest| rest.ends_with(&outer[star + 1..]));
    (0..outer.len()).filter(|at| outer[*at] == Token::Star).any(fits)
}
