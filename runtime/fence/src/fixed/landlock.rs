//! The fixed fence where nothing can be mounted: a Landlock ruleset.
//!
//! Landlock can only allow, and a right on a directory applies to all below it. So the directories above a closed
//! path get no rights, which freezes their lists of names, and each other thing in them is allowed by itself.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::{env, fs, io};

use landlock::{ABI, AccessFs};
use rustix::fs::CWD;

use super::{Context, Result};
use crate::kernel::{Rules, open_path};
use crate::{FenceError, Plan};

/// The first version that controls `truncate`.
const MIN_ABI: ABI = ABI::V3;
/// These store nothing, and stay writable in a closed `/dev` as they do on a read-only mount.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

pub struct WriteRuleset(Rules);

impl WriteRuleset {
    /// `namespace` is why the other backend is not used.
    pub fn new(namespace: io::Error) -> Result<Self> {
        Rules::handling(AccessFs::from_write(MIN_ABI)).map(Self).ok_or(FenceError::Unavailable { namespace })
    }

    pub fn enforce(mut self, plan: &Plan) -> Result<()> {
        allow_all_but(&mut self.0, plan)?;
        self.0.enforce().context("apply Landlock to", "this process")
    }
}

/// Allows all that can be allowed without opening what the plan closes.
pub fn allow_all_but(rules: &mut Rules, plan: &Plan) -> Result<()> {
    let frozen = frozen(plan);
    let closed = plan.boundaries().iter().filter(|boundary| boundary.is_closed).map(|boundary| &*boundary.path);
    // A rule goes with the inode, so one on a bind mount or hard link of these would open them too.
    for path in frozen.iter().copied().chain(closed) {
        rules.withhold(path).context("close", path)?;
    }

    let open = plan.boundaries().iter().filter(|boundary| !boundary.is_closed).map(|boundary| &*boundary.path);
    let devices = DEVICES.iter().map(Path::new).filter(|device| plan.closes(device));
    for path in open.chain(devices).chain([Path::new("/")]) {
        rules.allow(CWD, path).context("keep open", path)?;
    }
    for &directory in &frozen {
        // What cannot be reached is left without rights.
        let Ok(handle) = open_path(CWD, directory) else { continue };
        for name in names_in(directory) {
            let path = directory.join(&name);
            if plan.at(&path).is_none() && !frozen.contains(path.as_path()) {
                rules.allow(&handle, name.as_ref()).context("keep open", path)?;
            }
        }
    }
    Ok(())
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

/// In a directory that cannot be listed, as `/home` often cannot, the paths to the home and working directories are still known.
fn names_in(directory: &Path) -> Vec<OsString> {
    if let Ok(entries) = fs::read_dir(directory) {
        return entries.flatten().map(|entry| entry.file_name()).collect();
    }
    let known = [env::current_dir().ok(), env::var_os("HOME").and_then(|home| fs::canonicalize(home).ok())];
    known.iter().flatten().filter_map(|path| Some(path.strip_prefix(directory).ok()?.iter().next()?.into())).collect()
}

/// A Landlock domain that allows every write. Being in one keeps a process from mounting, and from reaching other
/// processes' mounts through `/proc` or `ptrace`, whatever ids it takes. Others get that from their user namespace.
pub struct EmptyDomain(Rules);

impl EmptyDomain {
    pub fn new() -> Option<Self> {
        Rules::handling(AccessFs::Refer.into()).map(Self)
    }

    pub fn enforce(mut self) -> Result<()> {
        self.0.allow(CWD, Path::new("/")).context("keep open", "/")?;
        self.0.enforce().context("apply Landlock to", "this process")
    }
}
