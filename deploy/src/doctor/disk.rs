//! Checks of what lies on the disk: the table, the state, the lanes, owners and hard links.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, Entry, FileId, Owners, RealDisk, TrustError, open_trusted};
use lane_guard_enforce::judging::{JudgeError, Loaded, missing_lanes, walk_closed_files};
use lane_guard_guard::Guard;
use lane_guard_hosts::Setup;
use lane_guard_hosts::installer::{Findings, Installation};
use lane_guard_state::{Access, Session, Store, user_directory};

use super::listed;
use crate::table_file::quote_path;
use crate::{read_policy, staleness};

const MAX_FILES: usize = 2_000_000;
const MAX_LINKS_SHOWN: usize = 5;

pub fn check_table<'a>(guard: &'a mut Guard, findings: &mut Findings) -> Option<&'a Loaded> {
    let path = guard.table_path().to_owned();
    let compile = |policy: &Path| format!("lane-guard compile {} -o {}", quote_path(policy), quote_path(&path));
    let loaded =
        guard.load().and_then(|loaded| Ok((loaded.table.verify().and_then(|()| loaded.table.origin())?, loaded)));
    let (origin, loaded) = match loaded {
        Ok(found) => found,
        Err(refusal) => {
            let fix = match open_trusted(&path, Owners::RootOrMe) {
                Err(TrustError::Missing(_)) if !path.with_extension("lg").exists() => {
                    "lane-guard init PATH, then lane-guard install HOST".to_owned()
                }
                Err(fault @ (TrustError::Owner { .. } | TrustError::Writable(_))) => fix_for(&fault, Owners::RootOrMe),
                _ => compile(&path.with_extension("lg")),
            };
            findings.fault("table", format!("{} Every write and command is denied.", refusal.summary), fix);
            return None;
        }
    };
    let policy = Path::new(&origin.path);
    let is_policy_current = origin.serial.is_some() || read_policy(policy).is_ok_and(|it| it.digest() == origin.digest);
    if let Some(stale) = staleness(&loaded.table).unwrap_or_default().filter(|_| is_policy_current) {
        let fix = if origin.serial.is_some() { "lane-guard include FILE".into() } else { compile(policy) };
        findings.fault("table", format!("it is stale: {stale}"), fix);
        return Some(loaded);
    }
    match (origin.serial, read_policy(policy)) {
        (Some(serial), _) => findings.ok("table", format!("{} is sound, with serial {serial}", path.display())),
        (None, Ok(source)) if source.digest() == origin.digest => {
            findings.ok("table", format!("{} is sound and up to date", path.display()));
        }
        (None, Ok(_)) => {
            findings.fault("table", format!("it is stale: {} has changed", policy.display()), compile(policy))
        }
        (None, Err(fault)) => {
            findings.note("table", format!("it may be stale: {fault:#}"), "compile the policy from where it now is")
        }
    }
    Some(loaded)
}

fn fix_for(fault: &TrustError, owners: Owners) -> String {
    match fault {
        TrustError::Writable(path) => format!("chmod go-w {}", quote_path(path)),
        TrustError::Owner { path, .. } => {
            format!("sudo chown {} {}", if owners == Owners::Root { "root" } else { "$USER" }, quote_path(path))
        }
        _ => "install again".to_owned(),
    }
}

pub fn check_state(loaded: &Loaded, findings: &mut Findings) {
    let state = loaded.state_directory();
    match (Store::new(state, loaded.owners).read(), user_directory(state)) {
        (Err(fault), _) => {
            let fix = match &fault {
                lane_guard_state::StateError::Untrusted(fault) => fix_for(fault, loaded.owners),
                _ => format!("rm {}", quote_path(&state.join("grants.json"))),
            };
            findings.fault("state", format!("every lane is closed, because {fault}"), fix);
        }
        (_, Err(fault)) => {
            let problem = format!("no log, token or ticket can be kept in {}: {fault}", state.display());
            findings.fault("state", problem, "remove what is in the way, then run `lane-guard compile`");
        }
        (Ok(_), Ok(_)) => findings.ok("state", format!("{} is sound", state.display())),
    }
}

/// A lane that was moved or renamed is protected only where it no longer is.
pub fn check_lanes(loaded: &Loaded, findings: &mut Findings) {
    let named = |(lane, glob)| Ok(format!("`{}` ({glob})", loaded.table.lane(lane)?.name));
    let missing: Result<Vec<String>, JudgeError> =
        missing_lanes(&loaded.table).and_then(|missing| missing.into_iter().map(named).collect());
    match missing {
        Err(fault) => findings.fault("lanes", format!("they cannot be looked for: {fault}"), "check that disk"),
        Ok(missing) if missing.is_empty() => findings.ok("lanes", "each is on the disk"),
        Ok(missing) => {
            let fix = "if it was moved, give the policy its new path and compile: it is not protected there";
            findings.note("lanes", format!("nothing is on the disk for {}", listed(&missing)), fix);
        }
    }
}

pub fn check_ownership(installation: &Installation, findings: &mut Findings) {
    let owners = if installation.system { Owners::Root } else { Owners::RootOrMe };
    let loader = installation.host.installer().loader(installation);
    let files = [installation.table.clone(), installation.hook(), installation.program(Setup::FILE_NAME), loader];
    let mut faults: Vec<TrustError> = files.iter().filter_map(|file| open_trusted(file, owners).err()).collect();
    faults.retain(|fault| match fault {
        // A user's own umask decides who shares the host's settings.
        TrustError::Writable(path) if !installation.system && installation.settings.starts_with(path) => {
            is_world_writable(path)
        }
        _ => matches!(fault, TrustError::Owner { .. } | TrustError::Writable(_)),
    });
    faults.dedup_by_key(|fault| fault.to_string());
    faults.iter().for_each(|fault| findings.fault(installation.host.name(), fault.to_string(), fix_for(fault, owners)));
}

fn is_world_writable(path: &Path) -> bool {
    std::fs::metadata(path).is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o002 != 0)
}

/// A file in a protected lane that has more names than the protected lanes hold can be written through the others.
pub fn check_hard_links(loaded: &Loaded, findings: &mut Findings) -> anyhow::Result<()> {
    let nobody = Session::default();
    let access = || Access::without_grants(&nobody);
    let (mut files, mut unseen) = (0, HashMap::<FileId, (u64, PathBuf)>::new());
    let gave_up = walk_closed_files(&loaded.judge(&access), &mut |path, _| {
        // Cargo links each program that it builds, and ours are closed wherever they are run from.
        if let Ok(Entry::File { id, links: links @ 2.. }) = RealDisk.entry(path)
            && !loaded.own.covers(path)
        {
            let left = &mut unseen.entry(id).or_insert_with(|| (links, path.to_path_buf())).0;
            *left = left.saturating_sub(1);
        }
        files += 1;
        if files > MAX_FILES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if gave_up.is_some() {
        let limit = format!("the closed lanes hold more than {MAX_FILES} files, too many to search for hard links");
        findings.note("links", limit, "find LANE -type f -links +1");
        return Ok(());
    }
    let mut linked: Vec<PathBuf> = unseen.into_values().filter(|(left, _)| *left > 0).map(|(_, path)| path).collect();
    linked.sort();
    for path in linked.iter().take(MAX_LINKS_SHOWN) {
        let file = quote_path(path);
        let problem =
            format!("{} has a hard link outside the closed lanes, through which a script can write it", path.display());
        findings.fault(
            "links",
            problem,
            format!("give it a copy of its own: cp -p {file} {file}.new && mv {file}.new {file}"),
        );
    }
    match linked.len() {
        0 => findings.ok("links", "no hard link leads into a closed lane"),
        1..=MAX_LINKS_SHOWN => {}
        all => findings.fault(
            "links",
            format!("so do {} more files", all - MAX_LINKS_SHOWN),
            "find LANE -type f -links +1",
        ),
    }
    Ok(())
}
