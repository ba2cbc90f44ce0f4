//! An installation's folder: copies of our programs, `setup.json`, and the host's plugin.
//!
//! They are copies because the originals may lie where an agent can write, or be gone tomorrow.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lane_guard_compiler::escape;
use lane_guard_disk::locations::{CLI_NAME, HOOK_NAME, PROGRAMS, SHELL_NAME};
use lane_guard_fence::{Backend, Plan, survey};
use lane_guard_hosts::installer::{FileChange, Installation, system_program};
use lane_guard_hosts::{Setup, outdated};

use super::system;

/// The program of that name beside the running one.
pub fn original(name: &str) -> anyhow::Result<PathBuf> {
    let running = std::env::current_exe().context("cannot find the running program")?;
    Ok(if name == CLI_NAME { running } else { running.with_file_name(name) })
}

pub fn running_directory() -> anyhow::Result<PathBuf> {
    Ok(original(CLI_NAME)?.parent().context("the running program is in no directory")?.to_owned())
}

/// Whether `install` put the programs in this directory.
pub fn is_install_folder(directory: &Path) -> bool {
    directory.starts_with(system::LIBRARY) || directory.join(Setup::FILE_NAME).exists()
}

/// Where an upgrade will show: here, unless the recorded place is as good, or this is only a copy.
fn watched_originals(installation: &Installation) -> anyhow::Result<PathBuf> {
    let running = running_directory()?;
    let recorded = Setup::beside(&installation.hook()).ok().and_then(|setup| setup.originals);
    let is_as_good = |recorded: &PathBuf| {
        !is_install_folder(recorded) && recorded.join(HOOK_NAME).exists() && !outdated::differ(&running, recorded)
    };
    Ok(recorded.filter(|recorded| is_install_folder(&running) || is_as_good(recorded)).unwrap_or(running))
}

/// Globs for the originals, which the owner goes on running, also with sudo, and for links to them in `PATH`, as pipx makes.
pub fn original_globs(installation: &Installation) -> anyhow::Result<Vec<String>> {
    let originals = [running_directory()?, watched_originals(installation)?];
    // The fixed fence on Landlock would freeze `~/.cargo` and its like, so there `**` leaves them to the others.
    let has_mounts = survey(&Plan::default()).is_ok_and(|survey| survey.backend == Backend::Mounts);
    let depth = if has_mounts { "" } else { "/**" };
    let path = std::env::var_os("PATH").unwrap_or_default();
    // Under sudo, `PATH` lacks the directory of the link that was typed.
    let typed = std::env::args_os().next().and_then(|program| Some(Path::new(&program).parent()?.to_owned()));
    let searched = std::env::split_paths(&path).chain(typed).filter_map(|directory| directory.canonicalize().ok());
    let mut globs = BTreeSet::new();
    for directory in searched.chain(originals.clone()) {
        let is_original = |name: &&&str| match directory.join(name).canonicalize() {
            Ok(program) => originals.iter().any(|place| *place == directory || program.parent() == Some(place)),
            Err(_) => false,
        };
        let literal = escape(directory.to_string_lossy().trim_end_matches('/'));
        globs.extend(PROGRAMS.iter().filter(is_original).map(|name| format!("{literal}{depth}/{name}")));
    }
    Ok(Vec::from_iter(globs))
}

pub fn copy(name: &str, directory: &Path) -> anyhow::Result<Option<FileChange>> {
    let original = original(name)?;
    let missing = || format!("cannot read {}, which must lie beside lane-guard", original.display());
    Ok(FileChange::file(&directory.join(name), fs::read(&original).with_context(missing)?, 0o755))
}

pub fn install(installation: &Installation) -> anyhow::Result<Vec<FileChange>> {
    let Installation { host, folder, .. } = installation;
    ensure!(
        is_ours(installation),
        "{} holds other files; lane-guard closes its folder whole, so it needs one of its own",
        folder.display()
    );
    let setup = Setup {
        version: Setup::VERSION,
        host: *host,
        table: installation.table.clone(),
        bash: system_program("bash")
            .context("lane-guard runs commands with bash, which is in none of the system's directories")?,
        system: installation.system,
        prefix: host.installer().owners_prefix(installation),
        originals: Some(watched_originals(installation)?),
    };
    let bin = folder.join("bin");
    let setup = FileChange::file(&bin.join(Setup::FILE_NAME), serde_json::to_string_pretty(&setup)? + "\n", 0o644);
    let mut changes = vec![setup, copy(HOOK_NAME, &bin)?];
    if host.adapter().shell.is_some() {
        changes.push(FileChange::link(&bin.join(SHELL_NAME), HOOK_NAME.as_ref()));
    }
    // The fence starts it for what is too large for the hook, such as relaying a connection to Docker.
    changes.push(copy(CLI_NAME, &bin)?);
    changes.extend(
        host.installer().plugin().iter().map(|(name, text)| FileChange::file(&folder.join(name), *text, 0o644)),
    );
    Ok(changes.into_iter().flatten().collect())
}

/// `setup.json` is written first and removed last, so it marks our folder even after a crash.
fn is_ours(installation: &Installation) -> bool {
    let holds_only = |directory: &Path, prefix: &str| {
        let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
        entries.all(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
    };
    let folder = &installation.folder;
    match Setup::beside(&installation.hook()) {
        Ok(setup) => setup.host == installation.host,
        Err(_) if installation.program(Setup::FILE_NAME).exists() => installation.hook().exists(),
        Err(_) => holds_only(folder, "bin") && holds_only(&folder.join("bin"), ".lane-guard-"),
    }
}

pub fn uninstall(installation: &Installation) -> Vec<FileChange> {
    if !is_ours(installation) {
        return Vec::new();
    }
    let plugin = installation.host.installer().plugin().iter().rev().map(|(name, _)| installation.folder.join(name));
    let programs = [CLI_NAME, SHELL_NAME, HOOK_NAME, Setup::FILE_NAME].map(|name| installation.program(name));
    plugin.chain(programs).filter_map(|path| FileChange::removal(&path)).collect()
}

/// Removes what is left of a folder, unless someone has put files of their own in it.
pub fn remove_empty_directories(installation: &Installation) {
    let plugin = installation.host.installer().plugin().iter().map(|(name, _)| Path::new(name));
    for directory in plugin.flat_map(|file| file.ancestors().skip(1)).chain(["bin", ""].map(Path::new)) {
        let _ = fs::remove_dir(installation.folder.join(directory));
    }
}
