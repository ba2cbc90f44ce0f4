//! Gemini CLI's settings.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{TIMEOUT_SECONDS, hook_line, keep_group, place_in};
use crate::setup::Direction;
use crate::setup::change::Change;
use crate::setup::doctor::Findings;
use crate::setup::json_settings::{Dialect, JsonSettings};
use crate::setup::programs::system_program;
use crate::setup::record::Installation;

const SYSTEM: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/GeminiCli" } else { "/etc/gemini-cli" };
const NAME: &str = "lane-guard";
const ENABLED: [&str; 2] = ["hooksConfig", "enabled"];
const DISABLED: [&str; 2] = ["hooksConfig", "disabled"];

pub fn settings_file(system: bool, home: &Path) -> PathBuf {
    let users = || place_in("GEMINI_CLI_HOME", home).unwrap_or_else(|| home.to_owned()).join(".gemini");
    if system { SYSTEM.into() } else { users() }.join("settings.json")
}

pub fn user_files(home: &Path) -> [PathBuf; 4] {
    ["settings.json", "trustedFolders.json", ".env", "extensions"]
        .map(|name| settings_file(false, home).with_file_name(name))
}

pub fn edit(direction: Direction, installation: &mut Installation) -> anyhow::Result<Option<Change>> {
    let mut settings = JsonSettings::read(&installation.settings, Dialect::Comments)?;
    // Gemini runs the call if a hook hangs, dies or fails silently, so the shell turns each into a denial.
    let timeout =
        system_program("timeout").map(|timeout| format!("{} -s KILL {} ", timeout.display(), TIMEOUT_SECONDS - 2));
    let limit = timeout.unwrap_or_default();
    let command = format!("{limit}{} || {{ echo lane-guard refused this call >&2; exit 2; }}", hook_line(installation));
    let handler = json!({"name": NAME, "type": "command", "timeout": TIMEOUT_SECONDS * 1000, "command": command});
    keep_group(&mut settings, direction, "BeforeTool", json!({"matcher": ".*", "hooks": [handler]}))?;
    let handler = json!({"name": "lane-guard-explain", "type": "command", "command": hook_line(installation)});
    let after = json!({"matcher": "run_shell_command", "hooks": [handler]});
    keep_group(&mut settings, direction, installation.host.event_after_command(), after)?;
    settings.keep_value(direction, &ENABLED, true.into(), &mut installation.replaced)?;
    settings.keep_item(&DISABLED, None, |name| name == NAME)?;
    Ok(settings.into_change())
}

pub fn inspect(installation: &Installation, files: &[PathBuf], findings: &mut Findings) {
    let system = settings_file(true, Path::new("/"));
    for file in files.iter().chain([&system].into_iter().filter(|_| !installation.system)) {
        let Ok(settings) = JsonSettings::read(file, Dialect::Comments) else { continue };
        let is_disabled = settings.list(&DISABLED).iter().any(|name| name == NAME);
        if is_disabled || !installation.system && settings.get(&ENABLED) == Some(false.into()) {
            findings.fault("gemini", format!("hooksConfig in {} switches the hook off", file.display()), "remove it");
        }
    }
    const ELSEWHERE: &str = "GEMINI_CLI_SYSTEM_SETTINGS_PATH";
    if installation.system && std::env::var_os(ELSEWHERE).is_some_and(|path| path != system) {
        findings.fault("gemini", format!("{ELSEWHERE} hides the system's settings"), format!("unset {ELSEWHERE}"));
    }
    findings.note(
        "gemini",
        "no hook runs in a folder that is not trusted, and a project's .gemini/settings.json can disable even the \
         system's. Agents are refused that file, but it can come with a repository, or be made by a script",
        "run `lane-guard doctor` in each project, or start it as `lane-guard run -- gemini`",
    );
}
