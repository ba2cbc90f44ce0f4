//! The half of a host that `install` and `doctor` use, and what those halves share. The hook links none of it.

mod file_change;
mod findings;
pub(crate) mod hook_groups;
mod installation;
pub mod json_settings;
mod sandbox;
pub(crate) mod toml_settings;
pub mod trial;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use lane_guard_disk::locations::SYSTEM_DIRECTORIES;
use lane_guard_shell::quote;
use serde_json::Value;

pub use file_change::{FileAction, FileChange, nearest_existing};
pub use findings::{Finding, Findings, Status};
pub use installation::Installation;
use json_settings::read_settings;

use crate::start_up;

/// Longer than the hook's own deadline, so that the hook is the one that gives up.
pub(crate) const TIMEOUT_SECONDS: u32 = 10;

/// Whether the guard is going into a host or coming out.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Install,
    Uninstall,
}

/// What no agent may write once the guard is in a host.
#[derive(Default)]
pub struct OwnPaths {
    pub files: Vec<PathBuf>,
    /// A path, and a glob to be appended to it.
    pub patterns: Vec<(PathBuf, String)>,
}

pub trait Installer: Sync {
    /// The host's name as its makers write it.
    fn title(&self) -> &'static str;

    /// The file that loads the hook.
    fn settings_file(&self, system: bool, home: &Path) -> PathBuf;

    /// What must be closed beside that file, the project files and our folder.
    fn own_paths(&self, installation: &Installation, home: &Path) -> OwnPaths;

    /// The changes to the host's settings. What they replace is recorded in `installation`.
    fn edit(&self, direction: Direction, installation: &mut Installation) -> anyhow::Result<Vec<FileChange>>;

    /// Adds what in these settings files switches the hook off, and what this set-up cannot enforce.
    fn inspect(&self, installation: &Installation, files: &[PathBuf], findings: &mut Findings);

    /// For `doctor`: the call with which the host announces a write to `file`.
    fn write_call(&self, file: &Path) -> Value;

    /// For `doctor`: starts the hook as the host does, and sends it a call.
    fn ask_hook(&self, installation: &Installation, call: &Value) -> io::Result<Output> {
        let mut hook = Command::new(installation.hook());
        hook.args(installation.hook_arguments());
        trial::send(hook, trial::Channel::Pipe, call)
    }

    /// For `doctor`: what the host would start for an agent's command.
    fn command(&self, installation: &Installation, script: &str) -> anyhow::Result<Command>;

    /// For `doctor`: asks the host, if it is running, whether it has loaded the guard.
    fn ask_running_host(&self, _installation: &Installation, _findings: &mut Findings) {}

    /// The names and texts of the files of our plugin, in the order that they are written in.
    fn plugin(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The file whose owner and mode show that nobody else can unload the guard.
    fn loader(&self, installation: &Installation) -> PathBuf {
        installation.settings.clone()
    }

    /// The owner's own shell prefix, which ours has replaced and then runs.
    fn owners_prefix(&self, _installation: &Installation) -> Option<String> {
        None
    }

    /// Where the sudoers rule goes, if the plugin changes grants. It then gets a copy of `lane-guard` too.
    fn sudoers_file(&self) -> Option<&'static Path> {
        None
    }
}

/// Never found through `PATH`, where an agent may be able to put a program of its own.
pub fn system_program(name: &str) -> Option<PathBuf> {
    SYSTEM_DIRECTORIES.iter().map(|directory| Path::new(directory).join(name)).find(|program| program.exists())
}

/// A variable that names a place, with `~` as hosts read it.
pub(crate) fn place_in(variable: &str, home: &Path) -> Option<PathBuf> {
    let value = std::env::var(variable).ok()?;
    let path = Some(Path::new(value.trim())).filter(|path| !path.as_os_str().is_empty())?;
    std::path::absolute(path.strip_prefix("~").map_or(path.to_owned(), |rest| home.join(rest))).ok()
}

/// The hook and its arguments, for a host that hands them to a shell. The line turns every failure into a denial, and
/// keeps the shell alive for the hook to examine.
pub(crate) fn hook_line(installation: &Installation) -> String {
    let words = [installation.hook().to_string_lossy().into_owned()].into_iter().chain(installation.hook_arguments());
    let hook = words.map(|word| quote(&word).into_owned()).collect::<Vec<_>>().join(" ");
    format!("{hook} {} /proc/$$ || {{ echo lane-guard refused this call >&2; exit 2; }}", start_up::OPTION)
}

/// For a host that ignores a settings file that is not strict JSON, and says nothing.
pub(crate) fn check_strictness(installation: &Installation, takes_mark: bool, findings: &mut Findings) {
    let Ok((mark, text)) = read_settings(&installation.settings) else { return };
    let (problem, fix) = match serde_json::from_str::<Value>(&text) {
        Err(cause) if !text.is_empty() => {
            (format!("is not strict JSON ({cause})"), "remove its comments and trailing commas")
        }
        _ if !mark.is_empty() && !takes_mark => {
            ("starts with a byte-order mark".into(), "save it as UTF-8 without one")
        }
        _ => return,
    };
    let (host, file) = (installation.host, installation.settings.display());
    findings.fault(
        host.name(),
        format!("{file} {problem}, so {} ignores it and runs unguarded", host.installer().title()),
        fix,
    );
}

/// The limit of every install below the system's.
pub(crate) fn note_project_limit(installation: &Installation, file: &str, findings: &mut Findings) {
    let (host, title) = (installation.host.name(), installation.host.installer().title());
    let limit = format!(
        "a project's {file} can switch a user-level hook off. Agents are refused that file, but it can come with a \
         repository"
    );
    findings.note(host, limit, format!("sudo lane-guard install {host} --system, which {title} lets no project undo"));
}
