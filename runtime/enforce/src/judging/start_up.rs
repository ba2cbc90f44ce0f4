//! A shell's start-up files, which a host runs outside the fence. They are closed unless a lane guards them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lane_guard_disk::{Disk, Entry, LastLink, RealDisk, ResolvedPath, resolve};
use lane_guard_state::{Access, Session};

use super::{Loaded, Verdict};

/// Each of these absolute paths as it resolves, and the symlinks on the way. A device such as `/dev/null` is left out.
pub fn start_up_names(files: &[PathBuf]) -> Vec<ResolvedPath> {
    let mut names = BTreeSet::new();
    for file in files {
        // A command could make a directory readable again, so what lies in it is closed by name.
        let find =
            |last| resolve(&ResolvedPath::root(), file, last, |step| RealDisk.entry(step).or(Ok(Entry::Missing)));
        if let Ok(found) = find(LastLink::Follow).or_else(|_| find(LastLink::Keep)) {
            names.extend(found.links.into_iter().map(|(link, _)| link));
            names.extend((found.entry != Entry::Special).then_some(found.path));
        }
    }
    Vec::from_iter(names)
}

impl Loaded {
    /// A name that a lane closes to every write is left to that lane, so that the owner can open it. One that cannot
    /// be judged is not.
    pub(crate) fn unguarded(&self, names: &[ResolvedPath]) -> Vec<ResolvedPath> {
        let nobody = Session::default();
        let access = || Access::without_grants(&nobody);
        let judge = self.judge(&access).without_survey();
        let is_guarded = |name| match judge.verdict(name) {
            Ok(Verdict::Closed(lane, ..)) => lane.is_sealed(),
            _ => false,
        };
        names.iter().filter(|name| !is_guarded(name)).cloned().collect()
    }
}
