//! Decides on a shell command.

use std::cell::LazyCell;
use std::ffi::OsStr;

use lane_guard_disk::{ResolveError, ResolvedPath};
use lane_guard_enforce::judging::{Hit, Verdict, Via};
use lane_guard_shell::{Analysis, Context, Program, ShellError, analyse};
use lane_guard_table::{Route, WriteKind};

use crate::decide::{Case, Outcome};
use crate::refusal::shown;
use crate::unknown_writes::{Holder, check_unknown_writes};
use crate::{Cause, Decision, Exec, Refusal, leave};
use lane_guard_enforce::leaving::ProgramSearch;

pub fn decide(case: &mut Case, exec: Exec) -> Outcome<Decision> {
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

    let routes = table.routes()?;
    for program in analysis.programs.iter().filter(|program| !program.in_script) {
        if let Some(route) = route_of(case, routes, program) {
            return Err(Refusal::routed(route, exec.command));
        }
    }
    check_seen_writes(case, &mut analysis)?;
    check_unknown_writes(case, &analysis, if fenced { Holder::Fence } else { Holder::Nothing })?;

    match &analysis.administers {
        Some(command) if case.call.owner => Ok(Decision::Ask(Refusal::administers(command, true))),
        Some(command) => Err(Refusal::administers(command, false)),
        None if fenced => leave::decide(case, exec, &cwd, &analysis),
        None => Ok(Decision::Allow),
    }
}

/// A route covers a program under its own name, with a version after it, and through a symlink by another name.
fn route_of<'r>(case: &Case, routes: &'r [Route], program: &Program) -> Option<&'r Route> {
    let real = LazyCell::new(|| locate(case, &program.name, program.directory.as_ref()));
    routes.iter().find(|route| {
        let is_named = |name: &str| {
            let version = name.strip_prefix(&route.program);
            version.is_some_and(|version| version.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()))
        };
        let is_same_file = |real: &ResolvedPath| {
            // Every applet of a multi-call binary has the same real path.
            let is_multi_call = real.ends_with("busybox") || real.ends_with("coreutils");
            !is_multi_call && locate(case, &route.program, None).as_ref() == Some(real)
        };
        is_named(program.file_name())
            || real.as_ref().is_some_and(|real| {
                real.file_name().and_then(OsStr::to_str).is_some_and(is_named) || is_same_file(real)
            })
    })
}

/// A look that fails is kept in the case's lookups, which then deny the call.
fn locate(case: &Case, name: &str, directory: Option<&ResolvedPath>) -> Option<ResolvedPath> {
    let path = (case.surroundings.environment)("PATH");
    match ProgramSearch::new(case.surroundings.disk, directory, path).as_shell(name) {
        Ok(found) => found.map(|found| found.path),
        Err(ResolveError::Disk(error)) => case.lookups.defer(Err(error)),
        Err(_) => None,
    }
}

fn check_seen_writes(case: &mut Case, analysis: &mut Analysis) -> Outcome<()> {
    for write in analysis.writes.iter().filter(|write| write.certain) {
        // Of what lies below a directory that is only filled, nothing is certain.
        let is_seen = |hit: &Hit| write.touch != WriteKind::Inside || !matches!(hit.via, Via::Below(_));
        let mut hits = case.hits(&write.target, write.touch, write.source.as_ref(), is_seen)?;
        if let Some(text) = &write.link {
            hits.extend(case.hits_of_symlink(&write.target.path, text, is_seen)?);
        }
        for hit in hits {
            if write.by_us && matches!(hit.verdict, Verdict::Own(_)) {
                analysis.administers.get_or_insert_with(|| write.by.to_string());
            } else {
                case.refuse(&format!("`{}` would write", shown(&write.by)), hit, Cause::ClosedLane)?;
            }
        }
    }
    Ok(())
}
