//! The other names that second mounts give to a path, and which volumes depend on a server.

use std::cell::Cell;
use std::cmp::Reverse;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::{DiskError, ResolvedPath, if_present, is_within, sorted, unless_barred};

const MOUNTINFO: &str = "/proc/self/mountinfo";
/// How the names of the file systems begin that wait for another machine or process.
const REMOTE: &str = "fuse nfs cifs smb 9p virtiofs ceph afs coda lustre gpfs beegfs orangefs pvfs vboxsf drvfs autofs";

#[derive(Debug)]
struct Mount {
    point: ResolvedPath,
    /// The directory or file of its file system that it shows.
    root: ResolvedPath,
    /// The same for all mounts of one file system.
    volume: usize,
    is_fuse: bool,
}

/// A line of the kernel's list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Line<'a> {
    id: &'a [u8],
    parent: &'a [u8],
    device: &'a [u8],
    kind: &'a [u8],
    source: &'a [u8],
    root: OsString,
    point: OsString,
}

impl Line<'_> {
    fn all_in(text: &[u8]) -> Option<Vec<Line<'_>>> {
        let mut lines = Vec::new();
        for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            let mut fields = line.split(|&byte| byte == b' ');
            let [id, parent, device, root, point] = std::array::from_fn(|_| fields.next());
            let (kind, source) = (fields.by_ref().skip_while(|field| field != b"-").nth(1)?, fields.next()?);
            let (root, point) = (unescape_mount_path(root?), unescape_mount_path(point?));
            lines.push(Line { id: id?, parent: parent?, device: device?, kind, source, root, point });
        }
        Some(lines)
    }
}

/// The mounts that can be reached. There are none where the kernel does not list them.
#[derive(Debug, Default)]
pub struct Mounts {
    /// The longest mount point first.
    all: Vec<Mount>,
    /// For each volume, its mounts among `all`.
    volumes: Vec<Vec<usize>>,
    /// The mounts of those, each with its device, in the same order.
    remote: Vec<(ResolvedPath, u64)>,
    /// The kernel marks it when a mount changes.
    source: Option<File>,
    has_changed: Cell<bool>,
}

impl Mounts {
    pub fn read() -> Result<Mounts, DiskError> {
        let path = Path::new(MOUNTINFO);
        let Some(source) = if_present(path, File::open(path))? else { return Ok(Mounts::default()) };
        let mut text = Vec::with_capacity(8192);
        (&source).take(u64::MAX).read_to_end(&mut text).map_err(|cause| DiskError::new(path, cause))?;
        let mounts = Mounts::parse(&text).ok_or_else(|| DiskError::new(path, Errno::BADMSG))?;
        Ok(Mounts { source: Some(source), ..mounts })
    }

    /// The kernel tells of a change only once.
    pub fn may_have_changed(&self) -> bool {
        let Some(source) = &self.source else { return false };
        let has_changed = self.has_changed.get()
            || poll(&mut [PollFd::new(source, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0);
        self.has_changed.set(has_changed);
        has_changed
    }

    pub fn parse(text: &[u8]) -> Option<Mounts> {
        let lines = sorted(Line::all_in(text)?);
        let taken = sorted(lines.iter().map(|line| (line.parent, &*line.point)));
        let is_taken = |parent, point: &OsStr| point != "/" && taken.binary_search(&(parent, point)).is_ok();
        let parent_of = |line: &Line| {
            let index = lines.binary_search_by_key(&line.parent, |other| other.id);
            lines.get(index.unwrap_or(usize::MAX)).filter(|parent| parent.id != line.id)
        };
        // A mount is out of reach below one that was made later on the same parent, and so is all that is on it.
        // So is one on top of `/`, since a process's root stays where it is.
        let is_buried = |index: usize| {
            let chain = std::iter::successors(lines.get(index), |line| parent_of(line)).take(lines.len());
            chain.filter(|line| line.parent != line.id).any(|line| {
                line.point == "/" && parent_of(line).is_some()
                    || Path::new(&line.point).ancestors().skip(1).any(|above| is_taken(line.parent, above.as_ref()))
            })
        };
        let mut devices = sorted(lines.iter().map(|line| line.device));
        devices.dedup();
        let mut mounts = Mounts { volumes: vec![Vec::new(); devices.len()], ..Mounts::default() };
        for (_, index) in sorted(lines.iter().enumerate().map(|(index, line)| (Reverse(line.point.len()), index))) {
            let line = &lines[index];
            let paths = [&line.point, &line.root].map(Path::new);
            // What is no file system's path, such as `net:[4026531840]`, has no other name.
            if is_taken(line.id, &line.point) || is_buried(index) || paths.iter().any(|path| path.is_relative()) {
                continue;
            }
            let [point, root] = paths.map(|path| ResolvedPath::from_kernel(path.into()));
            if REMOTE.split(' ').any(|start| line.kind.starts_with(start.as_bytes())) {
                mounts.remote.push((point.clone(), device_number(line.device)?));
            }
            let volume = devices.partition_point(|device| *device < line.device);
            mounts.volumes[volume].push(mounts.all.len());
            mounts.all.push(Mount { point, root, volume, is_fuse: line.kind.starts_with(b"fuse") });
        }
        Some(mounts)
    }

    fn containing(&self, path: &Path) -> Option<&Mount> {
        self.all.iter().find(|mount| is_within(path, &mount.point))
    }

    /// The other mounts of the path's file system, each with the path as that file system has it.
    fn other_mounts(&self, path: &ResolvedPath) -> Option<(ResolvedPath, impl Iterator<Item = &Mount> + use<'_>)> {
        let own = self.containing(path).filter(|mount| self.volumes[mount.volume].len() > 1)?;
        let all = self.volumes[own.volume].iter().map(|&index| &self.all[index]);
        Some((path.moved(&own.point, &own.root)?, all.filter(move |other| !std::ptr::eq(*other, own))))
    }

    pub fn other_names(&self, path: &ResolvedPath) -> Vec<ResolvedPath> {
        let Some((inner, others)) = self.other_mounts(path) else { return Vec::new() };
        others.filter_map(|other| inner.moved(&other.root, &other.point)).filter(|name| name != path).collect()
    }

    /// The directory and the places below it at which another name begins, each with that name.
    pub fn other_names_within(&self, directory: &ResolvedPath) -> Vec<(ResolvedPath, ResolvedPath)> {
        let mut names = Vec::new();
        for top in std::iter::once(directory).chain(self.points_below(directory)) {
            let Some((inner, others)) = self.other_mounts(top) else { continue };
            names.extend(others.filter_map(|other| match inner.moved(&other.root, &other.point) {
                Some(name) => Some((top.clone(), name)),
                None => Some((other.root.moved(&inner, top)?, other.point.clone())),
            }));
        }
        names.retain(|(place, name)| place != name);
        names
    }

    pub fn points_below<'a>(&'a self, directory: &'a ResolvedPath) -> impl Iterator<Item = &'a ResolvedPath> {
        let points = self.all.iter().map(|mount| &mount.point);
        let longer = points.take_while(|point| point.as_bytes().len() > directory.as_bytes().len());
        longer.filter(|point| is_within(point, directory))
    }

    /// Those that a lookup of the path passes through or ends on, the last first.
    pub fn remote_devices_above<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = u64> {
        self.remote.iter().filter(|(point, _)| is_within(path, point)).map(|(_, device)| *device)
    }

    pub fn is_on_fuse(&self, path: &Path) -> bool {
        self.containing(path).is_some_and(|mount| mount.is_fuse)
    }
}

/// Where the file systems on these block devices are mounted.
pub(crate) fn points_of(devices: &[u64]) -> Result<Vec<ResolvedPath>, DiskError> {
    let path = Path::new(MOUNTINFO);
    let text = if_present(path, fs::read(path))?.unwrap_or_default();
    let mut points = Vec::new();
    for line in Line::all_in(&text).ok_or_else(|| DiskError::new(path, Errno::BADMSG))? {
        // Btrfs numbers its volumes by itself, so only the source tells their device.
        let source = Some(PathBuf::from(unescape_mount_path(line.source))).filter(|source| source.starts_with("/dev"));
        let node = source.map_or(Ok(None), |source| unless_barred(if_present(&source, source.metadata())))?.flatten();
        let by_source = node.filter(|node| node.file_type().is_block_device()).map(|node| node.rdev());
        if [device_number(line.device), by_source].iter().flatten().any(|device| devices.contains(device)) {
            points.push(ResolvedPath::from_kernel(line.point.into()));
        }
    }
    Ok(points)
}

/// From `MAJOR:MINOR` to what `stat` gives.
pub(crate) fn device_number(field: &[u8]) -> Option<u64> {
    let (major, minor) = str::from_utf8(field).ok()?.split_once(':')?;
    Some(rustix::fs::makedev(major.parse().ok()?, minor.parse().ok()?) as _)
}

/// In `mountinfo`, the kernel writes a space, tab, newline or backslash as a backslash and three octal digits.
pub fn unescape_mount_path(field: &[u8]) -> OsString {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.len().min(3));
        bytes.push(digits.iter().fold(0, |byte: u8, digit| byte << 3 | digit & 7));
        bytes.extend_from_slice(rest);
    }
    OsString::from_vec(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTED: &str = r"1 0 8:1 / / rw - ext4 /dev/a rw
2 1 8:1 /srv /home/a\040view rw shared:1 - ext4 /dev/a rw
3 1 8:1 /data/key /etc/key rw - ext4 /dev/a rw
4 1 8:1 /covered /mnt rw - ext4 /dev/a rw
5 4 8:1 /buried /mnt/x rw - ext4 /dev/a rw
6 4 0:9 / /mnt rw - tmpfs none rw
7 1 0:4 net:[4026531840] /run/net rw - nsfs nsfs rw
08 1 8:1 /srv / rw - ext4 /dev/a rw
";

    fn path(text: &str) -> ResolvedPath {
        ResolvedPath::from_kernel(text.into())
    }

    #[test]
    fn a_path_has_a_name_in_each_mount_that_shows_it() {
        let mounts = Mounts::parse(LISTED.as_bytes()).unwrap();
        for (given, others) in [
            ("/srv/prod/a", &["/home/a view/prod/a"][..]),
            ("/home/a view", &["/srv"]),
            ("/etc/key", &["/data/key"]),
            ("/srv2", &[]),
            ("/covered/a", &[]),
            ("/buried/a", &[]),
            ("/mnt/x/a", &[]),
        ] {
            assert_eq!(
                mounts.other_names(&path(given)),
                Vec::from_iter(others.iter().map(|name| path(name))),
                "{given}"
            );
        }
        assert_eq!(mounts.other_names_within(&path("/data")), [(path("/data/key"), path("/etc/key"))]);
        assert_eq!(mounts.other_names_within(&path("/home")), [(path("/home/a view"), path("/srv"))]);
        assert!(Mounts::parse(b"1 0 8:1 /").is_none());
    }
}
