//! The automaton that matches the roots of any of some patterns. The root directory is the empty string.
//!
//! Patterns that start alike share their states. Else each `*` of thousands of globs like `*-1` would be live at
//! every byte, and each step of a search would cost as much as all of them.

use std::collections::HashMap;

use lane_guard_table::{Segment, Token};
use regex_automata::nfa::thompson::{BuildError, Builder, NFA, Transition};
use regex_automata::util::primitives::StateID;

/// What `?` matches.
pub const NOT_SLASH: &[(u8, u8)] = &[(0, b'/' - 1), (b'/' + 1, u8::MAX)];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step<'a> {
    Byte(u8),
    Class(&'a [(u8, u8)]),
    Star,
    AnyDepth,
}

fn steps(pattern: &[Segment]) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for segment in pattern {
        steps.push(if *segment == Segment::AnyDepth { Step::AnyDepth } else { Step::Byte(b'/') });
        match segment {
            Segment::Literal(name) => steps.extend(name.iter().copied().map(Step::Byte)),
            Segment::Glob(tokens) => steps.extend(tokens.iter().map(|token| match token {
                Token::Byte(byte) => Step::Byte(*byte),
                Token::Class(ranges) => Step::Class(ranges),
                Token::Star => Step::Star,
            })),
            Segment::AnyDepth => {}
        }
    }
    steps
}

pub fn of(patterns: &[&[Segment]]) -> Result<NFA, Box<BuildError>> {
    let mut states = States(Builder::new());
    states.0.start_pattern()?;
    let (start, end) = (states.add()?, states.0.add_match()?);
    // With a last `*` each, globs like `*-1-*` would make a search tell apart every subset that a name can match.
    let last_star = states.add()?;
    states.link(last_star, NOT_SLASH, last_star)?;
    states.0.patch(last_star, end)?;
    let mut known = HashMap::new();
    for pattern in patterns {
        let (mut steps, mut at) = (steps(pattern), start);
        let last = steps.pop_if(|step| *step == Step::Star).map_or(end, |_| last_star);
        for step in steps {
            let next = known.get(&(at, step)).map_or_else(|| states.after(at, step), |next| Ok(*next))?;
            known.insert((at, step), next);
            at = next;
        }
        states.0.patch(at, last)?;
    }
    states.0.finish_pattern(start)?;
    Ok(states.0.build(start, start)?)
}

struct States(Builder);

impl States {
    fn add(&mut self) -> Result<StateID, Box<BuildError>> {
        Ok(self.0.add_union(Vec::new())?)
    }

    fn link(&mut self, from: StateID, bytes: &[(u8, u8)], next: StateID) -> Result<(), Box<BuildError>> {
        let choice = self.0.add_sparse(bytes.iter().map(|&(start, end)| Transition { start, end, next }).collect())?;
        Ok(self.0.patch(from, choice)?)
    }

    /// A new state, to which the step leads.
    fn after(&mut self, from: StateID, step: Step) -> Result<StateID, Box<BuildError>> {
        let next = self.add()?;
        match step {
            Step::Byte(byte) => self.link(from, &[(byte, byte)], next)?,
            Step::Class(ranges) => self.link(from, ranges, next)?,
            Step::Star => {
                self.0.patch(from, next)?;
                self.link(next, NOT_SLASH, next)?;
            }
            Step::AnyDepth => {
                self.0.patch(from, next)?;
                let slash = self.after(next, Step::Byte(b'/'))?;
                let name = self.after(slash, Step::Star)?;
                self.0.patch(name, next)?;
            }
        }
        Ok(next)
    }
}
