//! Follows a path as the kernel would for the caller, and ends at a descriptor.
//!
//! The kernel walks each stretch that has no symlink. Links are followed here, because `/proc/self`, `/dev/stdout`
//! and a link to `/` must mean the caller's and not the supervisor's.

use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{
    CWD, FileType, Mode, OFlags, PROC_SUPER_MAGIC, RenameFlags, ResolveFlags, fstatfs, fstatvfs, openat, openat2,
    readlinkat, renameat_with,
};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::file_status::{FileStatus, status_of};
use crate::kernel::open_path;

/// Linux's `MAXSYMLINKS`.
const MAX_LINKS: u32 = 40;
const DIRECTORY: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
/// The directory at which the path starts is its root.
const SCOPED: ResolveFlags = ResolveFlags::BENEATH.union(ResolveFlags::IN_ROOT);
const PROC_ROOT_INODE: u64 = 1;
const ST_NOSYMFOLLOW: u64 = 0x2000;

/// A name in a directory.
pub struct Place {
    pub directory: OwnedFd,
    /// The directory's path, if the way to it has shown that.
    pub directory_path: Option<PathBuf>,
    /// The end of the path, with any slashes behind it, so that the kernel gives the errors that those earn.
    pub last: Vec<u8>,
}

impl Place {
    pub fn name(&self) -> &[u8] {
        without_trailing_slashes(&self.last)
    }

    /// False for `/`, `.` and `..`, which no call can make, remove or rename.
    pub fn is_ordinary(&self) -> bool {
        !matches!(self.name(), b"" | b"." | b"..")
    }

    pub fn must_be_directory(&self) -> bool {
        self.last.ends_with(b"/")
    }

    /// The place of `other`, if it differs from the `path` that led here only in its last name.
    pub fn sibling(&self, path: &[u8], other: &[u8]) -> Option<Result<Place>> {
        let last = other.strip_prefix(path.strip_suffix(&*self.last)?)?;
        let is_one_name = self.is_ordinary() && !last.is_empty() && !last.contains(&b'/');
        let place = |directory| Place { directory, directory_path: None, last: last.to_vec() };
        is_one_name.then(|| rustix::io::fcntl_dupfd_cloexec(&self.directory, 0).map(place))
    }

    /// The kernel would have found that this is no directory, or cannot be searched, before any later fault.
    pub fn first_error(&self, later: Errno) -> Errno {
        self.status().err().filter(|error| matches!(*error, Errno::ACCESS | Errno::NOTDIR)).unwrap_or(later)
    }

    /// The kernel lowers a file's count of links before it forgets the name, and holds the directory's lock for both.
    /// Renaming a name to itself takes that lock, and changes nothing.
    fn wait_for_removals(&self) {
        let (directory, name) = (&self.directory, self.name());
        crate::best_effort(renameat_with(directory, name, directory, name, RenameFlags::NOREPLACE));
    }

    /// What has the name, without following a symlink.
    pub fn status(&self) -> Result<Option<FileStatus>> {
        match status_of(&self.directory, if self.name().is_empty() { b"." } else { self.name() }) {
            Err(Errno::NOENT) => Ok(None),
            status => status.map(Some),
        }
    }
}

/// A file of any kind, held by a descriptor so that it cannot be swapped for another.
pub struct Held {
    pub handle: OwnedFd,
    pub status: FileStatus,
    /// Where it was found, unless it was reached through a descriptor or a dot.
    pub place: Option<Place>,
}

impl Held {
    pub fn new(handle: OwnedFd, place: Option<Place>) -> Result<Held> {
        Ok(Held { status: status_of(&handle, b"")?, handle, place })
    }

    /// What a caller's path leads to, from one of its descriptors and under the `AT_` flags.
    pub fn at(caller: &mut Caller, directory: i32, path: &[u8], flags: i32) -> Result<Held> {
        if path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            return Held::new(caller.descriptor(directory)?, None);
        }
        let mut lookup = Lookup::new(caller)?;
        let place = lookup.place(directory, path)?;
        lookup.find(place, flags & libc::AT_SYMLINK_NOFOLLOW == 0)?.existing()
    }

    pub fn kind(&self) -> FileType {
        self.status.kind
    }

    pub fn is_in_proc(&self) -> Result<bool> {
        Ok(self.status.may_be_in_proc && fstatfs(&self.handle)?.f_type == PROC_SUPER_MAGIC)
    }

    /// Whether a sysctl such as `fs.protected_symlinks` keeps this user from what another planted in `/tmp`.
    pub fn is_planted(&self, user: u32, sysctl: &str) -> Result<bool> {
        let Some(place) = self.place.as_ref().filter(|_| self.status.owner != user) else { return Ok(false) };
        let directory = status_of(&place.directory, b"")?;
        let mode = directory.mode;
        if !mode.contains(Mode::SVTX) || directory.owner == self.status.owner {
            return Ok(false);
        }
        // Only root can read it on some systems, most of which have it on.
        let level = std::fs::read(Path::new("/proc/sys/fs").join(sysctl)).map_or(b'1', |text| text[0]);
        Ok(level >= b'1' && mode.contains(Mode::WOTH) || level >= b'2' && mode.contains(Mode::WGRP))
    }
}

pub enum Found {
    Existing(Held),
    Missing(Place),
}

impl Found {
    pub fn existing(self) -> Result<Held> {
        match self {
            Found::Existing(held) => Ok(held),
            Found::Missing(_) => Err(Errno::NOENT),
        }
    }
}

fn without_trailing_slashes(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1)]
}

fn is_same_directory(left: &FileStatus, right: &FileStatus) -> bool {
    (left.mount, left.id.inode) == (right.mount, right.id.inode)
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    PassThrough,
    Use,
    Create,
}

/// The resolution of one path.
pub struct Lookup<'a> {
    caller: &'a mut Caller,
    /// Where `/` leads and `..` stops, if that is not the supervisor's root.
    root: Option<(OwnedFd, FileStatus)>,
    links: u32,
    volumes_of_links: Vec<u64>,
    /// What `openat2` asks for, and with `NO_XDEV` the mount on which the path starts.
    restrictions: ResolveFlags,
    mount: Option<u64>,
    has_met_root: bool,
    /// The way has led into `/proc/self`, which a process may always enter, whatever its ids.
    is_in_own_proc: bool,
    has_met_proc: bool,
}

impl<'a> Lookup<'a> {
    pub fn new(caller: &'a mut Caller) -> Result<Self> {
        let mut root = None;
        if let Some(directory) = caller.root()? {
            let status = status_of(&directory, b"")?;
            root = (!is_same_directory(&status, &status_of(CWD, b"/")?)).then_some((directory, status));
        }
        Ok(Lookup {
            caller,
            root,
            links: 0,
            volumes_of_links: Vec::new(),
            restrictions: ResolveFlags::empty(),
            mount: None,
            has_met_root: false,
            is_in_own_proc: false,
            has_met_proc: false,
        })
    }

    pub fn restricted(self, restrictions: ResolveFlags) -> Self {
        Lookup { restrictions, ..self }
    }

    /// Whether the path has so far meant to the caller what it would mean to the supervisor in the same directory, and
    /// has had no symlink off this volume but root's.
    pub fn is_steady_on(&self, device: u64) -> bool {
        self.root.is_none() && !self.has_met_proc && self.volumes_of_links.iter().all(|volume| *volume == device)
    }

    /// The directory that holds the last name of a path. `base` is one of the caller's descriptors, or `AT_FDCWD`.
    pub fn place(&mut self, base: i32, path: &[u8]) -> Result<Place> {
        let start = match path.first() {
            None => return Err(Errno::NOENT),
            Some(b'/') if !self.restrictions.contains(ResolveFlags::IN_ROOT) => None,
            Some(_) => Some(self.caller.directory(base)?),
        };
        if let Some(start) = start.as_ref().filter(|_| self.restrictions.intersects(SCOPED)) {
            let status = status_of(start, b"")?;
            let copy = (status.kind == FileType::Directory).then(|| rustix::io::fcntl_dupfd_cloexec(start, 0));
            self.root = Some((copy.ok_or(Errno::NOTDIR)??, status));
        }
        if self.restrictions.contains(ResolveFlags::NO_XDEV) {
            self.has_met_root = start.is_none();
            let first = start.as_ref().or(self.root.as_ref().map(|(root, _)| root));
            self.mount = Some(first.map_or_else(|| status_of(CWD, b"/"), |first| status_of(first, b""))?.mount);
        }
        self.place_from(start, path)
    }

    /// What is at a place, or behind it if it is a symlink and `follows`.
    pub fn find(&mut self, place: Place, follows: bool) -> Result<Found> {
        self.find_at(place, follows, Purpose::Use)
    }

    /// The same for a file that is made if it is missing. A name with a slash behind it cannot be, so that is not looked at.
    pub fn find_or_place(&mut self, place: Place, follows: bool) -> Result<Found> {
        self.find_at(place, follows, Purpose::Create)
    }

    /// The same from a directory that is held already.
    pub fn place_from(&mut self, start: Option<OwnedFd>, path: &[u8]) -> Result<Place> {
        let split = without_trailing_slashes(path).iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        let (directories, last) = match path.split_at(split) {
            (b"", last) if last.starts_with(b"/") => (last, last),
            parts => parts,
        };
        let (start, last) = (start.filter(|_| !path.starts_with(b"/")), last.to_vec());
        // The kernel lets no symlink lead to the root under `NO_XDEV` either, unless the path began there or had a `..`.
        let is_barred = self.mount.is_some() && self.links > 0 && !self.has_met_root && self.root.is_none();
        if start.is_none() && (is_barred || self.restrictions.contains(ResolveFlags::BENEATH)) {
            return Err(Errno::XDEV);
        }
        self.is_in_own_proc &= start.is_some();
        self.take_on_ids()?;
        let start = match start {
            Some(directory) if directories.is_empty() => return Ok(Place { directory, directory_path: None, last }),
            other => other,
        };
        if self.root.is_none() && self.mount.is_none() {
            let base = start.as_ref().map_or(CWD, AsFd::as_fd);
            match openat2(base, directories, DIRECTORY, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
                Ok(directory) => return Ok(Place { directory, directory_path: plain_path(directories), last }),
                Err(error @ (Errno::NOENT | Errno::NOTDIR | Errno::NAMETOOLONG)) => return Err(error),
                Err(_) => {}
            }
        }
        let mut directory = self.on_same_mount(start.map_or_else(|| self.open_root(), Ok)?)?;
        for name in directories.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            directory = self.enter(directory, name)?;
        }
        self.take_on_ids()?;
        Ok(Place { directory, directory_path: None, last })
    }

    fn open_root(&self) -> Result<OwnedFd> {
        match &self.root {
            Some((root, _)) => rustix::io::fcntl_dupfd_cloexec(root, 0),
            None => openat(CWD, c"/", DIRECTORY, Mode::empty()),
        }
    }

    fn enter(&mut self, directory: OwnedFd, name: &[u8]) -> Result<OwnedFd> {
        if name == b".." {
            (self.is_in_own_proc, self.has_met_root) = (false, true);
            if let Some((_, root)) = &self.root
                && is_same_directory(root, &status_of(&directory, b"")?)
            {
                return if self.restrictions.contains(ResolveFlags::BENEATH) {
                    Err(Errno::XDEV)
                } else {
                    Ok(directory)
                };
            }
        }
        self.take_on_ids()?;
        match openat(&directory, name, DIRECTORY | OFlags::NOFOLLOW, Mode::empty()) {
            Err(Errno::NOTDIR) if !matches!(name, b"." | b"..") => {
                let place = Place { directory, directory_path: None, last: [name, b"/"].concat() };
                Ok(self.find_at(place, true, Purpose::PassThrough)?.existing()?.handle)
            }
            entered => self.on_same_mount(entered?),
        }
    }

    fn on_same_mount(&self, handle: OwnedFd) -> Result<OwnedFd> {
        match self.mount {
            Some(mount) if status_of(&handle, b"")?.mount != mount => Err(Errno::XDEV),
            _ => Ok(handle),
        }
    }

    fn find_at(&mut self, mut place: Place, follows: bool, purpose: Purpose) -> Result<Found> {
        loop {
            if !place.is_ordinary() {
                let name: &[u8] = if place.name() == b".." { b".." } else { b"." };
                return Held::new(self.enter(place.directory, name)?, None).map(Found::Existing);
            }
            self.take_on_ids()?;
            let must_be_directory = place.must_be_directory();
            if must_be_directory && purpose == Purpose::Create {
                return Ok(Found::Missing(place));
            }
            let mut held = match open_path(&place.directory, place.name()) {
                Err(Errno::NOENT) => return Ok(Found::Missing(place)),
                opened => Held::new(self.on_same_mount(opened?)?, Some(place))?,
            };
            if held.kind() == FileType::Symlink && (follows || must_be_directory) {
                self.count_link(&held, purpose != Purpose::PassThrough)?;
                let is_in_proc = held.is_in_proc()?;
                let Some(at) = held.place.take() else { return Err(Errno::LOOP) };
                if !is_in_proc || status_of(&at.directory, b"")?.id.inode == PROC_ROOT_INODE {
                    let mut target = self.target_of(&held, at.name(), is_in_proc)?;
                    if !is_in_proc {
                        let directory = rustix::io::fcntl_dupfd_cloexec(&at.directory, 0)?;
                        self.caller.followed.push((directory, at.name().to_vec()));
                    }
                    target.extend(must_be_directory.then_some(b'/'));
                    place = self.place_from(Some(at.directory), &target)?;
                    continue;
                }
                // A link such as `/proc/PID/fd/N` leads to the file itself, whatever it reads as.
                if self.restrictions.intersects(SCOPED | ResolveFlags::NO_MAGICLINKS) {
                    return Err(if self.restrictions.contains(ResolveFlags::NO_MAGICLINKS) {
                        Errno::LOOP
                    } else {
                        Errno::XDEV
                    });
                }
                if !self.is_in_own_proc && !self.caller.may_look_into(&at.directory)? {
                    return Err(Errno::ACCESS);
                }
                self.take_on_ids()?;
                let file = openat(&at.directory, at.name(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
                held = Held::new(self.on_same_mount(file)?, None)?;
                (self.is_in_own_proc, self.has_met_proc) = (false, true);
            }
            // If this name was removed just now, the one link that is left is another, which may be closed.
            if held.kind() == FileType::RegularFile && held.status.links == 1 {
                let id = held.status.id;
                held.place.take_if(|place| {
                    place.wait_for_removals();
                    !place.status().is_ok_and(|now| now.is_some_and(|now| now.id == id))
                });
            }
            let is_wrong_kind = must_be_directory && held.kind() != FileType::Directory;
            return if is_wrong_kind { Err(Errno::NOTDIR) } else { Ok(Found::Existing(held)) };
        }
    }

    /// Applies the kernel's rules on following a link.
    fn count_link(&mut self, link: &Held, is_last: bool) -> Result<()> {
        self.links += 1;
        self.volumes_of_links.extend((link.status.owner != 0).then_some(link.status.id.device));
        if self.links > MAX_LINKS
            || self.restrictions.contains(ResolveFlags::NO_SYMLINKS)
            || fstatvfs(&link.handle)?.f_flag.bits() & ST_NOSYMFOLLOW != 0
        {
            return Err(Errno::LOOP);
        }
        if is_last && link.is_planted(self.caller.user(), "protected_symlinks")? { Err(Errno::ACCESS) } else { Ok(()) }
    }

    fn target_of(&mut self, link: &Held, name: &[u8], is_in_proc: bool) -> Result<Vec<u8>> {
        if !is_in_proc || !matches!(name, b"self" | b"thread-self") {
            let target = readlinkat(&link.handle, c"", Vec::new())?.into_bytes();
            return if target.is_empty() { Err(Errno::NOENT) } else { Ok(target) };
        }
        (self.is_in_own_proc, self.has_met_proc) = (true, true);
        let (process, thread) = (self.caller.status()?.process.as_raw_pid(), self.caller.id_in_proc);
        Ok(if name == b"self" { process.to_string() } else { format!("{process}/task/{thread}") }.into_bytes())
    }

    fn take_on_ids(&mut self) -> Result<()> {
        if self.is_in_own_proc { self.caller.act_as_inspector() } else { self.caller.act_as_caller() }
    }
}

/// Where a path without symlinks leads, if that can be read off it.
fn plain_path(directories: &[u8]) -> Option<PathBuf> {
    let is_plain = directories.starts_with(b"/") && !directories.split(|&byte| byte == b'/').any(|name| name == b"..");
    is_plain.then(|| Path::new(OsStr::from_bytes(directories)).components().collect())
}
