//! Decides on a shell command.

use std::collections::BTreeSet;

use lane_guard_disk::{Entry, LastLink, Resolved, resolve};
use lane_guard_shell::{Analysis, Context, HeldBy, ShellError, Unknown, analyse, mentions_administration, named_paths};
use lane_guard_table::Touch;

use crate::decide::{Case, Outcome};
use crate::reach::{Hit, Way};
use crate::refusal::shown;
use crate::{Cause, Decision, Exec, Refusal, Verdict, leave};

/// What holds the parts of a command that cannot be foreseen.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Fence,
    Nothing,
}

impl Holder {
    /// Whether it is too risky to let a part run that might write here.
    fn fails(self, hit: &Hit) -> bool {
        self == Holder::Nothing || matches!(&hit.verdict, Verdict::Closed(lane, ..) if lane.strict)
    }

    fn of_part(self, held_by: HeldBy, case: &Case) -> Holder {
        match held_by {
            HeldBy::Nothing => Holder::Nothing,
            HeldBy::Mounts if self == Holder::Fence && !(case.surroundings.fence_has_mounts)() => Holder::Nothing,
            HeldBy::Mounts | HeldBy::AnyFence => self,
        }
    }
}

pub fn decide(case: &mut Case, exec: Exec) -> Outcome<Decision> {
    let table = case.judge.table;
    let cwd = case.absolute(exec.workdir)?;
    let (disk, inherited) = (case.surroundings.disk, case.surroundings.environment);
    let fenced = table.settings().fence && !exec.beyond_fence;
    let reads_scripts = !fenced || table.has_strict_lanes();
    let context = Context { table, disk, cwd: &cwd, inherited, variables: exec.variables, reads_scripts };
    let mut analysis = analyse(exec.command, context).map_err(|error| match error {
        ShellError::Table(error) => error.into(),
        limit => Refusal::malformed(limit),
    })?;

    let routes = table.routes()?;
    for program in analysis.programs.iter().filter(|program| !program.in_script) {
        if let Some(route) = routes.iter().find(|route| is_routed(case, program, &route.program)) {
            return Err(Refusal::routed(route, exec.command));
        }
    }
    check_seen_writes(case, &mut analysis)?;
    check_unforeseen(case, &analysis, if fenced { Holder::Fence } else { Holder::Nothing })?;

    match &analysis.administers {
        Some(command) if case.call.owner => Ok(Decision::Ask(Refusal::administers(command, true))),
        Some(command) => Err(Refusal::administers(command, false)),
        None if fenced => leave::decide(case, &analysis),
        None => Ok(Decision::Allow),
    }
}

/// A route covers a program under its own name, with a version after it, and through a symlink by another name.
fn is_routed(case: &Case, program: &lane_guard_shell::Program, routed: &str) -> bool {
    let is_named = |name: &str| {
        let version = name.strip_prefix(routed);
        version.is_some_and(|version| version.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()))
    };
    let real = || leave::locate(case, &program.name, program.directory.as_ref());
    is_named(program.file_name())
        || real().is_some_and(|real| {
            real.file_name().and_then(|name| name.to_str()).is_some_and(is_named)
                // Every applet of a multi-call binary has the same real path.
                || !real.ends_with("busybox") && !real.ends_with("coreutils") && leave::locate(case, routed, None) == Some(real)
        })
}

fn check_seen_writes(case: &mut Case, analysis: &mut Analysis) -> Outcome<()> {
    for write in analysis.writes.iter().filter(|write| write.certain) {
        // Of what lies below a directory that is only filled, nothing is certain.
        let is_seen = |hit: &Hit| write.touch != Touch::Inside || !matches!(hit.way, Way::Below(_));
        for hit in case.hits(&write.target, write.touch, write.source.as_ref(), is_seen)? {
            if write.by_us && matches!(hit.verdict, Verdict::Own(_)) {
                analysis.administers.get_or_insert_with(|| write.by.to_string());
            } else {
                case.refuse(&format!("`{}` would write", shown(&write.by)), hit, Cause::ClosedLane)?;
            }
        }
    }
    Ok(())
}

/// Refuses the parts that might write a closed lane, where `holder` would not stop them.
pub fn check_unforeseen(case: &mut Case, analysis: &Analysis, holder: Holder) -> Outcome<()> {
    let has_strict_lanes = case.judge.table.has_strict_lanes();
    let needs_look = |holder: Holder| holder == Holder::Nothing || has_strict_lanes;
    for write in analysis.writes.iter().filter(|write| !write.certain || write.touch == Touch::Inside) {
        let holder = holder.of_part(write.held_by, case);
        if needs_look(holder) {
            for hit in case.hits(&write.target, write.touch, write.source.as_ref(), |hit| holder.fails(hit))? {
                case.refuse(&format!("`{}` may write", shown(&write.by)), hit, Cause::NotUnderstood)?;
            }
        }
    }
    for unknown in &analysis.unknowns {
        let holder = holder.of_part(unknown.held_by, case);
        if needs_look(holder) {
            check_unknown(case, unknown, holder)?;
        }
    }
    Ok(())
}

fn check_unknown(case: &mut Case, unknown: &Unknown, holder: Holder) -> Outcome<()> {
    let check = |case: &mut Case, place: &Resolved, relation: &str, is_program: bool| {
        // Unfenced programs are among our own files, and running one does not write it.
        let matters = |hit: &Hit| {
            holder.fails(hit) && hit.way == Way::Direct && !(is_program && matches!(hit.verdict, Verdict::Own(_)))
        };
        for hit in case.hits(place, Touch::Name, None, matters)? {
            let deed = format!("{} is not understood, and {relation}", shown(&unknown.what));
            case.refuse(&deed, hit, Cause::NotUnderstood)?;
        }
        Outcome::Ok(())
    };
    if let Some(directory) = &unknown.directory {
        check(
            case,
            &Resolved { path: directory.clone(), entry: Entry::Directory, links: Vec::new() },
            "runs in",
            false,
        )?;
    }
    if holder == Holder::Nothing && !case.call.owner && unknown.texts.iter().any(|text| mentions_administration(text)) {
        return Err(Refusal::administers("lane-guard", false));
    }
    let home = (case.surroundings.environment)("HOME").filter(|home| home.starts_with('/'));
    let root = lane_guard_disk::ResolvedPath::root();
    for text in &unknown.texts {
        let mut seen = BTreeSet::new();
        // Programs build paths from pieces, so where one speaks of the home directory, any piece may be below it.
        let home_base =
            home.as_deref().filter(|_| ["~", "HOME", "home(", "homedir("].iter().any(|sign| text.contains(sign)));
        for name in named_paths(text).filter(|name| seen.insert(*name)) {
            let below_home = home_base.map(|home| format!("{home}/{}", name.trim_start_matches("~/")));
            let is_placed = name.starts_with('/') || unknown.directory.is_some();
            for spelling in is_placed.then_some(name).into_iter().chain(below_home.as_deref()) {
                let base = unknown.directory.as_ref().unwrap_or(&root);
                let entry = |path: &std::path::Path| case.surroundings.disk.entry(path);
                if let Ok(place) = resolve(base, spelling.as_ref(), LastLink::Follow, entry) {
                    check(case, &place, "names", unknown.program.as_deref() == Some(name))?;
                }
            }
        }
    }
    Ok(())
}
