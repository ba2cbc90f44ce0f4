//! The Landlock backend.
//!
//! Landlock can only allow, and a right on a directory holds for all below it. So the directories above a closed
//! path get no rights, which freezes their lists of names, and each other thing in them is allowed by itself.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::{env, fs, io};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, Stat, fstat, lstat, openat};

use super::{Doing, Result};
use crate::{FenceError, Plan};

/// The first version that holds `truncate`.
const VERSION: ABI = ABI::V3;
/// These store nothing, and stay writable in a closed `/dev` as they do on a read-only mount.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

pub struct AllowList(Rules);

impl AllowList {
    /// `namespace` is why the other backend is not used.
    pub fn new(namespace: io::Error) -> Result<Self> {
        Rules::handling(AccessFs::from_write(VERSION)).map(Self).ok_or(FenceError::Unavailable { namespace })
    }

    pub fn enforce(self, plan: &Plan) -> Result<()> {
        let Self(mut rules) = self;
        let frozen = frozen(plan);
        let closed = plan.boundaries().iter().filter(|boundary| boundary.is_closed).map(|boundary| &*boundary.path);
        // A rule goes with the inode, so one on a bind mount or hard link of these would open them too.
        let withheld = frozen.iter().copied().chain(closed).filter_map(|path| lstat(path).ok());
        rules.withheld = withheld.map(|status| identity(&status)).collect();

        let open = plan.boundaries().iter().filter(|boundary| !boundary.is_closed).map(|boundary| &*boundary.path);
        let devices = DEVICES.iter().map(Path::new).filter(|device| plan.closes(device));
        for path in open.chain(devices).chain([Path::new("/")]) {
            rules.allow(CWD, path).doing("keep open", path)?;
        }
        for &directory in &frozen {
            let Ok(handle) = open_path(CWD, directory) else { continue };
            for name in names_in(directory) {
                let path = directory.join(&name);
                if plan.at(&path).is_none() && !frozen.contains(path.as_path()) {
                    rules.allow(&handle, name.as_ref()).doing("keep open", path)?;
                }
            }
        }
        rules.enforce()
    }
}

/// The open directories that have something closed below them.
pub fn frozen(plan: &Plan) -> BTreeSet<&Path> {
    let mut frozen = BTreeSet::new();
    for closed in plan.boundaries().iter().filter(|boundary| boundary.is_closed) {
        for directory in closed.path.ancestors().skip(1) {
            if !frozen.insert(directory) || plan.at(directory).is_some() {
                break;
            }
        }
    }
    frozen
}

/// In a directory that cannot be listed, as `/home` often cannot, the ways home and to here are still known.
fn names_in(directory: &Path) -> Vec<OsString> {
    if let Ok(entries) = fs::read_dir(directory) {
        return entries.flatten().map(|entry| entry.file_name()).collect();
    }
    let known = [env::current_dir().ok(), env::var_os("HOME").and_then(|home| fs::canonicalize(home).ok())];
    known.iter().flatten().filter_map(|path| Some(path.strip_prefix(directory).ok()?.iter().next()?.into())).collect()
}

/// A Landlock domain that allows every write. Being in one keeps a process from mounting, and from reaching other
/// processes' mounts through `/proc` or `ptrace`, whatever ids it takes. Others get that from their user namespace.
pub struct Seal(Rules);

impl Seal {
    pub fn new() -> Option<Self> {
        Rules::handling(AccessFs::Refer.into()).map(Self)
    }

    pub fn enforce(mut self) -> Result<()> {
        self.0.allow(CWD, Path::new("/")).doing("keep open", "/")?;
        self.0.enforce()
    }
}

struct Rules {
    ruleset: RulesetCreated,
    handled: BitFlags<AccessFs>,
    withheld: Vec<(u64, u64)>,
}

impl Rules {
    fn handling(handled: BitFlags<AccessFs>) -> Option<Self> {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(handled).ok()?;
        Some(Self { ruleset: ruleset.create().ok()?, handled, withheld: Vec::new() })
    }

    /// What cannot be opened is left without rights.
    fn allow(&mut self, base: impl AsFd, path: &Path) -> io::Result<()> {
        let Ok(handle) = open_path(base, path) else { return Ok(()) };
        let Ok(status) = fstat(&handle) else { return Ok(()) };
        let rights = match FileType::from_raw_mode(status.st_mode) {
            _ if self.withheld.contains(&identity(&status)) => return Ok(()),
            FileType::Symlink | FileType::Socket => return Ok(()),
            FileType::Directory => self.handled,
            _ => self.handled & AccessFs::from_file(VERSION),
        };
        (&mut self.ruleset).add_rule(PathBeneath::new(handle, rights)).map(drop).map_err(io::Error::other)
    }

    fn enforce(self) -> Result<()> {
        self.ruleset.restrict_self().map(drop).map_err(io::Error::other).doing("apply Landlock to", "this process")
    }
}

fn open_path(base: impl AsFd, path: &Path) -> rustix::io::Result<OwnedFd> {
    openat(base, path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

fn identity(status: &Stat) -> (u64, u64) {
    (status.st_dev, status.st_ino)
}
