//! The hook's side of tickets: which decision earns one, and what a failure means for the call.

use std::io;

use lane_guard_enforce::credentials::{self, Permit, Run, Subject, Tickets};
use lane_guard_enforce::fence::enclosing_session;
use lane_guard_guard::{Decision, Guard, Refusal};

use crate::call_context::CallContext;
use crate::{Outcome, question};

/// What a ticket would have to permit for a decision to take effect, and the decision that is left if none can.
/// Only a line that may leave, or a question that says that it would, earns a way out of the fence.
pub fn permit_for(guard: &mut Guard, decision: Decision) -> Outcome<(Decision, Option<Permit>)> {
    let leave = |line| Permit::Leave { line, path: (Guard::SURROUNDINGS.environment)("PATH") };
    let permit = match &decision {
        Decision::Unfenced(line) => leave(Some(line.clone())),
        Decision::Ask(asked) if asked.cause.asks_to_leave() => leave(None),
        Decision::Ask(asked) if question::opens_lanes(asked) => Permit::Arm(question::arms(guard, asked)?),
        Decision::Ask(_) | Decision::Allow | Decision::Fenced | Decision::Deny(_) => return Ok((decision, None)),
    };
    // Where the whole host is inside the fence nothing can leave it or arm a lane, and so a yes would be of no use.
    // The same holds of arming where only root can.
    let is_useless = enclosing_session().map_err(Refusal::fault)?.is_some()
        || matches!(permit, Permit::Arm(_)) && guard.load()?.grants_need_sudo();
    Ok(match decision {
        Decision::Ask(asked) if is_useless => (Decision::Deny(asked), None),
        _ if is_useless => (Decision::Fenced, None),
        _ => (decision, Some(permit)),
    })
}

pub fn secret() -> Outcome<String> {
    credentials::secret().map_err(Refusal::fault)
}

pub fn issue(context: &mut CallContext, subject: Subject, run: &Run, permit: &Permit) -> Outcome<()> {
    let issued = Tickets::of(context.guard.load()?.state_directory(), context.session).issue(subject, run, permit);
    issued.map_err(|cause| failure("no ticket through the fence can be written for it", cause))
}

/// Without a subject, all of the session's. With no usable table the wrapper runs nothing, so there is no need.
pub fn withdraw(context: &mut CallContext, subject: Option<Subject>) -> Outcome<()> {
    let Ok(loaded) = context.guard.load() else { return Ok(()) };
    let withdrawn = Tickets::of(loaded.state_directory(), context.session).withdraw(subject);
    withdrawn.map_err(|cause| failure("an earlier ticket through the fence cannot be withdrawn", cause))
}

fn failure(problem: &str, cause: io::Error) -> Box<Refusal> {
    Refusal::malformed(format_args!("{problem}: {cause}"))
}
