//! What binds the command: no right to write but to devices and `/proc`, fewer capabilities, and the filter.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use landlock::{ABI, AccessFs};
use rustix::fs::{CWD, FileType, Mode, OFlags, RawDir, open};
use rustix::io::Errno;

use super::calls;
use super::filter::Rule;
use crate::Plan;
use crate::kernel::{Privileges, Rules, open_path};

pub struct Confinement {
    privileges: Privileges,
    rules: Rules,
}

impl Confinement {
    pub fn prepare(privileges: Privileges, plan: Option<&Plan>) -> io::Result<(Confinement, OwnRights)> {
        let (abi, mut rules) = without_writing()?;
        if let Some(plan) = plan {
            crate::fixed::allow_all_but(&mut rules, plan).map_err(io::Error::other)?;
        }
        // What is written there depends on who writes, and `/proc/PID/mem` must never be opened with our rights.
        rules.allow_writing(open_path(CWD, c"/proc")?)?;
        let devices = OwnDevices::allow(&mut rules)?;
        Ok((Confinement { privileges, rules }, OwnRights { devices, can_truncate: abi != ABI::V3 }))
    }

    /// With no right to write at all.
    pub fn sealed(privileges: Privileges) -> io::Result<Confinement> {
        without_writing().map(|(_, rules)| Confinement { privileges, rules })
    }

    /// Confines this process for good, and gives the descriptor at which its calls arrive.
    pub fn enforce(self, would_lead: bool, guards_appends: bool) -> io::Result<OwnedFd> {
        self.enforce_with(would_lead, guards_appends, Vec::new())
    }

    /// The same, with other rules for some calls.
    pub fn enforce_with(
        self,
        would_lead: bool,
        guards_appends: bool,
        overrides: Vec<(libc::c_long, Rule)>,
    ) -> io::Result<OwnedFd> {
        self.privileges.drop_those_that_undo_a_fence()?;
        self.rules.enforce()?;
        let would_lead = would_lead.then(|| rustix::process::getpid().as_raw_pid());
        calls::filter(
            calls::Command { is_privileged: self.privileges.can_vary(), guards_appends, would_lead },
            overrides,
        )
        .install()
        .map_err(|cause| match cause.raw_os_error() {
            Some(libc::EBUSY) => io::Error::other("another supervisor has this process's one seccomp listener"),
            Some(libc::EINVAL) => io::Error::other("seccomp as of Linux 5.19 is not available"),
            _ => io::Error::other(format!("a seccomp listener is refused: {cause}")),
        })
    }
}

/// Any version will do, since the filter sends `truncate` to the supervisor.
fn without_writing() -> io::Result<(ABI, Rules)> {
    let handling = |abi| Some((abi, Rules::handling(AccessFs::from_write(abi))?));
    let rules = [ABI::V3, ABI::V2, ABI::V1].into_iter().find_map(handling);
    rules.ok_or_else(|| io::Error::other("Landlock is not available"))
}

/// What the command can do without the supervisor, if a call is let through.
pub struct OwnRights {
    pub devices: OwnDevices,
    /// Before Linux 6.2, Landlock does not stop a file from being cut.
    pub can_truncate: bool,
}

/// The names in `/dev` that the command opens by its own right. Terminals, tunnels and graphics cards belong to the
/// process that opens them. One rule for all of `/dev` would also open the ordinary files in `/dev/shm`.
pub struct OwnDevices(Vec<Box<[u8]>>);

impl OwnDevices {
    fn allow(rules: &mut Rules) -> io::Result<OwnDevices> {
        let directory = match open(c"/dev", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(OwnDevices(Vec::new())),
            opened => opened?,
        };
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut entries = RawDir::new(&directory, &mut buffer);
        let mut names = Vec::new();
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            let is_wanted = match entry.file_type() {
                FileType::Directory => !matches!(name, b"." | b".." | b"shm" | b"hugepages"),
                FileType::CharacterDevice => !is_numbered_console(name),
                // A sandbox mounts each device on an empty file.
                FileType::RegularFile => rustix::fs::statat(&directory, name, rustix::fs::AtFlags::SYMLINK_NOFOLLOW)
                    .is_ok_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::CharacterDevice),
                _ => false,
            };
            // The supervisor opens whatever gets no rule.
            if is_wanted && let Ok(device) = open_path(&directory, name) {
                rules.allow_writing(device)?;
                names.push(name.into());
            }
        }
        Ok(OwnDevices(names))
    }

    pub fn include(&self, path: &Path) -> bool {
        let first = path.strip_prefix("/dev").ok().and_then(|rest| rest.iter().next());
        first.is_some_and(|first| self.0.iter().any(|name| OsStr::from_bytes(name) == first))
    }
}

/// There are over a hundred of these, and a rule for each would slow every start.
fn is_numbered_console(name: &[u8]) -> bool {
    matches!(name, [b'v', b'c', b's', ..] | [b't', b't', b'y', b'S' | b'0'..=b'9', ..])
}
