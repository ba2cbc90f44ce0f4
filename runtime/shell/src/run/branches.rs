//! `if`, `case`, and how states part at a condition.

use crate::Result;
use crate::analyser::Analyser;
use crate::state::{Control, State, States, Status, join_alike};
use crate::symbolic_text::has_hole;
use crate::syntax::{Arm, Script, Word};

impl Analyser<'_> {
    /// Splits states into those that go on with `wanted` and the rest.
    /// If none is expected to, the branch is still followed, in doubt, from a state that goes no further.
    pub fn branch(
        &mut self,
        states: States,
        wanted: Status,
        follow: impl FnOnce(&mut Self, States) -> Result<States>,
    ) -> Result<(States, States)> {
        let expected = Status::Probably { succeeds: wanted == Status::Success };
        let (mut taken, mut passed) = (States::new(), States::new());
        for state in states {
            match state.status {
                _ if state.control != Control::Running => passed.push(state),
                Status::Either | Status::Probably { .. } => {
                    self.spend(state.output.as_ref().map_or(0, String::len) / 128)?;
                    let is_doubtful = state.is_doubtful || state.status == expected;
                    passed.push(State { is_doubtful, status: wanted.negated(), ..state.clone() });
                    taken.push(state);
                }
                status if status == wanted => taken.push(state),
                _ => passed.push(state),
            }
        }
        if let Some(running) = passed.iter().find(|state| taken.is_empty() && state.control == Control::Running) {
            follow(self, vec![State { is_doubtful: true, ..running.clone() }])?;
            return Ok((taken, passed));
        }
        // An unlikely branch of the line itself still shows intent, but one in a function or script is just unused.
        let is_unlikely = taken.iter().all(|state| state.status == expected.negated());
        taken.iter_mut().for_each(|state| state.is_doubtful |= is_unlikely && !self.calls.is_empty());
        let mut ran = follow(self, taken)?;
        ran.iter_mut().for_each(|state| state.is_doubtful |= is_unlikely);
        Ok((ran, passed))
    }

    pub fn run_if(&mut self, branches: &[(Script, Script)], otherwise: &Script, state: State) -> Result<States> {
        let (mut waiting, mut done) = (vec![state], States::new());
        for (condition, body) in branches {
            let tested = self.run_condition(condition, waiting)?;
            let (ran, passed) =
                self.branch(tested, Status::Success, |analyser, taken| analyser.run_script(body, taken))?;
            // Later branches are followed even if this one is sure to be taken.
            let doubt = ran.iter().take(usize::from(passed.is_empty())).map(|state| State {
                is_doubtful: true,
                control: Control::Running,
                ..state.clone()
            });
            waiting = doubt.chain(passed).collect();
            done.extend(ran);
        }
        done.extend(self.run_script(otherwise, waiting)?.into_iter().map(|state| state.with_status(Status::Either)));
        Ok(join_alike(done))
    }

    /// A failure in a condition does not trip `set -e`.
    pub fn run_condition(&mut self, condition: &Script, mut states: States) -> Result<States> {
        let errexit = states.iter().all(|state| state.shell.options.errexit);
        states.iter_mut().for_each(|state| state.shell.options.errexit = false);
        let mut tested = self.run_script(condition, states)?;
        tested.iter_mut().for_each(|state| state.shell.options.errexit |= errexit);
        Ok(tested)
    }

    pub fn run_case(&mut self, subject: &Word, arms: &[Arm], mut state: State) -> Result<States> {
        let subject = self.expand_text(&mut state, subject)?;
        let (mut done, mut fallen, mut is_settled) = (States::new(), States::new(), false);
        for Arm { patterns, body, goes_on } in arms {
            let mut may_match = false;
            let mut must_match = false;
            for pattern in patterns {
                let field = self.expand_field(&mut state, pattern)?;
                let is_plain =
                    !has_hole(&subject) && !has_hole(&field.text) && subject.len().max(field.text.len()) <= 256;
                let matches = is_plain
                    && crate::expand::Pattern::new(&field.text, |at| field.globs.contains(&at)).matches(&subject);
                (may_match, must_match) = (may_match || matches || !is_plain, must_match || matches);
            }
            let is_doubtful = state.is_doubtful || is_settled || !may_match;
            let ran = self
                .run_script(body, fallen.iter().cloned().chain([State { is_doubtful, ..state.clone() }]).collect())?;
            if *goes_on {
                fallen = join_alike([fallen, ran.clone()].concat());
            }
            done = join_alike([done, ran].concat());
            is_settled |= must_match;
        }
        done.push(State { is_doubtful: state.is_doubtful || is_settled, ..state.with_status(Status::Either) });
        Ok(join_alike(done))
    }
}
