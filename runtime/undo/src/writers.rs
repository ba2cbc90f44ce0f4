//! The processes that have a file open for writing. Closing a lane cannot take a descriptor back.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::locations::HOOK_NAME;
use lane_guard_enforce::fence::{Process, if_visible};
use rustix::process::{Pid, Signal};

pub struct Writer {
    pub process: u32,
    pub program: String,
    pub paths: BTreeSet<PathBuf>,
    /// It runs in a fence, so it is an agent's and not the owner's.
    pub is_fenced: bool,
}

/// Among the processes that this user may look into. None where there is no `/proc`.
pub fn open_for_writing(is_wanted: &mut dyn FnMut(&Path) -> bool) -> io::Result<Vec<Writer>> {
    let mut writers = Vec::new();
    for process in if_visible(Process::all())?.into_iter().flatten() {
        let mut paths = BTreeSet::new();
        for entry in if_visible(fs::read_dir(process.file("fd")))?.into_iter().flatten() {
            let Some(link) = if_visible(entry)?.map(|entry| entry.path()) else { break };
            // The link's own mode says how the descriptor was opened.
            if if_visible(link.symlink_metadata())?.is_some_and(|link| link.mode() & 0o200 != 0)
                && let Some(path) =
                    if_visible(fs::read_link(&link))?.filter(|path| path.is_absolute() && is_wanted(path))
                && if_visible(link.metadata())?.is_some_and(|file| file.is_file() && file.nlink() > 0)
            {
                paths.insert(path);
            }
        }
        // A shared mapping outlives its descriptor.
        for line in process.read("maps")?.lines().filter(|line| !line.ends_with(" (deleted)")) {
            let is_writable = line.split(' ').nth(1).is_some_and(|mode| mode.contains('w') && mode.ends_with('s'));
            let path = line.find('/').filter(|_| is_writable).map(|start| Path::new(&line[start..]));
            paths.extend(path.filter(|path| is_wanted(path)).map(PathBuf::from));
        }
        if !paths.is_empty() {
            let program = process.read("comm")?.trim_end().to_owned();
            writers.push(Writer { process: process.0, program, paths, is_fenced: is_fenced(process)? });
        }
    }
    Ok(writers)
}

/// The live fence's supervisor stays an ancestor of all that it fences. The fixed fence only marks its processes.
fn is_fenced(mut process: Process) -> io::Result<bool> {
    if process.field("status", "NoNewPrivs:")?.as_deref() != Some("1") {
        return Ok(false);
    }
    if process.mark()? != Process(std::process::id()).mark()? {
        return Ok(true);
    }
    while let Some(parent) = process.parent()? {
        if parent.read("comm")?.trim_end() == HOOK_NAME {
            return Ok(true);
        }
        process = parent;
    }
    Ok(false)
}

impl Writer {
    /// With `SIGKILL`, since any handler could write once more.
    pub fn kill(&self) -> io::Result<()> {
        let process = i32::try_from(self.process).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
        match rustix::process::kill_process(process, Signal::KILL) {
            Err(rustix::io::Errno::SRCH) => Ok(()),
            killed => Ok(killed?),
        }
    }
}
