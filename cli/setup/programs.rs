//! An installation's folder: copies of our programs, `setup.json`, and OpenClaw's plugin.
//!
//! They are copies because the originals may lie where an agent can write, or be gone tomorrow.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lane_guard_compiler::escape;
use lane_guard_disk::locations::{PROGRAMS, SYSTEM_DIRECTORIES};
use lane_guard_fence::{Backend, Plan, survey};
use lane_guard_hosts::{Host, Setup, wrapper};

use super::change::Change;
use super::hosts::claude;
use super::record::Installation;

pub const CLI: &str = "lane-guard";
pub const HOOK: &str = "lane-guard-hook";

macro_rules! plugin {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../../plugins/openclaw/", $name)))),+] };
}

/// The manifest comes last, so that OpenClaw never finds half a plugin.
const PLUGIN: &[(&str, &str)] = plugin![
    "airlock.js",
    "chat.js",
    "gate.js",
    "hook.js",
    "installation.js",
    "sessions.js",
    "index.js",
    "skills/lane-guard/SKILL.md",
    "package.json",
    "openclaw.plugin.json"
];

/// The program of that name beside the running one.
pub fn original(name: &str) -> anyhow::Result<PathBuf> {
    let running = std::env::current_exe().context("cannot find the running program")?;
    Ok(if name == CLI { running } else { running.with_file_name(name) })
}

/// Globs for the originals, which the owner goes on running, also with sudo.
pub fn original_globs() -> anyhow::Result<Vec<String>> {
    let running = original(CLI)?;
    let directory = escape(&running.with_file_name("").to_string_lossy());
    // Landlock would freeze `~/.cargo` and its like, so there `**` leaves them to the hook alone.
    let has_mounts = survey(&Plan::default()).is_ok_and(|survey| survey.backend == Backend::Mounts);
    let depth = if has_mounts { "" } else { "/**" };
    let names = PROGRAMS.iter().filter(|name| running.with_file_name(name).exists());
    Ok(names.map(|name| format!("{}{depth}/{name}", directory.trim_end_matches('/'))).collect())
}

/// Never found through `PATH`, where an agent may be able to put a program of its own.
pub fn system_program(name: &str) -> Option<PathBuf> {
    SYSTEM_DIRECTORIES.iter().map(|directory| Path::new(directory).join(name)).find(|program| program.exists())
}

pub fn copy(name: &str, directory: &Path) -> anyhow::Result<Option<Change>> {
    let original = original(name)?;
    let missing = || format!("cannot read {}, which must lie beside lane-guard", original.display());
    Ok(Change::file(&directory.join(name), fs::read(&original).with_context(missing)?, 0o755))
}

pub fn install(installation: &Installation) -> anyhow::Result<Vec<Change>> {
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
        prefix: claude::owners_prefix(installation),
    };
    let bin = folder.join("bin");
    let setup = Change::file(&bin.join(Setup::FILE_NAME), serde_json::to_string_pretty(&setup)? + "\n", 0o644);
    let mut changes = vec![setup, copy(HOOK, &bin)?];
    if matches!(host, Host::Openclaw | Host::Claude) {
        changes.push(Change::link(&bin.join(wrapper::NAME), HOOK.as_ref()));
    }
    if *host == Host::Openclaw {
        changes.push(copy(CLI, &bin)?);
        changes.extend(PLUGIN.iter().map(|(name, text)| Change::file(&folder.join(name), *text, 0o644)));
    }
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

pub fn uninstall(installation: &Installation) -> Vec<Change> {
    if !is_ours(installation) {
        return Vec::new();
    }
    let plugin = PLUGIN.iter().rev().map(|(name, _)| installation.folder.join(name));
    let programs = [CLI, wrapper::NAME, HOOK, Setup::FILE_NAME].map(|name| installation.program(name));
    plugin.chain(programs).filter_map(|path| Change::removal(&path)).collect()
}

/// Removes what is left of a folder, unless someone has put files of their own in it.
pub fn remove_empty_directories(folder: &Path) {
    for directory in ["skills/lane-guard", "skills", "bin", ""] {
        let _ = fs::remove_dir(folder.join(directory));
    }
}
