//! Gemini CLI's settings.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};

use super::{EVENT, PROTOCOL};
use crate::installer::json_settings::{Dialect, JsonSettings};
use crate::installer::trial::{self, tool_event};
use crate::installer::{
    Direction, FileChange, Findings, Installation, Installer, OwnPaths, TIMEOUT_SECONDS, hook_line, place_in,
    system_program,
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
        let command = limited_hook_line(installation);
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
            // No setting makes a directory writable in that sandbox.
            if settings.get(&["security", "toolSandboxing"]) == Some(true.into()) {
                let limit = format!(
                    "under security.toolSandboxing in {}, what commands change is not recorded, and cannot be undone",
                    file.display()
                );
                findings.note("gemini", limit, "turn it off, if you need `undo` more");
            }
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

    fn write_call(&self, file: &Path) -> Value {
        tool_event("write_file", json!({"file_path": file}))
    }

    fn ask_hook(&self, installation: &Installation, call: &Value) -> io::Result<Output> {
        trial::send(in_bash(&limited_hook_line(installation))?, trial::Channel::Socket, call)
    }

    fn command(&self, installation: &Installation, script: &str) -> anyhow::Result<Command> {
        let answer = self.ask_hook(installation, &tool_event("run_shell_command", json!({"command": script})))?;
        Ok(in_bash(&trial::rewritten(&answer, "/hookSpecificOutput/tool_input/command")?)?)
    }
}

/// Gemini runs the call if a hook hangs.
fn limited_hook_line(installation: &Installation) -> String {
    let limit =
        system_program("timeout").map(|timeout| format!("{} -s KILL {} ", timeout.display(), TIMEOUT_SECONDS - 2));
    limit.unwrap_or_default() + &hook_line(installation)
}

/// Gemini loads the nearest `.env`.
fn in_bash(script: &str) -> io::Result<Command> {
    let (here, home) = (std::env::current_dir()?, std::env::home_dir());
    let places = here.ancestors().chain(home.as_deref());
    let dotenv =
        places.flat_map(|place| [".gemini/.env", ".env"].map(|name| place.join(name))).find(|file| file.exists());
    Ok(trial::in_shell("bash".as_ref(), script, dotenv.as_deref()))
}
