//! Which file a program's name runs.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::locations::SYSTEM_DIRECTORIES;
use lane_guard_disk::{Disk, Entry, LastLink, ResolveError, Resolved, ResolvedPath, resolve};

type Found = Result<Option<Resolved>, ResolveError>;

pub struct ProgramSearch<'a> {
    disk: &'a dyn Disk,
    /// Where the line runs, if that is known.
    directory: Option<&'a ResolvedPath>,
    path: Option<String>,
    /// Every name that was looked at. A write to one could change an answer.
    pub consulted: Vec<PathBuf>,
}

impl<'a> ProgramSearch<'a> {
    /// `path` is the value of `PATH`.
    pub fn new(disk: &'a dyn Disk, directory: Option<&'a ResolvedPath>, path: Option<String>) -> Self {
        ProgramSearch { disk, directory, path, consulted: Vec::new() }
    }

    /// What a shell would run.
    pub fn as_shell(&mut self, name: &str) -> Found {
        match self.path.clone() {
            _ if name.contains('/') => self.file(name.as_ref()),
            Some(path) => self.first_in(path.split(':'), name),
            None => self.in_system(name),
        }
    }

    /// The same along sudo's usual `secure_path`.
    pub fn in_system(&mut self, name: &str) -> Found {
        self.first_in(SYSTEM_DIRECTORIES.into_iter(), name)
    }

    /// Where one of the system's directories has this file under this name.
    pub fn system_path(&mut self, name: &str, real: &ResolvedPath) -> Result<Option<String>, ResolveError> {
        for directory in SYSTEM_DIRECTORIES {
            if self.first_in([directory].into_iter(), name)?.is_some_and(|found| found.path == *real) {
                return Ok(Some(format!("{directory}/{name}")));
            }
        }
        Ok(None)
    }

    fn first_in<'d>(&mut self, directories: impl Iterator<Item = &'d str>, name: &str) -> Found {
        for directory in directories {
            match self.file(&Path::new(directory).join(name)) {
                // The shell skips it too. Root would not, so it matters only if this user could have put a file there.
                Err(ResolveError::Disk(error)) if error.is_barred() && self.is_barred_by_another() => {}
                Ok(None) => {}
                found => return found,
            }
        }
        Ok(None)
    }

    fn is_barred_by_another(&self) -> bool {
        let owner = self.consulted.last().and_then(|step| step.parent()).map(Path::symlink_metadata);
        matches!(owner, Some(Ok(directory)) if directory.uid() != rustix::process::geteuid().as_raw())
    }

    fn file(&mut self, path: &Path) -> Found {
        let root = ResolvedPath::root();
        let Some(base) = (if path.is_absolute() { Some(&root) } else { self.directory }) else { return Ok(None) };
        let resolved = resolve(base, path, LastLink::Follow, |step| {
            self.consulted.push(step.to_owned());
            self.disk.entry(step)
        })?;
        Ok(matches!(resolved.entry, Entry::File { .. }).then_some(resolved))
    }
}
