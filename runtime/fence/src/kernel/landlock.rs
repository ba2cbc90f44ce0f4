//! A set of Landlock rules.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr,
};
use rustix::fs::{FileType, Mode, OFlags, Stat, fstat, lstat, openat};
use rustix::io::Errno;

pub struct Rules {
    ruleset: RulesetCreated,
    handled: BitFlags<AccessFs>,
    withheld: BTreeSet<(u64, u64)>,
}

impl Rules {
    /// Takes these rights away, wherever no rule gives them back. `None` if the kernel cannot.
    pub fn handling(handled: BitFlags<AccessFs>) -> Option<Self> {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(handled).ok()?;
        Some(Self { ruleset: ruleset.create().ok()?, handled, withheld: BTreeSet::new() })
    }

    /// Keeps any later rule from being put on this file or directory, under whatever name.
    pub fn withhold(&mut self, path: &Path) -> io::Result<()> {
        match lstat(path) {
            Ok(status) => self.withheld.extend([identity(&status)]),
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Gives back every right. What cannot be opened is left without any.
    pub fn allow(&mut self, base: impl AsFd, path: &Path) -> io::Result<()> {
        let Ok(handle) = open_path(base, path) else { return Ok(()) };
        let Ok(status) = fstat(&handle) else { return Ok(()) };
        let rights = match FileType::from_raw_mode(status.st_mode) {
            _ if self.withheld.contains(&identity(&status)) => return Ok(()),
            FileType::Symlink | FileType::Socket => return Ok(()),
            FileType::Directory => self.handled,
            _ => AccessFs::from_file(ABI::V3),
        };
        self.add(handle, rights)
    }

    /// Gives back the right to write this file, or those that exist below this directory.
    pub fn allow_writing(&mut self, handle: impl AsFd) -> io::Result<()> {
        self.add(handle, AccessFs::WriteFile | AccessFs::Truncate)
    }

    fn add(&mut self, handle: impl AsFd, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let rule = PathBeneath::new(handle, rights & self.handled);
        (&mut self.ruleset).add_rule(rule).map(drop).map_err(io::Error::other)
    }

    pub fn enforce(self) -> io::Result<()> {
        self.ruleset.restrict_self().map(drop).map_err(io::Error::other)
    }
}

pub fn open_path(base: impl AsFd, path: impl rustix::path::Arg) -> rustix::io::Result<OwnedFd> {
    openat(base, path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

fn identity(status: &Stat) -> (u64, u64) {
    (status.st_dev, status.st_ino)
}
