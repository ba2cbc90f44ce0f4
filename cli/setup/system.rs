//! What only a root-owned install has: commands on the `PATH`, a sudoers rule and AppArmor profiles.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::ensure;

use super::Direction;
use super::aliases;
use super::change::Change;
use super::delegation::GRANT_COMMANDS;
use super::programs::{self, CLI, HOOK};
use super::record::Installation;

pub const LIBRARY: &str = "/usr/local/lib/lane-guard";
const LINKS: &str = "/usr/local/bin";
pub const SUDOERS: &str = "/etc/sudoers.d/lane-guard";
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
pub fn commands(direction: Direction) -> anyhow::Result<Vec<Change>> {
    let bin = Path::new(LIBRARY).join("bin");
    let cli = bin.join(CLI);
    let links = aliases::NAMES.iter().flat_map(|name| [bin.join(name), Path::new(LINKS).join(name)]);
    let mut changes = Vec::new();
    if direction == Direction::Uninstall {
        let ours =
            links.chain([Path::new(LINKS).join(CLI)]).filter(|link| fs::read_link(link).is_ok_and(|to| to == cli));
        changes.extend(ours.chain([bin.join(HOOK), cli.clone()]).map(|path| Change::removal(&path)));
    } else {
        changes.extend([programs::copy(HOOK, &bin)?, programs::copy(CLI, &bin)?]);
        for link in links {
            if link.is_file() && !link.is_symlink() {
                changes.push(Change::file(&link.with_extension("old"), fs::read(&link)?, 0o644));
            }
            changes.push(Change::link(&link, &cli));
        }
        let on_path = Path::new(LINKS).join(CLI);
        changes.push(Change::link(&on_path, &cli).filter(|_| !on_path.exists()));
    }
    Ok(changes.into_iter().flatten().chain(apparmor(direction, CLI, &bin)).collect())
}

/// Lets the gateway's `user` change grants, or with `None` nobody.
pub fn sudoers(installation: &Installation, user: Option<&str>) -> anyhow::Result<Option<Change>> {
    let Some(user) = user else { return Ok(Change::removal(SUDOERS.as_ref())) };
    let is_name = is_plain(user.trim_start_matches('#')) && !user.starts_with('+') && user != "ALL";
    ensure!(is_name, "the user name `{user}` cannot be put in a sudoers rule: give its number, as --user '#1000'");
    let program = installation.program(CLI);
    let commands = GRANT_COMMANDS.map(|command| format!("{} {command} *", program.display())).join(", \\\n    ");
    let text = format!(
        "# Written by `lane-guard install openclaw --system`, for the owner's /lane chat commands.\n\
         # Under sudo this copy of the program takes no other table, and does nothing while the fence is off.\n\
         {user} ALL = (root) NOPASSWD: \\\n    {commands}\n"
    );
    Ok(Change::file(SUDOERS.as_ref(), text, 0o440))
}

/// A profile that confines nothing, and lets the programs in `bin` make a user namespace.
pub fn apparmor(direction: Direction, name: &str, bin: &Path) -> Vec<Change> {
    let directory = Path::new(APPARMOR);
    let (profile, disabled) = (directory.join(name), directory.join("disable").join(name));
    if direction == Direction::Uninstall || !directory.exists() {
        return [disabled, profile].iter().filter_map(|path| Change::removal(path)).collect();
    }
    let text = format!(
        "# Written by `lane-guard install --system`: the fence needs a user namespace.\n\
         abi <abi/4.0>,\n\ninclude <tunables/global>\n\n\
         profile {name} {}/lane-guard{{,-hook}} flags=(unconfined) {{\n  userns,\n}}\n",
        bin.display()
    );
    // AppArmor 3 neither restricts user namespaces nor knows the rule.
    let switch =
        if directory.join("abi/4.0").exists() { Change::removal(&disabled) } else { Change::link(&disabled, &profile) };
    [switch, Change::file(&profile, text, 0o644)].into_iter().flatten().collect()
}

/// Has the kernel take up the profiles among these changes, where it needs them.
pub fn load_profiles(changes: &[Change]) -> anyhow::Result<()> {
    let is_profile = |path: &&Path| path.parent() == Some(APPARMOR.as_ref()) && path.exists();
    let profiles: Vec<&Path> = changes.iter().map(|change| &*change.path).filter(is_profile).collect();
    if profiles.is_empty() || !Path::new(APPARMOR_RESTRICTION).exists() {
        return Ok(());
    }
    let loaded = Command::new("/usr/sbin/apparmor_parser").arg("--replace").args(profiles).status();
    ensure!(loaded.is_ok_and(|status| status.success()), "apparmor_parser could not load the profiles in {APPARMOR}");
    Ok(())
}
