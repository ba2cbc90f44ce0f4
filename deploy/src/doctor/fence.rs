//! Which fence this machine gives, and what that one cannot hold.

use std::path::Path;

use lane_guard_fence::{Backend, Plan, Survey, survey};
use lane_guard_hosts::fenced::{Fence, Whose};
use lane_guard_hosts::installer::Findings;
use lane_guard_state::Session;

use crate::install::system::APPARMOR_RESTRICTION;

const MAX_DIRECTORIES_SHOWN: usize = 12;

/// Gives what the fence closes, if there is one.
pub fn describe(table: &Path, findings: &mut Findings) -> Option<Plan> {
    let fence = Fence::new(table.to_owned(), Whose::Session(Session::default()), Vec::new());
    let planned = fence.plan().and_then(|plan| match plan {
        Some(plan) => survey(&plan).map(|survey| Some((plan, survey))).map_err(|fault| fault.to_string()),
        None => Ok(None),
    });
    match planned {
        Err(fault) => findings.fault("fence", format!("no command can run: {fault}"), way_to_namespaces()),
        Ok(None) => {
            let limit = "it is off, so a script or a program that names no lane can still write one";
            findings.note("fence", limit, "on Linux, put `fence on` in the policy's settings");
        }
        Ok(Some((plan, survey))) => {
            report(&survey, findings);
            return Some(plan);
        }
    }
    None
}

fn report(survey: &Survey, findings: &mut Findings) {
    if survey.backend == Backend::Mounts {
        return findings.ok("fence", format!("the backend is a {}", survey.backend));
    }
    let why = survey.namespace_refusal.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
    let mut limit = format!(
        "the backend is Landlock, because user namespaces are refused{why}. It does not stop a script from changing \
         modes or times in a closed lane"
    );
    if !survey.frozen.is_empty() {
        let shown: Vec<_> =
            survey.frozen.iter().take(MAX_DIRECTORIES_SHOWN).map(|path| path.to_string_lossy()).collect();
        let more = if survey.frozen.len() > shown.len() { ", and others" } else { "" };
        limit += &format!(
            ", and it freezes these directories, so that no command can create or remove a name directly in them: {}{more}",
            shown.join(", ")
        );
    }
    findings.note("fence", limit, way_to_namespaces());
}

fn way_to_namespaces() -> &'static str {
    match std::fs::read_to_string(APPARMOR_RESTRICTION).is_ok_and(|restricted| restricted.trim() == "1") {
        true => "sudo lane-guard install HOST --system, which adds the AppArmor profile that user namespaces need",
        false => "allow user namespaces: sysctl user.max_user_namespaces, or the container's seccomp profile",
    }
}
