//! Tells the agent what the live fence refused while a command ran.

use lane_guard_enforce::fence::{Blocker, Refused, Report};
use lane_guard_fence::live::Unsupported;
use lane_guard_shell::quote;

use crate::refusal::shown_path;
use crate::routed::explain_stopped;
use crate::{Cause, Refusal};

const ACTION: &str = "the fence refused to write";
const FIX: &str =
    "needs the fixed fence: the owner can set `fence fixed` in the policy, or use `lane-guard run --fixed`";

/// One line for each cause.
pub fn explain_fence(report: &Report) -> String {
    let refused = report.refused.iter().map(|refused| explain_refused(ACTION, refused));
    let more = report.has_more.then(|| "lane-guard: more was refused; `lane-guard log` lists it.".to_owned());
    let unsupported = report.unsupported.iter().map(|work| match work {
        Unsupported::Mounting => {
            format!("lane-guard: the command tried to mount, as sandboxes and containers do. That {FIX}.")
        }
        Unsupported::ForeignProgram => format!("lane-guard: the command ran a 32-bit program. That {FIX}."),
        Unsupported::ForeignMount => {
            "lane-guard: the fence refused a write through a mount that is detached or of another namespace.".into()
        }
    });
    let unchecked = report.unchecked.iter().filter(|_| !report.refused.is_empty()).map(|(program, cause)| {
        let cause = crate::refusal::shown(cause);
        format!("lane-guard: `{program}` may have stopped halfway. It could not be checked beforehand: {cause}.")
    });
    refused
        .chain(report.stopped.iter().map(explain_stopped))
        .chain(more)
        .chain(unchecked)
        .chain(unsupported)
        .map(|line| line + "\n")
        .chain(report.notes.iter().cloned())
        .collect()
}

/// `action` is what comes before the paths.
pub fn explain_refused(action: &str, refused: &Refused) -> String {
    let mut place = refused.paths.iter().map(|path| shown_path(path)).collect::<Vec<_>>().join(", ");
    match refused.unlisted {
        _ if place.is_empty() => place.push_str("a file"),
        0 => {}
        more => place.push_str(&format!(" and {more} more")),
    }
    let action = &refused.program.as_ref().map_or(action.into(), |program| {
        format!("`{}` was stopped before it changed anything, because it would write", crate::refusal::shown(program))
    });
    let mut refusal = match refused.blocker.clone() {
        Blocker::Lane(lane, reason) => Refusal::closed_lane(action, &place, lane, reason, Cause::ClosedLane),
        Blocker::OwnFile => Refusal::own_file(action, &place),
        Blocker::StartUpFile => Refusal::start_up_file(action, &place),
        Blocker::Fault(fault) => {
            Refusal::new(Cause::Fault, format!("{action} {place}, because {}.", crate::refusal::shown(&fault)), "")
        }
    };
    refusal.add_way_to_open(&refused.session, &refused.table, refused.needs_root);
    match refused.is_new_session && refusal.suggested_arm().is_some() {
        true => format!(
            "{}\nlane-guard: then run this again with `--session {}`.",
            refusal.reason,
            quote(&refused.session.key)
        ),
        false => refusal.reason,
    }
}
