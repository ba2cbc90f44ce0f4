//! What the supervisor needs to know of a file.

use std::os::fd::AsFd;

use lane_guard_disk::FileId;
use rustix::fs::{AtFlags, FileType, Mode, StatxFlags, major, makedev, statx};
use rustix::io::Result;

const PROC_BLOCK_SIZE: u32 = 1024;

#[derive(Clone, Copy)]
pub struct FileStatus {
    pub id: FileId,
    pub mount: u64,
    pub kind: FileType,
    pub mode: Mode,
    pub owner: u32,
    pub links: u32,
    pub size: u64,
    /// Asking a network file system for its type takes a round trip, so this is looked at first.
    pub may_be_in_proc: bool,
}

/// Of the directory itself if the name is empty. It follows no symlink, and asks no server.
pub fn status_of(directory: impl AsFd, name: &[u8]) -> Result<FileStatus> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::STATX_DONT_SYNC;
    // Times are left out: once they have been asked for, the kernel takes finer ones for that file.
    let wanted = StatxFlags::TYPE | StatxFlags::MODE | StatxFlags::NLINK | StatxFlags::UID | StatxFlags::INO;
    let found = statx(directory, name, flags, wanted | StatxFlags::SIZE | StatxFlags::MNT_ID)?;
    let id = FileId { device: makedev(found.stx_dev_major, found.stx_dev_minor), inode: found.stx_ino };
    Ok(FileStatus {
        id,
        mount: found.stx_mnt_id,
        kind: FileType::from_raw_mode(found.stx_mode.into()),
        mode: Mode::from_raw_mode(found.stx_mode.into()),
        owner: found.stx_uid,
        links: found.stx_nlink,
        size: found.stx_size,
        may_be_in_proc: major(id.device) == 0 && found.stx_blksize == PROC_BLOCK_SIZE,
    })
}
