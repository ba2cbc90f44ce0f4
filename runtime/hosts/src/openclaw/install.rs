//! OpenClaw's configuration.

use std::path::{Path, PathBuf};
use std::process::Command;

use lane_guard_disk::locations::SHELL_NAME;
use lane_guard_disk::resolve_on_disk;
use serde_json::{Value, json};

use super::{own_files, probe};
use crate::Setup;
use crate::installer::json_settings::{Dialect, JsonSettings, Replaced};
use crate::installer::{Direction, FileChange, Findings, Installation, Installer, OwnPaths, place_in, trial};

const ID: &str = "lane-guard";
const SUDOERS: &str = "/etc/sudoers.d/lane-guard";
const MAX_INCLUDE_DEPTH: usize = 10;
const ALLOW: [&str; 2] = ["plugins", "allow"];
const CODE_MODE: [&str; 2] = ["tools", "codeMode"];
const EXECUTOR: [&str; 3] = ["tools", "codeMode", "executor"];

macro_rules! plugin {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("plugin/", $name)))),+] };
}

/// The manifest comes last, so that OpenClaw never finds half a plugin.
const PLUGIN: &[(&str, &str)] = plugin![
    "airlock.js",
    "chat.js",
    "clients.js",
    "gate.js",
    "hook.js",
    "installation.js",
    "peers.js",
    "sessions.js",
    "index.js",
    "skills/lane-guard/SKILL.md",
    "package.json",
    "openclaw.plugin.json"
];

fn state_directory(home: &Path) -> PathBuf {
    let home = place_in("OPENCLAW_HOME", home).unwrap_or_else(|| home.to_owned());
    place_in("OPENCLAW_STATE_DIR", &home).unwrap_or_else(|| home.join(".openclaw"))
}

pub fn read(file: &Path) -> anyhow::Result<JsonSettings> {
    JsonSettings::read(file, Dialect::Json5)
}

/// The files that `$include` makes part of a configuration.
fn included(file: &Path, depth: usize) -> Vec<PathBuf> {
    let whole = read(file).ok().and_then(|config| config.get(&[])).filter(|_| depth > 0);
    let (mut pending, mut files): (Vec<&Value>, Vec<PathBuf>) = (whole.iter().collect(), Vec::new());
    while let Some(value) = pending.pop() {
        pending.extend(
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|all| all.values())),
        );
        let names = value["$include"].as_array().map_or(std::slice::from_ref(&value["$include"]), Vec::as_slice);
        files.extend(names.iter().filter_map(|name| Some(file.parent()?.join(name.as_str()?))));
    }
    let real = |file: PathBuf| resolve_on_disk(&file).map_or(file, |found| found.path.to_path_buf());
    let mut files: Vec<PathBuf> = files.into_iter().map(real).collect();
    files.sort();
    files.dedup();
    let deeper: Vec<PathBuf> =
        files.iter().filter(|inner| *inner != file).flat_map(|inner| included(inner, depth - 1)).collect();
    [files, deeper].concat()
}

/// Code mode is on for some models unless it is turned off, and its default executor runs a script with the gateway's
/// own rights. An executor that the owner has chosen stays.
fn confine_code_mode(config: &mut JsonSettings, direction: Direction, replaced: &mut Replaced) -> anyhow::Result<()> {
    let found = config.get(&CODE_MODE).unwrap_or_default();
    // The long form of a shorthand. No setting means "auto", but an object without `enabled` means false.
    let confined = |short: &Value| json!({"enabled": if short.is_null() { json!("auto") } else { short.clone() }, "executor": "quickjs"});
    if direction == Direction::Uninstall {
        if let Some(short) = replaced.get(&CODE_MODE.join(".")) {
            config.keep_value(direction, &CODE_MODE, confined(short), replaced)?;
        }
        if replaced.contains_key(&EXECUTOR.join(".")) {
            config.keep_value(direction, &EXECUTOR, "quickjs".into(), replaced)?;
        }
        return Ok(());
    }
    // Our setting would override one in an included file.
    let is_included =
        (0..=CODE_MODE.len()).any(|depth| config.get(&[&CODE_MODE[..depth], &["$include"]].concat()).is_some());
    if is_included
        || found == false && !agents_choose_code_mode(config)
        || !found["executor"].is_null()
        || !found["runtime"].is_null()
    {
        return Ok(());
    }
    match found.is_object() {
        true => config.keep_value(direction, &EXECUTOR, "quickjs".into(), replaced),
        false => config.keep_value(direction, &CODE_MODE, confined(&found), replaced),
    }
}

/// An agent's or a model's own setting overrides the general one, but keeps its executor.
fn agents_choose_code_mode(config: &JsonSettings) -> bool {
    config.get(&["agents"]).is_some_and(|agents| agents.to_string().contains("\"codeMode\""))
}

pub struct Install;

impl Installer for Install {
    fn title(&self) -> &'static str {
        "OpenClaw"
    }

    fn settings_file(&self, _: bool, home: &Path) -> PathBuf {
        place_in("OPENCLAW_CONFIG_PATH", home).unwrap_or_else(|| state_directory(home).join("openclaw.json"))
    }

    fn own_paths(&self, installation: &Installation, home: &Path) -> OwnPaths {
        let state = state_directory(home);
        let mut files = included(&installation.settings, MAX_INCLUDE_DEPTH);
        files.extend(own_files::IN_STATE.map(|name| state.join(name)));
        let mut patterns = Vec::from(own_files::IN_AGENT.map(|name| (state.clone(), format!("/agents/*/{name}"))));
        // The gateway goes back to these when its configuration is broken.
        patterns.push((installation.settings.clone(), ".*".to_owned()));
        OwnPaths { files, patterns }
    }

    fn edit(&self, direction: Direction, installation: &mut Installation) -> anyhow::Result<Vec<FileChange>> {
        let mut config = read(&installation.settings)?;
        let folder = json!(installation.folder);
        // Two plugins cannot share an id, so the predecessor's folder and any earlier one of ours must go.
        let has_our_id = |path: &Value| {
            let manifest = path.as_str().map(|path| Path::new(path).join("openclaw.plugin.json"));
            manifest.and_then(|manifest| read(&manifest).ok()?.get(&["id"])).is_some_and(|id| id == ID)
        };
        let has_our_setup = |path: &Value| {
            path.as_str().is_some_and(|path| Path::new(path).join("bin").join(Setup::FILE_NAME).exists())
        };
        let is_ours = |path: &Value| {
            *path == folder || has_our_id(path) && (direction == Direction::Install || has_our_setup(path))
        };
        let place = config.keep_item(
            &["plugins", "load", "paths"],
            (direction == Direction::Install).then(|| folder.clone()),
            is_ours,
        )?;
        let allowed = config.list(&ALLOW);
        // An empty list allows every plugin, so ours is never the first to be added nor the last to be taken out.
        if place.is_some() && allowed.iter().any(|id| id != ID) {
            config.keep_item(&ALLOW, (direction == Direction::Install).then(|| ID.into()), |id| id == ID)?;
        }
        if direction == Direction::Install {
            config.keep_item(&["plugins", "deny"], None, |id| id == ID)?;
            config.keep_value(
                direction,
                &["plugins", "entries", ID, "enabled"],
                true.into(),
                &mut Default::default(),
            )?;
        } else if place.is_some() {
            config.remove(&["plugins", "entries", ID, "enabled"]);
        }
        confine_code_mode(&mut config, direction, &mut installation.replaced)?;
        Ok(Vec::from_iter(config.into_change()))
    }

    fn inspect(&self, installation: &Installation, _: &[PathBuf], findings: &mut Findings) {
        let Ok(config) = read(&installation.settings) else { return };
        if config.get(&["plugins", "enabled"]) == Some(false.into()) {
            let problem = format!("plugins.enabled in {} switches every plugin off", installation.settings.display());
            findings.fault("openclaw", problem, "remove it, and limit plugins with plugins.allow");
        }
        let code_mode = config.get(&CODE_MODE).unwrap_or_default();
        let is_on = code_mode != false && code_mode["enabled"] != false || agents_choose_code_mode(&config);
        let agents = config.get(&["agents"]).unwrap_or_default().to_string();
        if is_on && code_mode["executor"] != "quickjs" || agents.contains(r#""executor":"node""#) {
            let limit =
                "in code mode each tool call is judged, but the default executor does not confine the script itself";
            findings.note("openclaw", limit, r#"set tools.codeMode to false, or its executor to "quickjs""#);
        }
    }

    fn write_call(&self, file: &Path) -> Value {
        json!({"event": "tool-call", "tool": "write", "params": {"path": file}, "session": {"keys": [trial::SESSION]}})
    }

    fn command(&self, installation: &Installation, script: &str) -> anyhow::Result<Command> {
        Ok(trial::in_shell(&installation.program(SHELL_NAME), script, None))
    }

    fn ask_running_host(&self, installation: &Installation, findings: &mut Findings) {
        probe::check(installation, findings);
    }

    fn plugin(&self) -> &'static [(&'static str, &'static str)] {
        PLUGIN
    }

    /// A gateway writes its own configuration.
    fn loader(&self, installation: &Installation) -> PathBuf {
        installation.folder.join("index.js")
    }

    fn sudoers_file(&self) -> Option<&'static Path> {
        Some(SUDOERS.as_ref())
    }
}
