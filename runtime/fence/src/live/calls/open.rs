//! `open` for writing, and `truncate`.

use lane_guard_disk::{Entry, FileId, mount_points_on};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, ResolveFlags, fstat, openat, openat2, unlinkat};
use rustix::io::{Errno, Result};
use rustix::path::DecInt;
use rustix::process::{Resource, Signal, kill_process};

use super::super::listener::{Reply, checked};
use super::super::lookup::{Found, Held, Lookup, Place};
use super::super::naming::path_through_proc;
use super::table::WRITING;
use super::{At, Server, Target};
use crate::best_effort;
use crate::judge::Operation;

pub const NEW_FILE: Entry = Entry::File { id: FileId { device: 0, inode: 0 }, links: 1 };
/// What `O_TMPFILE` adds to `O_DIRECTORY`.
const UNNAMED: OFlags = OFlags::TMPFILE.difference(OFlags::DIRECTORY);
pub const WRITE_ACCESS: OFlags = OFlags::WRONLY.union(OFlags::RDWR);
/// How often another process may take a name between our look and our creating it.
const MAX_ATTEMPTS: usize = 1000;
const MAX_HOW_SIZE: usize = 4096;

impl Server {
    /// `openat2`.
    pub(super) fn open_as_described(&mut self, at: At, how: u64, size: usize) -> Result<Reply> {
        const KNOWN_SIZE: usize = 3 * size_of::<u64>();
        // The kernel says what is wrong with any other size.
        if !(KNOWN_SIZE..=MAX_HOW_SIZE).contains(&size) {
            return Ok(Reply::Continue);
        }
        let how = self.caller.bytes(how, size)?;
        let [flags, mode, resolve] = std::array::from_fn(|index| u64::from_ne_bytes(how.as_chunks().0[index]));
        let (flags, mode, resolve) = match (u32::try_from(flags), u32::try_from(mode)) {
            (Ok(flags), Ok(mode)) if flags & WRITING as u32 != 0 && how[KNOWN_SIZE..].iter().all(|&byte| byte == 0) => {
                (flags, mode, ResolveFlags::from_bits_retain(resolve))
            }
            _ => return Ok(Reply::Continue),
        };
        match openat2(
            &self.shared.descriptors,
            c"",
            OFlags::from_bits_retain(flags),
            Mode::from_bits_retain(mode),
            resolve,
        ) {
            Err(Errno::NOENT) | Ok(_) => self.open(at, flags, mode, resolve),
            Err(invalid) => Err(invalid),
        }
    }

    /// For what the caller opens by its own right. By then the path may lead to any file.
    pub(super) fn leave_open_to_kernel(&self, flags: OFlags) -> Result<Reply> {
        let cuts_without_writing = flags.contains(OFlags::TRUNC) && !flags.intersects(WRITE_ACCESS);
        if cuts_without_writing && self.shared.rights.can_truncate { Err(Errno::ACCESS) } else { Ok(Reply::Continue) }
    }

    pub(super) fn open(&mut self, at: At, flags: u32, mode: u32, resolve: ResolveFlags) -> Result<Reply> {
        let (flags, mode) = (OFlags::from_bits_retain(flags), Mode::from_bits_truncate(mode));
        if flags.intersects(OFlags::DIRECTORY | UNNAMED) {
            // The kernel rejects bad combinations of these before it looks at the path.
            match openat(&self.shared.descriptors, c"", flags, mode) {
                Err(Errno::NOENT) | Ok(_) => {}
                Err(error) => return Err(error),
            }
        }
        let path = self.caller.path(at.path)?;
        self.opens_to_write = flags.intersects(WRITE_ACCESS);
        let creates = flags.contains(OFlags::CREATE);
        let is_exclusive = creates && flags.contains(OFlags::EXCL);
        for _ in 0..MAX_ATTEMPTS {
            let mut lookup = Lookup::new(&mut self.caller)?.restricted(resolve);
            let place = lookup.place(at.directory, &path)?;
            let follows = !flags.contains(OFlags::NOFOLLOW);
            let found = match creates {
                true if is_exclusive && place.is_ordinary() => Found::Missing(place),
                true => lookup.find_or_place(place, follows)?,
                false => lookup.find(place, follows)?,
            };
            match found {
                Found::Missing(_) if !creates => return Err(Errno::NOENT),
                Found::Missing(place) => match self.create_file(&place, flags, mode) {
                    Err(Errno::EXIST) if !is_exclusive => {}
                    created => return created,
                },
                Found::Existing(_) if is_exclusive => return Err(Errno::EXIST),
                Found::Existing(held) => return self.open_existing(&held, flags, mode),
            }
        }
        Err(Errno::EXIST)
    }

    fn create_file(&mut self, place: &Place, flags: OFlags, mode: Mode) -> Result<Reply> {
        if place.must_be_directory() {
            // The kernel says why not.
            return Err(openat(&place.directory, &*place.last, flags, mode).err().unwrap_or(Errno::ISDIR));
        }
        let claim = self.claim(place)?;
        self.check_new_name(place, &claim, &NEW_FILE)?;
        let ours = flags | OFlags::EXCL | OFlags::CLOEXEC;
        let file = self.caller.create(|| openat(&place.directory, place.name(), ours, mode))?;
        self.note_created(&claim, &NEW_FILE)?;
        drop(claim);
        self.hand_over(file, flags.contains(OFlags::CLOEXEC)).inspect_err(|&error| {
            // The kernel would have run out of descriptors before it made the file.
            if error == Errno::MFILE {
                best_effort(unlinkat(&place.directory, place.name(), AtFlags::empty()));
            }
        })
    }

    fn open_existing(&mut self, held: &Held, mut flags: OFlags, mode: Mode) -> Result<Reply> {
        let (kind, close_on_exec) = (held.kind(), flags.contains(OFlags::CLOEXEC));
        match kind {
            FileType::Directory if flags.contains(UNNAMED) => return self.open_unnamed(held, flags, mode),
            FileType::Directory => return Err(Errno::ISDIR),
            _ if flags.contains(OFlags::DIRECTORY) => return Err(Errno::NOTDIR),
            FileType::Symlink => return Err(Errno::LOOP),
            _ => {}
        }
        let sysctl = if kind == FileType::Fifo { "protected_fifos" } else { "protected_regular" };
        if flags.contains(OFlags::CREATE) && held.is_planted(self.caller.user(), sysctl)? {
            return Err(Errno::ACCESS);
        }
        let existing = self.naming()?.describe(held)?;
        if kind == FileType::BlockDevice && flags.intersects(WRITE_ACCESS) {
            let points = mount_points_on(fstat(&held.handle)?.st_rdev).map_err(|error| error.errno)?;
            points.iter().try_for_each(|point| self.check(Operation::WriteVolume(point)))?;
        }
        let is_callers_own = match &existing {
            Some(file) if kind == FileType::RegularFile => {
                if flags.intersects(WRITE_ACCESS | OFlags::TRUNC) {
                    flags = self.check_writing(file, flags)?;
                }
                held.is_in_proc()?
            }
            // Using any other device, a pipe or a socket changes no file.
            Some(special) => {
                kind == FileType::CharacterDevice
                    && special.path.as_ref().is_none_or(|path| self.shared.rights.devices.include(path))
            }
            None => kind != FileType::RegularFile && held.status.links > 0 || held.is_in_proc()?,
        };
        if is_callers_own {
            return self.leave_open_to_kernel(flags);
        }
        if flags.contains(OFlags::TRUNC) && held.status.size > 0 && self.caller.is_out_of_descriptors()? {
            return Err(Errno::MFILE);
        }
        self.caller.act_as_caller()?;
        let ours = flags.difference(OFlags::NOFOLLOW) | OFlags::CLOEXEC | OFlags::NOCTTY;
        let (descriptors, number) = (&self.shared.descriptors, DecInt::from_fd(&held.handle));
        let reopen = || openat(descriptors, number.as_c_str(), ours, mode);
        let may_block = kind != FileType::RegularFile && !flags.contains(OFlags::NONBLOCK);
        let file = if may_block { self.interruptibly(reopen) } else { reopen() }?;
        self.hand_over(file, close_on_exec)
    }

    fn open_unnamed(&mut self, directory: &Held, flags: OFlags, mode: Mode) -> Result<Reply> {
        if let Some(existing) = self.naming()?.describe(directory)? {
            // The kernel too calls such a file `#` and a number, until it is given a name, which is judged then.
            let unnamed = existing.path.as_ref().map(|path| path.child("#".as_ref()));
            if !unnamed.map_or(Ok(false), |path| self.allows(Operation::Create { path: &path, entry: &NEW_FILE }))? {
                self.check(Operation::Write { file: &existing, may_only_read: true })?;
            }
        }
        let file = self.caller.create(|| openat(&directory.handle, c".", flags | OFlags::CLOEXEC, mode))?;
        self.hand_over(file, flags.contains(OFlags::CLOEXEC))
    }

    /// The kernel would hold a file that we make longer to our own limit, and not to the caller's.
    pub(super) fn check_size(&mut self, file: &Held, wanted: u64) -> Result<()> {
        if wanted > file.status.size && wanted > self.caller.limits(Resource::Fsize, "Max file size")?[0] {
            best_effort(kill_process(self.caller.thread, Signal::XFSZ));
            return Err(Errno::FBIG);
        }
        Ok(())
    }

    #[expect(unsafe_code, reason = "rustix does not wrap `truncate`, and opening the file would be seen by others")]
    pub(super) fn truncate(&mut self, at: At, length: i64) -> Result<()> {
        let wanted = u64::try_from(length).map_err(|_| Errno::INVAL)?;
        let held = self.hold(Target::Path(at, 0))?;
        if held.kind() == FileType::RegularFile {
            if let Some(file) = self.naming()?.describe(&held)? {
                self.check(Operation::Write { file: &file, may_only_read: false })?;
            }
            self.check_size(&held, wanted)?;
        }
        self.caller.act_as_caller()?;
        let path = std::ffi::CString::new(path_through_proc(&held.handle)).map_err(|_| Errno::INVAL)?;
        // SAFETY: the kernel only reads the path.
        checked(unsafe { libc::truncate(path.as_ptr(), length) }).map(drop)
    }
}
