//! Codex's settings.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use lane_guard_disk::locations;
use serde_json::{Value, json};
use toml_edit::{Array, Item};

use super::requirements::{self, FEATURE, REQUIREMENTS};
use super::{PROTOCOL, trust};
use crate::installer::json_settings::{Dialect, JsonSettings};
use crate::installer::toml_settings::TomlSettings;
use crate::installer::trial::{self, tool_event};
use crate::installer::{
    Direction, FileChange, Findings, Installation, Installer, OwnPaths, TIMEOUT_SECONDS, check_strictness, hook_line,
    note_project_limit, place_in,
};

const CONFIG: &str = "config.toml";
const DOTENV: &str = ".env";
const WRITABLE: [&str; 2] = ["sandbox_workspace_write", "writable_roots"];

pub struct Install;

impl Installer for Install {
    fn title(&self) -> &'static str {
        "Codex"
    }

    fn settings_file(&self, system: bool, home: &Path) -> PathBuf {
        if system {
            return REQUIREMENTS.into();
        }
        // Codex resolves CODEX_HOME, and records trust under the path that results.
        let chosen = place_in("CODEX_HOME", home).map(|place| place.canonicalize().unwrap_or(place));
        chosen.unwrap_or_else(|| home.join(".codex")).join("hooks.json")
    }

    fn own_paths(&self, _: &Installation, home: &Path) -> OwnPaths {
        let hooks = self.settings_file(false, home);
        OwnPaths {
            files: vec![hooks.with_file_name(CONFIG), hooks.with_file_name(DOTENV), hooks],
            ..OwnPaths::default()
        }
    }

    fn edit(&self, direction: Direction, installation: &mut Installation) -> anyhow::Result<Vec<FileChange>> {
        let command = hook_line(installation);
        let handler = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS, "onFailure": "block"});
        let group = json!({"matcher": "*", "hooks": [handler]});
        let ours = (direction == Direction::Install).then_some(&group);
        // Each event, its name where Codex records trust, and our group for it.
        let events = [("PreToolUse", "pre_tool_use", ours), (PROTOCOL.event_after_command, "post_tool_use", None)];
        let mut config = TomlSettings::read(&installation.settings.with_file_name(CONFIG))?;
        config.keep_writable(&WRITABLE, &installation.writable_directory(direction))?;
        if installation.system {
            let mut settings = TomlSettings::read(&installation.settings)?;
            events.iter().try_for_each(|&(event, _, ours)| requirements::keep_hook(&mut settings, event, ours))?;
            requirements::pin_feature(&mut settings, direction, installation)?;
            return Ok([config.into_change(), settings.into_change()].into_iter().flatten().collect());
        }
        let mut hooks = JsonSettings::read(&installation.settings, Dialect::Comments)?;
        for (event, name, ours) in events {
            let before = hooks.list(&["hooks", event]);
            hooks.keep_hook(event, ours)?;
            let records = trust::Records { config: &mut config, file: &installation.settings, event: name };
            records.follow(&before, &hooks.list(&["hooks", event]), ours)?;
        }
        Ok([config.into_change(), hooks.into_change()].into_iter().flatten().collect())
    }

    fn inspect(&self, installation: &Installation, files: &[PathBuf], findings: &mut Findings) {
        check_sandbox(installation, files, findings);
        if installation.system {
            return;
        }
        check_strictness(installation, false, findings);
        let setting = |file: &Path, name: &[&str]| TomlSettings::read(file).ok()?.get(name)?.as_bool();
        let mut files = [files, &[installation.settings.with_file_name(CONFIG), REQUIREMENTS.into()]].concat();
        files.sort();
        files.dedup();
        for file in files.iter().filter(|file| setting(file, &FEATURE) == Some(false)) {
            findings.fault("codex", format!("features.hooks in {} switches the hook off", file.display()), "remove it");
        }
        if setting(REQUIREMENTS.as_ref(), &["allow_managed_hooks_only"]) == Some(true) {
            let fix = "sudo lane-guard install codex --system";
            findings.fault(
                "codex",
                format!("allow_managed_hooks_only in {REQUIREMENTS} switches a user-level hook off"),
                fix,
            );
        }
        note_project_limit(installation, ".codex/config.toml", findings);
    }

    fn write_call(&self, file: &Path) -> Value {
        tool_event("apply_patch", json!({"command": format!("*** Add File: {}\n", file.display())}))
    }

    fn ask_hook(&self, installation: &Installation, call: &Value) -> io::Result<Output> {
        trial::send(in_users_shell(&hook_line(installation))?, trial::Channel::Pipe, call)
    }

    fn command(&self, installation: &Installation, script: &str) -> anyhow::Result<Command> {
        let answer = self.ask_hook(installation, &tool_event("Bash", json!({"command": script})))?;
        Ok(in_users_shell(&trial::rewritten(&answer, "/hookSpecificOutput/updatedInput/command")?)?)
    }
}

/// A list in a later layer of settings replaces ours, and a permission profile does not use it.
fn check_sandbox(installation: &Installation, files: &[PathBuf], findings: &mut Findings) {
    let Some(opened) = &installation.opened else { return };
    let users = std::env::home_dir().map(|home| Install.settings_file(false, &home).with_file_name(CONFIG));
    for file in BTreeSet::from_iter(files.iter().chain(&users)) {
        let Ok(config) = TomlSettings::read(file) else { continue };
        let lacks_ours = |list: &Array| !list.iter().any(|item| item.as_str() == Some(opened));
        let name = if let Some(profile) = config.get(&["default_permissions"]).and_then(Item::as_str) {
            let access = config.get(&["permissions", profile, "filesystem", opened]).and_then(Item::as_str);
            (access != Some("write")).then(|| format!("the permission profile `{profile}`"))
        } else {
            config.get(&WRITABLE).and_then(Item::as_array).is_some_and(lacks_ours).then(|| WRITABLE.join("."))
        };
        if let Some(name) = name {
            let limit = format!("under {name} in {}, what sandboxed commands change cannot be undone", file.display());
            findings.note("codex", limit, format!("make {opened} writable there; the fence keeps it closed"));
        }
    }
}

/// Codex takes the shell from the user's account, and not from `SHELL`.
fn in_users_shell(script: &str) -> io::Result<Command> {
    let is_known = |shell: &PathBuf| ["bash", "sh", "zsh"].iter().any(|name| shell.ends_with(name));
    let shell = locations::registered_shell()?.filter(is_known).unwrap_or_else(|| "bash".into());
    let dotenv = std::env::home_dir().map(|home| Install.settings_file(false, &home).with_file_name(DOTENV));
    Ok(trial::in_shell(&shell, script, dotenv.as_deref()))
}
