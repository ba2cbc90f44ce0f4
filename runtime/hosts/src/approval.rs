//! What a human's yes to a question does.

use lane_guard_disk::Owners;
use lane_guard_guard::{Cause, Loaded, Refusal};
use lane_guard_state::{Arm, Event, EventKind, Log, Session, StateError, Store, Term};

use crate::Outcome;

/// How long an approval arms a lane for, unless the lane's cap is shorter.
pub const MINUTES: u64 = 5;

/// Whether approving this question opens lanes. Approving any other lets the command leave the fence.
pub fn opens_lanes(question: &Refusal) -> bool {
    matches!(question.cause, Cause::ClosedLane | Cause::NotUnderstood)
}

/// A question without the advice that is meant for the agent.
pub fn question_for_human(question: &Refusal) -> String {
    format!("lane-guard: {}", question.summary)
}

/// Each lane that an approval arms, and for how many seconds.
pub fn arms(loaded: &Loaded, question: &Refusal) -> Outcome<Vec<(String, u64)>> {
    let mut arms = Vec::new();
    for name in &question.lanes {
        let Some(index) = loaded.table.lane_index(name)? else { continue };
        arms.push((name.clone(), loaded.table.lane(index)?.arm_max_seconds.min(MINUTES * 60)));
    }
    Ok(arms)
}

/// Whether this process could make those arms itself.
pub fn can_arm(loaded: &Loaded) -> bool {
    loaded.owners != Owners::Root || rustix::process::geteuid().is_root()
}

pub fn arm(loaded: &Loaded, session: &Session, arms: Vec<(String, u64)>) -> Result<(), StateError> {
    let (state, session) = (loaded.state_directory(), Some(session.key.clone()));
    for (lane, seconds) in arms {
        let arm = |now| Arm { lane: lane.clone(), session: session.clone(), term: Term::starting(now, seconds) };
        Store::new(state, loaded.owners).update(|grants, now| grants.arm(arm(now)))?;
        let event = Event::now(EventKind::Arm, format!("approved for {seconds}s"));
        let _ = Log::new(state).append(Event { lane: Some(lane), session: session.clone(), ..event });
    }
    Ok(())
}
