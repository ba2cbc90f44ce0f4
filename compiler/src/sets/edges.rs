//! The edges out of one trie node, indexed so that thousands of them are as quick as a few.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use lane_guard_table::{Segment, Token};

use super::names::{matches, share_a_name};
use super::token_trie::TokenTrie;
use super::{Budget, TooComplex};

/// Up to this many edges are simply tried in turn.
pub const FEW: usize = 8;
/// What comparing two globs costs, next to one step.
const GLOB_COMPARISON: usize = 20;

#[derive(Clone, Copy)]
pub struct Edge<'p> {
    pub segment: &'p Segment,
    pub child: usize,
}

#[derive(Default)]
pub struct Edges<'p> {
    pub literals: Vec<Edge<'p>>,
    pub globs: Vec<Edge<'p>>,
    indexes: OnceCell<Box<Indexes<'p>>>,
}

/// Each is built when it is first needed.
#[derive(Default)]
struct Indexes<'p> {
    literals_by_name: OnceCell<HashMap<&'p [u8], Edge<'p>>>,
    literals: OnceCell<Starless<'p>>,
    globs: OnceCell<Globs<'p>>,
}

pub struct Globs<'p> {
    /// Those without `*`, whose names have one length.
    pub fixed: TokenTrie<'p>,
    pub starred: TokenTrie<'p>,
    pub fixed_by_glob: Starless<'p>,
}

/// Edges without `*`, to be looked up by a glob.
pub struct Starless<'p> {
    edges: Vec<Edge<'p>>,
    lookups: Cell<usize>,
    suffixes: OnceCell<TokenTrie<'p>>,
    answers: RefCell<HashMap<Segment, Answer<'p>>>,
}

/// What is known of a glob that has many candidates.
enum Answer<'p> {
    TimesAsked(usize),
    Kept(Rc<TokenTrie<'p>>),
}

pub enum Met<'p> {
    Edges(Vec<Edge<'p>>),
    /// A glob that has come often may come by the thousand, so it pays to merge what follows these.
    Group(Rc<TokenTrie<'p>>),
}

impl<'p> Edge<'p> {
    /// Empty for a glob.
    pub fn name(&self) -> &'p [u8] {
        if let Segment::Literal(name) = self.segment { name } else { &[] }
    }

    pub fn meets(&self, glob: &Segment, budget: &Budget) -> Result<bool, TooComplex> {
        budget.spend(if self.name().is_empty() { GLOB_COMPARISON } else { 2 })?;
        Ok(share_a_name(self.segment, glob))
    }
}

impl<'p> Edges<'p> {
    fn indexes(&self) -> &Indexes<'p> {
        self.indexes.get_or_init(Box::default)
    }

    pub fn count(&self) -> usize {
        self.literals.len() + self.globs.len()
    }

    pub fn matching(&self, name: &[u8]) -> impl Iterator<Item = Edge<'p>> + use<'p> {
        let literal = if self.literals.len() <= FEW {
            self.literals.iter().find(|edge| edge.name() == name)
        } else {
            let by_name = || self.literals.iter().map(|edge| (edge.name(), *edge)).collect();
            self.indexes().literals_by_name.get_or_init(by_name).get(name)
        };
        literal.copied().into_iter().chain(self.matching_globs(name))
    }

    pub fn matching_globs(&self, name: &[u8]) -> Vec<Edge<'p>> {
        let is_match = |edge: &Edge| matches(edge.segment, name);
        if self.globs.len() <= FEW {
            return self.globs.iter().copied().filter(is_match).collect();
        }
        let (Globs { fixed, starred, .. }, name) = (self.indexed_globs(), Segment::Literal(name.to_vec()));
        let tries = [fixed, starred].into_iter().filter(|trie| trie.count() > 0);
        tries.flat_map(|trie| trie.candidates(&name, &mut 0)).filter(is_match).collect()
    }

    pub fn indexed_literals(&self) -> &Starless<'p> {
        self.indexes().literals.get_or_init(|| Starless::of(self.literals.clone()))
    }

    pub fn indexed_globs(&self) -> &Globs<'p> {
        self.indexes().globs.get_or_init(|| {
            let has_star = |edge: &Edge| matches!(edge.segment, Segment::Glob(tokens) if tokens.contains(&Token::Star));
            let (starred, fixed): (Vec<_>, Vec<_>) = self.globs.iter().copied().partition(has_star);
            let fixed_by_glob = Starless::of(fixed.clone());
            Globs { fixed: TokenTrie::of(fixed), starred: TokenTrie::of(starred), fixed_by_glob }
        })
    }
}

impl<'p> Starless<'p> {
    fn of(edges: Vec<Edge<'p>>) -> Self {
        Self { edges, lookups: Cell::new(0), suffixes: OnceCell::new(), answers: RefCell::default() }
    }

    /// Those that share a name with the glob.
    pub fn met_by(&self, glob: &Segment, budget: &Budget) -> Result<Met<'p>, TooComplex> {
        let times_asked = match self.answers.borrow().get(glob) {
            Some(Answer::Kept(group)) => return Ok(Met::Group(Rc::clone(group))),
            Some(Answer::TimesAsked(times)) => *times,
            None => 0,
        };
        // The index costs as much as several scans.
        let candidates = match self.lookups.replace(self.lookups.get() + 1).min(self.edges.len()) {
            0..=FEW => self.edges.clone(),
            _ => self.suffixes(budget)?.containing(glob, budget)?,
        };
        let mut met = Vec::new();
        for edge in &candidates {
            met.extend(edge.meets(glob, budget)?.then_some(*edge));
        }
        if candidates.len() > FEW {
            let answer = match times_asked {
                0..FEW => Answer::TimesAsked(times_asked + 1),
                _ => Answer::Kept(TokenTrie::of(met.iter().copied()).into()),
            };
            self.answers.borrow_mut().insert(glob.clone(), answer);
        }
        Ok(Met::Edges(met))
    }

    fn suffixes(&self, budget: &Budget) -> Result<&TokenTrie<'p>, TooComplex> {
        match self.suffixes.get() {
            Some(suffixes) => Ok(suffixes),
            None => TokenTrie::of_suffixes(&self.edges, budget).map(|built| self.suffixes.get_or_init(|| built)),
        }
    }
}
