//! The files that a route's name leads to on this machine.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{DirEntryExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use lane_guard_disk::locations::SYSTEM_DIRECTORIES;
use lane_guard_disk::{DiskError, FileId, alternatives_to, if_present, unless_barred};
use lane_guard_fence::live::ProgramFile;
use lane_guard_table::Route;
use rustix::io::Errno;

use super::names::is_multi_call;

/// A file with more names than this that are unlike the route's is taken for a multi-call binary.
const MAX_OTHER_NAMES: usize = 8;
const CHUNK_LENGTH: usize = 64 << 10;

pub struct Installed {
    /// An index into the routes.
    pub route: usize,
    path: PathBuf,
    id: FileId,
    size: u64,
}

/// `None` where this user's programs could not get at the file either, as on a volume whose server has gone.
fn if_reachable<T>(path: &Path, outcome: io::Result<T>) -> Result<Option<T>, DiskError> {
    match if_present(path, outcome) {
        Err(DiskError { errno: Errno::LOOP | Errno::NOTCONN | Errno::STALE | Errno::HOSTDOWN, .. }) => Ok(None),
        outcome => unless_barred(outcome).map(Option::flatten),
    }
}

fn regular_file(path: &Path) -> Result<Option<Metadata>, DiskError> {
    Ok(if_reachable(path, path.metadata())?.filter(Metadata::is_file))
}

fn id_of(file: &Metadata) -> FileId {
    FileId { device: file.dev(), inode: file.ino() }
}

/// Every file that has a route's name in the system's directories or along `search`, which is a value of `PATH`.
pub fn find(routes: &[Route], search: &OsStr) -> Result<Vec<Installed>, DiskError> {
    let mut directories = Vec::from(SYSTEM_DIRECTORIES.map(PathBuf::from));
    for directory in std::env::split_paths(search).filter(|directory| directory.is_absolute()) {
        if !directories.contains(&directory) {
            directories.push(directory);
        }
    }
    let mut installed: Vec<Installed> = Vec::new();
    for (route, Route { program, .. }) in routes.iter().enumerate() {
        let start = installed.len();
        for path in directories.iter().map(|directory| directory.join(program)).chain(alternatives_to(program)?) {
            let Some(file) = regular_file(&path)?.filter(|file| file.mode() & 0o111 != 0) else { continue };
            if installed[start..].iter().all(|known| known.id != id_of(&file)) {
                installed.push(Installed { route, path, id: id_of(&file), size: file.len() });
            }
        }
    }
    Ok(installed)
}

impl Installed {
    pub fn is_called(&self, name: &OsStr) -> bool {
        self.path.file_name() == Some(name)
    }

    /// Whether the file is this one, or a copy of it.
    pub fn is(&self, file: &ProgramFile) -> io::Result<bool> {
        if file.id == self.id {
            return Ok(true);
        }
        let Some(theirs) = file.contents.as_ref().filter(|_| file.size == self.size && self.size > 0) else {
            return Ok(false);
        };
        let Some(ours) = if_reachable(&self.path, File::open(&self.path))? else { return Ok(false) };
        let (mut left, mut right) = (vec![0; CHUNK_LENGTH], vec![0; CHUNK_LENGTH]);
        for start in (0..self.size).step_by(CHUNK_LENGTH) {
            let length = (self.size - start).min(CHUNK_LENGTH as u64) as usize;
            match ours.read_exact_at(&mut left[..length], start).and(theirs.read_exact_at(&mut right[..length], start))
            {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
                read => read?,
            }
            if left[..length] != right[..length] {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the file is many programs, of which its name chooses one, as busybox and a version manager's shims are.
    pub fn is_shared(&self, program: &str) -> io::Result<bool> {
        let is_dispatcher = |name: &OsStr| is_multi_call(name) && name != program;
        let directory = self.path.with_file_name("");
        let real = if_reachable(&self.path, self.path.canonicalize())?.unwrap_or_default();
        if directory.ends_with("shims") || real.file_name().is_some_and(is_dispatcher) {
            return Ok(true);
        }
        let mut others = 0;
        for entry in if_reachable(&directory, directory.read_dir())?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name();
            let may_be_same = entry.ino() == self.id.inode || entry.file_type()?.is_symlink();
            if may_be_same
                && !name.to_string_lossy().contains(program)
                && regular_file(&entry.path())?.is_some_and(|file| id_of(&file) == self.id)
            {
                others += 1;
                if others > MAX_OTHER_NAMES || is_dispatcher(&name) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
