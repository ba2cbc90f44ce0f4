//! The exact search: a walk over the product of the patterns' automata, which are built as it goes.

use std::collections::HashSet;

use lane_guard_table::{Pattern, Segment, Token};
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, Repetition};

use super::names::{Validity, bytes_by_preference};
use super::{Budget, TooComplex};

/// For one glob by itself, and for a product.
const MAX_GLOB_STATES: usize = 20_000;
const MAX_PRODUCT_STATES: usize = 200_000;
const CACHE_BYTES: usize = 32 << 20;
/// With fewer wildcards of fixed width after a `*` or `**`, a glob cannot have too many states.
const RISKY_WILDCARDS: usize = 16;
/// What compiling costs for each pattern, and what following and building a transition do, next to one step.
const COMPILATION: usize = 400;
const TRANSITION: usize = 4;
const DETERMINISATION: usize = 25;

struct Automaton {
    dfa: DFA,
    cache: Cache,
}

impl Automaton {
    fn new(alternatives: Vec<Hir>) -> Result<Self, TooComplex> {
        let config = thompson::Config::new().utf8(false).which_captures(WhichCaptures::None);
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(&Hir::alternation(alternatives));
        // A cache that is never cleared keeps state ids valid, and being full is an error.
        let config =
            DFA::config().match_kind(MatchKind::All).cache_capacity(CACHE_BYTES).minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa.or(Err(TooComplex))?).or(Err(TooComplex))?;
        Ok(Self { cache: dfa.create_cache(), dfa })
    }

    fn start(&mut self) -> Result<LazyStateID, TooComplex> {
        self.dfa.start_state(&mut self.cache, &start::Config::new().anchored(Anchored::Yes)).or(Err(TooComplex))
    }

    fn next(&mut self, state: LazyStateID, byte: u8) -> Result<LazyStateID, TooComplex> {
        self.dfa.next_state(&mut self.cache, state, byte).or(Err(TooComplex))
    }

    fn accepts(&mut self, state: LazyStateID) -> Result<bool, TooComplex> {
        Ok(self.dfa.next_eoi_state(&mut self.cache, state).or(Err(TooComplex))?.is_match())
    }
}

fn class(ranges: &[(u8, u8)]) -> Hir {
    Hir::class(Class::Bytes(ClassBytes::new(ranges.iter().map(|(low, high)| ClassBytesRange::new(*low, *high)))))
}

fn repeated(sub: Hir) -> Hir {
    Hir::repetition(Repetition { min: 0, max: None, greedy: true, sub: Box::new(sub) })
}

/// Matches the roots of the segments. The root directory is the empty string.
fn expression<'a>(segments: impl IntoIterator<Item = &'a Segment>) -> Hir {
    let star = || repeated(class(&[(0, b'/' - 1), (b'/' + 1, u8::MAX)]));
    let token = |token: &Token| match token {
        Token::Byte(byte) => Hir::literal([*byte]),
        Token::Class(ranges) => class(ranges),
        Token::Star => star(),
    };
    let segment = |segment: &Segment| match segment {
        Segment::Literal(name) => Hir::literal([b"/", &name[..]].concat()),
        Segment::Glob(tokens) => {
            Hir::concat([Hir::literal(*b"/")].into_iter().chain(tokens.iter().map(token)).collect())
        }
        Segment::AnyDepth => repeated(Hir::concat(vec![Hir::literal(*b"/"), star()])),
    };
    Hir::concat(segments.into_iter().map(segment).collect())
}

/// One byte of each kind that the automata can tell apart, and then `/`.
fn alphabet(automata: &[Automaton]) -> Vec<u8> {
    let mut kinds = Vec::new();
    let is_new = |byte: &u8| {
        let kind =
            (*byte == b'.', Vec::from_iter(automata.iter().map(|automaton| automaton.dfa.byte_classes().get(*byte))));
        !kinds.contains(&kind) && {
            kinds.push(kind);
            true
        }
    };
    bytes_by_preference().filter(is_new).chain([b'/']).collect()
}

/// The shortest root of `pattern` that all of `under` cover and no blocker does.
pub fn shortest(
    pattern: &Pattern,
    under: &[&Pattern],
    blockers: &[&Pattern],
    budget: &Budget,
) -> Result<Option<Vec<u8>>, TooComplex> {
    budget.spend(COMPILATION * (blockers.len() + under.len() + 1))?;
    // The blockers' comes first, and the others must all accept.
    let blocked = blockers.iter().map(|blocker| expression(&blocker.0)).collect();
    let covered = under.iter().map(|under| vec![expression(under.0.iter().chain([&Segment::AnyDepth]))]);
    let automata = [blocked, vec![expression(&pattern.0)]].into_iter().chain(covered).map(Automaton::new);
    let mut automata = automata.collect::<Result<Vec<_>, _>>()?;
    let alphabet = alphabet(&automata);
    // Before the first `/` there is no name at all.
    let start = (automata.iter_mut().map(Automaton::start).collect::<Result<Vec<_>, _>>()?, None::<Validity>);
    let mut seen = HashSet::from([start.clone()]);
    // Each state, with the index of the one before it and the byte between them.
    let mut queue = vec![(start, 0, 0)];
    let (mut at, mut next) = (0, (Vec::new(), None));
    while let Some(((states, validity), ..)) = queue.get(at).cloned() {
        let is_path = validity.is_none_or(|validity| validity == Validity::Valid);
        let is_free = is_path && !automata[0].accepts(states[0])?;
        let mut wanted = automata.iter_mut().zip(&states).skip(1);
        if wanted.try_fold(is_free, |so_far, (automaton, state)| Ok(so_far && automaton.accepts(*state)?))? {
            let steps = std::iter::successors(Some(at), |step| Some(queue[*step].1)).take_while(|step| *step != 0);
            let mut path: Vec<u8> = steps.map(|step| queue[step].2).collect();
            path.reverse();
            return Ok(Some(if path.is_empty() { b"/".to_vec() } else { path }));
        }
        'bytes: for &byte in &alphabet {
            next.1 = Some(match validity {
                _ if byte == b'/' && is_free => Validity::Empty,
                Some(validity) if byte != b'/' => validity.after(byte),
                _ => continue,
            });
            next.0.clone_from(&states);
            for (number, automaton) in automata.iter_mut().enumerate().rev() {
                next.0[number] = automaton.next(states[number], byte)?;
                if number > 0 && next.0[number].is_dead() {
                    continue 'bytes;
                }
            }
            if !seen.contains(&next) {
                seen.insert(next.clone());
                queue.push((next.clone(), at, byte));
            }
        }
        budget.spend(TRANSITION * alphabet.len())?;
        if queue.len() > MAX_PRODUCT_STATES {
            return Err(TooComplex);
        }
        at += 1;
    }
    Ok(None)
}

/// Whether a pattern's automaton is of a size that can be worked with.
pub fn has_small_automaton(pattern: &Pattern, budget: &Budget) -> bool {
    fn tokens(segment: &Segment) -> &[Token] {
        if let Segment::Glob(tokens) = segment { tokens } else { &[] }
    }
    let after_star = |segment| {
        let rest = tokens(segment).iter().skip_while(|token| **token != Token::Star);
        rest.filter(|token| matches!(token, Token::Class(_))).count()
    };
    let behind_any_depth = pattern.0.iter().skip_while(|segment| **segment != Segment::AnyDepth);
    let wild_segments = behind_any_depth.filter(|segment| !tokens(segment).is_empty()).count();
    wild_segments + pattern.0.iter().map(after_star).sum::<usize>() < RISKY_WILDCARDS
        || explore(pattern, budget).is_ok()
}

fn explore(pattern: &Pattern, budget: &Budget) -> Result<(), TooComplex> {
    let mut automata = [Automaton::new(vec![expression(&pattern.0)])?];
    let alphabet = alphabet(&automata);
    let [automaton] = &mut automata;
    let mut pending = vec![automaton.start()?];
    let mut seen = HashSet::new();
    while let Some(state) = pending.pop() {
        for byte in &alphabet {
            pending.extend(Some(automaton.next(state, *byte)?).filter(|next| seen.insert(*next)));
        }
        // Here no transition has been found before.
        budget.spend(DETERMINISATION * alphabet.len())?;
        if seen.len() > MAX_GLOB_STATES {
            return Err(TooComplex);
        }
    }
    Ok(())
}
