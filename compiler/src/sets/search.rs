//! Looks for a path that nothing blocks.
//!
//! A likely path is tried first. Each pattern that blocks a try is set aside, and the next try is found exactly
//! among what is left. So the answer is exact, and automata are built only for patterns that really interact.

use std::collections::HashSet;

use lane_guard_table::{Pattern, Segment, Token};

use super::names::{common_name, matches, sample_name};
use super::{Effort, Entry, TooComplex, automaton};

/// After this many blockers, random tries gather more in bulk, so that thousands need few rounds.
const PATIENT_ROUNDS: usize = 8;
const READABLE_BYTES: usize = 62;

static EVERYTHING: Pattern = Pattern(Vec::new());

/// Among the roots of `pattern` that `under` covers.
pub struct Search<'a, 'p> {
    pattern: &'a Pattern,
    under: &'a Pattern,
    /// What has blocked a try. If nothing is found, these together cover all the roots.
    pub blockers: Vec<Entry<'p>>,
}

impl<'a, 'p> Search<'a, 'p> {
    pub fn roots_of(pattern: &'a Pattern) -> Self {
        Self { pattern, under: &EVERYTHING, blockers: Vec::new() }
    }

    /// The topmost path that two patterns both cover and that nothing blocks. `one` has no `**`.
    pub fn common(
        one: &'a Pattern,
        other: &'a Pattern,
        effort: &Effort,
        mut blocker: impl FnMut(&[u8]) -> Option<Entry<'p>>,
    ) -> Result<Option<Vec<u8>>, TooComplex> {
        let mut find = |pattern, under| Search { pattern, under, blockers: Vec::new() }.find(effort, &mut blocker);
        let starts_at_one = match other.has_any_depth() {
            true => covers(other, &Pattern::literal(&sample(one))),
            false => one.0.len() >= other.0.len(),
        };
        let (first, second) = if starts_at_one { (one, other) } else { (other, one) };
        match find(first, second)? {
            None if other.has_any_depth() => find(second, first),
            found => Ok(found),
        }
    }

    /// `blocker` gives a pattern that covers the path and rules out all that it covers, or accepts the path.
    pub fn find(
        &mut self,
        effort: &Effort,
        mut blocker: impl FnMut(&[u8]) -> Option<Entry<'p>>,
    ) -> Result<Option<Vec<u8>>, TooComplex> {
        let is_single = self.pattern.0.iter().all(|segment| matches!(segment, Segment::Literal(_)));
        let (mut tries, mut has_guessed_again) = (Vec::from_iter(self.guess(&mut || 0)), false);
        let mut known = HashSet::new();
        let mut random = fastrand::Rng::with_seed(0);
        loop {
            for path in tries.drain(..) {
                effort.spend(path.len())?;
                let Some(entry) = blocker(&path) else { return Ok(Some(path)) };
                if is_single || covers(entry.pattern, self.pattern) || covers(entry.pattern, self.under) {
                    self.blockers = vec![entry];
                    return Ok(None);
                }
                self.blockers.extend(known.insert(entry.pattern).then_some(entry));
            }
            if is_single {
                return Ok(None);
            }
            if !std::mem::replace(&mut has_guessed_again, true) {
                tries.extend(self.guess(&mut || 1));
                continue;
            }
            let blockers: Vec<&Pattern> = self.blockers.iter().map(|entry| entry.pattern).collect();
            let Some(path) = automaton::shortest(self.pattern, self.under, &blockers, effort)? else { return Ok(None) };
            tries.push(path);
            let extra = blockers.len().saturating_sub(PATIENT_ROUNDS) * 8;
            tries.extend((0..extra).filter_map(|_| self.guess(&mut || random.usize(..READABLE_BYTES))));
        }
    }

    /// One of the paths that are searched, unless none is easy to see.
    fn guess(&self, skip: &mut impl FnMut() -> usize) -> Option<Vec<u8>> {
        let mut path = Vec::new();
        let mut add = |name: Vec<u8>| path.extend([b'/'].into_iter().chain(name));
        let mut under = self.under.0.iter().take_while(|segment| **segment != Segment::AnyDepth).fuse();
        for segment in &self.pattern.0 {
            if *segment == Segment::AnyDepth {
                under.by_ref().for_each(|rest| add(sample_name(rest, skip)));
                continue;
            }
            let name = sample_name(segment, skip);
            add(match under.next() {
                Some(other) if !matches(other, &name) => common_name(segment, other)?,
                _ => name,
            });
        }
        let is_under = self.under.0.is_empty() || covers(self.under, &Pattern::literal(&path));
        is_under.then(|| if path.is_empty() { b"/".to_vec() } else { path })
    }
}

/// A readable root of the pattern.
pub fn sample(pattern: &Pattern) -> Vec<u8> {
    Search::roots_of(pattern).guess(&mut || 0).expect("every pattern has a root")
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
