//! The files that an `include` line names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, RealDisk, ResolvedPath};
use lane_guard_enforce::judging::{Found, JudgeError, walk};
use lane_guard_table::{Pattern, Segment};

use crate::sets::{covers, matches};

/// The paths as the pattern has them, sorted, or why one could not be looked for. `**` follows no symlink.
pub fn matching(pattern: &Pattern) -> Result<Vec<PathBuf>, String> {
    let fixed = &pattern.0[..pattern.0.iter().take_while(|segment| **segment != Segment::AnyDepth).count()];
    let (mut found, mut barred) = (Vec::new(), None);
    walk(&RealDisk, &fixed, &mut |step| {
        match step.found {
            Found::Barred => barred = Some(step.real.clone()),
            _ if step.node as usize != fixed.len() => {}
            Found::Directory if pattern.has_any_depth() => search(pattern, step.written, step.real, &mut found)?,
            _ if pattern.has_any_depth() => {}
            _ => found.push(step.written.to_path_buf()),
        }
        Ok(barred.is_none())
    })
    .map_err(|cause| cause.to_string())?;
    found.sort();
    barred.map_or(Ok(found), |directory| Err(format!("this user may not look into {}", directory.display())))
}

fn search(pattern: &Pattern, written: &Path, real: &ResolvedPath, found: &mut Vec<PathBuf>) -> Result<(), JudgeError> {
    let is_match = |name: &OsStr, path: &Path| {
        pattern.0.last().is_some_and(|last| matches(last, name.as_bytes()))
            && covers(pattern, &Pattern::literal(path.as_os_str().as_bytes()))
    };
    let mut pending = vec![(written.to_owned(), real.clone())];
    while let Some((written, real)) = pending.pop() {
        for listed in RealDisk.list(&real, usize::MAX)?.into_iter().flatten() {
            let path = written.join(&listed.name);
            if listed.is_directory {
                pending.push((path, real.child(&listed.name)));
            } else if is_match(&listed.name, &path) {
                found.push(path);
            }
        }
    }
    Ok(())
}
