//! Which fence is in force for this user, why, and what that one cannot enforce.

use std::path::Path;

use lane_guard_enforce::fence::{Fence, FixedBecause, GrantHolder, InForce};
use lane_guard_fence::{Backend, Survey, survey};
use lane_guard_hosts::installer::Findings;
use lane_guard_state::Session;
use lane_guard_table::FenceSetting;

use super::listed;
use crate::install::system::APPARMOR_RESTRICTION;

const DEBIAN_RESTRICTION: &str = "/proc/sys/kernel/unprivileged_userns_clone";
const FIXED_LIMITS: &str = "It closes what exists when a command starts: a running job keeps an ended grant, \
                            a script can create a lane that is absent, and refusals are not explained or logged";

/// Gives the fence that commands get, which is `Off` also if none can start.
pub fn describe(table: &Path, setting: FenceSetting, findings: &mut Findings) -> InForce {
    let in_force = InForce::under(setting);
    match &in_force {
        InForce::Live => findings.ok("fence", "the live fence is in force: it judges each write when it happens"),
        InForce::Off => {
            let limit = "it is off, so a script or a program that names no lane can still write one";
            findings.note("fence", limit, "on Linux, put `fence on` in the policy's settings");
        }
        InForce::Fixed(because) => {
            let (why, fix) = match because {
                FixedBecause::Setting => ("the policy says `fence fixed`".to_owned(), "put `fence on` in its settings"),
                FixedBecause::Fallback(cause) => {
                    (format!("the live one cannot start: {cause}"), "remove that cause, and the live fence takes over")
                }
            };
            findings.note("fence", format!("the fixed fence is in force, because {why}. {FIXED_LIMITS}"), fix);
            match survey_fixed(table) {
                Ok(survey) => report_backend(&survey, findings),
                Err(fault) => {
                    findings.fault("fence", format!("no command can run: {fault}"), how_to_allow_namespaces());
                    return InForce::Off;
                }
            }
        }
    }
    in_force
}

fn survey_fixed(table: &Path) -> Result<Survey, String> {
    let plan = Fence::new(table.to_owned(), GrantHolder::Session(Session::default()), Vec::new()).plan()?;
    survey(&plan.unwrap_or_default()).map_err(|fault| fault.to_string())
}

fn report_backend(survey: &Survey, findings: &mut Findings) {
    if survey.backend == Backend::Mounts {
        return findings.ok("fence", format!("its backend is a {}", survey.backend));
    }
    let why = survey.namespace_refusal.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
    let mut limit = format!(
        "its backend is Landlock, because user namespaces are refused{why}. It does not stop a script from changing \
         modes or times in a closed lane"
    );
    if !survey.frozen.is_empty() {
        let frozen: Vec<String> = survey.frozen.iter().map(|path| path.display().to_string()).collect();
        limit +=
            ", and it freezes these directories, so that no command can create or remove a name directly in them: ";
        limit += &listed(&frozen);
    }
    findings.note("fence", limit, how_to_allow_namespaces());
}

fn how_to_allow_namespaces() -> &'static str {
    let is = |setting: &str, value: &str| std::fs::read_to_string(setting).is_ok_and(|found| found.trim() == value);
    if is(DEBIAN_RESTRICTION, "0") {
        "allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1"
    } else if is(APPARMOR_RESTRICTION, "1") {
        "sudo lane-guard install HOST --system, which adds the AppArmor profile that user namespaces need"
    } else {
        "allow user namespaces: sysctl user.max_user_namespaces, or the container's seccomp profile"
    }
}
