//! The parts of a command whose writes cannot be foreseen, and where they may run all the same.

use std::collections::BTreeSet;
use std::path::Path;

use lane_guard_disk::{Entry, LastLink, Resolved, ResolvedPath, resolve};
use lane_guard_enforce::judging::{Hit, Verdict, Via};
use lane_guard_shell::{Analysis, ContainedBy, Unknown, mentions_administration, named_paths};
use lane_guard_table::WriteKind;

use crate::decide::{Case, Outcome};
use crate::refusal::shown;
use crate::{Cause, Refusal};

/// How much text that is not understood is searched for paths in one call, and how many are looked up.
const MAX_TEXT: usize = 32 << 20;
const MAX_NAMES: usize = 100_000;

/// What contains the parts of a command that cannot be foreseen.
#[derive(Clone, Copy, PartialEq)]
pub enum Containment {
    Fence,
    Nothing,
}

impl Containment {
    /// Whether it is too risky to let a part run that might write here.
    fn is_too_weak_for(self, hit: &Hit) -> bool {
        self == Containment::Nothing || matches!(&hit.verdict, Verdict::Closed(lane, ..) if lane.strict)
    }

    /// What contains one part, unless it is sure to be contained everywhere.
    fn to_check(self, contained_by: ContainedBy, case: &Case) -> Option<Containment> {
        let containment = match contained_by {
            ContainedBy::Nothing => Containment::Nothing,
            ContainedBy::Mounts
                if self == Containment::Fence
                    && !(case.surroundings.fence_blocks_attributes)(case.judge.table.settings().fence) =>
            {
                Containment::Nothing
            }
            ContainedBy::LiveFence if !(case.surroundings.fence_is_live)(case.judge.table.settings().fence) => {
                Containment::Nothing
            }
            ContainedBy::LiveFence | ContainedBy::Mounts | ContainedBy::AnyFence => self,
        };
        (containment == Containment::Nothing || case.judge.table.has_strict_lanes()).then_some(containment)
    }
}

/// Refuses the parts that might write a closed lane, where `containment` would not stop them.
pub fn check_unknown_writes(case: &mut Case, analysis: &Analysis, containment: Containment) -> Outcome<()> {
    for write in analysis.writes.iter().filter(|write| !write.certain || write.kind == WriteKind::Inside) {
        let Some(containment) = containment.to_check(write.contained_by, case) else { continue };
        for hit in
            case.hits(&write.target, write.kind, write.source.as_ref(), |hit| containment.is_too_weak_for(hit))?
        {
            case.refuse(&format!("`{}` may write", shown(&write.by)), hit, Cause::NotUnderstood)?;
        }
    }
    for (command, contained_by) in &analysis.unseen_volumes {
        if containment.to_check(*contained_by, case) == Some(Containment::Nothing) {
            return Err(Refusal::unseen_volumes(command));
        }
    }
    let (mut text, mut names) = (0, 0);
    for unknown in &analysis.unknowns {
        let Some(containment) = containment.to_check(unknown.contained_by, case) else { continue };
        text += unknown.texts.iter().map(|text| text.len()).sum::<usize>();
        if text > MAX_TEXT {
            return Err(Refusal::malformed("over 32 MiB of it is not understood, and no fence would hold that"));
        }
        UnknownPart { unknown, containment }.check(case, &mut names)?;
    }
    Ok(())
}

struct UnknownPart<'a> {
    unknown: &'a Unknown,
    containment: Containment,
}

impl UnknownPart<'_> {
    /// `names` counts the paths that have been looked up.
    fn check(&self, case: &mut Case, names: &mut usize) -> Outcome<()> {
        let Unknown { directory, texts, program, .. } = self.unknown;
        let here = Resolved { path: directory.clone(), entry: Entry::Directory, links: Vec::new() };
        self.check_place(case, &here, "runs in", false)?;
        if self.containment == Containment::Nothing
            && !case.call.owner
            && texts.iter().any(|text| mentions_administration(text))
        {
            return Err(Refusal::administers("lane-guard", false));
        }
        let home = (case.surroundings.environment)("HOME").filter(|home| home.starts_with('/'));
        for text in texts {
            // Programs build paths from pieces, so where one speaks of the home directory, any piece may be below it.
            let mentions_home = ["~", "HOME", "home(", "homedir("].iter().any(|sign| text.contains(sign));
            let mut seen = BTreeSet::new();
            for name in named_paths(text).filter(|name| seen.insert(*name)) {
                *names += 1;
                if *names > MAX_NAMES {
                    return Err(Refusal::malformed("what is not understood in it has over 100,000 different words"));
                }
                let below_home = home
                    .as_ref()
                    .filter(|_| mentions_home)
                    .map(|home| format!("{home}/{}", name.trim_start_matches("~/")));
                for spelling in std::iter::once(name).chain(below_home.as_deref()) {
                    if let Some(place) = locate(case, directory, spelling) {
                        self.check_place(case, &place, "names", program.as_deref() == Some(name))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn check_place(&self, case: &mut Case, place: &Resolved, relation: &str, is_program: bool) -> Outcome<()> {
        // Unfenced programs are among our own files, and running one does not write it.
        let is_only_run = |hit: &Hit| is_program && matches!(hit.verdict, Verdict::Own(_));
        let matters = |hit: &Hit| self.containment.is_too_weak_for(hit) && hit.via == Via::Direct && !is_only_run(hit);
        for hit in case.hits(place, WriteKind::Name, None, matters)? {
            let action = format!("{} is not understood, and {relation}", shown(&self.unknown.what));
            case.refuse(&action, hit, Cause::NotUnderstood)?;
        }
        Ok(())
    }
}

fn locate(case: &Case, directory: &ResolvedPath, path: &str) -> Option<Resolved> {
    resolve(directory, Path::new(path), LastLink::Follow, |step| Ok(case.lookups.entry(step))).ok()
}
