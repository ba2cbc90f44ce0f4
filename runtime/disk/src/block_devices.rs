//! Which mounted file systems a write to a block device would damage.

use std::fs;
use std::path::PathBuf;

use rustix::fs::{major, minor};

use crate::mounts::{device_number, points_of};
use crate::{Disk, DiskError, RealDisk, ResolvedPath, if_present, unless_barred};

/// The mount points of the device, of its partitions, and of what is built on those, as by LVM, LUKS or RAID.
pub fn mount_points_on(device: u64) -> Result<Vec<ResolvedPath>, DiskError> {
    let mut devices = vec![device];
    let mut next = 0;
    while let Some(&device) = devices.get(next) {
        for dependent in dependents_of(device)? {
            devices.extend((!devices.contains(&dependent)).then_some(dependent));
        }
        next += 1;
    }
    points_of(&devices)
}

fn dependents_of(device: u64) -> Result<Vec<u64>, DiskError> {
    let own = PathBuf::from(format!("/sys/dev/block/{}:{}", major(device as _), minor(device as _)));
    let mut dependents = Vec::new();
    // A partition is a directory. The symlinks beside it lead to the hardware.
    for (directory, wants_links) in [(own.join("holders"), true), (own, false)] {
        for listed in unless_barred(RealDisk.list(&directory, usize::MAX))?.flatten().into_iter().flatten() {
            let file = directory.join(listed.name).join("dev");
            if listed.is_symlink == wants_links {
                let number = unless_barred(if_present(&file, fs::read(&file)))?.flatten();
                dependents.extend(number.and_then(|number| device_number(number.trim_ascii())));
            }
        }
    }
    Ok(dependents)
}
