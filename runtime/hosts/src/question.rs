//! A question for a human.

use lane_guard_enforce::credentials::approval;
use lane_guard_guard::{Cause, Guard, Refusal};

use crate::Outcome;

pub fn opens_lanes(question: &Refusal) -> bool {
    matches!(question.cause, Cause::ClosedLane | Cause::NotUnderstood)
}

/// A question without the advice that is meant for the agent.
pub fn for_human(summary: &str) -> String {
    format!("lane-guard: {summary}")
}

/// Each lane that an approval arms, and for how many seconds.
pub fn arms(guard: &mut Guard, question: &Refusal) -> Outcome<Vec<(String, u64)>> {
    approval::arms(guard.load()?, &question.lanes).map_err(Refusal::fault)
}
