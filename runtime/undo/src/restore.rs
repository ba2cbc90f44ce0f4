//! Carries a plan out, so that it can be cut short anywhere and finished by the next run.
//!
//! The journal is told first. Then a path only ever holds what the agent left, nothing, or what it held before, and a
//! file that is on its way back from a move waits where the next run finds it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use lane_guard_disk::if_present;
use lane_guard_enforce::record::{Entry, Event, Inode, Kind, State, copy_file};
use rustix::io::Errno;

use crate::pinned::{Pinned, set_attributes, set_mode};
use crate::plan::{Obstacle, Plan, Restoration};
use crate::version::{Contents, Version};

const WAITING_ROOM: &str = ".lane-guard-undo";
/// What is being made for a path in the same directory.
const UNFINISHED: &str = ".lane-guard-undo.new";

pub(crate) fn waiting_place(directory: &Path, inode: Inode) -> PathBuf {
    directory.join(WAITING_ROOM).join(inode.number.to_string())
}

pub struct Restored {
    pub failures: BTreeMap<PathBuf, Obstacle>,
    /// What is back, but could not be given to its owner.
    pub disowned: Vec<(PathBuf, Obstacle)>,
    /// Whether anything went to the place for what is replaced.
    pub has_saved: bool,
}

struct Restorer<'a, 'h> {
    plan: &'a Plan<'h>,
    replaced: &'a Path,
    /// Where each earlier file is now.
    holders: HashMap<Inode, PathBuf>,
    /// The first name to which each has been restored.
    placed: HashMap<Inode, &'h Path>,
    waiting_rooms: BTreeSet<PathBuf>,
    restored: Restored,
}

/// What is replaced goes below `replaced`, under its whole path. `other_name` finds a file in the lane.
/// `progress` is called with each path that is finished.
pub fn restore(
    plan: &Plan,
    replaced: &Path,
    other_name: &dyn Fn(&State) -> Option<PathBuf>,
    progress: &mut dyn FnMut(),
) -> io::Result<Restored> {
    let needed: Vec<_> =
        plan.restorations.iter().filter(|(_, it)| it.is_needed()).map(|(path, it)| (*path, it)).collect();
    let restored = Restored { failures: BTreeMap::new(), disowned: Vec::new(), has_saved: false };
    let (holders, placed, waiting_rooms) = Default::default();
    let mut restorer = Restorer { plan, replaced, holders, placed, waiting_rooms, restored };
    restorer.tell_journals(|since_ns| Event::Undoing { since_ns })?;
    restorer.find_files(&needed, other_name);

    let directories = || plan.restorations.iter().filter(|(_, it)| is_directory(it.now)).map(|(path, it)| (*path, it));
    restorer.each(directories(), Restorer::unlock);
    restorer.each(needed.iter().copied(), Restorer::set_aside);
    restorer.each(needed.iter().rev().copied(), Restorer::clear);
    restorer.each(needed.iter().copied(), |restorer, path, it| restorer.place(path, it).inspect(|()| progress()));
    for room in std::mem::take(&mut restorer.waiting_rooms) {
        // One that still holds a file has been named with that file's failure.
        drop(Pinned::name(&room).and_then(|room| fs::remove_dir(&*room)));
    }
    let targets = plan.restorations.iter().rev().filter(|(_, it)| is_directory(it.target));
    restorer.each(targets.map(|(path, it)| (*path, it)), |restorer, path, it| {
        it.target.state.iter().try_for_each(|state| restorer.set_attributes(path, state))
    });
    restorer.tell_journals(|since_ns| Event::Undone { since_ns })?;
    Ok(restorer.restored)
}

fn is_directory(version: &Version) -> bool {
    version.state.as_ref().is_some_and(State::is_directory)
}

/// A copy would not be the same file: it would lack its other names, or have another owner. Or there is no
/// making one beside it.
fn must_stay_itself(path: &Path, file: &State) -> bool {
    let me = rustix::process::geteuid();
    let is_shut = |directory| matches!(rustix::fs::access(directory, rustix::fs::Access::WRITE_OK), Err(Errno::ACCESS));
    file.links > 1 || file.user != me.as_raw() && !me.is_root() || path.parent().is_some_and(is_shut)
}

impl<'a, 'h> Restorer<'a, 'h> {
    /// A path that has failed is not touched again.
    fn each(
        &mut self,
        paths: impl Iterator<Item = (&'h Path, &'a Restoration<'h>)>,
        mut work: impl FnMut(&mut Self, &'h Path, &Restoration) -> io::Result<()>,
    ) {
        for (path, restoration) in paths {
            if !self.restored.failures.contains_key(path)
                && let Err(error) = work(self, path, restoration)
            {
                let is_in_use = error.kind() == io::ErrorKind::DirectoryNotEmpty;
                self.restored
                    .failures
                    .insert(path.into(), if is_in_use { Obstacle::NotEmpty } else { Obstacle::Failed(error) });
            }
        }
    }

    fn set_attributes(&mut self, path: &Path, wanted: &State) -> io::Result<()> {
        if !set_attributes(path, wanted)? {
            self.restored.disowned.push((path.into(), Obstacle::OtherOwner(wanted.user, wanted.group)));
        }
        Ok(())
    }

    /// A directory stays unfinished with what is in it, so that the next run opens it up and sets its time again.
    /// So do a file's names with each other, since only one of them may know its earliest state.
    fn tell_journals(&self, event: impl Fn(u64) -> Event) -> io::Result<()> {
        let is_end = matches!(event(0), Event::Undone { .. });
        let file_at = |path: &Path| Some(self.plan.restorations.get(path)?.target.file()?.inode);
        let failed: BTreeSet<Inode> = self.restored.failures.keys().filter_map(|path| file_at(path)).collect();
        let names =
            self.plan.restorations.keys().copied().filter(|it| file_at(it).is_some_and(|it| failed.contains(&it)));
        let failures = self.restored.failures.keys().map(|path| &**path).chain(names).chain(self.plan.history.unseen());
        let unfinished: BTreeSet<&Path> = failures.filter(|_| is_end).flat_map(|path| path.ancestors()).collect();
        let mut journals = vec![Vec::new(); self.plan.history.grants.len()];
        for (path, restoration) in self.plan.restorations.iter().filter(|(path, _)| !unfinished.contains(**path)) {
            // With later steps that were not asked for, but changed nothing.
            let since_ns = restoration.first.began_ns;
            let steps = self.plan.history.by_path[*path].steps.iter().filter(|step| step.began_ns >= since_ns);
            for grant in BTreeSet::from_iter(steps.map(|step| step.grant)) {
                Entry::now(path, event(since_ns)).encode_onto(&mut journals[grant]);
            }
        }
        let mut journals = Vec::from_iter(self.plan.history.grants.iter().zip(journals).filter(|it| !it.1.is_empty()));
        // A path goes back to its earliest unfinished step, so that is the first to be begun and the last to be finished.
        if is_end {
            journals.reverse();
        }
        for (folder, entries) in journals {
            let mut journal = folder.journal()?;
            journal.write_all(&entries).and_then(|()| journal.sync_data())?;
        }
        Ok(())
    }

    /// A name that keeps its file is the best to take it from.
    fn find_files(&mut self, needed: &[(&'h Path, &Restoration)], other_name: &dyn Fn(&State) -> Option<PathBuf>) {
        let mut names = HashMap::<Inode, (bool, &Path)>::new();
        for (path, restoration) in &self.plan.restorations {
            let Some(now) = restoration.now.file() else { continue };
            let name = (restoration.target.file().is_some_and(|target| target.inode == now.inode), *path);
            names.entry(now.inode).and_modify(|known| *known = name.max(*known)).or_insert(name);
        }
        for (path, restoration) in needed {
            let Some(file) = restoration.target.file() else { continue };
            let is_live = matches!(restoration.target.contents, Contents::Live(_));
            if self.holders.contains_key(&file.inode) || !is_live && !must_stay_itself(path, file) {
                continue;
            }
            let is_it = |place: &PathBuf| matches!(State::read(place), Ok(Some(found)) if found.inode == file.inode);
            let waiting = path.ancestors().skip(1).map(|directory| waiting_place(directory, file.inode)).find(is_it);
            self.waiting_rooms.extend(waiting.as_ref().and_then(|place| place.parent()).map(PathBuf::from));
            let is_unchanged = |name: &PathBuf| {
                State::read(name).is_ok_and(|it| State::fingerprint(it.as_ref()) == State::fingerprint(Some(file)))
            };
            let elsewhere = || (file.links > 1).then(|| other_name(file).filter(is_unchanged)).flatten();
            let holder = waiting.or_else(|| names.get(&file.inode).map(|name| name.1.into())).or_else(elsewhere);
            self.holders.extend(holder.map(|holder| (file.inode, holder)));
        }
        // An earlier run may have restored one of a file's names from its copy.
        for (path, restoration) in self.plan.restorations.iter().filter(|(_, it)| it.target.file().is_some()) {
            if let Some(file) = restoration.target.file().filter(|file| file.links > 1 && !restoration.is_needed()) {
                self.placed.entry(file.inode).or_insert(path);
            }
        }
    }

    /// An agent may have made a directory read-only after changing it. An earlier run may have left a file half made.
    fn unlock(&mut self, path: &Path, restoration: &Restoration) -> io::Result<()> {
        let is_ours = |now: &&State| now.user == rustix::process::geteuid().as_raw();
        if let Some(now) = restoration.now.state.as_ref().filter(is_ours).filter(|now| now.mode & 0o700 != 0o700) {
            set_mode(path, now.mode | 0o700)?;
        }
        let inside = Pinned::target(path)?;
        drop((fs::remove_file(inside.join(UNFINISHED)), fs::remove_dir(inside.join(WAITING_ROOM))));
        Ok(())
    }

    /// Takes the path's earlier file away from the name that it was moved to.
    fn set_aside(&mut self, path: &'h Path, restoration: &Restoration) -> io::Result<()> {
        let Some(file) = restoration.target.file() else { return Ok(()) };
        let Some(holder) = self.holders.get(&file.inode) else { return Ok(()) };
        let loses_it = |it: &Restoration| it.target.file().is_none_or(|target| target.inode != file.inode);
        if !self.plan.restorations.get(&**holder).is_some_and(loses_it) {
            return Ok(());
        }
        let stays = |directory: &&Path| match self.plan.restorations.get(directory) {
            Some(restoration) => is_directory(restoration.now) && is_directory(restoration.target),
            None => Pinned::target(directory).and_then(|it| it.metadata()).is_ok_and(|it| it.is_dir()),
        };
        let directory = path.ancestors().skip(1).find(stays).ok_or(Errno::NOENT)?;
        let (room, place) = (directory.join(WAITING_ROOM), waiting_place(directory, file.inode));
        if !self.waiting_rooms.contains(&room) {
            match DirBuilder::new().mode(0o700).create(&*Pinned::name(&room)?) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => self.waiting_rooms.insert(room),
            };
        }
        if let Err(error) = fs::rename(&*Pinned::name(holder)?, &*Pinned::name(&place)?) {
            // Or it would be cleared away.
            self.restored.failures.insert(holder.clone(), Obstacle::Moved(path.into()));
            return Err(error);
        }
        self.holders.insert(file.inode, place);
        Ok(())
    }

    /// Removes what cannot be replaced in one step.
    fn clear(&mut self, path: &Path, restoration: &Restoration) -> io::Result<()> {
        let (now, target) = (restoration.now, restoration.target);
        match (is_directory(now), is_directory(target)) {
            (true, false) => fs::remove_dir(&*Pinned::name(path)?),
            (false, is_directory) if now.state.is_some() && (is_directory || target.state.is_none()) => {
                self.save(path, true)?;
                let name = Pinned::name(path)?;
                Ok(if_present(path, fs::remove_file(&*name)).map(drop)?)
            }
            _ => Ok(()),
        }
    }

    /// Puts what is at the path into the place for what is replaced. With `may_take`, the file itself may go there.
    fn save(&mut self, path: &Path, may_take: bool) -> io::Result<()> {
        let name = Pinned::name(path)?;
        let Some(state) = State::read(&name)? else { return Ok(()) };
        // A second name of a file that stays holds nothing of its own.
        if may_take && self.holders.get(&state.inode).is_some_and(|holder| holder != path) {
            return Ok(());
        }
        let copy = self.replaced.join(path.strip_prefix("/").map_err(io::Error::other)?);
        DirBuilder::new().recursive(true).mode(0o700).create(copy.parent().ok_or(Errno::INVAL)?)?;
        self.restored.has_saved = true;
        if may_take && state.links == 1 && fs::hard_link(&*name, &copy).is_ok() {
            return Ok(());
        }
        match &state.kind {
            Kind::File { .. } => {
                let (from, file) = (state.open_as_owner(&name)?, create(&copy)?);
                copy_file(&from, &file)
                    .and_then(|()| file.set_modified(from.metadata()?.modified()?))
                    .and_then(|()| file.sync_all())
                    .inspect_err(|_| drop(fs::remove_file(&copy)))?;
                file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(state.mode & 0o777))
            }
            Kind::Symlink { target } => symlink(OsStr::from_bytes(target), copy),
            Kind::Directory | Kind::Special { .. } => Ok(()),
        }
    }

    fn place(&mut self, path: &'h Path, restoration: &Restoration) -> io::Result<()> {
        let Some(target) = &restoration.target.state else { return Ok(()) };
        self.make_directories_above(path)?;
        let unfinished = path.with_file_name(UNFINISHED);
        let new = Pinned::name(&unfinished)?;
        if_present(path, fs::remove_file(&*new))?;
        let make = |restorer: &mut Self| match &target.kind {
            Kind::Directory if is_directory(restoration.now) => Ok(false),
            Kind::Directory => DirBuilder::new().mode(0o700).create(&*Pinned::name(path)?).map(|()| false),
            Kind::File { .. } => restorer.make_file(path, &new, target, restoration),
            Kind::Symlink { target } => symlink(OsStr::from_bytes(target), &*new).map(|()| true),
            Kind::Special { device } => make_node(&new, target.mode, *device).map(|()| true),
        };
        let finish = |restorer: &mut Self, is_new: bool| {
            if is_new {
                set_attributes(&unfinished, target)?;
                restorer.save(path, true)?;
                fs::rename(&*new, &*Pinned::name(path)?)?;
            }
            if target.is_file() {
                restorer.placed.entry(target.inode).or_insert(path);
            }
            if !target.is_directory() {
                restorer.set_attributes(path, target)?;
            }
            Ok(())
        };
        make(self).and_then(|is_new| finish(self, is_new)).inspect_err(|_| drop(fs::remove_file(&*new)))
    }

    /// They are missing only if they are no part of the lane, as with `**/.env`.
    fn make_directories_above(&self, path: &Path) -> io::Result<()> {
        let directory = path.parent().ok_or(Errno::INVAL)?;
        match Pinned::target(directory) {
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && !self.plan.restorations.contains_key(directory) =>
            {
                self.make_directories_above(directory)?;
                fs::create_dir(&*Pinned::name(directory)?)
            }
            found => found.map(drop),
        }
    }

    /// On a disk with no room for both files, the agent's goes first, if it can be saved on another.
    fn copy_beside(&mut self, path: &Path, new: &Path, restoration: &Restoration) -> io::Result<()> {
        let record = self.replaced.parent().ok_or(Errno::INVAL)?;
        let makes_room = |now: &State| record.metadata().is_ok_and(|record| record.dev() != now.inode.device);
        match copy_contents(restoration.target, create(new)?) {
            Err(error)
                if error.kind() == io::ErrorKind::StorageFull && restoration.now.file().is_some_and(makes_room) =>
            {
                self.save(path, true)?;
                if_present(path, fs::remove_file(&*Pinned::name(path)?))?;
                fs::remove_file(new)?;
                copy_contents(restoration.target, create(new)?)
            }
            copied => copied,
        }
    }

    /// True if it has been made as `new`, and false if it is at `path` already.
    fn make_file(&mut self, path: &Path, new: &Path, file: &State, restoration: &Restoration) -> io::Result<bool> {
        let (target, name) = (restoration.target, Pinned::name(path)?);
        let inode_at =
            |name: &Path| io::Result::Ok(if_present(path, name.symlink_metadata())?.map(|it| (it.dev(), it.ino())));
        if let Some(first) = self.placed.get(&file.inode) {
            let first = Pinned::name(first)?;
            return if inode_at(&first)? == inode_at(&name)? {
                Ok(false)
            } else {
                fs::hard_link(&*first, new).map(|()| true)
            };
        }
        let Some(holder) = self.holders.get(&file.inode).cloned() else {
            let is_right = restoration.now.file().is_some_and(|now| now.inode == file.inode)
                && target.has_contents_of(restoration.now);
            return match target.contents {
                _ if is_right => Ok(false),
                Contents::Live(_) => Err(Errno::NOENT.into()),
                _ => self.copy_beside(path, new, restoration).map(|()| true),
            };
        };
        let held = Pinned::name(&holder)?;
        let state = State::read(&held)?.filter(|held| held.inode == file.inode).ok_or(Errno::STALE)?;
        let found = Version { state: Some(state.clone()), contents: Contents::Live(holder.clone()) };
        if !matches!(target.contents, Contents::Live(_)) && !target.has_contents_of(&found) {
            self.save(&holder, false)?;
            if state.mode & 0o200 == 0 {
                set_mode(&holder, state.mode | 0o200)?;
            }
            copy_contents(target, File::options().write(true).truncate(true).open(&*Pinned::target(&holder)?)?)?;
        }
        if inode_at(&held)? == inode_at(&name)? {
            return Ok(false);
        }
        if !holder.parent().is_some_and(|room| self.waiting_rooms.contains(room)) {
            return fs::hard_link(&*held, new).map(|()| true);
        }
        self.save(path, true)?;
        fs::rename(&*held, &*name)?;
        self.holders.insert(file.inode, path.into());
        Ok(false)
    }
}

fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

fn copy_contents(version: &Version, to: File) -> io::Result<()> {
    version.open()?.map_or(Ok(()), |from| copy_file(&from, &to))
}

#[cfg(target_os = "linux")]
fn make_node(path: &Path, mode: u32, device: u64) -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    Ok(mknodat(CWD, path, FileType::from_raw_mode(mode), Mode::empty(), device)?)
}

#[cfg(not(target_os = "linux"))]
fn make_node(_: &Path, _: u32, _: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
