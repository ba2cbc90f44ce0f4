//! The parts of a command whose writes cannot be foreseen, and where they may run all the same.

use std::collections::BTreeSet;
use std::path::Path;

use lane_guard_disk::{Entry, LastLink, Resolved, ResolvedPath, resolve};
use lane_guard_enforce::judging::{Hit, Verdict, Via};
use lane_guard_shell::{Analysis, HeldBy, Unknown, mentions_administration, named_paths};
use lane_guard_table::WriteKind;

use crate::decide::{Case, Outcome};
use crate::refusal::shown;
use crate::{Cause, Refusal};

/// How much text that is not understood is searched for paths in one call, and how many are looked up.
const MAX_TEXT: usize = 32 << 20;
const MAX_NAMES: usize = 100_000;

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

    /// What holds one part, unless it is sure to be held everywhere.
    fn to_check(self, held_by: HeldBy, case: &Case) -> Option<Holder> {
        let holder = match held_by {
            HeldBy::Nothing => Holder::Nothing,
            HeldBy::Mounts
                if self == Holder::Fence
                    && !(case.surroundings.fence_holds_attributes)(case.judge.table.settings().fence) =>
            {
                Holder::Nothing
            }
            HeldBy::LiveFence if !(case.surroundings.fence_is_live)(case.judge.table.settings().fence) => {
                Holder::Nothing
            }
            HeldBy::LiveFence | HeldBy::Mounts | HeldBy::AnyFence => self,
        };
        (holder == Holder::Nothing || case.judge.table.has_strict_lanes()).then_some(holder)
    }
}

/// Refuses the parts that might write a closed lane, where `holder` would not stop them.
pub fn check_unknown_writes(case: &mut Case, analysis: &Analysis, holder: Holder) -> Outcome<()> {
    for write in analysis.writes.iter().filter(|write| !write.certain || write.kind == WriteKind::Inside) {
        let Some(holder) = holder.to_check(write.held_by, case) else { continue };
        for hit in case.hits(&write.target, write.kind, write.source.as_ref(), |hit| holder.fails(hit))? {
            case.refuse(&format!("`{}` may write", shown(&write.by)), hit, Cause::NotUnderstood)?;
        }
    }
    for (command, held_by) in &analysis.unseen_volumes {
        if holder.to_check(*held_by, case) == Some(Holder::Nothing) {
            return Err(Refusal::unseen_volumes(command));
        }
    }
    let (mut text, mut names) = (0, 0);
    for unknown in &analysis.unknowns {
        let Some(holder) = holder.to_check(unknown.held_by, case) else { continue };
        text += unknown.texts.iter().map(|text| text.len()).sum::<usize>();
        if text > MAX_TEXT {
            return Err(Refusal::malformed("over 32 MiB of it is not understood, and no fence would hold that"));
        }
        Part { unknown, holder }.check(case, &mut names)?;
    }
    Ok(())
}

struct Part<'a> {
    unknown: &'a Unknown,
    holder: Holder,
}

impl Part<'_> {
    /// `names` counts the paths that have been looked up.
    fn check(&self, case: &mut Case, names: &mut usize) -> Outcome<()> {
        let Unknown { directory, texts, program, .. } = self.unknown;
        let here = Resolved { path: directory.clone(), entry: Entry::Directory, links: Vec::new() };
        self.check_place(case, &here, "runs in", false)?;
        if self.holder == Holder::Nothing && !case.call.owner && texts.iter().any(|text| mentions_administration(text))
        {
            return Err(Refusal::administers("lane-guard", false));
        }
        let home = (case.surroundings.environment)("HOME").filter(|home| home.starts_with('/'));
        for text in texts {
            // Programs build paths from pieces, so where one speaks of the home directory, any piece may be below it.
            let speaks_of_home = ["~", "HOME", "home(", "homedir("].iter().any(|sign| text.contains(sign));
            let mut seen = BTreeSet::new();
            for name in named_paths(text).filter(|name| seen.insert(*name)) {
                *names += 1;
                if *names > MAX_NAMES {
                    return Err(Refusal::malformed("what is not understood in it has over 100,000 different words"));
                }
                let below_home = home
                    .as_ref()
                    .filter(|_| speaks_of_home)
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
        let matters = |hit: &Hit| self.holder.fails(hit) && hit.via == Via::Direct && !is_only_run(hit);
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
