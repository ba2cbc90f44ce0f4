//! A host runs copies of our programs, which no package manager replaces. This notices when the originals have changed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use lane_guard_disk::locations::{CLI_NAME, HOOK_NAME};
use lane_guard_enforce::fence::enclosing_session;
use lane_guard_guard::Guard;
use lane_guard_shell::quote;
use lane_guard_state::user_directory;

use crate::Setup;

const REMINDER_INTERVAL: Duration = Duration::from_secs(15 * 60);

/// Whether the programs in two directories are different builds. Programs that are gone are no later release.
pub fn differ(ours: &Path, theirs: &Path) -> bool {
    let differs = |name| io::Result::Ok(fs::read(ours.join(name))? != fs::read(theirs.join(name))?);
    ours != theirs && [HOOK_NAME, CLI_NAME].into_iter().any(|name| differs(name).unwrap_or(false))
}

/// Reads no contents, so it can only speak of the `originals` that the `copies` were made from or compared with.
/// Packages set the time of modification, but nothing sets that of the last change.
pub fn may_be_upgraded(copies: &Path, originals: &Path) -> bool {
    [HOOK_NAME, CLI_NAME].into_iter().any(|name| match [copies, originals].map(|place| place.join(name).metadata()) {
        [Ok(copy), Ok(original)] => {
            original.is_file() && (copy.len() != original.len() || copy.ctime() <= original.ctime())
        }
        _ => false,
    })
}

/// The command that installs the host again. It names the original, since `PATH` may lead to a copy, or nowhere.
pub fn install_command(setup: &Setup, copies: &Path, originals: &Path) -> String {
    let [program, table, folder] = [&originals.join(CLI_NAME), &setup.table, copies.parent().unwrap_or(copies)]
        .map(|path| quote(&path.to_string_lossy()).into_owned());
    let (sudo, system) = if setup.system { ("sudo ", " --system") } else { ("", "") };
    format!("{sudo}{program} install {}{system} --table {table} --dir {folder}", setup.host.name())
}

/// What an installed hook that is out of date tells the human, a few times an hour.
pub(crate) fn reminder(guard: &mut Guard) -> Option<String> {
    let program = std::env::current_exe().ok()?;
    let (setup, copies) = (Setup::beside(&program).ok()?, program.parent()?);
    let originals = setup.originals.as_deref().filter(|originals| may_be_upgraded(copies, originals))?;
    // A host inside the fence cannot note the time, so `run` warns in its place.
    let Ok(None) = enclosing_session() else { return None };
    let checked = user_directory(guard.load().ok()?.state_directory()).ok()?;
    let checked = checked.join(["release-checked-", setup.host.name()].concat());
    let age = checked.metadata().and_then(|checked| checked.modified()).ok().and_then(|time| time.elapsed().ok());
    if age.is_some_and(|age| age < REMINDER_INTERVAL) {
        return None;
    }
    // Unnoted, every call would read the programs, and warn again.
    File::create(&checked).and_then(|checked| checked.set_modified(SystemTime::now())).ok()?;
    let command = install_command(&setup, copies, originals);
    differ(copies, originals)
        .then(|| format!("lane-guard was upgraded, but this host runs the old hook. Run `{command}`, and restart it."))
}
