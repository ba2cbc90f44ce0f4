//! The files, directories and symlinks that a rehearsal has made. They exist only in memory.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::rc::{Rc, Weak};

use rustix::fs::{FileType, FlockOperation, MemfdFlags, Mode, OFlags, Stat, fchmod, flock, fstat, memfd_create, open};
use rustix::io::{Errno, Result};

use super::super::super::listener::errno_of;
use super::super::super::naming::path_through_proc;
use crate::launch::NewName;

/// A checkout can write more files than a process may hold open.
const MAX_OPEN: usize = 256;
const MAX_BYTES: i64 = 2 << 30;

pub struct Made {
    pub kind: NewName,
    /// It began as a file on the real disk, so what is done to it still matters.
    pub is_copy: Cell<bool>,
    storage: RefCell<Storage>,
}

enum Storage {
    Open(File),
    Shelved(Stat, Vec<u8>),
}

pub fn file_with(contents: &[u8]) -> Result<File> {
    let file = File::from(memfd_create(c"rehearsal", MemfdFlags::CLOEXEC)?);
    file.write_all_at(contents, 0).map(|()| file).map_err(|error| errno_of(&error))
}

pub fn contents_of(file: &File) -> Result<Vec<u8>> {
    let mut contents = vec![0; fstat(file)?.st_size as usize];
    file.read_exact_at(&mut contents, 0).map(|()| contents).map_err(|error| errno_of(&error))
}

impl Made {
    pub fn status(&self) -> Result<Stat> {
        let mut status = match &*self.storage.borrow() {
            Storage::Open(file) => fstat(file)?,
            Storage::Shelved(status, _) => *status,
        };
        (status.st_mode, status.st_nlink) = (status.st_mode & 0o7777 | self.file_type().as_raw_mode(), 1);
        Ok(status)
    }

    pub fn file_type(&self) -> FileType {
        match self.kind {
            NewName::File => FileType::RegularFile,
            NewName::Directory => FileType::Directory,
            NewName::Symlink(_) => FileType::Symlink,
        }
    }

    pub fn set_mode(&self, mode: u32) -> Result<()> {
        match &mut *self.storage.borrow_mut() {
            Storage::Open(file) => return fchmod(file, usable(mode)),
            Storage::Shelved(status, _) => status.st_mode = usable(mode).bits(),
        }
        Ok(())
    }

    /// Gives up the descriptor. False while the command has the file open.
    fn shelve(&self) -> Result<bool> {
        let mut storage = self.storage.borrow_mut();
        let Storage::Open(file) = &*storage else { return Ok(true) };
        if flock(file, FlockOperation::NonBlockingLockExclusive).is_err() {
            return Ok(false);
        }
        *storage = Storage::Shelved(fstat(file)?, contents_of(file)?);
        Ok(true)
    }
}

/// Each open goes by the mode, even the one that creates the file.
fn usable(mode: u32) -> Mode {
    Mode::from_bits_truncate(mode & 0o755 | 0o600)
}

#[derive(Default)]
pub struct Store {
    /// Those that hold a descriptor, oldest first.
    open: VecDeque<Weak<Made>>,
    /// A file is counted when the next is made, by which time most are complete.
    bytes: i64,
}

impl Store {
    pub fn make(&mut self, kind: NewName, mode: u32, contents: &[u8]) -> Result<Rc<Made>> {
        let last = self.open.back().and_then(Weak::upgrade);
        self.bytes += last.map_or(Ok(0), |last| last.status().map(|status| status.st_size))?;
        if self.bytes > MAX_BYTES {
            return Err(Errno::NOMEM);
        }
        let file = file_with(if let NewName::Symlink(target) = &kind { target.as_bytes() } else { contents })?;
        fchmod(&file, usable(mode))?;
        let made = Rc::new(Made { kind, is_copy: false.into(), storage: Storage::Open(file).into() });
        self.note_open(&made).map(|()| made)
    }

    pub fn open(&mut self, made: &Rc<Made>, flags: OFlags) -> Result<OwnedFd> {
        let flags = flags & (OFlags::ACCMODE | OFlags::APPEND | OFlags::TRUNC);
        let file = match &*made.storage.borrow() {
            Storage::Open(file) => return reopen(file, flags),
            Storage::Shelved(status, contents) => {
                let file = file_with(contents)?;
                fchmod(&file, usable(status.st_mode)).map(|()| file)?
            }
        };
        let opened = reopen(&file, flags)?;
        // Reading must leave its inode and times as they were.
        if !flags.is_empty() {
            made.storage.replace(Storage::Open(file));
            self.note_open(made)?;
        }
        Ok(opened)
    }

    fn note_open(&mut self, made: &Rc<Made>) -> Result<()> {
        while self.open.len() >= MAX_OPEN {
            if let Some(oldest) = self.open.pop_front().and_then(|oldest| oldest.upgrade())
                && !oldest.shelve()?
            {
                self.open.push_back(Rc::downgrade(&oldest));
                break;
            }
        }
        self.open.push_back(Rc::downgrade(made));
        Ok(())
    }
}

/// The lock lasts until the command has closed it.
fn reopen(file: &File, flags: OFlags) -> Result<OwnedFd> {
    let opened = open(path_through_proc(file), flags | OFlags::CLOEXEC, Mode::empty())?;
    flock(&opened, FlockOperation::NonBlockingLockShared).map(|()| opened)
}
