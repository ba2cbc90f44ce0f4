//! What only a root-owned install has: commands on the `PATH`, a sudoers rule and AppArmor profiles.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use lane_guard_disk::locations::{ALIASES, CLI_NAME, HOOK_NAME};
use lane_guard_hosts::installer::{Direction, FileChange, Installation};

use super::delegation::GRANT_COMMANDS;
use super::programs;

pub const LIBRARY: &str = "/usr/local/lib/lane-guard";
const LINKS: &str = "/usr/local/bin";
const PACKAGED: &str = "/usr/bin/lane-guard";
const APPARMOR: &str = "/etc/apparmor.d";
/// Exists where the kernel lets only programs with a profile use user namespaces.
pub const APPARMOR_RESTRICTION: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/// sudoers and AppArmor each give most punctuation a meaning.
fn is_plain(text: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || "/._-+".contains(character))
}

pub fn check_folder(folder: &Path) -> anyhow::Result<()> {
    let advice = "with --system its path may hold only letters, digits and / . _ - +";
    ensure!(is_plain(&folder.to_string_lossy()), "cannot use the folder {}: {advice}", folder.display());
    Ok(())
}

/// `lane-guard` and the predecessor's three commands, where `sudo` finds them. All hosts share them.
pub fn commands(direction: Direction) -> anyhow::Result<Vec<FileChange>> {
    let bin = Path::new(LIBRARY).join("bin");
    let cli = bin.join(CLI_NAME);
    let links = ALIASES.iter().flat_map(|name| [bin.join(name), Path::new(LINKS).join(name)]);
    let mut changes = Vec::new();
    if direction == Direction::Uninstall {
        let ours =
            links.chain([Path::new(LINKS).join(CLI_NAME)]).filter(|link| fs::read_link(link).is_ok_and(|to| to == cli));
        changes.extend(ours.chain([bin.join(HOOK_NAME), cli.clone()]).map(|path| FileChange::removal(&path)));
    } else {
        changes.extend([programs::copy(HOOK_NAME, &bin)?, programs::copy(CLI_NAME, &bin)?]);
        for link in links {
            if link.is_file() && !link.is_symlink() {
                changes.push(FileChange::file(&link.with_extension("old"), fs::read(&link)?, 0o644));
            }
            changes.push(FileChange::link(&link, &cli));
        }
        let on_path = Path::new(LINKS).join(CLI_NAME);
        // The link would hide the package's program, and so each upgrade of it.
        changes.push(match Path::new(PACKAGED).exists() {
            true => FileChange::removal(&on_path).filter(|_| fs::read_link(&on_path).is_ok_and(|to| to == cli)),
            false => FileChange::link(&on_path, &cli).filter(|_| !on_path.exists()),
        });
    }
    Ok(changes.into_iter().flatten().chain(apparmor(direction, CLI_NAME, &bin)).collect())
}

/// Lets the gateway's `user` change grants, or with `None` nobody.
pub fn sudoers(installation: &Installation, user: Option<&str>) -> anyhow::Result<Option<FileChange>> {
    let Some(file) = installation.host.installer().sudoers_file() else { return Ok(None) };
    let Some(user) = user else { return Ok(FileChange::removal(file)) };
    let is_name = is_plain(user.trim_start_matches('#')) && !user.starts_with('+') && user != "ALL";
    ensure!(is_name, "the user name `{user}` cannot be put in a sudoers rule: give its number, as --user '#1000'");
    let (host, program) = (installation.host.name(), installation.program(CLI_NAME));
    let program = program.display();
    let commands = GRANT_COMMANDS.map(|command| format!("{program} {command} *")).join(", \\\n    ");
    let text = format!(
        "# Written by `lane-guard install {host} --system`, for the owner's /lane chat commands.\n\
         # Under sudo this copy of the program only changes grants, takes no other table, and does nothing while the\n\
         # fence is off. The first entry is for sudo-rs before 0.2.13, to which `*` is no wildcard. Every other sudo\n\
         # takes it back with the second.\n\
         {user} ALL = (root) NOPASSWD: {program}, \\\n    PASSWD: !{program} *, \\\n    NOPASSWD: {commands}\n"
    );
    Ok(FileChange::file(file, text, 0o440))
}

/// A profile that confines nothing, and lets the programs in `bin` make a user namespace.
pub fn apparmor(direction: Direction, name: &str, bin: &Path) -> Vec<FileChange> {
    let directory = Path::new(APPARMOR);
    let (profile, disabled) = (directory.join(name), directory.join("disable").join(name));
    if direction == Direction::Uninstall || !directory.exists() {
        return [disabled, profile].iter().filter_map(|path| FileChange::removal(path)).collect();
    }
    let text = format!(
        "# Written by `lane-guard install --system`: the fixed fence needs a user namespace.\n\
         abi <abi/4.0>,\n\ninclude <tunables/global>\n\n\
         profile {name} {}/lane-guard{{,-hook}} flags=(unconfined) {{\n  userns,\n}}\n",
        bin.display()
    );
    // AppArmor 3 neither restricts user namespaces nor knows the rule.
    let switch = if directory.join("abi/4.0").exists() {
        FileChange::removal(&disabled)
    } else {
        FileChange::link(&disabled, &profile)
    };
    [switch, FileChange::file(&profile, text, 0o644)].into_iter().flatten().collect()
}

/// Has the kernel take up the profiles among these changes, where it needs them.
pub fn load_profiles(changes: &[FileChange]) -> anyhow::Result<()> {
    let is_profile = |path: &&Path| path.parent() == Some(APPARMOR.as_ref()) && path.exists();
    let profiles: Vec<&Path> = changes.iter().map(|change| &*change.path).filter(is_profile).collect();
    if profiles.is_empty() || !Path::new(APPARMOR_RESTRICTION).exists() {
        return Ok(());
    }
    let loaded = Command::new("/usr/sbin/apparmor_parser").arg("--replace").args(profiles).status();
    ensure!(loaded.is_ok_and(|status| status.success()), "apparmor_parser could not load the profiles in {APPARMOR}");
    Ok(())
}
