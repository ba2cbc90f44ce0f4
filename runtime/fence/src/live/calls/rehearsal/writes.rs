//! The calls that would change the disk. Each changes the overlay instead, and is told to the observer.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::rc::Rc;

use lane_guard_disk::{Entry, LastLink};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, open, openat2};
use rustix::io::{Errno, Result};

use super::super::super::listener::Reply;
use super::super::attributes::Attribute;
use super::super::names::NewEntry;
use super::super::{At, Call, Target};
use super::made::{Made, contents_of};
use super::overlay::{Content, OverlayEntry};
use super::reads::{is_only_reading, status_at};
use super::stage::{RehearsedCall, last_link};
use crate::launch::{Change, NewName};

impl RehearsedCall<'_> {
    /// No call that could write is left to the kernel.
    pub fn write(&mut self, call: Call) -> Result<Reply> {
        match call {
            Call::Open(at, flags, mode) => return self.open(at, OFlags::from_bits_retain(flags), mode),
            Call::Umask(_) | Call::ChangeIdentity | Call::SetAffinity => return Ok(Reply::Continue),
            Call::Make(at, NewEntry::Directory { mode }) => self.make(at, NewName::Directory, mode),
            Call::Make(at, NewEntry::Symlink { target }) => {
                let target = OsString::from_vec(self.caller.path(target)?);
                self.make(at, NewName::Symlink(target), 0o777)
            }
            Call::Link(from, to, _) => self.link(from, to),
            Call::Remove(at, flags) => self.remove(at, flags & libc::AT_REMOVEDIR != 0),
            Call::Rename(from, to, flags @ (0 | libc::RENAME_NOREPLACE)) => self.rename(from, to, flags == 0),
            Call::Set(Target::Path(at, _), Attribute::Mode(mode)) => self.set_mode(at, mode),
            Call::Set(..) => Ok(()),
            Call::Ask { .. } => Err(Errno::INVAL),
            _ => Err(Errno::PERM),
        }
        .map(|()| Reply::Value(0))
    }

    fn open(&mut self, at: At, flags: OFlags, mode: u32) -> Result<Reply> {
        let (creates, is_exclusive) = (flags.contains(OFlags::CREATE), flags.contains(OFlags::CREATE | OFlags::EXCL));
        let only_reads = is_only_reading(flags);
        let found_at = self.locate(at, last_link(!is_exclusive && !flags.contains(OFlags::NOFOLLOW)))?;
        let file = match found_at {
            None if only_reads && !creates => return Ok(Reply::Continue),
            // What is read from a named pipe would be lost to the real run.
            None | Some(OverlayEntry { entry: Entry::Special, .. }) => return self.open_special(found_at, flags),
            Some(found_at) if found_at.entry == Entry::Missing && creates => {
                let made = self.create(&found_at, NewName::File, mode)?;
                self.rehearsal.store.open(&made, flags)?
            }
            Some(_) if is_exclusive => return Err(Errno::EXIST),
            Some(found_at) => {
                if found_at.entry == Entry::Directory {
                    self.listings.remove(&(self.caller.thread, found_at.path.clone()));
                }
                if found_at.is_untouched && only_reads && !creates {
                    return Ok(Reply::Continue);
                }
                self.check_exists(&found_at)?;
                match (&found_at.entry, &found_at.content) {
                    (Entry::Directory, _) if only_reads => return self.open_directory(found_at.path, flags),
                    (Entry::Directory, _) => return Err(Errno::ISDIR),
                    (Entry::Symlink(_), _) => return Err(Errno::LOOP),
                    _ if flags.contains(OFlags::DIRECTORY) => return Err(Errno::NOTDIR),
                    (_, Content::Real(real)) if only_reads => open_real(real)?,
                    _ => {
                        let appends = flags.contains(OFlags::APPEND) && !flags.contains(OFlags::TRUNC);
                        let made = self.copy_up(&found_at, Change::Write { path: name_of(&found_at), appends })?;
                        self.rehearsal.store.open(&made, flags)?
                    }
                }
            }
        };
        self.hand_over(&file, flags).map(|number| Reply::Value(number.into()))
    }

    /// Whatever is written to a device or a stream is thrown away.
    fn open_special(&mut self, found_at: Option<OverlayEntry>, flags: OFlags) -> Result<Reply> {
        match found_at {
            Some(found_at) if !found_at.path.starts_with("/dev") || found_at.path.ends_with("tty") => Err(Errno::NXIO),
            Some(_) if is_only_reading(flags) && !flags.contains(OFlags::CREATE) => Ok(Reply::Continue),
            _ => {
                let nothing = open(c"/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
                self.hand_over(&nothing, flags).map(|number| Reply::Value(number.into()))
            }
        }
    }

    fn name(&mut self, at: At) -> Result<OverlayEntry> {
        // A slash at the end would have a symlink followed.
        let mut path = self.caller.path(at.path)?;
        while path.len() > 1 && path.pop_if(|last| *last == b'/').is_some() {}
        self.locate_path(at.directory, &path, LastLink::Keep)?.ok_or(Errno::PERM)
    }

    fn existing(&mut self, at: At) -> Result<OverlayEntry> {
        self.name(at).and_then(|found_at| self.check_exists(&found_at).map(|()| found_at))
    }

    fn make(&mut self, at: At, kind: NewName, mode: u32) -> Result<()> {
        self.name(at).and_then(|found_at| self.create(&found_at, kind, mode)).map(drop)
    }

    fn create(&mut self, found_at: &OverlayEntry, kind: NewName, mode: u32) -> Result<Rc<Made>> {
        let made = self.rehearsal.store.make(kind.clone(), mode, b"");
        let made = self.unless_failed(made.map_err(Into::into))?;
        self.add_name(found_at, kind, Content::Made(Rc::clone(&made))).map(|()| made)
    }

    fn add_name(&mut self, found_at: &OverlayEntry, kind: NewName, content: Content) -> Result<()> {
        if found_at.entry != Entry::Missing {
            return Err(Errno::EXIST);
        }
        self.rehearsal.overlay.check_directory_of(&found_at.path)?;
        self.rehearsal.overlay.put(&found_at.path, content);
        self.note(Change::Create(name_of(found_at), kind))
    }

    fn link(&mut self, from: At, to: At) -> Result<()> {
        let (from, to) = (self.existing(from)?, self.name(to)?);
        let Entry::File { .. } = from.entry else { return Err(Errno::PERM) };
        self.add_name(&to, NewName::File, from.content)
    }

    fn remove(&mut self, at: At, wants_directory: bool) -> Result<()> {
        let found_at = self.existing(at)?;
        self.check_replaceable(&found_at, wants_directory)?;
        self.rehearsal.overlay.put(&found_at.path, Content::Gone);
        self.note_removal(&found_at)
    }

    fn rename(&mut self, from: At, to: At, may_replace: bool) -> Result<()> {
        let (from, to) = (self.existing(from)?, self.name(to)?);
        match to.entry {
            Entry::Missing => self.rehearsal.overlay.check_directory_of(&to.path)?,
            _ if !may_replace => return Err(Errno::EXIST),
            _ if from.path == to.path => return Ok(()),
            _ => self.check_replaceable(&to, from.entry == Entry::Directory)?,
        }
        if to.path.starts_with(&*from.path) {
            return Err(Errno::INVAL);
        }
        self.rehearsal.overlay.rename(&from, &to.path);
        match &from.content {
            Content::Real(real) => self.note(Change::Move { from: real.into(), to: name_of(&to) })?,
            _ => {
                self.note_removal(&from)?;
                (to.entry != Entry::Missing).then(|| self.note_removal(&to)).transpose()?;
            }
        }
        let made = self.rehearsal.overlay.made_within(&to.path);
        made.into_iter().try_for_each(|(path, kind)| self.note(Change::Create(path.into(), kind)))
    }

    fn check_replaceable(&mut self, found_at: &OverlayEntry, wants_directory: bool) -> Result<()> {
        match (found_at.entry == Entry::Directory, wants_directory) {
            (true, false) => Err(Errno::ISDIR),
            (false, true) => Err(Errno::NOTDIR),
            (true, true) if !self.rehearsal.overlay.list(&found_at.path)?.is_empty() => Err(Errno::NOTEMPTY),
            _ => Ok(()),
        }
    }

    fn note_removal(&mut self, found_at: &OverlayEntry) -> Result<()> {
        match &found_at.content {
            Content::Made(made) if !made.is_copy.get() => Ok(()),
            _ => self.note(Change::Remove(name_of(found_at))),
        }
    }

    fn set_mode(&mut self, at: At, mode: u32) -> Result<()> {
        let found_at = self.locate(at, LastLink::Follow)?.ok_or(Errno::PERM)?;
        self.check_exists(&found_at)?;
        match found_at.entry {
            Entry::File { .. } => self.copy_up(&found_at, Change::SetMode(name_of(&found_at)))?.set_mode(mode),
            _ => Ok(()),
        }
    }

    /// The file's copy in memory, which is to take this change.
    fn copy_up(&mut self, found_at: &OverlayEntry, change: Change) -> Result<Rc<Made>> {
        let real = match &found_at.content {
            Content::Made(made) if made.is_copy.get() => return self.note(change).map(|()| Rc::clone(made)),
            Content::Made(made) => return Ok(Rc::clone(made)),
            Content::Real(real) => File::from(open_real(real)?),
            Content::Gone => return Err(Errno::NOENT),
        };
        let made = self.rehearsal.store.make(NewName::File, status_at(found_at)?.st_mode, &contents_of(&real)?);
        let made = self.unless_failed(made.map_err(Into::into))?;
        made.is_copy.set(true);
        self.rehearsal.overlay.put(&found_at.path, Content::Made(Rc::clone(&made)));
        self.note(change).map(|()| made)
    }
}

fn name_of(found_at: &OverlayEntry) -> OsString {
    found_at.path.as_os_str().to_owned()
}

/// Landlock keeps the command from other processes' files under `/proc`, and it must not get them from us.
fn open_real(path: &Path) -> Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    if rustix::fs::fstatfs(&file)?.f_type == rustix::fs::PROC_SUPER_MAGIC { Err(Errno::ACCESS) } else { Ok(file) }
}
