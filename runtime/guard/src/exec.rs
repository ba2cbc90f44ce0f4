//! Decides on a shell command.

use lane_guard_disk::{ResolveError, ResolvedPath};
use lane_guard_enforce::judging::Judge;
use lane_guard_enforce::leaving::ProgramSearch;
use lane_guard_shell::{Context, ShellError, analyse};
use lane_guard_table::FenceSetting;

use crate::decide::{Case, Outcome};
use crate::routed::check_routes;
use crate::seen_writes::check_seen_writes;
use crate::unknown_writes::{Containment, check_unknown_writes};
use crate::{Decision, Exec, Refusal, leave, preflight};

/// With more lanes than this, looking for their other names takes a large part of a call's time.
const MAX_LANES_SURVEYED: u32 = 64;

pub fn decide(case: &mut Case, exec: Exec) -> Outcome<Decision> {
    let (judge, table) = (case.judge, case.judge.table);
    // The fence asks the same judge about each write, so for a line that stays inside, the survey only refuses sooner.
    let may_leave_survey_to_fence = table.lane_count() > MAX_LANES_SURVEYED
        && table.settings().fence == FenceSetting::On
        && !(exec.beyond_fence || table.has_strict_lanes() || case.asks() || judge.is_recording());
    if may_leave_survey_to_fence && decide_with(case, exec, &judge.without_survey())? == Decision::Fenced {
        return Ok(Decision::Fenced);
    }
    decide_with(case, exec, judge)
}

/// `quick` judges the writes that any fence would contain.
fn decide_with<'j>(case: &mut Case<'_, 'j>, exec: Exec, quick: &Judge<'j>) -> Outcome<Decision> {
    let table = case.judge.table;
    let cwd = case.absolute(exec.workdir)?;
    let (disk, inherited) = (case.surroundings.disk, case.surroundings.environment);
    let fenced = table.settings().fence.is_on() && !exec.beyond_fence;
    let reads_scripts = !fenced || table.has_strict_lanes();
    let host_command = case.surroundings.host_command;
    let context = Context { table, disk, cwd: &cwd, inherited, variables: exec.variables, reads_scripts, host_command };
    let mut analysis = analyse(exec.command, context).map_err(|error| match error {
        ShellError::Table(error) => error.into(),
        ShellError::Disk(error) => error.into(),
        limit => Refusal::malformed(limit),
    })?;

    check_routes(case, exec.command, &analysis, &|line| analyse(line, context).ok())?;
    // This is settled first, since `prepare` takes out writes that would keep a line from leaving.
    let stays_for_preflight = fenced
        && analysis.administers.is_none()
        && preflight::has_work(&analysis)
        && leave::decide(case, exec, &cwd, &analysis).is_ok_and(|decision| decision == Decision::Fenced);
    if stays_for_preflight {
        preflight::prepare(case, &mut analysis)?;
    }
    let unfenced = table.unfenced()?;
    let may_leave = analysis.privileged
        || analysis.programs.iter().any(|program| unfenced.iter().any(|rule| rule.program == program.file_name()));
    check_seen_writes(case, &mut analysis, quick, stays_for_preflight || fenced && !may_leave)?;
    check_unknown_writes(case, &analysis, if fenced { Containment::Fence } else { Containment::Nothing })?;

    match &analysis.administers {
        Some(command) if case.call.owner => Ok(Decision::Ask(Refusal::administers(command, true))),
        Some(command) => Err(Refusal::administers(command, false)),
        None if stays_for_preflight => Ok(Decision::Fenced),
        None if fenced => {
            let decision = leave::decide(case, exec, &cwd, &analysis)?;
            if decision != Decision::Fenced && case.judge.has_any_grant() {
                case.consequences.expect_writes_of(analysis);
            }
            Ok(decision)
        }
        None => Ok(Decision::Allow),
    }
}

/// A look that fails is kept in the case's lookups, which then deny the call.
pub fn locate(case: &Case, name: &str, directory: Option<&ResolvedPath>) -> Option<ResolvedPath> {
    let path = (case.surroundings.environment)("PATH");
    match ProgramSearch::new(case.surroundings.disk, directory, path).as_shell(name) {
        Ok(found) => found.map(|found| found.path),
        Err(ResolveError::Disk(error)) => case.lookups.defer(Err(error)),
        Err(_) => None,
    }
}
