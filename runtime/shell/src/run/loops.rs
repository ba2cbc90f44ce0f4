//! Loops: followed item by item where the items are known, and otherwise until nothing new happens.

use std::rc::Rc;

use crate::Result;
use crate::analyser::Analyser;
use crate::state::{Control, Input, State, States, Status, join_alike};
use crate::symbolic_text::{self, ANYTHING};
use crate::syntax::{Script, Word};

/// After this many rounds that may or may not happen, the states so far are widened into one.
const DISTINCT_ROUNDS: usize = 3;

/// Ends a round: states that break leave the loop, and those that continue run again.
fn end_round(states: States, left: &mut States) -> States {
    let mut going_on = States::new();
    for mut state in states {
        let goes_on = matches!(state.control, Control::Running | Control::Continue);
        if matches!(state.control, Control::Continue | Control::Break) {
            state.control = Control::Running;
        }
        if goes_on { going_on.push(state) } else { left.push(state) }
    }
    *left = join_alike(std::mem::take(left));
    join_alike(going_on)
}

fn finish(mut states: States, left: States) -> States {
    states.extend(left);
    join_alike(states.into_iter().map(|state| state.with_status(Status::Either)).collect())
}

impl Analyser<'_> {
    pub fn run_for(&mut self, name: &str, words: Option<&[Word]>, body: &Script, mut state: State) -> Result<States> {
        let items: Vec<Rc<str>> = match words {
            Some(words) => self.expand_words(&mut state, words)?.into_iter().map(Rc::from).collect(),
            None => self.lookup(&state, "@").unwrap_or_default(),
        };
        if items.is_empty() {
            let mut unexpected = State { is_doubtful: true, ..state.clone() };
            self.set(&mut unexpected, name, vec![ANYTHING.into()])?;
            self.run_script(body, vec![unexpected])?;
        }
        let (mut states, mut left) = (vec![state], States::new());
        let mut rest = items.as_slice();
        while let [first, others @ ..] = rest {
            let (item, others) = match self.is_within_budget() {
                true => (Rc::clone(first), others),
                false => (symbolic_text::any_of(rest.iter().map(|item| &**item)).into(), &[][..]),
            };
            // A hole stands for any number of items, and a second round shows what the first can lead to.
            for _ in 0..1 + usize::from(symbolic_text::has_hole(&item) && self.is_within_budget()) {
                for state in &mut states {
                    self.set(state, name, vec![Rc::clone(&item)])?;
                }
                states = end_round(self.run_script(body, states)?, &mut left);
            }
            rest = others;
        }
        Ok(finish(states, left))
    }

    /// Without a condition, the loop may end before any round.
    pub fn run_while(
        &mut self,
        condition: Option<&Script>,
        is_until: bool,
        body: &Script,
        state: State,
    ) -> Result<States> {
        let wanted = if is_until { Status::Failure } else { Status::Success };
        let (mut states, mut left, mut seen) = (vec![state], States::new(), States::new());
        let (mut rounds, mut open_rounds) = (0, 0);
        while !states.is_empty() && open_rounds <= DISTINCT_ROUNDS {
            if open_rounds == DISTINCT_ROUNDS {
                let mut widened = states.remove(0);
                states.drain(..).chain(seen.drain(..)).for_each(|other| widened.join(other));
                states = vec![State {
                    input: Input { is_inherited: widened.input.is_inherited, ..Input::new(ANYTHING) },
                    ..widened
                }];
            }
            let before = states.clone();
            let tested = match condition {
                Some(condition) => self.run_condition(condition, states)?,
                None => states.into_iter().map(|state| state.with_status(Status::Either)).collect(),
            };
            // `read` knows when its input ends, so such a loop need not guess.
            let reads_on = |state: &State| {
                matches!(state.status, Status::Success | Status::Failure)
                    && before.iter().all(|old| old.input != state.input)
            };
            if !(self.is_within_budget() && tested.iter().all(reads_on)) {
                open_rounds += 1;
                seen.extend(before.iter().cloned());
            }
            let is_over = rounds > 0 && tested.iter().all(|state| state.status == wanted.negated());
            let (ran, passed) = match is_over {
                true => (States::new(), tested),
                false => self.branch(tested, wanted, |analyser, taken| analyser.run_script(body, taken))?,
            };
            let stopped = end_round(passed, &mut left);
            left.extend(stopped);
            states = end_round(ran, &mut left);
            let is_new = |state: &State| !seen.iter().any(|old| old.shell == state.shell && old.input == state.input);
            let (new, repeated): (States, States) = states.into_iter().partition(is_new);
            left.extend(repeated);
            (states, rounds) = (new, rounds + 1);
        }
        Ok(finish(states, left))
    }
}
