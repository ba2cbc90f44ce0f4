//! Calls that set a mode, owner, time, flag or extended attribute. Landlock holds none of these, so none may continue.

use std::os::fd::AsRawFd;

use rustix::fs::{
    AtFlags, FileType, Gid, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT, Uid, XattrFlags, chmodat,
    chownat, openat, removexattr, setxattr, utimensat,
};
use rustix::io::{Errno, Result};
use rustix::path::DecInt;

use super::super::listener::checked;
use super::super::lookup::Held;
use super::super::naming::path_through_proc;
use super::{Server, Target};
use crate::judge::Operation;

const MAX_NAME_LENGTH: usize = 255;
const MAX_VALUE_LENGTH: usize = 65536;

/// The `ioctl`s that change a file through a descriptor that was opened for reading, and the size of their values.
pub const FLAG_REQUESTS: [(u32, usize); 6] = [
    (0x4008_6602, 4),  // FS_IOC_SETFLAGS
    (0x401c_5820, 28), // FS_IOC_FSSETXATTR
    (0x4008_7602, 4),  // FS_IOC_SETVERSION
    (0x4008_6604, 4),  // EXT4_IOC_SETVERSION
    (0x4004_7211, 4),  // FAT_IOCTL_SET_ATTRIBUTES
    (0x4008_941a, 8),  // BTRFS_IOC_SUBVOL_SETFLAGS
];

/// More of them, whose values hold pointers, descriptors or names. The file system seems not to have these.
pub const UNJUDGED_REQUESTS: [u32; 12] = [
    0x4080_6685, // FS_IOC_ENABLE_VERITY
    0x800c_6613, // FS_IOC_SET_ENCRYPTION_POLICY
    0x5000_9401, // BTRFS_IOC_SNAP_CREATE
    0x5000_940e, // BTRFS_IOC_SUBVOL_CREATE
    0x5000_940f, // BTRFS_IOC_SNAP_DESTROY
    0x5000_9417, // BTRFS_IOC_SNAP_CREATE_V2
    0x5000_9418, // BTRFS_IOC_SUBVOL_CREATE_V2
    0x5000_943f, // BTRFS_IOC_SNAP_DESTROY_V2
    0xc0c8_9425, // BTRFS_IOC_SET_RECEIVED_SUBVOL
    0xc0c0_9425, // the same, as 32-bit programs lay it out
    0x4020_bc10, // BCH_IOCTL_SUBVOLUME_CREATE
    0x4020_bc11, // BCH_IOCTL_SUBVOLUME_DESTROY
];

/// With addresses in the caller's memory.
#[derive(Clone, Copy)]
pub enum Attribute {
    Mode(u32),
    Owner { user: u32, group: u32 },
    Times(u64, Times),
    Extended { name: u64, value: u64, size: usize, flags: u32 },
    NoExtended { name: u64 },
    Flags { request: u32, value: u64 },
}

/// How exact the two times are.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only older calls are less exact"))]
pub enum Times {
    Seconds,
    Microseconds,
    Nanoseconds,
}

impl Server {
    /// Arguments are read in the kernel's order, so that a call with two faults fails as it would have.
    pub(super) fn set(&mut self, target: Target, attribute: Attribute) -> Result<()> {
        match attribute {
            Attribute::Mode(mode) => {
                let held = self.hold_to_change(target)?;
                if held.kind() == FileType::Symlink {
                    return Err(Errno::OPNOTSUPP);
                }
                self.set_mode(&held, Mode::from_raw_mode(mode))
            }
            Attribute::Owner { user, group } => {
                let held = self.hold_to_change(target)?;
                let [user, group] = [self.caller.outer_id(user, "uid_map")?, self.caller.outer_id(group, "gid_map")?]
                    .map(|id| (id != u32::MAX).then_some(id));
                self.caller.act_as_caller()?;
                chownat(&held.handle, c"", user.map(Uid::from_raw), group.map(Gid::from_raw), AtFlags::EMPTY_PATH)
            }
            Attribute::Times(address, precision) => {
                let times = self.times(address, precision)?;
                if times.last_access.tv_nsec == UTIME_OMIT && times.last_modification.tv_nsec == UTIME_OMIT {
                    return Ok(());
                }
                utimensat(&self.hold_to_change(target)?.handle, c"", &times, AtFlags::EMPTY_PATH)
            }
            Attribute::Extended { name, value, size, flags } => {
                if flags & !(libc::XATTR_CREATE | libc::XATTR_REPLACE) as u32 != 0 {
                    return Err(Errno::INVAL);
                }
                let name = self.attribute_name(name)?;
                let value = if size > MAX_VALUE_LENGTH { Err(Errno::TOOBIG) } else { self.caller.bytes(value, size) }?;
                let held = self.hold_to_change(target)?;
                setxattr(path_through_proc(&held.handle), name, &value, XattrFlags::from_bits_retain(flags))
            }
            Attribute::NoExtended { name } => {
                let name = self.attribute_name(name)?;
                let held = self.hold_to_change(target)?;
                removexattr(path_through_proc(&held.handle), name)
            }
            Attribute::Flags { request, value } => self.set_flags(target, request, value),
        }
    }

    fn hold_to_change(&mut self, target: Target) -> Result<Held> {
        if matches!(target, Target::Path(_, flags) if flags & !(libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH) != 0) {
            return Err(Errno::INVAL);
        }
        let held = self.hold(target)?;
        match self.naming()?.describe(&held)? {
            Some(existing) => self.check(Operation::SetAttribute(&existing))?,
            None => self.caller.act_as_caller()?,
        }
        Ok(held)
    }

    #[expect(unsafe_code, reason = "rustix does not wrap `fchmodat2`")]
    fn set_mode(&self, held: &Held, mode: Mode) -> Result<()> {
        let (handle, file) = (held.handle.as_raw_fd(), DecInt::from_fd(&held.handle));
        // SAFETY: the kernel only reads the empty string.
        match checked(unsafe {
            libc::syscall(libc::SYS_fchmodat2, handle, c"".as_ptr(), mode.bits(), libc::AT_EMPTY_PATH)
        }) {
            // That call came with Linux 6.6, and some sandboxes refuse what they do not know.
            Err(Errno::NOSYS | Errno::PERM) => {
                chmodat(&self.shared.descriptors, file.as_c_str(), mode, AtFlags::empty())
            }
            changed => changed.map(drop),
        }
    }

    fn times(&mut self, address: u64, precision: Times) -> Result<Timestamps> {
        let [access, access_fraction, change, change_fraction] = match precision {
            _ if address == 0 => [0, UTIME_NOW, 0, UTIME_NOW],
            Times::Nanoseconds => self.caller.longs(address)?,
            Times::Seconds => self.caller.longs(address).map(|[access, change]| [access, 0, change, 0])?,
            Times::Microseconds => match self.caller.longs(address)? {
                [access, first @ 0..1_000_000, change, second @ 0..1_000_000] => {
                    [access, first * 1000, change, second * 1000]
                }
                _ => return Err(Errno::INVAL),
            },
        };
        Ok(Timestamps {
            last_access: Timespec { tv_sec: access, tv_nsec: access_fraction },
            last_modification: Timespec { tv_sec: change, tv_nsec: change_fraction },
        })
    }

    fn attribute_name(&mut self, address: u64) -> Result<Vec<u8>> {
        self.caller.string(address, MAX_NAME_LENGTH + 1)?.filter(|name| !name.is_empty()).ok_or(Errno::RANGE)
    }

    #[expect(unsafe_code, reason = "the request is the caller's")]
    fn set_flags(&mut self, target: Target, request: u32, address: u64) -> Result<()> {
        let size = FLAG_REQUESTS.iter().find(|known| known.0 == request).ok_or(Errno::NOTTY)?.1;
        let held = self.hold_to_change(target)?;
        if !matches!(held.kind(), FileType::RegularFile | FileType::Directory) {
            return Err(Errno::NOTTY);
        }
        // FUSE goes by the size in the request, which for historical reasons can be larger.
        let mut value = self.caller.bytes(address, size)?;
        value.resize(size.max(size_of::<u64>()), 0);
        self.caller.act_as_caller()?;
        let number = DecInt::from_fd(&held.handle);
        let open = |access| {
            openat(
                &self.shared.descriptors,
                number.as_c_str(),
                access | OFlags::NONBLOCK | OFlags::CLOEXEC,
                Mode::empty(),
            )
        };
        let file = match (open(OFlags::RDONLY).or_else(|_| open(OFlags::WRONLY)), target) {
            // Its mode has changed since the caller opened it. The number may stand for another file by now.
            (Err(error), Target::Descriptor(number)) => {
                let copy = Held::new(self.caller.copy_descriptor(number).ok_or(error)??, None)?;
                self.caller.act_as_caller()?;
                (copy.status.id == held.status.id).then_some(copy.handle).ok_or(error)?
            }
            (opened, _) => opened?,
        };
        // SAFETY: for each of these requests the kernel only reads that many bytes.
        checked(unsafe { libc::ioctl(file.as_raw_fd(), request as _, value.as_ptr()) }).map(drop)
    }
}
