//! Denied programs. Reading a job cannot tell what it will start, so each one's file is covered by a stand-in, which
//! tells the gate.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use lane_guard_disk::{alternatives_to, if_present, unless_barred};

use super::command::{Bubblewrap, PROGRAM_DIRECTORIES, STAND_INS};
use super::pipes::REPORT_DESCRIPTOR;
use super::view::View;

/// Packages keep second copies in and just below these, such as `/usr/lib/git-core/git`.
const HELPER_DIRECTORIES: [&str; 3] = ["/usr/lib", "/usr/libexec", "/usr/local/libexec"];

/// The files are looked up for each job, since programs are installed and upgraded while a gate runs.
pub fn cover(command: &mut Bubblewrap, denied: &[String], view: &View) -> anyhow::Result<()> {
    let mut covered = BTreeSet::new();
    for (number, program) in denied.iter().enumerate() {
        let stand_in = format!("#!/bin/sh\nprintf '\\n{number}\\n' >/proc/1/fd/{REPORT_DESCRIPTOR}\nexit 126\n");
        let files = files_of(program, view)?;
        ensure!(
            !files.contains(&fs::canonicalize("/bin/sh")?),
            "`{program}` cannot be denied: it is /bin/sh, which every job needs"
        );
        // A program that is not installed is denied all the same.
        let by_name = files.is_empty().then(|| Path::new(STAND_INS).join(program)).filter(|_| !program.contains('/'));
        for place in files.iter().flat_map(|file| view.places_of(file)).chain(by_name) {
            if covered.insert(place.clone()) {
                command.add(["--perms", "0555"]).add_data("--ro-bind-data", stand_in.as_bytes())?.add([place]);
            }
        }
    }
    Ok(())
}

/// Resolved, with the system's alternatives for the name, and with hard links beside them, such as `perl5.36.0`.
fn files_of(program: &str, view: &View) -> io::Result<BTreeSet<PathBuf>> {
    let mut candidates = alternatives_to(program)?;
    candidates.extend(PROGRAM_DIRECTORIES.map(|directory| Path::new(directory).join(program)));
    for top in HELPER_DIRECTORIES.iter().map(Path::new).chain(view.exposed()) {
        candidates.extend(top.ends_with(program).then(|| top.to_owned()).into_iter().chain([top.join(program)]));
        for entry in unless_barred(if_present(top, fs::read_dir(top)))?.flatten().into_iter().flatten() {
            candidates.push(entry?.path().join(program));
        }
    }
    let mut files = BTreeSet::new();
    for named in candidates {
        let found = unless_barred(if_present(&named, named.metadata()))?.flatten();
        let Some(found) = found.filter(|found| found.is_file() && found.mode() & 0o111 != 0) else { continue };
        let file = named.canonicalize()?;
        if files.insert(file.clone())
            && let Some(directory) = file.parent().filter(|_| found.nlink() > 1)
        {
            let beside = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
            files.extend(beside.iter().filter(|other| other.ino() == found.ino()).map(|other| other.path()));
        }
    }
    Ok(files)
}

/// The program that a stand-in has reported, behind the line with which the sandbox said that it stood.
pub fn reported<'a>(report: &str, denied: &'a [String]) -> Option<&'a String> {
    report.lines().find_map(|line| denied.get(line.parse::<usize>().ok()?))
}
