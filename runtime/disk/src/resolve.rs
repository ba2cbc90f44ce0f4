//! Finds where the kernel would put a path.

use std::ffi::OsStr;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::{Disk, DiskError, Entry, RealDisk};

/// Linux's own limits: `MAXSYMLINKS` and `PATH_MAX`.
const MAX_LINKS: usize = 40;
const MAX_PATH_LENGTH: usize = 4095;

/// Absolute, with `.`, `..` and symlinks resolved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResolvedPath(PathBuf);

impl ResolvedPath {
    pub fn root() -> Self {
        Self("/".into())
    }

    /// For a path that the kernel gave, which is absolute and has no symlink on the way.
    pub fn from_kernel(path: PathBuf) -> Self {
        debug_assert!(path.is_absolute());
        Self(path)
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }

    /// The name in this directory, itself and not what it may link to. `name` is one ordinary segment.
    pub fn child(&self, name: &OsStr) -> Self {
        debug_assert!(!name.as_bytes().contains(&b'/') && name != "." && name != "..");
        Self(self.0.join(name))
    }

    /// If this is `from` or below it, the same place below `to`.
    pub fn moved(&self, from: &Self, to: &Self) -> Option<Self> {
        let rest = is_within(self, from).then(|| &self.as_bytes()[from.as_bytes().len()..])?;
        let rest = OsStr::from_bytes(rest.strip_prefix(b"/").unwrap_or(rest));
        Some(if rest.is_empty() { to.clone() } else { Self(to.0.join(rest)) })
    }

    pub fn directory(&self) -> Option<Self> {
        self.0.parent().map(|parent| Self(parent.to_owned()))
    }
}

/// Whether one normalised path is the other, or below it. Much quicker than [`Path::starts_with`].
pub fn is_within(path: &Path, directory: &Path) -> bool {
    let directory = directory.as_os_str().as_bytes();
    let rest = path.as_os_str().as_bytes().strip_prefix(directory);
    rest.is_some_and(|rest| directory == b"/" || rest.first().is_none_or(|&byte| byte == b'/'))
}

impl Deref for ResolvedPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastLink {
    Follow,
    /// As for removing or renaming. A trailing `/` or `/.` follows the link all the same.
    Keep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    pub path: ResolvedPath,
    pub entry: Entry,
    /// Each symlink that was followed, with what was left of the path behind it.
    pub links: Vec<(ResolvedPath, PathBuf)>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResolveError {
    #[error("it leads through more than {MAX_LINKS} symlinks")]
    TooManyLinks,
    #[error("it is longer than {MAX_PATH_LENGTH} bytes")]
    TooLong,
    #[error("it leads through /proc/self, which is a different place for each process")]
    ProcessRelative,
    #[error(transparent)]
    Disk(#[from] DiskError),
}

/// Resolves `path` from `base`, asking `entry` what each name is. What does not exist yet is kept as written.
pub fn resolve(
    base: &ResolvedPath,
    path: &Path,
    last: LastLink,
    mut entry: impl FnMut(&Path) -> Result<Entry, DiskError>,
) -> Result<Resolved, ResolveError> {
    let text = path.as_os_str().as_bytes();
    let follow_last = last == LastLink::Follow || text.ends_with(b"/") || text.ends_with(b"/.");
    let mut here = PathBuf::with_capacity(base.as_bytes().len() + text.len() + 1);
    here.push(&base.0);
    let mut found = None;
    let mut links = Vec::new();
    // How many of the last segments of `here` do not exist; nothing below them needs a look.
    let mut missing = 0usize;
    let mut redirected;
    let mut pending = path.components();
    while let Some(component) = pending.next() {
        match component {
            Component::CurDir | Component::Prefix(_) => {}
            Component::RootDir => {
                here.push("/");
                (found, missing) = (None, 0);
            }
            Component::ParentDir => {
                here.pop();
                (found, missing) = (None, missing.saturating_sub(1));
            }
            Component::Normal(name) => {
                here.push(name);
                if here.as_os_str().len() > MAX_PATH_LENGTH {
                    return Err(ResolveError::TooLong);
                }
                if matches!(here.as_os_str().as_bytes(), b"/proc/self" | b"/proc/thread-self") {
                    return Err(ResolveError::ProcessRelative);
                }
                match if missing > 0 { Entry::Missing } else { entry(&here)? } {
                    Entry::Symlink(target) if follow_last || pending.clone().next().is_some() => {
                        if links.len() == MAX_LINKS {
                            return Err(ResolveError::TooManyLinks);
                        }
                        let rest = pending.as_path().to_owned();
                        redirected = target.join(&rest);
                        pending = redirected.components();
                        links.push((ResolvedPath(here.clone()), rest));
                        here.pop();
                        found = None;
                    }
                    other => {
                        missing += usize::from(other == Entry::Missing);
                        found = Some(other);
                    }
                }
            }
        }
    }
    let entry = found.map_or_else(|| entry(&here), Ok)?;
    Ok(Resolved { path: ResolvedPath(here), entry, links })
}

/// Where an absolute path leads on this machine, through every symlink.
pub fn resolve_on_disk(path: &Path) -> Result<Resolved, ResolveError> {
    resolve(&ResolvedPath::root(), path, LastLink::Follow, |step| RealDisk.entry(step))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn world(path: &Path) -> Result<Entry, DiskError> {
        Ok(match path.to_str().unwrap() {
            "/" | "/w" | "/w/prod" | "/w/prod/src" | "/w/work" => Entry::Directory,
            "/w/work/live" => Entry::Symlink("../prod/src".into()),
            "/w/work/dangling" => Entry::Symlink("/w/prod/new".into()),
            "/w/work/loop" => Entry::Symlink("loop".into()),
            _ => Entry::Missing,
        })
    }

    fn from_work(path: &str, last: LastLink) -> Result<String, ResolveError> {
        let base = ResolvedPath("/w/work".into());
        resolve(&base, path.as_ref(), last, world).map(|resolved| resolved.path.display().to_string())
    }

    #[test]
    fn resolves_as_the_kernel_does() {
        for (path, last, expected) in [
            ("a", LastLink::Follow, "/w/work/a"),
            ("/w//prod/./a", LastLink::Follow, "/w/prod/a"),
            ("/../../w", LastLink::Follow, "/w"),
            ("live/../a", LastLink::Keep, "/w/prod/a"),
            ("live", LastLink::Keep, "/w/work/live"),
            ("live/", LastLink::Keep, "/w/prod/src"),
            ("live/.", LastLink::Keep, "/w/prod/src"),
            ("dangling", LastLink::Follow, "/w/prod/new"),
            ("no/such/../../live/a", LastLink::Keep, "/w/prod/src/a"),
        ] {
            assert_eq!(from_work(path, last).as_deref(), Ok(expected), "{path}");
        }
    }

    #[test]
    fn refuses_what_has_no_fixed_place() {
        assert_eq!(from_work("loop/a", LastLink::Keep), Err(ResolveError::TooManyLinks));
        assert_eq!(from_work(&"a/".repeat(3000), LastLink::Keep), Err(ResolveError::TooLong));
        let everything = |_: &Path| Ok(Entry::Directory);
        let own_cwd = resolve(&ResolvedPath::root(), "/proc/self/cwd/a".as_ref(), LastLink::Keep, everything);
        assert_eq!(own_cwd, Err(ResolveError::ProcessRelative));
    }
}
