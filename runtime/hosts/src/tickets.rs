//! The hook's side of tickets: which decision earns one, and what a failure means for the call.

use std::io;

use lane_guard_enforce::passes::{self, Permit, Run, Subject, Tickets};
use lane_guard_guard::{Decision, Guard, Refusal};

use crate::call_context::CallContext;
use crate::{Outcome, question};

/// Only a line that may leave, or a question that says that it would, earns a way out of the fence.
pub fn permit_for(guard: &mut Guard, decision: &Decision) -> Outcome<Option<Permit>> {
    let leave = || Some(Permit::Leave { path: (Guard::SURROUNDINGS.environment)("PATH") });
    Ok(match decision {
        Decision::Unfenced => leave(),
        Decision::Ask(asked) if asked.cause.asks_to_leave() => leave(),
        Decision::Ask(asked) if question::opens_lanes(asked) => Some(Permit::Arm(question::arms(guard, asked)?)),
        Decision::Ask(_) | Decision::Allow | Decision::Fenced | Decision::Deny(_) => None,
    })
}

pub fn secret() -> Outcome<String> {
    passes::secret().map_err(Refusal::fault)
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
