//! Follows patterns over this machine's disk for the fence, which must know where each match really is and where a
//! match could be hiding.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, DiskError, Entry, LastLink, RealDisk, ResolveError, ResolvedPath, resolve};
use lane_guard_table::{Pattern, Segment, glob_matches};

pub struct Match {
    /// The path that the pattern matches.
    pub spelled: ResolvedPath,
    pub real: ResolvedPath,
    /// Missing only behind a dangling symlink.
    pub entry: Entry,
    /// The symlinks that lead from the one to the other.
    pub links: Vec<ResolvedPath>,
    /// The names in it, once a glob has asked.
    names: OnceCell<Result<Vec<OsString>, DiskError>>,
}

#[derive(Default)]
pub struct Found {
    pub matches: Vec<Match>,
    /// The directories on the way that this user may not look into.
    pub barred: Vec<PathBuf>,
}

/// Patterns that begin as the one before them did share its work.
#[derive(Default)]
pub struct Expander {
    /// What each leading segment of the last pattern led to.
    trail: Vec<(Segment, Found)>,
}

impl Expander {
    /// A pattern with `**` matches nothing.
    pub fn expand(&mut self, pattern: &Pattern) -> Result<Found, DiskError> {
        if pattern.has_any_depth() {
            return Ok(Found::default());
        }
        let Some((last, leading)) = pattern.0.split_last() else { return Ok(Found::top()) };
        let shared = self.trail.iter().zip(leading).take_while(|((known, _), segment)| known == *segment).count();
        self.trail.truncate(shared);
        for segment in &leading[shared..] {
            let found = self.step(segment)?;
            self.trail.push((segment.clone(), found));
        }
        self.step(last)
    }

    fn step(&self, segment: &Segment) -> Result<Found, DiskError> {
        let top;
        let from = match self.trail.last() {
            Some((_, found)) => found,
            None => {
                top = Found::top();
                &top
            }
        };
        let mut found = Found { matches: Vec::new(), barred: from.barred.clone() };
        for directory in from.matches.iter().filter(|directory| directory.entry == Entry::Directory) {
            match segment {
                Segment::Literal(name) => found.look_up(directory, OsStr::from_bytes(name))?,
                Segment::Glob(tokens) => {
                    let real = &directory.real;
                    match directory.names.get_or_init(|| list(real)) {
                        Ok(names) => {
                            let mut matching = names.iter().filter(|name| glob_matches(tokens, name.as_bytes()));
                            matching.try_for_each(|name| found.look_up(directory, name))?;
                        }
                        Err(error) if error.is_barred() => found.barred.push(real.to_path_buf()),
                        Err(error) => return Err(error.clone()),
                    }
                }
                Segment::AnyDepth => {}
            }
        }
        Ok(found)
    }
}

impl Found {
    fn top() -> Self {
        let (spelled, real) = (ResolvedPath::root(), ResolvedPath::root());
        Found {
            matches: vec![Match { spelled, real, entry: Entry::Directory, links: Vec::new(), names: OnceCell::new() }],
            barred: Vec::new(),
        }
    }

    fn look_up(&mut self, directory: &Match, name: &OsStr) -> Result<(), DiskError> {
        let resolved = match resolve(&directory.real, name.as_ref(), LastLink::Follow, |path| RealDisk.entry(path)) {
            Ok(resolved) => resolved,
            Err(ResolveError::Disk(error)) if error.is_barred() => {
                self.barred.extend(error.path.parent().map(Path::to_owned));
                return Ok(());
            }
            Err(ResolveError::Disk(error)) => return Err(error),
            Err(_) => return Ok(()),
        };
        if resolved.entry != Entry::Missing || !resolved.links.is_empty() {
            let links = directory.links.iter().cloned().chain(resolved.links.into_iter().map(|(link, _)| link));
            let (spelled, links) = (directory.spelled.child(name), links.collect());
            self.matches.push(Match {
                spelled,
                real: resolved.path,
                entry: resolved.entry,
                links,
                names: OnceCell::new(),
            });
        }
        Ok(())
    }
}

fn list(directory: &Path) -> Result<Vec<OsString>, DiskError> {
    Ok(RealDisk.list(directory, usize::MAX)?.into_iter().flatten().map(|listed| listed.name).collect())
}
