//! Files that may only grow. The caller gets a real descriptor with `O_APPEND`, so each call that could undo that flag
//! or write past it comes here, or fails. None of this is in the filter unless the policy has such files.

use std::os::fd::AsRawFd;

use rustix::fs::{FileType, OFlags};
use rustix::io::{Errno, Result};

use super::super::listener::{Reply, checked};
use super::super::lookup::Held;
use super::Server;
use super::open::WRITE_ACCESS;
use crate::judge::{Existing, Operation};

/// These cut, zero or move a file's blocks through any descriptor that is open for writing.
pub const BLOCK_REQUESTS: [u32; 8] = [
    0x4030_5829, // FS_IOC_UNRESVSP
    0x4030_582b, // FS_IOC_UNRESVSP64
    0x4030_5839, // FS_IOC_ZERO_RANGE
    0x4030_580b, // XFS_IOC_FREESP
    0x4030_5825, // XFS_IOC_FREESP64
    0xc028_660f, // EXT4_IOC_MOVE_EXT
    0xc020_f509, // F2FS_IOC_MOVE_RANGE
    0x4018_f514, // F2FS_IOC_SEC_TRIM_FILE
];
/// The flag of `pwritev2` that sets `O_APPEND` aside for one write.
pub const RWF_NOAPPEND: u32 = 0x20;

/// `ftruncate`, `fallocate`, or `fcntl` with flags that lack `O_APPEND`. Each takes a descriptor and plain numbers.
#[derive(Clone, Copy)]
pub struct DescriptorCall {
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

impl Server {
    /// Gives the flags to open the file with.
    pub(super) fn check_writing(&mut self, file: &Existing, flags: OFlags) -> Result<OFlags> {
        let write =
            Operation::Write { file, may_only_read: flags.contains(OFlags::RDWR) && !flags.contains(OFlags::TRUNC) };
        let appends = flags.contains(OFlags::APPEND) && !flags.contains(OFlags::TRUNC);
        if self.allows(write)? {
            Ok(flags)
        } else if appends && self.shared.authority.may_allow_appending() && self.allows(Operation::Append(file))? {
            // A descriptor that can also read can be mapped, and written anywhere.
            Ok(flags.difference(WRITE_ACCESS) | OFlags::WRONLY)
        } else {
            self.refuse(write)
        }
    }

    /// The call is made on our copy of the descriptor, since by now its number may stand for another file.
    #[expect(unsafe_code, reason = "the call is the caller's")]
    pub(super) fn change_descriptor(&mut self, call: DescriptorCall) -> Result<Reply> {
        let [descriptor, first, second, third, ..] = call.arguments;
        let copy = match self.caller.copy_from_process(descriptor as i32) {
            Err(Errno::BADF) => return Err(Errno::BADF),
            copy => copy.ok(),
        };
        let is_copy = copy.is_some();
        let (handle, flags) = match copy {
            Some(copy) => rustix::fs::fcntl_getfl(&copy).map(|flags| (copy, flags))?,
            None => (self.caller.descriptor(descriptor as i32)?, self.caller.flags_of(descriptor as i32)?),
        };
        let held = Held::new(handle, None)?;
        if held.kind() == FileType::RegularFile && flags.intersects(WRITE_ACCESS) {
            if flags.contains(OFlags::APPEND)
                && let Some(file) = self.naming()?.describe(&held)?
            {
                self.check(Operation::Write { file: &file, may_only_read: false })?;
            }
            let length = match call.number {
                libc::SYS_ftruncate => first,
                libc::SYS_fallocate if first as i32 & libc::FALLOC_FL_KEEP_SIZE == 0 => second.saturating_add(third),
                _ => 0,
            };
            // The kernel says what is wrong with a negative one.
            self.check_size(&held, if i64::try_from(length).is_ok() { length } else { 0 })?;
        }
        if !is_copy {
            // Docker allows no copy.
            return Ok(Reply::Continue);
        }
        self.caller.act_as_caller()?;
        // SAFETY: these calls take no address.
        checked(unsafe { libc::syscall(call.number, held.handle.as_raw_fd(), first, second, third) }).map(Reply::Value)
    }
}
