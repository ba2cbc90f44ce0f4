//! The working directory and descriptors that were opened before the mounts, and so still see past them.

use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rustix::fs::{FileType, Mode, OFlags, RawDir, SeekFrom, Stat, fcntl_getfl, fstat, open, seek, tell};
use rustix::io::{FdFlags, fcntl_getfd, fcntl_setfd};

use super::{Context, Result};
use crate::Plan;

pub struct Inherited {
    directory: PathBuf,
    descriptors: Vec<Descriptor>,
}

/// A directory, or a file that was opened for reading and could be opened again for writing through `/proc`.
/// A file that the caller opened for writing is the caller's own act, and stays as it is.
struct Descriptor {
    number: RawFd,
    path: PathBuf,
    status: Stat,
    flags: OFlags,
    offset: u64,
}

impl Inherited {
    pub fn list() -> io::Result<Self> {
        let listing = open(c"/proc/self/fd", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            .map_err(|cause| io::Error::other(format!("/proc/self/fd cannot be read: {cause}")))?;
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut entries = RawDir::new(&listing, &mut buffer);
        let mut descriptors = Vec::new();
        while let Some(entry) = entries.next() {
            let number = entry?.file_name().to_str().ok().and_then(|name| name.parse().ok());
            if let Some(number) = number.filter(|&number| number != listing.as_raw_fd()) {
                descriptors.extend(Descriptor::examine(number)?);
            }
        }
        // `/proc` still knows where a removed directory was.
        let directory = env::current_dir().or_else(|_| fs::read_link("/proc/self/cwd"))?;
        Ok(Self { directory, descriptors })
    }

    pub fn reopen(self, plan: &Plan) -> Result<()> {
        if plan.governing(&self.directory).is_some() {
            env::set_current_dir(&self.directory).context("enter the working directory", &self.directory)?;
        }
        for descriptor in &self.descriptors {
            let passed = match descriptor.is_directory() {
                // Any directory leads by `..` to the whole of the old namespace. One that is out of reach was leaked.
                true => descriptor.reopen().or_else(|_| descriptor.close_on_exec()),
                false if plan.closes(&descriptor.path) => descriptor.reopen(),
                false => Ok(()),
            };
            passed.context("pass on the inherited descriptor of", &descriptor.path)?;
        }
        Ok(())
    }
}

#[expect(unsafe_code, reason = "inherited descriptors are known by number only")]
impl Descriptor {
    fn examine(number: RawFd) -> io::Result<Option<Self>> {
        // SAFETY: the kernel has just listed it as open, and nothing here closes descriptors that it did not open.
        let fd = unsafe { BorrowedFd::borrow_raw(number) };
        let status = fstat(fd)?;
        let has_name = match FileType::from_raw_mode(status.st_mode) {
            FileType::Directory => true,
            FileType::RegularFile => status.st_nlink > 0,
            _ => false,
        };
        if !has_name || fcntl_getfd(fd)?.contains(FdFlags::CLOEXEC) {
            return Ok(None);
        }
        let flags = fcntl_getfl(fd)?;
        if flags.intersects(OFlags::WRONLY | OFlags::RDWR) {
            return Ok(None);
        }
        let path = fs::read_link(Path::new("/proc/self/fd").join(number.to_string()))?;
        Ok(Some(Self { number, path, status, flags, offset: tell(fd).unwrap_or(0) }))
    }

    fn is_directory(&self) -> bool {
        FileType::from_raw_mode(self.status.st_mode).is_dir()
    }

    fn close_on_exec(&self) -> io::Result<()> {
        // SAFETY: it is still open, as in `examine`.
        Ok(fcntl_setfd(unsafe { BorrowedFd::borrow_raw(self.number) }, FdFlags::CLOEXEC)?)
    }

    fn reopen(&self) -> io::Result<()> {
        let fresh = open(&self.path, self.flags | OFlags::CLOEXEC, Mode::empty())?;
        let status = fstat(&fresh)?;
        if (status.st_dev, status.st_ino) != (self.status.st_dev, self.status.st_ino) {
            return Err(io::Error::other("something else has that name now"));
        }
        if self.offset != 0 {
            seek(&fresh, SeekFrom::Start(self.offset))?;
        }
        // SAFETY: both are open, and the number goes on naming the same file.
        if unsafe { libc::dup2(fresh.as_raw_fd(), self.number) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    }
}
