//! Finds the closed name of a file that has several, in an index of the inodes in the lanes.
//!
//! The index holds the directories that are closed with nothing granted. Grants are applied to each name found.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use lane_guard_disk::{
    DirectoryStamp, Disk, Entry, FileId, ImpatientDisk, Listed, RealDisk, ResolvedPath, unless_barred,
};
use lane_guard_state::{Access, Now, Session};
use lane_guard_table::Lane;

use super::any_depth::any_depth_roots;
use super::error::Result;
use super::lease::Lease;
use super::links::Links;
use super::machine::Machine;
use super::walker::{Found, walk};
use super::{Judge, Verdict};

/// Listing this many takes about three seconds, and the index is then 32 MB.
const MAX_FILES: usize = 4_000_000;

pub enum Linked {
    No,
    At(ResolvedPath, Box<Verdict>),
    /// The search could not look into this closed directory.
    PerhapsIn(ResolvedPath, Box<Verdict>),
}

/// The verdict that keeps the write from a path, if any does.
type Closing<'a> = dyn Fn(&ResolvedPath) -> Result<Option<Verdict>> + 'a;

/// What an index covers.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Scope {
    /// The devices that the file and its directory are on, which differ on overlayfs. `None` for any.
    file: Option<u64>,
    directory: Option<u64>,
    /// The session is bound with `--only`, or the grants are unusable.
    has_unprotected_lanes: bool,
}

pub struct HardLinks {
    lease: Option<Duration>,
    indices: RefCell<Vec<(Scope, Lease, Index)>>,
}

#[derive(Default)]
struct Index {
    directories: Vec<Directory>,
    /// For each file, the [`digest`] of its inode number and then the number of its directory. Sorted.
    files: Vec<u64>,
    /// The lanes and own files that are single files.
    single_files: Vec<(FileId, ResolvedPath)>,
    unsearched: Vec<ResolvedPath>,
    /// Where lanes with `**` begin. Finding them takes a walk of whole trees, so they have a longer lease.
    any_depth_roots: (Lease, Vec<ResolvedPath>),
}

struct Directory {
    path: ResolvedPath,
    stamp: DirectoryStamp,
    subdirectories: Vec<OsString>,
    files: usize,
}

fn digest(inode: u64) -> u64 {
    (inode ^ inode >> 32) << 32
}

fn files_in(directory: &ResolvedPath) -> Result<impl Iterator<Item = Listed>> {
    let listed = unless_barred(RealDisk.list(directory, usize::MAX))?.flatten().into_iter().flatten();
    Ok(listed.filter(|listed| !listed.is_directory && !listed.is_symlink))
}

impl HardLinks {
    pub fn new(lease: Option<Duration>) -> Self {
        HardLinks { lease, indices: RefCell::default() }
    }

    pub fn end_lease(&self) {
        self.indices.borrow().iter().for_each(|(_, lease, _)| lease.end());
    }

    /// `name` is the one that the file is being written by, if that is known.
    pub fn closed_name(
        &self,
        judge: &Judge,
        id: FileId,
        name: Option<&ResolvedPath>,
        closing: &Closing,
    ) -> Result<Linked> {
        let directory = name.and_then(|name| name.parent()).map(DirectoryStamp::of).map(unless_barred).transpose()?;
        let scope = Scope {
            file: Some(id.device),
            directory: directory.flatten().flatten().map(|directory| directory.id.device),
            has_unprotected_lanes: judge.access().opens(&Lane::default()).is_err(),
        };
        let mut indices = self.indices.borrow_mut();
        let number = indices.iter().position(|known| known.0 == scope).unwrap_or_else(|| {
            let any_depth_roots = (Lease::unbounded(self.lease), Vec::new());
            indices.push((scope, Lease::new(self.lease), Index { any_depth_roots, ..Index::default() }));
            indices.len() - 1
        });
        let (_, lease, index) = &mut indices[number];
        if !lease.holds() && !judge.indexed.borrow().contains(&scope) {
            *index = lease.renew(|| {
                std::mem::take(index).refreshed(judge, scope, Some(name.map_or("/".as_ref(), |name| name)))
            })?;
            judge.indexed.borrow_mut().push(scope);
        }
        index.closed_name(judge, id, closing)
    }
}

impl Index {
    fn closed_name(&self, judge: &Judge, id: FileId, closing: &Closing) -> Result<Linked> {
        let single = self.single_files.iter().filter(|(file, _)| *file == id);
        let mut candidates: Vec<ResolvedPath> = single.map(|(_, path)| path.clone()).collect();
        let from = self.files.partition_point(|&file| file < digest(id.inode));
        for &file in self.files[from..].iter().take_while(|&&file| file >> 32 << 32 == digest(id.inode)) {
            let directory = &self.directories[file as u32 as usize].path;
            let same = files_in(directory)?.filter(|listed| listed.inode == id.inode);
            candidates.extend(same.map(|listed| directory.child(&listed.name)));
        }
        for path in candidates {
            let is_same = match unless_barred(RealDisk.entry(&path))? {
                Some(Entry::File { id: other, .. }) => other == id,
                entry => entry.is_none(),
            };
            if is_same && let Some(verdict) = closing(&path)? {
                return Ok(Linked::At(path, verdict.into()));
            }
        }
        for directory in &self.unsearched {
            let verdict = judge.verdict(directory)?;
            if verdict.is_closed() {
                return Ok(Linked::PerhapsIn(directory.clone(), verdict.into()));
            }
        }
        Ok(Linked::No)
    }

    /// Lists only the directories that have changed. A remote volume is waited for only if the file is on it, or it is
    /// on the way to `name`: no link leads from one file system to another.
    fn refreshed(self, judge: &Judge, scope: Scope, name: Option<&Path>) -> Result<Index> {
        let nobody = Session::default();
        let access = || match scope.has_unprotected_lanes {
            true => Access::new(Err(String::new()), &nobody, judge.table.settings(), Now::default()),
            false => Access::without_grants(&nobody),
        };
        let judge = &judge.for_access(&access);
        let aliases = judge.aliases(name)?.unwrap_or_default();
        let is_waited_for = judge.machine.is_some_and(Machine::is_waited_for);
        let mut disk = ImpatientDisk::awaiting(&aliases.mounts, name).probing(is_waited_for);
        scope.file.into_iter().for_each(|device| disk.await_device(device));
        let mut new = Index { any_depth_roots: self.any_depth_roots, ..Index::default() };
        let mut pending = new.find_roots(judge, &disk, &aliases.links, scope)?;
        let mut renumbered = vec![None; self.directories.len()];
        // What has been visited is `None`.
        let mut known = BTreeMap::new();
        for (number, directory) in self.directories.into_iter().enumerate() {
            known.insert(directory.path.as_os_str().to_owned(), Some((number, directory)));
        }
        let mut count = 0;
        while let Some(path) = pending.pop() {
            let before = known.insert(path.as_os_str().to_owned(), None);
            if matches!(before, Some(None)) {
                continue;
            }
            let Some(stamp) = unless_barred(disk.stamp(&path))?.flatten() else { continue };
            let device = Some(stamp.id.device);
            let may_hold_file = scope.directory.map_or(!disk.is_impatient_with(&path), |_| scope.directory == device);
            if scope.file != device && !may_hold_file {
                pending.extend(aliases.mounts.points_below(&path).cloned());
                continue;
            }
            if !judge.verdict(&path)?.is_closed() {
                continue;
            }
            let number = new.directories.len() as u64;
            let directory = match before.flatten().filter(|(_, directory)| directory.stamp.vouches_for(&stamp)) {
                Some((old_number, directory)) => {
                    renumbered[old_number] = Some(number);
                    directory
                }
                None => match unless_barred(RealDisk.list(&path, MAX_FILES.saturating_sub(count)))? {
                    Some(Some(listing)) => new.add(path, stamp, listing, number),
                    // Lanes often hold a directory of another user's, where this user's files have no names.
                    None if !stamp.is_mine() => continue,
                    _ => {
                        new.unsearched.push(path);
                        continue;
                    }
                },
            };
            count += directory.files;
            pending.extend(directory.subdirectories.iter().map(|name| directory.path.child(name)));
            new.directories.push(directory);
        }
        let mut files = self.files;
        files.retain_mut(|file| {
            let number = renumbered[*file as u32 as usize];
            number.inspect(|number| *file = *file >> 32 << 32 | number).is_some()
        });
        if files.len() > new.files.len() {
            std::mem::swap(&mut files, &mut new.files);
        }
        new.files.reserve_exact(files.len());
        new.files.append(&mut files);
        new.files.sort_unstable();
        new.files.shrink_to_fit();
        Ok(new)
    }

    /// Notes the single files, and gives the directories.
    fn find_roots(
        &mut self,
        judge: &Judge,
        disk: &ImpatientDisk,
        links: &Links,
        scope: Scope,
    ) -> Result<Vec<ResolvedPath>> {
        let mut roots = judge.own.paths().to_vec();
        let mut directories = Vec::new();
        walk(disk, &judge.rules(), &mut |step| {
            if step.exists() && judge.table.root_at(step.node)?.is_some() {
                if step.found == Found::Directory { &mut directories } else { &mut roots }.push(step.real.clone());
            }
            Ok(true)
        })?;
        let (lease, found) = &mut self.any_depth_roots;
        if !lease.holds() {
            found.clear();
            lease.renew(|| {
                any_depth_roots(judge, disk, &mut |root| {
                    found.extend(root.found.filter(|found| *found != Found::Barred).map(|_| root.real.clone()));
                    Ok(true)
                })
            })?;
        }
        roots.extend_from_slice(found);
        if !disk.missed().is_empty() {
            roots.extend(links.all().iter().map(|link| link.target.clone()));
        }
        for root in roots {
            match unless_barred(disk.entry(&root))? {
                Some(Entry::Directory) => directories.push(root),
                // With one link too: a name that has been removed can still be open.
                Some(Entry::File { id, .. }) if scope.file.is_none_or(|device| device == id.device) => {
                    self.single_files.push((id, root))
                }
                _ => {}
            }
        }
        Ok(directories)
    }

    fn add(&mut self, path: ResolvedPath, stamp: DirectoryStamp, listing: Vec<Listed>, number: u64) -> Directory {
        let mut directory = Directory { path, stamp, subdirectories: Vec::new(), files: listing.len() };
        for listed in listing.into_iter().filter(|listed| !listed.is_symlink) {
            match listed.is_directory {
                true => directory.subdirectories.push(listed.name),
                false => self.files.push(digest(listed.inode) | number),
            }
        }
        directory
    }
}

/// Visits each closed file that may have other names, with its inode number, until the visitor breaks off.
pub fn walk_closed_files<T>(
    judge: &Judge,
    visit: &mut dyn FnMut(&ResolvedPath, u64) -> ControlFlow<T>,
) -> Result<Option<T>> {
    let index = Index::default().refreshed(judge, Scope::default(), None)?;
    let mut offer = |path: &ResolvedPath, inode| -> Result<Option<T>> {
        Ok(if judge.verdict(path)?.is_closed() { visit(path, inode).break_value() } else { None })
    };
    let is_listed = |file: &&ResolvedPath| index.directories.iter().any(|known| file.parent() == Some(&known.path));
    for path in index.single_files.iter().map(|(_, path)| path).filter(|file| !is_listed(file)) {
        if let Entry::File { id, .. } = RealDisk.entry(path)?
            && let Some(result) = offer(path, id.inode)?
        {
            return Ok(Some(result));
        }
    }
    for directory in &index.directories {
        for listed in files_in(&directory.path)? {
            if let Some(result) = offer(&directory.path.child(&listed.name), listed.inode)? {
                return Ok(Some(result));
            }
        }
    }
    Ok(None)
}
