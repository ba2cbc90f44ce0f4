//! Where things are by default. A place that cannot be told is `None`, and never gives way to another.

use std::path::{Path, PathBuf};
use std::{env, io};

use nix::unistd::{Uid, User};
use rustix::process::geteuid;

pub const SYSTEM_CONFIG: &str = "/etc/lane-guard";
pub const SYSTEM_STATE: &str = "/var/lib/lane-guard";
pub const TABLE_NAME: &str = "policy.lgt";
pub const POLICY_NAME: &str = "policy.lg";
/// Beside the table: what `install` has set up.
pub const INSTALLED_NAME: &str = "installed.json";
/// Beside the table: the key that signed tables must verify under.
pub const PINNED_KEY_NAME: &str = "deploy.pub";
/// A directory with this name that holds a table or a binary is ours, and closed whole.
pub const OWN_DIRECTORY_NAME: &str = "lane-guard";
pub const CLI_NAME: &str = "lane-guard";
pub const HOOK_NAME: &str = "lane-guard-hook";
/// The hook's other name, under which it is a host's shell.
pub const SHELL_NAME: &str = "lane-guard-shell";
/// The predecessor's commands, which are other names for `lane-guard`.
pub const ALIASES: [&str; 3] = ["lane-guard-arm", "lane-guard-bind", "lane-guard-lane"];
/// The binaries, and the other names that `install` gives them.
pub const PROGRAMS: [&str; 7] = [CLI_NAME, HOOK_NAME, SHELL_NAME, ALIASES[0], ALIASES[1], ALIASES[2], "airlock"];

/// Where the system keeps its own programs.
pub const SYSTEM_DIRECTORIES: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// `None` if there is no such user. The system's library also knows those of LDAP and macOS.
pub fn home_of(user: &str) -> io::Result<Option<PathBuf>> {
    Ok(User::from_name(user)?.map(|user| user.dir))
}

/// This user's home according to the system, whatever the environment says.
pub fn registered_home() -> io::Result<Option<PathBuf>> {
    Ok(User::from_uid(Uid::effective())?.map(|user| user.dir))
}

/// This user's login shell according to the system.
pub fn registered_shell() -> io::Result<Option<PathBuf>> {
    Ok(User::from_uid(Uid::effective())?.map(|user| user.shell))
}

fn absolute_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// What `~` means to the person at the keyboard: under sudo, their home and not root's.
pub fn home() -> Option<PathBuf> {
    match env::var("SUDO_USER") {
        Ok(user) if geteuid().is_root() => home_of(&user).ok()?,
        _ => own_home(),
    }
}

fn own_home() -> Option<PathBuf> {
    absolute_variable("HOME").or_else(|| registered_home().ok()?)
}

fn xdg_directory(variable: &str, fallback: &str) -> Option<PathBuf> {
    let base = absolute_variable(variable).or_else(|| Some(own_home()?.join(fallback)))?;
    Some(base.join(OWN_DIRECTORY_NAME))
}

pub fn user_config() -> Option<PathBuf> {
    xdg_directory("XDG_CONFIG_HOME", ".config")
}

/// For what must stay writable inside the fence, where the state directory is closed.
pub fn user_data() -> Option<PathBuf> {
    xdg_directory("XDG_DATA_HOME", ".local/share")
}

pub fn default_state() -> Option<PathBuf> {
    if geteuid().is_root() { Some(SYSTEM_STATE.into()) } else { xdg_directory("XDG_STATE_HOME", ".local/state") }
}

pub fn system_table() -> PathBuf {
    Path::new(SYSTEM_CONFIG).join(TABLE_NAME)
}

fn system_table_or(config: impl FnOnce() -> Option<PathBuf>) -> PathBuf {
    let system = system_table();
    // A system table that cannot be looked at must fail, not give way to the user's.
    let is_absent = system.try_exists().is_ok_and(|exists| !exists);
    is_absent.then(config).flatten().map_or(system, |config| config.join(TABLE_NAME))
}

/// The system's table if there is one, else the user's.
pub fn default_table() -> PathBuf {
    system_table_or(user_config)
}

/// As [`default_table`], for the hook and the fence, which take no location from the environment.
pub fn default_table_without_environment() -> PathBuf {
    system_table_or(|| Some(registered_home().ok()??.join(".config").join(OWN_DIRECTORY_NAME)))
}
