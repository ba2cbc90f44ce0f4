//! The exact search: a walk over the product of the patterns' automata, which are built as it goes.

use std::collections::{HashMap, HashSet, VecDeque};
use std::iter::successors;

use lane_guard_table::{Pattern, Segment, Token};
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};

use super::names::{Validity, bytes_by_preference};
use super::{Budget, TooComplex, nfa};

/// For one glob by itself, and for a product.
const MAX_GLOB_STATES: usize = 20_000;
const MAX_PRODUCT_STATES: usize = 200_000;
const CACHE_BYTES: usize = 32 << 20;
/// Many blockers need many states without blowing up, so each adds this much to those limits.
const STATES_FOR_EACH_BLOCKER: usize = 32;
const CACHE_BYTES_FOR_EACH_BLOCKER: usize = 4 << 10;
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
    fn new(patterns: &[&[Segment]]) -> Result<Self, TooComplex> {
        let capacity = CACHE_BYTES + CACHE_BYTES_FOR_EACH_BLOCKER * patterns.len();
        let nfa = nfa::of(patterns).or(Err(TooComplex))?;
        // A cache that is never cleared keeps state ids valid, and being full is an error.
        let config =
            DFA::config().match_kind(MatchKind::All).cache_capacity(capacity).minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).or(Err(TooComplex))?;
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

/// Up to `count` roots of `pattern` that all of `under` cover and no blocker does. The first is the shortest, and the
/// others each take a different turn somewhere, so that they are likely to meet different blockers.
pub fn free_roots(
    pattern: &Pattern,
    under: &[&Pattern],
    blockers: &[&Pattern],
    count: usize,
    budget: &Budget,
) -> Result<Vec<Vec<u8>>, TooComplex> {
    budget.spend(COMPILATION * (blockers.len() + under.len() + 1))?;
    // The blockers' comes first, and the others must all accept.
    let blocked: Vec<&[Segment]> = blockers.iter().map(|blocker| &blocker.0[..]).collect();
    let mut automata = vec![Automaton::new(&blocked)?, Automaton::new(&[&pattern.0])?];
    for under in under {
        automata.push(Automaton::new(&[&[&under.0[..], &[Segment::AnyDepth]].concat()])?);
    }
    let (mut graph, room) = (Graph::default(), STATES_FOR_EACH_BLOCKER * blockers.len());
    let outcome = graph.explore(&mut automata, MAX_PRODUCT_STATES + room, if count > 1 { room } else { 0 }, budget);
    // One root is an answer, even if the search for more was cut short.
    if graph.accepting.is_empty() { outcome.map(|()| Vec::new()) } else { Ok(graph.paths(count)) }
}

#[derive(Clone, Copy)]
struct Transition {
    from: usize,
    byte: u8,
    to: usize,
}

/// As much of the product as has been explored. State 0 is the start.
#[derive(Default)]
struct Graph {
    /// For each state, the transitions that lead to it. The first is on a shortest path.
    incoming: Vec<Vec<Transition>>,
    accepting: Vec<usize>,
}

impl Graph {
    /// Breadth first, through at most `limit` states, and at most `further` past the first that accepts.
    fn explore(
        &mut self,
        automata: &mut [Automaton],
        limit: usize,
        further: usize,
        budget: &Budget,
    ) -> Result<(), TooComplex> {
        let alphabet = alphabet(automata);
        // Before the first `/` there is no name at all.
        let start = (automata.iter_mut().map(Automaton::start).collect::<Result<Vec<_>, _>>()?, None::<Validity>);
        let (mut numbers, mut queue) = (HashMap::new(), VecDeque::from([(0, start)]));
        self.incoming.push(Vec::new());
        let mut next = (Vec::new(), None);
        while let Some((from, (states, validity))) = queue.pop_front() {
            let is_path = validity.is_none_or(|validity| validity == Validity::Valid);
            let is_free = is_path && !automata[0].accepts(states[0])?;
            let mut wanted = automata.iter_mut().zip(&states).skip(1);
            if wanted.try_fold(is_free, |so_far, (automaton, state)| Ok(so_far && automaton.accepts(*state)?))? {
                self.accepting.push(from);
            }
            if self.accepting.first().is_some_and(|first| from >= first + further) {
                break;
            } else if self.accepting.last() == Some(&from) {
                // Whatever blocks this root is likely to block those that start with it.
                continue;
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
                let known = numbers.get(&next).copied();
                let to = known.unwrap_or(self.incoming.len());
                if known.is_none() {
                    numbers.insert(next.clone(), to);
                    queue.push_back((to, next.clone()));
                    self.incoming.push(Vec::new());
                }
                if known.is_none() || further > 0 {
                    self.incoming[to].push(Transition { from, byte, to });
                }
            }
            budget.spend(TRANSITION * alphabet.len())?;
            if self.incoming.len() > limit {
                return Err(TooComplex);
            }
        }
        Ok(())
    }

    /// The shortest path to each accepting state, and then one through each other transition that leads on to one.
    fn paths(&self, count: usize) -> Vec<Vec<u8>> {
        let mut onward: HashMap<usize, Option<Transition>> = self.accepting.iter().map(|at| (*at, None)).collect();
        let (mut pending, mut turns) = (VecDeque::from(self.accepting.clone()), Vec::new());
        while let Some(state) = pending.pop_front() {
            for step in &self.incoming[state] {
                onward.entry(step.from).or_insert_with(|| {
                    pending.push_back(step.from);
                    Some(*step)
                });
            }
            turns.extend(self.incoming[state].iter().skip(1).map(|turn| (turn.from, Some(*turn))));
        }
        let path = |(state, turn): (usize, Option<Transition>)| {
            let before = successors(self.incoming[state].first(), |step| self.incoming[step.from].first());
            let mut path: Vec<u8> = before.map(|step| step.byte).collect();
            path.reverse();
            path.extend(successors(turn, |step| onward[&step.to]).map(|step| step.byte));
            if path.is_empty() { b"/".to_vec() } else { path }
        };
        self.accepting.iter().map(|state| (*state, None)).chain(turns).take(count).map(path).collect()
    }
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
    let mut automata = [Automaton::new(&[&pattern.0])?];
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
