//! Gemini CLI's settings.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{EVENT, PROTOCOL};
use crate::installer::json_settings::{Dialect, JsonSettings};
use crate::installer::{
    Direction, FileChange, Findings, Installation, Installer, OwnPaths, TIMEOUT_SECONDS, hook_line, place_in,
    system_program, tool_event,
};

const SYSTEM: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/GeminiCli" } else { "/etc/gemini-cli" };
const NAME: &str = "lane-guard";
const ENABLED: [&str; 2] = ["hooksConfig", "enabled"];
const DISABLED: [&str; 2] = ["hooksConfig", "disabled"];

pub struct Install;

impl Installer for Install {
    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn settings_file(&self, system: bool, home: &Path) -> PathBuf {
        let users = || place_in("GEMINI_CLI_HOME", home).unwrap_or_else(|| home.to_owned()).join(".gemini");
        if system { SYSTEM.into() } else { users() }.join("settings.json")
    }

    fn own_paths(&self, _: &Installation, home: &Path) -> OwnPaths {
        let names = ["settings.json", "trustedFolders.json", ".env", "extensions"];
        let files = names.map(|name| self.settings_file(false, home).with_file_name(name));
        OwnPaths { files: files.into(), ..OwnPaths::default() }
    }

    fn edit(&self, direction: Direction, installation: &mut Installation) -> anyhow::Result<Vec<FileChange>> {
        let mut settings = JsonSettings::read(&installation.settings, Dialect::Comments)?;
        // Gemini runs the call if a hook hangs, dies or fails silently, so the shell turns each into a denial.
        let timeout =
            system_program("timeout").map(|timeout| format!("{} -s KILL {} ", timeout.display(), TIMEOUT_SECONDS - 2));
        let limit = timeout.unwrap_or_default();
        let command =
            format!("{limit}{} || {{ echo lane-guard refused this call >&2; exit 2; }}", hook_line(installation));
        let handler = json!({"name": NAME, "type": "command", "timeout": TIMEOUT_SECONDS * 1000, "command": command});
        let group = json!({"matcher": ".*", "hooks": [handler]});
        settings.keep_hook(EVENT, (direction == Direction::Install).then_some(&group))?;
        settings.keep_hook(PROTOCOL.event_after_command, None)?;
        settings.keep_value(direction, &ENABLED, true.into(), &mut installation.replaced)?;
        settings.keep_item(&DISABLED, None, |name| name == NAME)?;
        Ok(Vec::from_iter(settings.into_change()))
    }

    fn inspect(&self, installation: &Installation, files: &[PathBuf], findings: &mut Findings) {
        let system = self.settings_file(true, Path::new("/"));
        for file in files.iter().chain([&system].into_iter().filter(|_| !installation.system)) {
            let Ok(settings) = JsonSettings::read(file, Dialect::Comments) else { continue };
            let is_disabled = settings.list(&DISABLED).iter().any(|name| name == NAME);
            if is_disabled || !installation.system && settings.get(&ENABLED) == Some(false.into()) {
                findings.fault(
                    "gemini",
                    format!("hooksConfig in {} switches the hook off", file.display()),
                    "remove it",
                );
            }
        }
        const ELSEWHERE: &str = "GEMINI_CLI_SYSTEM_SETTINGS_PATH";
        if installation.system && std::env::var_os(ELSEWHERE).is_some_and(|path| path != system) {
            findings.fault("gemini", format!("{ELSEWHERE} hides the system's settings"), format!("unset {ELSEWHERE}"));
        }
        findings.note(
            "gemini",
            "no hook runs in a folder that is not trusted, and a project's .gemini/settings.json can disable even the \
         system's. Agents are refused that file, but it can come with a repository",
            "run `lane-guard doctor` in each project, or start it as `lane-guard run -- gemini`",
        );
    }

    fn write_call(&self, session: &str, file: &Path) -> Value {
        tool_event(session, "write_file", json!({"file_path": file}))
    }
}
