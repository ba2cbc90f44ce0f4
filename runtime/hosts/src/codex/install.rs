//! Codex's settings.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::requirements::{self, FEATURE, REQUIREMENTS};
use super::{PROTOCOL, trust};
use crate::installer::json_settings::{Dialect, JsonSettings};
use crate::installer::toml_settings::TomlSettings;
use crate::installer::{
    Direction, FileChange, Findings, Installation, Installer, OwnPaths, TIMEOUT_SECONDS, check_strictness, hook_line,
    note_project_limit, place_in, tool_event,
};

const CONFIG: &str = "config.toml";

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
        OwnPaths { files: vec![hooks.with_file_name(CONFIG), hooks], ..OwnPaths::default() }
    }

    fn edit(&self, direction: Direction, installation: &mut Installation) -> anyhow::Result<Vec<FileChange>> {
        let command = hook_line(installation);
        let handler = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS, "onFailure": "block"});
        let group = json!({"matcher": "*", "hooks": [handler]});
        let ours = (direction == Direction::Install).then_some(&group);
        // Each event, its name where Codex records trust, and our group for it.
        let events = [("PreToolUse", "pre_tool_use", ours), (PROTOCOL.event_after_command, "post_tool_use", None)];
        if installation.system {
            let mut settings = TomlSettings::read(&installation.settings)?;
            events.iter().try_for_each(|&(event, _, ours)| requirements::keep_hook(&mut settings, event, ours))?;
            requirements::pin_feature(&mut settings, direction, installation)?;
            return Ok(Vec::from_iter(settings.into_change()));
        }
        let mut hooks = JsonSettings::read(&installation.settings, Dialect::Comments)?;
        let mut config = TomlSettings::read(&installation.settings.with_file_name(CONFIG))?;
        for (event, name, ours) in events {
            let before = hooks.list(&["hooks", event]);
            hooks.keep_hook(event, ours)?;
            let records = trust::Records { config: &mut config, file: &installation.settings, event: name };
            records.follow(&before, &hooks.list(&["hooks", event]), ours)?;
        }
        Ok([config.into_change(), hooks.into_change()].into_iter().flatten().collect())
    }

    fn inspect(&self, installation: &Installation, files: &[PathBuf], findings: &mut Findings) {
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

    fn write_call(&self, session: &str, file: &Path) -> Value {
        tool_event(session, "apply_patch", json!({"command": format!("*** Add File: {}\n", file.display())}))
    }
}
