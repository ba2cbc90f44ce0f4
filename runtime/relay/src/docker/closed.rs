//! What is closed in a container's sources at one moment, as paths that can be mounted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lane_guard_disk::{
    Disk, Entry, LastLink, RealDisk, ResolveError, Resolved, ResolvedPath, is_within, resolve, resolve_on_disk,
    unless_barred,
};
use lane_guard_enforce::fence::{Edge, Refused, RelayJudge};

use super::Denial;
use super::container::Mount;
use super::extra_mounts::MAX_EXTRA_MOUNTS;
use super::open_part::{self, OpenPart};

/// No glob but `*` would match it.
const UNLIKELY_NAME: &str = "\u{1}\u{1}\u{1}\u{1}\u{1}\u{1}\u{1}";

/// Each path at which something closed begins, with the reason, or ends. All of them exist, and none is a symlink.
pub type Boundaries = BTreeMap<PathBuf, Option<Refused>>;

/// Why a path at or below the top of these boundaries is closed, if it is.
pub fn refusal(boundaries: &Boundaries, path: &Path) -> Option<Refused> {
    path.ancestors().find_map(|above| boundaries.get(above)).cloned().flatten()
}

pub struct ClosedPaths {
    pub judge: RelayJudge,
    /// By directory. The sources of guards lie in the one that they guard, which is searched only once.
    known: Vec<(ResolvedPath, Boundaries)>,
}

impl ClosedPaths {
    pub fn new(judge: RelayJudge) -> Self {
        ClosedPaths { judge, known: Vec::new() }
    }

    /// The place that a mount shows, unless nothing closed can be written through it.
    pub fn locate(&mut self, mount: &Mount) -> Result<Option<Resolved>, Denial> {
        let Some(source) = &mount.source else { return Ok(None) };
        if let Some(store) = &mount.store {
            return self.stored_lane(store)?.map(|_| resolve_unseen(source)).transpose();
        }
        match resolve_on_disk(source) {
            Ok(found) => Ok(Some(found)),
            Err(ResolveError::Disk(cause)) if cause.is_barred() && !mount.is_writable => Ok(None),
            Err(cause) => Err(format!("where {} leads cannot be told: {cause}", source.display()).into()),
        }
    }

    /// What is closed in a volume that the daemon stores at `VOLUMES/NAME/_data`. A lane around all of them, such as
    /// `/var`, does not count: no container runs without the daemon writing there.
    pub fn stored_lane(&mut self, store: &Path) -> Result<Option<Refused>, Denial> {
        let volumes = resolve_unseen(store.ancestors().nth(2).unwrap_or(store))?;
        if self.judge.refusal(&volumes.path, &volumes.entry)?.is_some() {
            return Ok(None);
        }
        Ok(self.boundaries(&resolve_unseen(store)?)?.into_values().flatten().next())
    }

    pub fn refuse_any(&mut self, source: &Resolved, action: &str) -> Result<(), Denial> {
        let first = self.boundaries(source)?.into_values().flatten().next();
        first.map_or(Ok(()), |refused| Err(Denial::Closed(action.into(), refused.into())))
    }

    /// Adds what only a walk of the whole tree shows, such as a closed file under another name.
    pub fn add_unlisted(&mut self, boundaries: &mut Boundaries, points: &[&Path]) -> Result<(), Denial> {
        let OpenPart { directories, linked } = open_part::search(boundaries, points)?;
        self.close_full_globs(boundaries, directories)?;
        for (path, entry) in linked {
            if let Some(refused) = self.judge.refusal(&ResolvedPath::from_kernel(path.clone()), &entry)? {
                boundaries.insert(path, Some(refused));
            }
        }
        Ok(())
    }

    /// A lane such as `hooks/*` leaves its directory open, but no name can be added there.
    fn close_full_globs(&mut self, boundaries: &mut Boundaries, directories: Vec<PathBuf>) -> Result<(), Denial> {
        for directory in directories {
            let any_name = ResolvedPath::from_kernel(directory.join(UNLIKELY_NAME));
            if refusal(boundaries, &directory).is_none()
                && let Some(refused) = self.judge.refusal(&any_name, &Entry::Missing)?
            {
                boundaries.insert(directory.clone(), Some(Refused { paths: vec![directory], ..refused }));
            }
        }
        Ok(())
    }

    pub fn refuse_making(&mut self, path: &ResolvedPath) -> Result<(), Denial> {
        for directory in std::iter::successors(Some(path.clone()), ResolvedPath::directory) {
            if RealDisk.entry(&directory)? != Entry::Missing {
                break;
            }
            if let Some(refused) = self.judge.refusal(&directory, &Entry::Missing)? {
                return Err(Denial::Closed("to mount it, Docker would create".into(), refused.into()));
            }
        }
        Ok(())
    }

    pub fn boundaries(&mut self, source: &Resolved) -> Result<Boundaries, Denial> {
        let top = &source.path;
        // A file may be closed by a hard link, which a search of its directory does not show.
        let around = self.known.iter().find(|(known, _)| is_within(top, known) && source.entry == Entry::Directory);
        if let Some((_, known)) = around.filter(|_| source.links.is_empty()) {
            let inside = known.range(top.to_path_buf()..).take_while(|(path, _)| is_within(path, top));
            let mut within: Boundaries = inside.map(|(path, why)| (path.clone(), why.clone())).collect();
            within.insert(top.to_path_buf(), refusal(known, top));
            return Ok(within);
        }
        let (mut boundaries, mut unmountable) = (Boundaries::new(), Vec::new());
        for (path, Edge { entry, refused }) in self.judge.edges(source)? {
            match (entry, refused) {
                (Entry::Missing | Entry::Symlink(_), Some(refused)) if path != **top => {
                    unmountable.push((path, refused))
                }
                (Entry::Missing | Entry::Symlink(_), None) if path != **top => {}
                (_, refused) => drop(boundaries.insert(path, refused)),
            }
        }
        let parents = boundaries.keys().filter(|path| *path != &**top).filter_map(|path| path.parent());
        let directories: BTreeSet<&Path> =
            parents.chain((source.entry == Entry::Directory).then_some(&**top)).collect();
        let directories = directories.into_iter().map(PathBuf::from).collect();
        self.close_full_globs(&mut boundaries, directories)?;
        for (path, refused) in unmountable {
            if is_in_settings_directory(&path, top)? || !self.judge.is_absent_host_setting(&path)? {
                freeze(&mut boundaries, top, &path, refused)?;
            }
        }
        self.known.push((top.clone(), boundaries.clone()));
        Ok(boundaries)
    }
}

/// Such as `.claude`. Unlike a project's own directory, that can be frozen and no work is disturbed.
fn is_in_settings_directory(path: &Path, top: &Path) -> Result<bool, Denial> {
    let is_hidden =
        |directory: &&Path| directory.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let Some(directory) = path.parent().filter(|directory| *directory != top).filter(is_hidden) else {
        return Ok(false);
    };
    Ok(unless_barred(RealDisk.entry(directory))? == Some(Entry::Directory))
}

/// Only root may look into the daemon's data, so what cannot be seen is taken for a directory.
fn resolve_unseen(path: &Path) -> Result<Resolved, Denial> {
    let entry = |step: &Path| Ok(unless_barred(RealDisk.entry(step))?.unwrap_or(Entry::Directory));
    Ok(resolve(&ResolvedPath::root(), path, LastLink::Follow, entry)?)
}

/// Nothing can be mounted on a symlink, or on a name that is missing without making that. So the directory that would
/// hold it is closed, and what it holds now is opened again.
fn freeze(boundaries: &mut Boundaries, top: &Path, path: &Path, refused: Refused) -> Result<(), Denial> {
    let mut directory = top;
    for above in path.ancestors().skip(1).take_while(|above| *above != top) {
        if unless_barred(RealDisk.entry(above))?.is_some_and(|entry| entry != Entry::Missing) {
            directory = above;
            break;
        }
    }
    if refusal(boundaries, directory).is_some() {
        return Ok(());
    }
    boundaries.insert(directory.into(), Some(refused));
    let listed = unless_barred(RealDisk.list(directory, MAX_EXTRA_MOUNTS))?.unwrap_or(Some(Vec::new()));
    let too_many =
        || format!("{} has over {MAX_EXTRA_MOUNTS} names beside a closed one that is missing", directory.display());
    for name in listed.ok_or_else(too_many)?.into_iter().filter(|name| !name.is_symlink) {
        boundaries.entry(directory.join(name.name)).or_insert(None);
    }
    Ok(())
}
