//! Calls that make, remove or move a name. None of them follows a symlink at the end of its path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use lane_guard_disk::{Entry, ResolvedPath};
use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, RenameFlags, linkat, mkdirat, mknodat, openat, renameat, renameat_with,
    symlinkat, unlinkat,
};
use rustix::io::{Errno, Result};
use rustix::path::DecInt;

use super::super::file_status::status_of;
use super::super::lookup::{Lookup, Place};
use super::super::naming::entry_of;
use super::claims::Claim;
use super::open::NEW_FILE;
use super::{At, Server, Target};
use crate::judge::Operation;

#[derive(Clone, Copy)]
pub enum NewEntry {
    Directory { mode: u32 },
    Node { mode: u32, device: u32 },
    Symlink { target: u64 },
}

impl Server {
    fn claim_new_name(&mut self, place: &Place, entry: &Entry) -> Result<Claim> {
        let claim = if matches!(entry, Entry::Symlink(_)) { self.claim_for_tree(place) } else { self.claim(place) }?;
        self.check_new_name(place, &claim, entry).map(|()| claim)
    }

    pub(super) fn make(&mut self, at: At, new: NewEntry) -> Result<()> {
        let entry = match new {
            NewEntry::Directory { .. } => Entry::Directory,
            NewEntry::Symlink { target } => match self.caller.path(target)? {
                target if target.is_empty() => return Err(Errno::NOENT),
                target => Entry::Symlink(OsStr::from_bytes(&target).into()),
            },
            NewEntry::Node { mode, .. } => match FileType::from_raw_mode(mode) {
                FileType::RegularFile => NEW_FILE,
                FileType::Unknown if mode & libc::S_IFMT == 0 => NEW_FILE,
                FileType::Directory => return Err(Errno::PERM),
                FileType::Symlink | FileType::Unknown => return Err(Errno::INVAL),
                _ => Entry::Special,
            },
        };
        let place = self.place(at)?;
        let claim = self.claim_new_name(&place, &entry)?;
        let (directory, name) = (&place.directory, &*place.last);
        match (new, &entry) {
            (_, Entry::Symlink(target)) => symlinkat(target, directory, name),
            (NewEntry::Node { mode, device }, _) => {
                let kind = if entry == NEW_FILE { FileType::RegularFile } else { FileType::from_raw_mode(mode) };
                self.caller.create(|| mknodat(directory, name, kind, Mode::from_raw_mode(mode & 0o7777), device.into()))
            }
            (NewEntry::Directory { mode }, _) => {
                self.caller.create(|| mkdirat(directory, name, Mode::from_bits_truncate(mode)))
            }
            (NewEntry::Symlink { .. }, _) => Err(Errno::INVAL),
        }?;
        self.note_created(&claim, &entry)
    }

    pub(super) fn link(&mut self, from: At, to: At, flags: i32) -> Result<()> {
        if flags & !(libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH) != 0 {
            return Err(Errno::INVAL);
        }
        let keeps_link = if flags & libc::AT_SYMLINK_FOLLOW == 0 { libc::AT_SYMLINK_NOFOLLOW } else { 0 };
        let held = self.hold(Target::Path(from, flags & libc::AT_EMPTY_PATH | keeps_link))?;
        let place = self.place(to)?;
        let existing = self.naming()?.describe(&held)?;
        let entry = existing.as_ref().map_or(NEW_FILE, |existing| existing.entry.clone());
        let claim = self.claim_new_name(&place, &entry)?;
        if let Some(existing) = existing.filter(|_| entry != Entry::Directory)
            && !self.allows(Operation::Link(&existing))?
        {
            // With this error, git, pnpm and uv copy the file instead.
            let is_taken = !place.is_ordinary() || place.status()?.is_some();
            return if is_taken {
                Err(Errno::EXIST)
            } else {
                self.refuse(Operation::Link(&existing)).or(Err(Errno::XDEV))
            };
        }
        let source = DecInt::from_fd(&held.handle);
        linkat(&self.shared.descriptors, source.as_c_str(), &place.directory, &*place.last, AtFlags::SYMLINK_FOLLOW)?;
        self.note_created(&claim, &entry)
    }

    pub(super) fn remove(&mut self, at: At, flags: i32) -> Result<()> {
        if flags & !libc::AT_REMOVEDIR != 0 {
            return Err(Errno::INVAL);
        }
        let place = self.place(at)?;
        let remove = || unlinkat(&place.directory, &*place.last, AtFlags::from_bits_retain(flags as u32));
        if !place.is_ordinary() {
            return remove();
        }
        // A missing name is not passed on to the kernel: by then something closed could have it.
        let entry = Some(entry_at(&place)?).filter(|entry| *entry != Entry::Missing).ok_or(Errno::NOENT)?;
        let path = self.naming()?.path_of(&place)?;
        let operation = Operation::Remove { path: &path, entry: &entry };
        if !self.allows(operation)? {
            // What would have failed anyway is not a refusal.
            return match (entry == Entry::Directory, flags == libc::AT_REMOVEDIR) {
                (true, false) => Err(Errno::ISDIR),
                (false, true) => Err(Errno::NOTDIR),
                (true, true) if has_names(&place) => Err(Errno::NOTEMPTY),
                _ => self.refuse(operation),
            };
        }
        remove()?;
        self.note_done(operation)
    }

    pub(super) fn rename(&mut self, from: At, to: At, flags: u32) -> Result<()> {
        let flags = RenameFlags::from_bits_retain(flags);
        let is_exchange = flags.contains(RenameFlags::EXCHANGE);
        let known = RenameFlags::EXCHANGE | RenameFlags::NOREPLACE | RenameFlags::WHITEOUT;
        if !known.contains(flags) || is_exchange && flags != RenameFlags::EXCHANGE {
            return Err(Errno::INVAL);
        }
        let from_path = self.caller.path(from.path)?;
        let source = Lookup::new(&mut self.caller)?.place(from.directory, &from_path)?;
        let ends = self.claim_rename(&source, (from.directory, &from_path), to, is_exchange);
        let (target, claim, from) = ends.map_err(|error| source.first_error(error))?;
        self.caller.act_as_caller()?;
        let rename = || match flags.is_empty() {
            true => renameat(&source.directory, &*source.last, &target.directory, &*target.last),
            false => renameat_with(&source.directory, &*source.last, &target.directory, &*target.last, flags),
        };
        // Without two ordinary names the kernel only gives an error.
        let Some((from, to)) = from.as_ref().zip(claim.path.as_ref()) else { return rename() };
        let (entry, replaced) = (&entry_at(&source), &entry_at(&target));
        let (entry, replaced) = match (entry, replaced) {
            (Ok(entry), Ok(replaced)) if *entry != Entry::Missing && !(is_exchange && *replaced == Entry::Missing) => {
                (entry, replaced)
            }
            (Err(Errno::ACCESS), _) | (_, Err(Errno::ACCESS)) => return Err(Errno::ACCESS),
            _ if are_on_different_mounts(&source, &target)? => return Err(Errno::XDEV),
            (Err(error), _) => return Err(*error),
            (Ok(entry), Err(error)) if *entry != Entry::Missing => return Err(*error),
            _ => return Err(Errno::NOENT),
        };
        let there = Operation::Move { from, to, entry, replaced };
        let back = Operation::Move { from: to, to: from, entry: replaced, replaced: entry };
        let operations = &[there, back][..if is_exchange { 2 } else { 1 }];
        for &operation in operations {
            if !self.allows(operation)? {
                let is_taken = flags.contains(RenameFlags::NOREPLACE) && *replaced != Entry::Missing;
                return if is_taken { Err(Errno::EXIST) } else { self.refuse(operation) };
            }
        }
        rename()?;
        operations.iter().try_for_each(|&operation| self.note_done(operation))
    }

    /// Gives the target, its claim, and the source's path.
    fn claim_rename(
        &mut self,
        source: &Place,
        (base, path): (i32, &[u8]),
        to: At,
        is_exchange: bool,
    ) -> Result<(Place, Claim, Option<ResolvedPath>)> {
        let to_path = self.caller.path(to.path)?;
        // Most renames stay in their directory, and finding that is most of the work.
        let sibling = (base == to.directory).then(|| source.sibling(path, &to_path)).flatten();
        let is_sibling = sibling.is_some();
        let target = sibling.unwrap_or_else(|| Lookup::new(&mut self.caller)?.place(to.directory, &to_path))?;
        let claim = match is_exchange {
            true => self.claim_alone(&target)?.ok_or(Errno::XDEV),
            false => self.claim_for_tree(&target),
        }?;
        let from = match claim.path.as_ref().and_then(ResolvedPath::directory) {
            Some(directory) if is_sibling => Some(directory.child(OsStr::from_bytes(source.name()))),
            _ if source.is_ordinary() => Some(self.naming.path_now(source, &status_of(&source.directory, b"")?)?),
            _ => None,
        };
        Ok((target, claim, from))
    }
}

fn has_names(place: &Place) -> bool {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let listing = openat(&place.directory, place.name(), flags, Mode::empty()).and_then(Dir::new);
    listing.is_ok_and(|mut listing| listing.nth(2).is_some_and(|third| third.is_ok()))
}

fn entry_at(place: &Place) -> Result<Entry> {
    place.status()?.map_or(Ok(Entry::Missing), |status| entry_of(&status, &place.directory, place.name()))
}

fn are_on_different_mounts(left: &Place, right: &Place) -> Result<bool> {
    Ok(status_of(&left.directory, b"")?.mount != status_of(&right.directory, b"")?.mount)
}
