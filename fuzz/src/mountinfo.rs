//! The order of the kernel's list of mounts does not matter, and any name comes back out of its escapes.

use std::os::unix::ffi::OsStrExt;

use lane_guard_disk::{Mounts, ResolvedPath, unescape_mount_path};

use crate::seeds_of;

pub fn run(input: &[u8]) -> bool {
    let escape = |byte: &u8| if b" \t\n\\".contains(byte) { format!("\\{byte:03o}").into() } else { vec![*byte] };
    assert_eq!(unescape_mount_path(&input.iter().flat_map(escape).collect::<Vec<u8>>()).as_bytes(), input);

    let answers = |text: &[u8]| {
        let mounts = Mounts::parse(text)?;
        let about = |path: &str| {
            let path = ResolvedPath::from_kernel(path.into());
            let others = mounts.other_names(&path);
            assert!(!others.contains(&path));
            (
                others,
                mounts.other_names_within(&path),
                mounts.remote_devices_above(&path).count(),
                mounts.is_on_fuse(&path),
            )
        };
        Some(["/", "/a", "/a/b", "/b/a/c", "/c d"].map(about))
    };
    let forwards = answers(input);
    assert_eq!(forwards, answers(&input.rsplit(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b'\n')));
    forwards.is_some()
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        "1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 8:1 /a /c\\040d rw shared:1 - ext4 /dev/a rw\n3 1 8:1 /a/b /b/a ro - ext4 a rw\n",
        "1 1 0:2 / / rw - rootfs a rw\n2 1 0:3 / /a rw - fuse.sshfs a rw\n3 2 0:2 /b /a/b rw - a a a\n4 2 0:5 / /a rw - nfs4 a rw\n",
        "1 2 0:4 net:[4] /a rw - nsfs nsfs rw\n2 1 8:1 /a//deleted /b rw - ext4 a rw\n",
    ])
}
