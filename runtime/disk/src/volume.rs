//! What kind of file system a path is on.

use std::path::Path;

use crate::{DiskError, if_present};

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub enum Volume {
    /// Only this kernel changes it, and a directory ignores letter case only if it has the casefold flag.
    Native,
    /// XFS, ZFS and NFS, which seldom ignore case.
    Unix { is_local: bool },
    /// FAT and exFAT, which always do.
    Fat,
    /// FUSE, SMB, 9P and the rest.
    Other,
}

impl Volume {
    /// `None` if the path does not exist.
    #[cfg(target_os = "linux")]
    pub fn of(path: &Path) -> Result<Option<Volume>, DiskError> {
        // The numbers are from `linux/magic.h`, but for ZFS's.
        Ok(if_present(path, rustix::fs::statfs(path))?.map(|found| match found.f_type as u32 {
            // ext2 to ext4, Btrfs, F2FS, bcachefs, tmpfs, ramfs, overlayfs, SquashFS and EROFS
            0xef53 | 0x9123_683e | 0xf2f5_2010 | 0xca45_1a4e | 0x0102_1994 | 0x8584_58f6 | 0x794c_7630
            | 0x7371_7368 | 0xe0f5_e1e2 => Volume::Native,
            0x5846_5342 | 0x2fc1_2fc1 => Volume::Unix { is_local: true },
            0x6969 => Volume::Unix { is_local: false },
            0x4d44 | 0x2011_bab0 => Volume::Fat,
            _ => Volume::Other,
        }))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(path: &Path) -> Result<Option<Volume>, DiskError> {
        Ok(if_present(path, std::fs::metadata(path))?.map(|_| Volume::Other))
    }
}
