//! Covers closed paths with read-only copies of themselves, and what is open inside them with writable ones.
//!
//! The directories above a closed path must not be renamed either. The kernel refuses that for a directory that is
//! a mount point anywhere in the namespace, but a mount in its real place would make `rename` across it fail. So
//! each is pinned out of sight: copies of them are stacked underneath a closed directory's cover, where each copy's
//! root is the mount point of the next.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, StatxAttributes, StatxFlags, open, statx};
use rustix::mount::{MountAttrFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, move_mount, open_tree};
use rustix::process::{chroot, fchdir};

use super::{Context, Result, writability};
use crate::{Boundary, Plan};

/// Bounds the descriptors that are open at once.
const MAX_OPEN_PINS: usize = 64;
/// From this many boundaries on, [`Source::Snapshot`] repays its cost.
const MANY_BOUNDARIES: usize = 24;

pub fn apply(plan: &Plan) -> Result<()> {
    let boundaries = plan.boundaries();
    let closed = || boundaries.iter().filter(|boundary| boundary.is_closed);
    let hiding_place = closed().rfind(|boundary| boundary.is_directory).map(|boundary| boundary.path.as_path());
    let source = match hiding_place.filter(|_| boundaries.len() >= MANY_BOUNDARIES) {
        Some(place) => Source::snapshot(place).context("close", place)?,
        None => Source::Live,
    };
    let mut pins = Pins::default();
    // The closed directories around the current boundary, each as it was before it was covered.
    let mut originals: Vec<(&Boundary, OwnedFd)> = Vec::new();
    for (index, boundary) in boundaries.iter().enumerate() {
        let path = boundary.path.as_path();
        while originals.pop_if(|(closed, _)| !closed.covers(path)).is_some() {}
        if boundary.is_closed {
            let has_openings = boundaries.get(index + 1).is_some_and(|next| boundary.covers(&next.path));
            if has_openings {
                let original = open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
                originals.push((boundary, original.context("close", path)?));
            }
            let pinned = if boundary.is_directory { pins.above(path) } else { Vec::new() };
            ignore_missing(source.close(path, &pinned)).context("close", path)?;
        } else if let Some((closed, original)) = originals.last() {
            // Copied from the original, so that what was read-only before stays so.
            let copied = copy(original, path.strip_prefix(&closed.path).unwrap_or(path));
            ignore_missing(copied.and_then(|copied| cover(path, &[], &copied))).context("keep open", path)?;
            pins.seen.insert(path);
        }
    }

    // No directory can be mounted under a file, so a directory hides the pins of files too.
    let pinned: Vec<&Path> =
        closed().filter(|file| !file.is_directory).flat_map(|file| pins.above(&file.path)).collect();
    for pinned in pinned.chunks(MAX_OPEN_PINS) {
        let place = hiding_place.unwrap_or(pinned[0]);
        source.copies(pinned).and_then(|hidden| hide(place, &hidden)).context("pin", pinned[0])?;
    }
    Ok(())
}

/// The fence closes what exists when it starts, and other processes go on removing things meanwhile.
fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Where read-only copies are taken from.
enum Source {
    Live,
    /// A hidden, read-only copy of the whole tree. Copying from a mount takes time in proportion to the mounts on it,
    /// so with the live tree the total would grow as the square of the lanes.
    Snapshot(OwnedFd),
}

impl Source {
    fn snapshot(hiding_place: &Path) -> io::Result<Source> {
        let snapshot = copy(CWD, Path::new("/"))?;
        make_read_only(&snapshot)?;
        hide(hiding_place, std::slice::from_ref(&snapshot))?;
        Ok(Source::Snapshot(snapshot))
    }

    fn copy(&self, path: &Path) -> io::Result<OwnedFd> {
        match self {
            Source::Live => copy(CWD, path).and_then(|copied| make_read_only(&copied).map(|()| copied)),
            Source::Snapshot(root) => {
                copy(root, OsStr::from_bytes(&[b".", path.as_os_str().as_bytes()].concat()).as_ref())
            }
        }
    }

    fn copies(&self, paths: &[&Path]) -> io::Result<Vec<OwnedFd>> {
        paths.iter().map(|path| self.copy(path)).collect()
    }

    fn close(&self, path: &Path, pinned: &[&Path]) -> io::Result<()> {
        let copied = self.copy(path)?;
        // A pin that has gone must not pass for the closed path having gone.
        cover(path, &self.copies(pinned).map_err(io::Error::other)?, &copied)
    }
}

/// Puts mounts into the namespace where no path reaches them: under a copy of the directory `place`.
pub fn hide(place: &Path, hidden: &[OwnedFd]) -> io::Result<()> {
    cover(place, hidden, &copy(CWD, place)?)
}

/// Mounts each of `hidden` and then `top` at `path`.
pub fn cover(path: &Path, hidden: &[OwnedFd], top: &OwnedFd) -> io::Result<()> {
    for mount in hidden.iter().chain([top]) {
        move_mount(mount, c"", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
    }
    if path.as_os_str() == "/" {
        // A process's root does not move with mounts on top of it.
        let directory = open(c"/proc/self/cwd", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        fchdir(top)?;
        chroot(c".")?;
        fchdir(directory)?;
    }
    Ok(())
}

/// A detached copy of a path with every mount below it. A symlink is copied itself.
pub fn copy(base: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    Ok(open_tree(base, path, flags)?)
}

/// Private as well, or a mount made outside later would arrive writable.
pub fn make_read_only(mount: &OwnedFd) -> io::Result<()> {
    set_attributes(mount, MountAttrFlags::MOUNT_ATTR_RDONLY.bits(), MountPropagationFlags::PRIVATE.bits())
}

/// `mount_setattr` on a mount and all below it.
#[expect(unsafe_code, reason = "rustix does not wrap this system call")]
pub fn set_attributes(mount: &OwnedFd, set: u32, propagation: u32) -> io::Result<()> {
    let attributes =
        libc::mount_attr { attr_set: set.into(), attr_clr: 0, propagation: propagation.into(), userns_fd: 0 };
    let (fd, flags, size) = (mount.as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, size_of_val(&attributes));
    // SAFETY: the kernel only reads the empty string and `size` bytes of `attributes`.
    let result =
        unsafe { libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &raw const attributes, size) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

#[derive(Default)]
struct Pins<'a> {
    /// Directories that cannot be renamed any more, nor those above them.
    seen: BTreeSet<&'a Path>,
}

impl<'a> Pins<'a> {
    /// The directories above `path` that still need a pin. None of them has a stack of pins below it yet, so
    /// copying them does not multiply mounts.
    fn above(&mut self, path: &'a Path) -> Vec<&'a Path> {
        let unseen = path.ancestors().skip(1).take_while(|directory| self.seen.insert(directory));
        unseen
            .filter(|directory| directory.parent().is_some_and(writability::can_change) && !is_mounted(directory))
            .collect()
    }
}

fn is_mounted(directory: &Path) -> bool {
    let status = statx(CWD, directory, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
    status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}
