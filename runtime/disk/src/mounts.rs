//! The other names that second mounts give to a path, and which volumes depend on a server.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::{DiskError, ResolvedPath, if_present, is_within};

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
    remote_device: Option<u64>,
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
        poll(&mut [PollFd::new(source, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0)
    }

    fn parse(text: &[u8]) -> Option<Mounts> {
        let mut listed = BTreeMap::new();
        for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            let mut fields = line.split(|&byte| byte == b' ');
            let [id, parent, device, root, point] = std::array::from_fn(|_| fields.next());
            let kind = fields.skip_while(|field| field != b"-").nth(1)?;
            listed.insert(id?, (parent?, device?, unescape(root?), unescape(point?), kind));
        }
        let taken: BTreeSet<_> = listed.values().map(|(parent, _, _, point, _)| (*parent, point.as_os_str())).collect();
        // A mount is out of reach below one that was made later on the same parent, and so is all that is on it.
        // So is one on top of `/`, since a process's root stays where it is.
        let is_buried = |id: &[u8]| {
            let parent_of = |id: &&[u8]| listed.get(id).map(|mount| mount.0).filter(|parent| parent != id);
            let chain = std::iter::successors(Some(id), parent_of).take(listed.len());
            chain.filter_map(|id| Some((parent_of(&id)?, &listed[id].3))).any(|(parent, point)| {
                let is_taken = |above: &Path| above != "/" && taken.contains(&(parent, above.as_os_str()));
                point == "/" && listed.contains_key(parent) || point.ancestors().skip(1).any(is_taken)
            })
        };
        let mut devices = BTreeMap::new();
        let mut all = Vec::new();
        for (id, (_, device, root, point, kind)) in &listed {
            let is_covered = point != "/" && taken.contains(&(*id, point.as_os_str()));
            // What is no file system's path, such as `net:[4026531840]`, has no other name.
            if !is_covered && !is_buried(id) && root.is_absolute() && point.is_absolute() {
                let count = devices.len();
                let volume = *devices.entry(*device).or_insert(count);
                let [point, root] = [point, root].map(|path| ResolvedPath::from_kernel(path.clone()));
                let is_remote = REMOTE.split(' ').any(|start| kind.starts_with(start.as_bytes()));
                let remote_device = if is_remote { Some(device_number(device)?) } else { None };
                all.push(Mount { point, root, volume, is_fuse: kind.starts_with(b"fuse"), remote_device });
            }
        }
        all.sort_by_key(|mount| usize::MAX - mount.point.as_bytes().len());
        let mut volumes = vec![Vec::new(); devices.len()];
        all.iter().enumerate().for_each(|(index, mount)| volumes[mount.volume].push(index));
        let remote =
            all.iter().filter_map(|mount| mount.remote_device.map(|device| (mount.point.clone(), device))).collect();
        Some(Mounts { all, volumes, remote, source: None })
    }

    fn holding(&self, path: &Path) -> Option<&Mount> {
        self.all.iter().find(|mount| is_within(path, &mount.point))
    }

    /// The other mounts of the path's file system, each with the path as that file system has it.
    fn twins(&self, path: &ResolvedPath) -> Option<(ResolvedPath, impl Iterator<Item = &Mount> + use<'_>)> {
        let own = self.holding(path).filter(|mount| self.volumes[mount.volume].len() > 1)?;
        let all = self.volumes[own.volume].iter().map(|&index| &self.all[index]);
        Some((path.moved(&own.point, &own.root)?, all.filter(move |other| !std::ptr::eq(*other, own))))
    }

    pub fn other_names(&self, path: &ResolvedPath) -> Vec<ResolvedPath> {
        let Some((inner, others)) = self.twins(path) else { return Vec::new() };
        others.filter_map(|other| inner.moved(&other.root, &other.point)).filter(|name| name != path).collect()
    }

    /// The directory and the places below it at which another name begins, each with that name.
    pub fn other_names_within(&self, directory: &ResolvedPath) -> Vec<(ResolvedPath, ResolvedPath)> {
        let mut names = Vec::new();
        for top in std::iter::once(directory).chain(self.points_below(directory)) {
            let Some((inner, others)) = self.twins(top) else { continue };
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
        self.holding(path).is_some_and(|mount| mount.is_fuse)
    }
}

/// From `MAJOR:MINOR` to what `stat` gives.
fn device_number(field: &[u8]) -> Option<u64> {
    let (major, minor) = str::from_utf8(field).ok()?.split_once(':')?;
    Some(rustix::fs::makedev(major.parse().ok()?, minor.parse().ok()?) as _)
}

/// The kernel writes a space, tab, newline or backslash as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.len().min(3));
        bytes.push(digits.iter().fold(0, |byte: u8, digit| byte << 3 | digit & 7));
        bytes.extend_from_slice(rest);
    }
    OsString::from_vec(bytes).into()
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
