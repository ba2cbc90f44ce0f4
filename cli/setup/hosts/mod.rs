//! Each host's settings: where they are, what we put in them, and what in them can switch us off.

pub mod claude;
mod codex;
mod gemini;
pub mod openclaw;

use std::path::{Path, PathBuf};

use lane_guard_compiler::escape;
use lane_guard_hosts::Host;
use lane_guard_shell::quote;
use serde_json::Value;

use super::Direction;
use super::change::Change;
use super::doctor::Findings;
use super::json_settings::{JsonSettings, read_settings};
use super::programs::HOOK;
use super::record::Installation;

/// Longer than the hook's own deadline, so that the hook is the one that gives up.
const TIMEOUT_SECONDS: u32 = 10;

pub fn title(host: Host) -> &'static str {
    match host {
        Host::Openclaw => "OpenClaw",
        Host::Claude => "Claude Code",
        Host::Codex => "Codex",
        Host::Gemini => "Gemini CLI",
    }
}

pub fn settings_file(host: Host, system: bool, home: &Path) -> std::io::Result<PathBuf> {
    std::path::absolute(match host {
        Host::Openclaw => openclaw::config_file(home),
        Host::Claude => claude::settings_file(system, home),
        Host::Codex => codex::settings_file(system, home),
        Host::Gemini => gemini::settings_file(system, home),
    })
}

/// What no agent may write once the guard is in this host.
pub fn own_globs(installation: &Installation, home: &Path) -> Vec<String> {
    let mut files = vec![installation.folder.clone(), installation.settings.clone()];
    let mut globs: Vec<String> = installation.host.project_files().iter().map(|file| format!("/**/{file}")).collect();
    match installation.host {
        Host::Openclaw => openclaw::add_own(installation, home, &mut files, &mut globs),
        Host::Claude => files.push(claude::settings_file(false, home)),
        Host::Codex => files.extend(codex::user_files(home)),
        Host::Gemini => files.extend(gemini::user_files(home)),
    }
    let real: Vec<PathBuf> = lane_guard_hosts::resolved(&files).iter().map(|real| real.to_path_buf()).collect();
    globs.extend(files.iter().chain(&real).map(|file| escape(&file.to_string_lossy())));
    globs.sort();
    globs.dedup();
    globs
}

pub fn edit(direction: Direction, installation: &mut Installation) -> anyhow::Result<Vec<Change>> {
    let changes = match installation.host {
        Host::Openclaw => vec![openclaw::edit(direction, installation)?],
        Host::Claude => vec![claude::edit(direction, installation)?],
        Host::Codex => codex::edit(direction, installation)?,
        Host::Gemini => vec![gemini::edit(direction, installation)?],
    };
    Ok(changes.into_iter().flatten().collect())
}

/// Adds what switches the hook off, for the user and for the project in `directory`, and what this set-up cannot hold.
pub fn inspect(installation: &Installation, directory: &Path, findings: &mut Findings) {
    let mut files = installation.host.project_files_around(directory);
    if !files.contains(&installation.settings) {
        files.push(installation.settings.clone());
    }
    match installation.host {
        Host::Openclaw => openclaw::inspect(installation, findings),
        Host::Claude => claude::inspect(installation, &files, findings),
        Host::Codex => codex::inspect(installation, files, findings),
        Host::Gemini => gemini::inspect(installation, &files, findings),
    }
}

/// A variable that names a place, with `~` as hosts read it.
fn place_in(variable: &str, home: &Path) -> Option<PathBuf> {
    let value = std::env::var(variable).ok()?;
    let path = Some(Path::new(value.trim())).filter(|path| !path.as_os_str().is_empty())?;
    std::path::absolute(path.strip_prefix("~").map_or(path.to_owned(), |rest| home.join(rest))).ok()
}

/// The hook and its arguments, for a host that hands them to a shell.
fn hook_line(installation: &Installation) -> String {
    let words = [installation.hook().to_string_lossy().into_owned()].into_iter().chain(installation.hook_arguments());
    words.map(|word| quote(&word).into_owned()).collect::<Vec<_>>().join(" ")
}

/// A matcher group that also holds another's handler is not ours.
fn is_our_group(group: &Value) -> bool {
    let runs_our_hook = |handler: &Value| handler["command"].as_str().is_some_and(|command| command.contains(HOOK));
    group["hooks"].as_array().is_some_and(|handlers| !handlers.is_empty() && handlers.iter().all(runs_our_hook))
}

/// Keeps our group in an event's list, or takes it out. Gives the place that it has or had.
fn keep_group(
    settings: &mut JsonSettings,
    direction: Direction,
    event: &str,
    group: Value,
) -> anyhow::Result<Option<usize>> {
    settings.keep_item(&["hooks", event], (direction == Direction::Install).then_some(group), is_our_group)
}

/// Claude Code and Codex ignore a settings file that is not strict JSON, and say nothing.
fn check_strictness(installation: &Installation, takes_mark: bool, findings: &mut Findings) {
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
    findings.fault(host.name(), format!("{file} {problem}, so {} ignores it and runs unguarded", title(host)), fix);
}

/// The limit of every install below the system's.
fn note_project_limit(installation: &Installation, file: &str, findings: &mut Findings) {
    let (host, title) = (installation.host.name(), title(installation.host));
    let limit = format!(
        "a project's {file} can switch a user-level hook off. Agents are refused that file, but it can come with a \
         repository, or be made by a script"
    );
    findings.note(host, limit, format!("sudo lane-guard install {host} --system, which {title} lets no project undo"));
}
