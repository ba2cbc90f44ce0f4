//! Which lines cannot work inside the fence, and whether they may leave it.

use std::path::Path;

use lane_guard_disk::locations::SYSTEM_DIRECTORIES;
use lane_guard_disk::{Entry, LastLink, ResolvedPath, resolve};
use lane_guard_shell::{Analysis, Program, Write};
use lane_guard_table::{Unfenced, WriteKind, segments};

use crate::decide::{Case, Outcome};
use crate::refusal::shown;
use crate::unknown_writes::{Holder, check_unknown_writes};
use crate::{Decision, Refusal, Verdict};

/// The decision on a line that is not seen to write a closed lane, with the fence on.
pub fn decide(case: &mut Case, analysis: &Analysis) -> Outcome<Decision> {
    let rules = case.judge.table.unfenced()?;
    let is_unfenced = |program: &&Program| rules.iter().any(|rule| matches_rule(case, rule, program));
    let unfenced: Vec<&Program> = analysis.programs.iter().filter(is_unfenced).collect();
    let mut wants_out = analysis.privileged || !unfenced.is_empty();
    for write in &analysis.writes {
        wants_out = wants_out || is_closed_by_fence_alone(case, write)?;
    }
    if !wants_out {
        return Ok(Decision::Fenced);
    }
    match obstacle(case, analysis, &unfenced) {
        Some(obstacle) if analysis.privileged => Ok(Decision::Ask(Refusal::privileged(&obstacle))),
        Some(_) => Ok(Decision::Fenced),
        None => check_unknown_writes(case, analysis, Holder::Nothing).map(|()| Decision::Unfenced),
    }
}

/// What keeps the line from being fully understood, its unfenced programs aside.
fn obstacle(case: &Case, analysis: &Analysis, unfenced: &[&Program]) -> Option<String> {
    let is_excused = |name: &str| unfenced.iter().any(|program| *program.name == *name);
    if let Some(unknown) = analysis.unknowns.iter().find(|unknown| !unknown.program.as_deref().is_some_and(is_excused))
    {
        return Some(format!("{} is not understood", shown(&unknown.what)));
    }
    let is_vague = |write: &&Write| (!write.certain || write.touch == WriteKind::Inside) && !is_excused(&write.by);
    if let Some(write) = analysis.writes.iter().find(is_vague) {
        return Some(format!("it is not known just what `{}` writes", shown(&write.by)));
    }
    let mut others =
        analysis.programs.iter().filter(|program| !unfenced.iter().any(|known| std::ptr::eq(*known, *program)));
    if let Some(program) = others.find(|program| program.has_hooks || !is_system_program(case, program)) {
        let problem = if program.has_hooks { "runs what its configuration names" } else { "is not the system's own" };
        return Some(format!("`{}` {problem}", shown(&program.name)));
    }
    analysis.inexact.then(|| "not all that it does can be vouched for".to_owned())
}

/// The real path of the program that a name runs.
pub fn locate(case: &Case, name: &str, directory: Option<&ResolvedPath>) -> Option<ResolvedPath> {
    if name.contains('/') {
        return real_file(case, directory, Path::new(name));
    }
    let search = (case.surroundings.environment)("PATH").unwrap_or_else(|| SYSTEM_DIRECTORIES.join(":"));
    search.split(':').find_map(|entry| real_file(case, directory, &Path::new(entry).join(name)))
}

fn real_file(case: &Case, directory: Option<&ResolvedPath>, path: &Path) -> Option<ResolvedPath> {
    let base = if path.is_absolute() { &ResolvedPath::root() } else { directory? };
    let resolved = resolve(base, path, LastLink::Follow, |step| Ok(case.lookups.entry(step))).ok()?;
    matches!(resolved.entry, Entry::File { .. }).then_some(resolved.path)
}

fn is_system_program(case: &Case, program: &Program) -> bool {
    let Some(real) = locate(case, &program.name, program.directory.as_ref()) else {
        // No file has this name now, and a line that is fully understood can only make one by a write that we saw.
        return !program.name.contains('/') && !program.follows_writes;
    };
    let in_system = |directory: &&str| real_file(case, None, &Path::new(directory).join(program.file_name()));
    SYSTEM_DIRECTORIES.iter().filter_map(in_system).any(|system| system == real)
}

fn matches_rule(case: &Case, rule: &Unfenced, program: &Program) -> bool {
    let is_that_file = |path: &String| {
        locate(case, &program.name, program.directory.as_ref()).is_some_and(|real| *real == *Path::new(path))
    };
    rule.program == program.file_name()
        && !program.in_script
        && rule.path.as_ref().map_or_else(|| is_system_program(case, program), is_that_file)
}

/// Whether the policy allows this write and the fence would stop it all the same: only `**` opens the path,
/// or it makes or removes the very root of an open place, which takes writing the closed directory around it.
fn is_closed_by_fence_alone(case: &Case, write: &Write) -> Outcome<bool> {
    let path = &write.target.path;
    if write.touch == WriteKind::NewName && write.target.entry != Entry::Missing {
        return Ok(false);
    }
    let root_depth = match case.judge.verdict_in_fence(path)? {
        Verdict::Outside | Verdict::Own(_) => return Ok(false),
        Verdict::Closed(..) => return Ok(!case.judge.verdict(path)?.is_closed()),
        Verdict::Excluded(exclusion, _) => exclusion.depth,
        Verdict::Open(_, lane, _) => lane.depth,
    };
    let depth = segments(path.as_bytes()).count();
    let root = (root_depth..depth).try_fold(path.clone(), |below, _| below.directory());
    let Some((around, root)) = root.and_then(|root| Some((root.directory()?, root))) else { return Ok(false) };
    let changes_root = depth == root_depth && matches!(write.touch, WriteKind::Name | WriteKind::NameAndBelow);
    Ok(case.judge.verdict_in_fence(&around)?.is_closed()
        && (changes_root || case.lookups.entry(&root) == Entry::Missing))
}
