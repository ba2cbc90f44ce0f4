//! The calls that only a rehearsal traps: mostly those that would not otherwise see what the command has changed.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use lane_guard_disk::{Entry, LastLink};
use libc::{AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW, c_long};
use rustix::fs::{FileType, OFlags, Stat, fstat, lstat};
use rustix::io::{Errno, Result};

use super::super::super::file_status::status_of;
use super::super::super::filter::Rule;
use super::super::super::listener::{Reply, errno_of};
use super::super::At;
use super::super::table::{at, here};
use super::overlay::{Content, OverlayEntry};
use super::stage::{RehearsedCall, last_link};

/// A command may have to download what it goes on to write: over ssh, HTTP, a proxy or git's protocol, after DNS.
const PORTS: [u16; 7] = [22, 53, 80, 443, 3128, 8080, 9418];

#[derive(Clone, Copy)]
pub enum Read {
    /// With the buffer and the `AT_` flags.
    Status(At, u64, i32),
    Access(At, i32, i32),
    Link(At, Buffer),
    List(i32, Buffer),
    Enter(At),
    EnterDescriptor(i32),
    WorkingDirectory(Buffer),
    Input,
    /// With the address.
    Connect(u64),
}

#[derive(Clone, Copy)]
pub struct Buffer(u64, u32);

type Row = (c_long, fn([u64; 6]) -> Read);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    (libc::SYS_newfstatat, |a| Read::Status(at(a[0], a[1]), a[2], a[3] as i32)),
    (libc::SYS_faccessat, |a| Read::Access(at(a[0], a[1]), a[2] as i32, 0)),
    (libc::SYS_faccessat2, |a| Read::Access(at(a[0], a[1]), a[2] as i32, a[3] as i32)),
    (libc::SYS_readlinkat, |a| Read::Link(at(a[0], a[1]), Buffer(a[2], a[3] as u32))),
    (libc::SYS_getdents64, |a| Read::List(a[0] as i32, Buffer(a[1], a[2] as u32))),
    (libc::SYS_chdir, |a| Read::Enter(here(a[0]))),
    (libc::SYS_fchdir, |a| Read::EnterDescriptor(a[0] as i32)),
    (libc::SYS_getcwd, |a| Read::WorkingDirectory(Buffer(a[0], a[1] as u32))),
    (libc::SYS_connect, |a| Read::Connect(a[1])),
    (libc::SYS_read, |_| Read::Input),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, |a| Read::Status(here(a[0]), a[1], 0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, |a| Read::Status(here(a[0]), a[1], AT_SYMLINK_NOFOLLOW)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, |a| Read::Access(here(a[0]), a[1] as i32, 0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_readlink, |a| Read::Link(here(a[0]), Buffer(a[1], a[2] as u32))),
];

pub fn rules() -> impl Iterator<Item = (c_long, Rule)> {
    ROWS.iter().map(|&(number, _)| match number {
        libc::SYS_newfstatat => (number, Rule::if_any_bit(3, AT_EMPTY_PATH as u32, Rule::allow(), Rule::notify())),
        libc::SYS_read => (number, Rule::if_among(0, &[0], Rule::notify(), Rule::allow())),
        _ => (number, Rule::notify()),
    })
}

pub fn decode(number: i32, arguments: [u64; 6]) -> Option<Read> {
    ROWS.iter().find(|row| row.0 == number.into()).map(|row| row.1(arguments))
}

impl RehearsedCall<'_> {
    pub fn read(&mut self, call: Read) -> Result<Reply> {
        let follows = |flags| last_link(flags & AT_SYMLINK_NOFOLLOW == 0);
        match call {
            Read::Status(at, buffer, flags) => self.if_touched(at, follows(flags), |stage, found_at| {
                stage.caller.write_memory(buffer, bytes_of(&status_at(found_at)?)).map(|()| 0)
            }),
            Read::Access(at, wanted, flags) => self.if_touched(at, follows(flags), |_, found_at| {
                let is_barred = wanted & libc::X_OK != 0 && status_at(found_at)?.st_mode & 0o111 == 0;
                if is_barred { Err(Errno::ACCESS) } else { Ok(0) }
            }),
            Read::Link(at, Buffer(buffer, size)) => self.if_touched(at, LastLink::Keep, |stage, found_at| {
                let Entry::Symlink(target) = &found_at.entry else { return Err(Errno::INVAL) };
                let target = target.as_os_str().as_bytes();
                stage.fill(buffer, &target[..target.len().min(size as usize)])
            }),
            Read::List(descriptor, buffer) => self.list(descriptor, buffer),
            Read::Enter(at) => match self.locate(at, LastLink::Follow)? {
                Some(found_at) => self.enter(found_at),
                None => Err(Errno::ACCESS),
            },
            Read::EnterDescriptor(descriptor) => {
                let found_at = self.locate_path(descriptor, b".", LastLink::Follow)?;
                self.enter(found_at.ok_or(Errno::ACCESS)?)
            }
            Read::WorkingDirectory(Buffer(buffer, size)) => {
                let path = [self.working_directory()?.path.as_bytes(), b"\0"].concat();
                if path.len() > size as usize { Err(Errno::RANGE) } else { self.fill(buffer, &path).map(Reply::Value) }
            }
            Read::Input => self.provide_input().map(|()| Reply::Continue),
            // The port follows the family.
            Read::Connect(address) => match self.caller.bytes(address, 4)?[..] {
                [.., high, low] if PORTS.contains(&u16::from_be_bytes([high, low])) => Ok(Reply::Continue),
                _ => Err(Errno::ACCESS),
            },
        }
    }

    fn if_touched(
        &mut self,
        at: At,
        last: LastLink,
        answer: impl FnOnce(&mut Self, &OverlayEntry) -> Result<i64>,
    ) -> Result<Reply> {
        let path = self.caller.path(at.path)?;
        if last == LastLink::Keep && self.is_in_untouched_directory(at.directory, &path)? {
            return Ok(Reply::Continue);
        }
        match self.locate_path(at.directory, &path, last)? {
            Some(found_at) if !found_at.is_untouched => {
                self.check_exists(&found_at).and_then(|()| answer(self, &found_at)).map(Reply::Value)
            }
            _ => Ok(Reply::Continue),
        }
    }

    fn fill(&mut self, buffer: u64, bytes: &[u8]) -> Result<i64> {
        self.caller.write_memory(buffer, bytes).map(|()| bytes.len() as i64)
    }

    /// Even a directory that is untouched so far is listed here, since it may be emptied between two calls.
    fn list(&mut self, descriptor: i32, Buffer(buffer, size): Buffer) -> Result<Reply> {
        let key = (self.caller.thread, self.directory_of(descriptor)?.path);
        if key.1.starts_with("/proc") {
            return Ok(Reply::Continue);
        }
        let mut left = match self.listings.remove(&key) {
            Some(left) => left,
            None => {
                let dots = [".", ".."].map(|name| (OsString::from(name), FileType::Directory));
                dots.into_iter().chain(self.rehearsal.overlay.list(&key.1)?).rev().collect()
            }
        };
        let mut records = Vec::new();
        while let Some(record) = left.last().map(record_of).filter(|new| records.len() + new.len() <= size as usize) {
            records.extend(record);
            left.pop();
        }
        if !records.is_empty() {
            self.listings.insert(key, left);
        }
        self.fill(buffer, &records).map(Reply::Value)
    }

    fn provide_input(&mut self) -> Result<()> {
        let Some(input) = &self.input else { return Ok(()) };
        if status_of(self.caller.descriptor(0)?, b"")?.id.inode != fstat(input)?.st_ino {
            return Ok(());
        }
        let given = self.observer.input(self.caller.id_in_proc.as_raw_pid() as u32);
        let given = self.unless_failed(given)?;
        match given.and_then(|given| Some((given, self.input.take()?))) {
            Some((given, input)) => input.write_all_at(&given, 0).map_err(|error| errno_of(&error)),
            None => Ok(()),
        }
    }
}

pub fn status_at(found_at: &OverlayEntry) -> Result<Stat> {
    match &found_at.content {
        Content::Real(real) => lstat(real),
        Content::Made(made) => made.status(),
        Content::Gone => Err(Errno::NOENT),
    }
}

pub fn is_only_reading(flags: OFlags) -> bool {
    !flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC)
}

/// As `struct linux_dirent64`. The C library skips an entry whose inode is 0.
fn record_of((name, kind): &(OsString, FileType)) -> Vec<u8> {
    const HEADER: usize = 19;
    let length = (HEADER + name.len() + 1).next_multiple_of(8);
    let kind = if *kind == FileType::Unknown { libc::DT_UNKNOWN } else { (kind.as_raw_mode() >> 12) as u8 };
    let mut record =
        [&1u64.to_ne_bytes()[..], &[0; 8], &(length as u16).to_ne_bytes(), &[kind], name.as_bytes()].concat();
    record.resize(length, 0);
    record
}

#[expect(unsafe_code, reason = "the caller gets the kernel's structure as it is")]
fn bytes_of(status: &Stat) -> &[u8] {
    // SAFETY: it is all integers, with its padding declared as fields.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(status).cast(), size_of::<Stat>()) }
}
