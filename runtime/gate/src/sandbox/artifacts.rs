//! The files that a job has left in `/work/out`. None of its processes is alive, so nothing changes under us.

use std::fs;
use std::path::Path;

use lane_guard_airlock::wire::{DroppedArtifact, MAX_INTEGER, STDOUT_ARTIFACT, TAG_ARTIFACT};

const MAX_FILES: usize = 64;
const MAX_BYTES: u64 = 8 << 20;
const MAX_NAME_LENGTH: usize = 1024;

#[derive(Default)]
pub struct Artifacts {
    pub kept: Vec<(String, Vec<u8>)>,
    pub dropped: Vec<DroppedArtifact>,
    /// Dropped too, when that list was full.
    pub unlisted: u64,
}

impl Artifacts {
    pub fn collect(out: &Path) -> Artifacts {
        let (mut artifacts, mut pending) = (Artifacts::default(), vec![out.to_owned()]);
        while let Some(path) = pending.pop() {
            let name = path.strip_prefix(out).unwrap_or(&path);
            // A symlink would be followed on the gate's machine, and not in the sandbox.
            let found = path.symlink_metadata();
            let size = found.as_ref().map_or(0, |found| found.len().min(MAX_INTEGER));
            let taken = match found {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
                Err(_) => Err("unreadable"),
                Ok(_) if name.as_os_str().len() > MAX_NAME_LENGTH => Err("name too long"),
                Ok(found) if found.is_dir() => list(&path).map(|paths| pending.extend(paths)).map_err(|_| "unreadable"),
                Ok(found) if found.is_file() && path != out => artifacts.keep(&path, name, size),
                Ok(_) => Err("not a regular file"),
            };
            match taken {
                Ok(()) => {}
                Err(_) if artifacts.dropped.len() == MAX_FILES => artifacts.unlisted += 1,
                Err(reason) => {
                    artifacts.dropped.push(DroppedArtifact { path: name.to_string_lossy().into(), size, reason })
                }
            }
        }
        artifacts
    }

    fn keep(&mut self, path: &Path, name: &Path, size: u64) -> Result<(), &'static str> {
        let name = name.to_str().ok_or("name is not UTF-8")?;
        if self.kept.len() == MAX_FILES {
            return Err("too many files");
        }
        if self.kept.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>() + size > MAX_BYTES {
            return Err("too large");
        }
        self.kept.push((name.to_owned(), fs::read(path).map_err(|_| "unreadable")?));
        Ok(())
    }
}

/// In reverse order. The client's own files come first, so that no limit drops them.
fn list(directory: &Path) -> std::io::Result<Vec<std::path::PathBuf>> {
    let mut paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort_by_cached_key(|path| (!path.ends_with(TAG_ARTIFACT), !path.ends_with(STDOUT_ARTIFACT), path.clone()));
    paths.reverse();
    Ok(paths)
}
