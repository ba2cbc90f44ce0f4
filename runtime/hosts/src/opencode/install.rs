//! OpenCode's plugins and settings.

use std::path::{Path, PathBuf};
use std::process::Command;

use lane_guard_disk::locations::SHELL_NAME;
use serde_json::{Value, json};

use super::shell::SESSIONS;
use crate::Setup;
use crate::installer::json_settings::{Dialect, JsonSettings};
use crate::installer::trial::{self, tool_event};
use crate::installer::{Direction, FileChange, Findings, Installation, Installer, OwnPaths, place_in};

const MANAGED: &str = if cfg!(target_os = "macos") { "/Library/Application Support/opencode" } else { "/etc/opencode" };
const ENTRY: &str = "index.js";
/// In a directory of settings: what OpenCode runs, or learns from what to run.
const LOADED: [&str; 12] = [
    "config",
    "config.json",
    "opencode.json",
    "opencode.jsonc",
    "node_modules",
    "package.json",
    "plugin",
    "plugins",
    "tool",
    "tools",
    "tui.json",
    "tui.jsonc",
];

fn directory_in(variable: &str, fallback: &str, home: &Path) -> PathBuf {
    place_in(variable, home).unwrap_or_else(|| home.join(fallback)).join("opencode")
}

pub struct Install;

impl Installer for Install {
    fn title(&self) -> &'static str {
        "OpenCode"
    }

    /// A user's list of plugins can be in three files, each of which replaces another's. The directory is always read.
    fn settings_file(&self, system: bool, home: &Path) -> PathBuf {
        match system {
            true => Path::new(MANAGED).join("opencode.json"),
            false => directory_in("XDG_CONFIG_HOME", ".config", home).join("plugins/lane-guard.js"),
        }
    }

    fn own_paths(&self, _: &Installation, home: &Path) -> OwnPaths {
        let mut directories = vec![directory_in("XDG_CONFIG_HOME", ".config", home)];
        directories.extend(place_in("OPENCODE_CONFIG_DIR", home));
        let mut files: Vec<PathBuf> = directories.iter().flat_map(|at| LOADED.map(|name| at.join(name))).collect();
        files.extend(["OPENCODE_CONFIG", "OPENCODE_TUI_CONFIG"].iter().filter_map(|name| place_in(name, home)));
        // Plugins and providers from npm, and the ripgrep behind its `grep` tool. It makes `bin` itself whenever it starts.
        files.extend(["packages", "bin/rg"].map(|name| directory_in("XDG_CACHE_HOME", ".cache", home).join(name)));
        OwnPaths { files, ..OwnPaths::default() }
    }

    fn edit(&self, direction: Direction, installation: &mut Installation) -> anyhow::Result<Vec<FileChange>> {
        let (file, entry) = (&installation.settings, json!(installation.folder.join(ENTRY)));
        let change = match (installation.system, direction) {
            (false, Direction::Install) => {
                let text =
                    format!("// Written by `lane-guard install opencode`.\nexport {{ default }} from {entry};\n");
                let details = vec!["load lane-guard's plugin".to_owned()];
                FileChange::file(file, text, 0o644).map(|change| change.with_details(details))
            }
            (false, Direction::Uninstall) => FileChange::removal(file),
            (true, _) => {
                let mut settings = JsonSettings::read(file, Dialect::Comments)?;
                let has_our_setup = |path: &str| Path::new(path).with_file_name("bin").join(Setup::FILE_NAME).exists();
                let is_ours = |listed: &Value| *listed == entry || listed.as_str().is_some_and(has_our_setup);
                settings.keep_item(&["plugin"], (direction == Direction::Install).then(|| entry.clone()), is_ours)?;
                if settings.is_empty() { FileChange::removal(file) } else { settings.into_change() }
            }
        };
        Ok(Vec::from_iter(change))
    }

    fn inspect(&self, _: &Installation, _: &[PathBuf], findings: &mut Findings) {
        const PURE: &str = "OPENCODE_PURE";
        if std::env::var(PURE).is_ok_and(|value| value == "1" || value.eq_ignore_ascii_case("true")) {
            findings.fault("opencode", format!("{PURE} switches every plugin off"), format!("unset {PURE}"));
        }
        findings.note(
            "opencode",
            "a project's .opencode/ plugins and tools run inside OpenCode, outside the fence. Agents are refused those \
             files, but they can come with a repository",
            "start it as `lane-guard run -- opencode`",
        );
    }

    fn write_call(&self, file: &Path) -> Value {
        tool_event("write", json!({"filePath": file}))
    }

    fn command(&self, installation: &Installation, script: &str) -> anyhow::Result<Command> {
        let mut command = trial::in_shell(&installation.program(SHELL_NAME), script, None);
        command.env(SESSIONS, trial::SESSION);
        Ok(command)
    }

    fn plugin(&self) -> &'static [(&'static str, &'static str)] {
        &[(ENTRY, include_str!("plugin/index.js"))]
    }
}
