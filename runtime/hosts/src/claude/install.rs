//! Claude Code's settings.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::ensure;
use lane_guard_disk::locations::SHELL_NAME;
use serde_json::{Value, json};

use super::{PROTOCOL, added_directories, prefix};
use crate::Setup;
use crate::installer::json_settings::{Dialect, JsonSettings};
use crate::installer::trial::{self, tool_event};
use crate::installer::{
    Direction, FileChange, Findings, Installation, Installer, OwnPaths, TIMEOUT_SECONDS, check_strictness,
    note_project_limit, place_in,
};

const MANAGED: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };
const PREFIX: [&str; 2] = ["env", prefix::VARIABLE];

pub struct Install;

impl Installer for Install {
    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn settings_file(&self, system: bool, home: &Path) -> PathBuf {
        match system {
            true => Path::new(MANAGED).join("managed-settings.d/50-lane-guard.json"),
            false => place_in("CLAUDE_CONFIG_DIR", home).unwrap_or_else(|| home.join(".claude")).join("settings.json"),
        }
    }

    fn own_paths(&self, _: &Installation, home: &Path) -> OwnPaths {
        let settings = self.settings_file(false, home);
        let plugins = settings.with_file_name("plugins");
        // What can declare a hook. Plugins write elsewhere in their folders, and from inside the fence.
        let declarations = ["hooks/hooks.json", ".claude-plugin", "skills/*/SKILL.md", "agents", "commands"];
        let mut patterns = Vec::from(declarations.map(|name| (plugins.clone(), format!("/cache/*/*/*/{name}"))));
        patterns.push((settings.with_file_name("skills"), "/*/.claude-plugin".into()));
        OwnPaths { files: vec![plugins.join("installed_plugins.json"), settings], patterns }
    }

    fn owners_prefix(&self, installation: &Installation) -> Option<String> {
        let prefix = installation.replaced.get(&PREFIX.join("."))?.as_str()?;
        (!prefix.is_empty()).then(|| prefix.to_owned())
    }

    fn edit(&self, direction: Direction, installation: &mut Installation) -> anyhow::Result<Vec<FileChange>> {
        let mut settings = JsonSettings::read(&installation.settings, Dialect::Comments)?;
        // With `args` no shell starts the hook, so no prefix can stand in for it.
        let handler = json!({
            "type": "command",
            "command": installation.hook(),
            "args": installation.hook_arguments(),
            "timeout": TIMEOUT_SECONDS,
            "onFailure": "block",
        });
        let group = json!({"matcher": "*", "hooks": [handler]});
        for event in ["PreToolUse", "UserPromptExpansion", added_directories::EVENT] {
            settings.keep_hook(event, (direction == Direction::Install).then_some(&group))?;
        }
        settings.keep_hook(PROTOCOL.event_after_command, None)?;
        settings
            .keep_writable(&["sandbox", "filesystem", "allowWrite"], &installation.writable_directory(direction))?;

        let found = settings.get(&PREFIX).and_then(|prefix| prefix.as_str().map(PathBuf::from));
        let earlier = found.filter(|prefix| prefix::has_our_name(prefix));
        let ours = earlier
            .clone()
            .filter(|_| direction == Direction::Uninstall)
            .unwrap_or_else(|| installation.program(SHELL_NAME));
        // An earlier wrapper of ours knows what it replaced, even if it was installed with another table.
        let inherited = earlier
            .map(|earlier| Setup::beside(&earlier).map_or(self.owners_prefix(installation), |setup| setup.prefix));
        let found = json!(inherited.map_or_else(|| settings.get(&PREFIX), |prefix| prefix.map(Value::from)));
        installation.replaced.insert(PREFIX.join("."), found);
        settings.keep_value(direction, &PREFIX, json!(ours), &mut installation.replaced)?;
        // Claude Code takes what follows ` -` for options.
        for prefix in [ours.to_string_lossy().into_owned()].into_iter().chain(self.owners_prefix(installation)) {
            let advice = "put it in a script whose path has none";
            ensure!(
                direction == Direction::Uninstall || !prefix.contains(" -"),
                "the shell prefix `{prefix}` holds ` -`: {advice}"
            );
        }
        // The system's file is one that we made.
        let is_unused = direction == Direction::Uninstall && installation.system && settings.is_empty();
        Ok(Vec::from_iter(if is_unused { FileChange::removal(&installation.settings) } else { settings.into_change() }))
    }

    fn inspect(&self, installation: &Installation, files: &[PathBuf], findings: &mut Findings) {
        check_strictness(installation, true, findings);
        let managed = Path::new(MANAGED).join("managed-settings.json");
        let is_set = |file: &Path, name: &[&str], matters: &dyn Fn(Value) -> bool| {
            JsonSettings::read(file, Dialect::Comments)
                .ok()
                .and_then(|settings| settings.get(name))
                .is_some_and(matters)
        };
        let mut switches_off = |file: &Path, name: &[&str], matters: &dyn Fn(Value) -> bool, what: &str| {
            if is_set(file, name, matters) {
                let name = name.join(".");
                findings.fault(
                    "claude",
                    format!("{name} in {} switches {what} off", file.display()),
                    format!("remove {name} from it"),
                );
            }
        };
        switches_off(&managed, &["disableAllHooks"], &|value| value == true, "the hook");
        if installation.system {
            return;
        }
        switches_off(&managed, &["allowManagedHooksOnly"], &|value| value == true, "a user-level hook");
        for file in files.iter().chain([&managed]) {
            switches_off(file, &PREFIX, &|value| value != json!(installation.program(SHELL_NAME)), "the fence");
        }
        files.iter().for_each(|file| switches_off(file, &["disableAllHooks"], &|value| value == true, "the hook"));
        note_project_limit(installation, ".claude/settings.json or settings.local.json", findings);
    }

    fn write_call(&self, file: &Path) -> Value {
        tool_event("Write", json!({"file_path": file}))
    }

    fn command(&self, installation: &Installation, script: &str) -> anyhow::Result<Command> {
        let mut command = Command::new(installation.program(SHELL_NAME));
        command.env(prefix::SESSION_VARIABLE, trial::SESSION).arg(script);
        Ok(command)
    }
}
