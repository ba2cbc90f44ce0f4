//! git and package managers, whose work must not stop halfway.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use lane_guard_enforce::fence::preflight::{CheckedProgram, hits_of_typed, needs_preflight};
use lane_guard_enforce::judging::{AffectedPaths, Hit, Verdict, Via};
use lane_guard_fence::live::Launch;
use lane_guard_shell::{Analysis, ContainedBy, HOLE, Program};

use crate::Cause;
use crate::decide::{Case, Outcome};
use crate::exec::locate;

/// Well within what hosts give a hook.
const TIMEOUT: Duration = Duration::from_secs(3);

pub fn has_work(analysis: &Analysis) -> bool {
    !analysis.work_trees.is_empty() || held_programs(analysis).next().is_some()
}

fn held_programs(analysis: &Analysis) -> impl Iterator<Item = (&Program, CheckedProgram, Launch)> {
    let typed =
        analysis.programs.iter().filter(|program| !program.in_script && needs_preflight(program.file_name().as_ref()));
    typed.filter_map(|program| {
        launch_of(program).and_then(|launch| Some((program, CheckedProgram::of(&launch)?, launch)))
    })
}

/// For a line that will run inside the fence.
pub fn prepare(case: &mut Case, analysis: &mut Analysis) -> Outcome<()> {
    let is_live = |case: &Case| (case.surroundings.fence_is_live)(case.judge.table.settings().fence);
    // The live fence asks git which files it would write, so the hook need not take it to write them all.
    let is_guess =
        |hit: &Hit| hit.via == Via::Direct || matches!(&hit.verdict, Verdict::Closed(lane, ..) if lane.strict);
    for index in std::mem::take(&mut analysis.work_trees).into_iter().rev() {
        let write = &analysis.writes[index];
        if write.contained_by == ContainedBy::AnyFence
            && !case.hits(&write.target, write.kind, None, is_guess)?.is_empty()
            && is_live(case)
        {
            analysis.writes.remove(index);
        }
    }

    let Some(table) = case.surroundings.table else { return Ok(()) };
    let deadline = Instant::now() + TIMEOUT;
    for (program, held, mut launch) in held_programs(analysis) {
        if is_live(case) || Instant::now() > deadline {
            break;
        }
        let Some(file) = locate(case, &program.name, program.directory.as_ref()) else { continue };
        launch.file = file.as_os_str().to_owned();
        let inherited = std::env::vars_os().map(|(name, value)| [name, value].join("=".as_ref()));
        launch.environment.splice(0..0, inherited);
        // The fixed fence closes a lane with `allow` like any other.
        let judge = &case.judge.without_survey().without_allowances();
        for hit in hits_of_typed(AffectedPaths { judge, disk: case.surroundings.disk }, table, &launch, deadline) {
            case.refuse(&format!("`{}` would write", held.title()), hit, Cause::ClosedLane)?;
        }
    }
    Ok(())
}

/// With only the line's own variables. `None` if any of it is not known.
fn launch_of(program: &Program) -> Option<Launch> {
    let known = |words: &[String]| words.iter().map(|word| (!word.contains(HOLE)).then(|| word.into())).collect();
    let [arguments, environment]: [Option<Vec<OsString>>; 2] = [known(&program.words), known(&program.variables)];
    Some(Launch {
        name: program.file_name().into(),
        file: program.file_name().into(),
        arguments: arguments?,
        environment: environment?,
        directory: program.directory.as_ref()?.as_os_str().to_owned(),
    })
}
