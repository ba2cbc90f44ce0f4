//! The writes that a command is seen to make.

use std::path::Path;
use std::time::Duration;

use lane_guard_disk::{Disk, Entry, RealDisk, ResolvedPath, is_within};
use lane_guard_enforce::judging::creations::Expected;
use lane_guard_enforce::judging::{Hit, Judge, Verdict, Via};
use lane_guard_shell::{Analysis, ContainedBy, Write};
use lane_guard_table::WriteKind;

use crate::Cause;
use crate::decide::{Case, Outcome};
use crate::refusal::shown;

/// How long a command may take to reach a write for its claim on a new name to count.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// `quick` judges the writes that any fence would contain. `stays_fenced` if the line is sure to run inside one.
pub fn check_seen_writes<'j>(
    case: &mut Case<'_, 'j>,
    analysis: &mut Analysis,
    quick: &Judge<'j>,
    stays_fenced: bool,
) -> Outcome<()> {
    let thorough = case.judge;
    if thorough.table.has_any_depth_lanes() {
        let is_fresh = fresh_directories(case.surroundings.disk, analysis);
        quick.set_fresh(is_fresh.clone());
        thorough.set_fresh(is_fresh);
    }
    for write in analysis.writes.iter().filter(|write| write.certain) {
        // Of what lies below a directory that is only filled, nothing is certain.
        let is_seen = |hit: &Hit| write.kind != WriteKind::Inside || !matches!(hit.via, Via::Below(_));
        // The fixed fence, which may have to stand in, holds neither hard links nor a link that moves a lane.
        let is_linked = matches!(write.target.entry, Entry::File { links: 2.., .. } | Entry::Symlink(_));
        let judge = if write.contained_by == ContainedBy::AnyFence && !is_linked { quick } else { thorough };
        judge.set_fence_behind(stays_fenced && write.contained_by == ContainedBy::AnyFence);
        let (target, source) = (&write.target, write.source.as_ref());
        let mut hits = case.gather(judge, is_seen, |affected, found| match write.appends {
            true => affected.hits_of_append(target, found),
            false => affected.hits(target, write.kind, source, found),
        })?;
        if let Some(text) = &write.link {
            hits.extend(
                case.gather(thorough, is_seen, |affected, found| affected.hits_of_symlink(target, text, found))?,
            );
        }
        for hit in hits {
            if write.by_us && matches!(hit.verdict, Verdict::Own(_)) {
                analysis.administers.get_or_insert_with(|| write.by.to_string());
            } else {
                case.refuse(&format!("`{}` would write", shown(&write.by)), hit, Cause::ClosedLane)?;
            }
        }
        // A fence withdraws these and records what is really made, unless a host's sandbox keeps it from both.
        let claimed = judge.take_allowed_creations().into_iter().filter(|creation| creation.is_new || !stays_fenced);
        case.consequences.claims.extend(claimed.map(|creation| (creation, Expected::within(COMMAND_TIMEOUT))));
    }
    thorough.set_fence_behind(false);
    Ok(())
}

/// Tells the directories that the line makes. One that is not there yet can only be made by it, or be moved there.
fn fresh_directories(disk: &dyn Disk, analysis: &Analysis) -> impl Fn(&Path) -> bool + Clone + use<> {
    let is_real = disk.is_complete();
    let is_missing = move |path: &Path| is_real && RealDisk.entry(path) == Ok(Entry::Missing);
    let targets = |is_wanted: &dyn Fn(&Write) -> bool| -> Vec<ResolvedPath> {
        analysis.writes.iter().filter(|write| is_wanted(write)).map(|write| write.target.path.clone()).collect()
    };
    let moved = targets(&|write| {
        write.kind == WriteKind::NameAndBelow && write.source.as_ref().is_some_and(|source| !is_missing(source))
    });
    let made = targets(&|write| !is_real && write.kind == WriteKind::NewName);
    move |directory| {
        let is_under = |tops: &[ResolvedPath]| tops.iter().any(|top| is_within(directory, top));
        (is_missing(directory) || is_under(&made)) && !is_under(&moved)
    }
}
