//! Whether a line runs inside the fence, outside it, or only if a human approves.

use std::path::Path;

use lane_guard_disk::{LastLink, is_within};
use lane_guard_enforce::leaving::{Obstacle, ProgramSearch, admit, is_in_full_view};
use lane_guard_shell::{Analysis, Write, quote};
use lane_guard_table::{Role, Table};

use crate::decide::{Case, Outcome};
use crate::refusal::shown;
use crate::unknown_writes::{Containment, check_unknown_writes};
use crate::{Decision, Exec, Refusal};

/// The decision on a line that is not seen to write a closed lane, with the fence on. `cwd` is absolute.
pub fn decide(case: &mut Case, exec: Exec, cwd: &str, analysis: &Analysis) -> Outcome<Decision> {
    let rules = case.judge.table.unfenced()?;
    if rules.is_empty() && !analysis.privileged {
        return Ok(Decision::Fenced);
    }
    let directory = case.resolve(cwd, LastLink::Follow)?.path;
    let (disk, path) = (case.surroundings.disk, (case.surroundings.environment)("PATH"));
    let mut search = ProgramSearch::new(disk, Some(&directory), path);
    let admitted = admit(exec.command, exec.variables, rules, &mut search).and_then(|admitted| {
        let is_seen =
            |write: &Write| is_in_full_view(case.judge, disk, &write.target, write.kind, write.source.as_ref());
        if analysis.has_hidden_writes || !analysis.writes.iter().all(is_seen) {
            return Err(Obstacle::HiddenWrite);
        }
        let is_consulted = |write: &Write| search.consulted.iter().any(|step| is_within(step, &write.target.path));
        if admitted.commands > 1 && analysis.writes.iter().any(is_consulted) {
            Err(Obstacle::Replaceable)
        } else {
            Ok(admitted.line(quote))
        }
    });
    match admitted {
        Ok(line) => check_unknown_writes(case, analysis, Containment::Nothing).map(|()| Decision::Unfenced(line)),
        Err(obstacle) if analysis.privileged => Ok(Decision::Ask(question(obstacle, case.judge.table, &directory)?)),
        Err(_) => Ok(Decision::Fenced),
    }
}

fn question(obstacle: Obstacle, table: &Table, directory: &Path) -> Outcome<Box<Refusal>> {
    const NO_HELP: &str = "No `unfenced` line would change that.";
    let (why, way_out) = match obstacle {
        Obstacle::NotPlain => (
            "it is not plain".into(),
            "An `unfenced` program leaves only in a line of literal words, joined by `|`, `&&` or `;`, with no \
             expansion, assignment or redirect to a file."
                .into(),
        ),
        Obstacle::NoNeed => ("it does not get them by a plain `sudo PROGRAM`".into(), NO_HELP.into()),
        Obstacle::Variable(name) => (format!("the call sets {}", shown(&name)), NO_HELP.into()),
        Obstacle::Sudo(argument) if argument.is_empty() => ("sudo is given no program".into(), NO_HELP.into()),
        Obstacle::Sudo(argument) => {
            let name = argument.split('=').next().unwrap_or_default();
            (format!("sudo is given `{}`", shown(name)), NO_HELP.into())
        }
        Obstacle::OtherFile(name) => (
            format!("`{}` may run another file than the one that is allowed", shown(&name)),
            "Name it by its real path. If it has moved, the owner can run `lane-guard compile`.".into(),
        ),
        Obstacle::Replaceable => {
            ("it writes where its programs are looked up".into(), "Run each command by itself.".into())
        }
        Obstacle::ShellWord(word) => (
            format!("`{word}` is part of the shell"),
            "An `unfenced` line can name only programs, so leave it out and write paths in full.".into(),
        ),
        Obstacle::HiddenWrite => ("not all that it writes can be looked up".into(), NO_HELP.into()),
        Obstacle::NotListed(names) => {
            (format!("`{}` is not listed as unfenced", shown(&names[0])), line_to_add(&names, table, directory)?)
        }
    };
    Ok(Refusal::privileged(&why, &way_out))
}

fn line_to_add(names: &[String], table: &Table, directory: &Path) -> Outcome<String> {
    const MAX_LISTED: usize = 8;
    let mut programs = Vec::new();
    for name in names.iter().take(MAX_LISTED) {
        let rule = table.command(name.rsplit('/').next().unwrap_or(name))?;
        let shapes = rule.iter().flat_map(|rule| &rule.operands).filter(|shape| shape.conditions.when.is_empty());
        if shapes.flat_map(|shape| &shape.roles).copied().any(Role::runs_anything) {
            return Ok(format!("`{}` runs whatever it is given, so listing it would unfence anything.", shown(name)));
        }
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte));
        let path: std::path::PathBuf = directory.join(name).components().collect();
        let text = if name.contains('/') { path.to_string_lossy() } else { name.into() };
        let quoted = || format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        programs.push(shown(&if is_word { name.clone() } else { quoted() }));
    }
    Ok(format!(
        "To allow it from now on, the owner can add this to the policy and compile: `unfenced {}`",
        programs.join(", ")
    ))
}
