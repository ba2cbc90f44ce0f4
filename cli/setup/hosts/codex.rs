//! Codex's settings.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::{TIMEOUT_SECONDS, check_strictness, hook_line, is_our_group, keep_group, note_project_limit, place_in};
use crate::setup::Direction;
use crate::setup::change::Change;
use crate::setup::doctor::Findings;
use crate::setup::json_settings::{Dialect, JsonSettings};
use crate::setup::record::Installation;
use crate::setup::toml_settings::TomlSettings;

const REQUIREMENTS: &str = "/etc/codex/requirements.toml";
const CONFIG: &str = "config.toml";
const FEATURE: [&str; 2] = ["features", "hooks"];

pub fn settings_file(system: bool, home: &Path) -> PathBuf {
    if system {
        return REQUIREMENTS.into();
    }
    // Codex resolves CODEX_HOME, and records trust under the path that results.
    let chosen = place_in("CODEX_HOME", home).map(|place| place.canonicalize().unwrap_or(place));
    chosen.unwrap_or_else(|| home.join(".codex")).join("hooks.json")
}

pub fn user_files(home: &Path) -> [PathBuf; 2] {
    let hooks = settings_file(false, home);
    [hooks.with_file_name(CONFIG), hooks]
}

/// One of our matcher groups.
struct Group {
    event: &'static str,
    /// The event as Codex spells it where it records trust.
    trust_name: &'static str,
    definition: Value,
}

pub fn edit(direction: Direction, installation: &mut Installation) -> anyhow::Result<Vec<Option<Change>>> {
    let mut handler = json!({"type": "command", "command": hook_line(installation), "timeout": TIMEOUT_SECONDS});
    let after = json!({"matcher": "Bash", "hooks": [handler]});
    handler["onFailure"] = "block".into();
    let groups = [
        Group {
            event: "PreToolUse",
            trust_name: "pre_tool_use",
            definition: json!({"matcher": "*", "hooks": [handler]}),
        },
        Group { event: installation.host.event_after_command(), trust_name: "post_tool_use", definition: after },
    ];
    if installation.system {
        let mut requirements = TomlSettings::read(&installation.settings)?;
        groups.iter().try_for_each(|group| require(&mut requirements, direction, group))?;
        pin_feature(&mut requirements, direction, installation)?;
        return Ok(vec![requirements.into_change()]);
    }
    let mut hooks = JsonSettings::read(&installation.settings, Dialect::Comments)?;
    let mut config = TomlSettings::read(&installation.settings.with_file_name(CONFIG))?;
    for group in &groups {
        let Some(place) = keep_group(&mut hooks, direction, group.event, group.definition.clone())? else { continue };
        let key = |place: usize, handler: usize| {
            format!("{}:{}:{place}:{handler}", installation.settings.display(), group.trust_name)
        };
        if direction == Direction::Install {
            trust(&mut config, &key(place, 0), group)?;
            continue;
        }
        config.remove(&["hooks", "state", &key(place, 0)]);
        // Trust goes by position, and the owner's later hooks have each moved up one.
        for (moved, later) in hooks.list(&["hooks", group.event]).iter().enumerate().skip(place) {
            for handler in 0..later["hooks"].as_array().map_or(0, Vec::len) {
                if let Some(state) = config.remove(&["hooks", "state", &key(moved + 1, handler)]) {
                    config.set(&["hooks", "state", &key(moved, handler)], state)?;
                }
            }
        }
    }
    Ok(vec![config.into_change(), hooks.into_change()])
}

/// Codex silently skips a user's hook until it is trusted. Whoever runs `install` has made that choice for this one.
fn trust(config: &mut TomlSettings, key: &str, group: &Group) -> anyhow::Result<()> {
    let mut identity = group.definition.clone();
    identity["event_name"] = group.trust_name.into();
    identity["hooks"][0]["async"] = false.into();
    identity.sort_all_objects();
    let hash = format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())));
    let name = ["hooks", "state", key, "trusted_hash"];
    if config.get(&name).and_then(Item::as_str) != Some(&hash) {
        config.set(&name, value(hash))?;
    }
    config.remove(&["hooks", "state", key, "enabled"]);
    Ok(())
}

/// Keeps a group in the system's requirements, where it needs no trust, or takes it out.
fn require(requirements: &mut TomlSettings, direction: Direction, group: &Group) -> anyhow::Result<()> {
    let name = ["hooks", group.event];
    let misshapen = || format!("{REQUIREMENTS} is left as it is, because {} is not a list of tables", name.join("."));
    let found = requirements.get(&name).cloned().map(|item| item.into_array_of_tables().ok().with_context(misshapen));
    let mut groups = found.transpose()?.unwrap_or_else(ArrayOfTables::new);
    let ours: DocumentMut = toml::to_string(&json!({"group": [group.definition]}))?.parse()?;
    let ours =
        ours["group"].as_array_of_tables().and_then(|groups| groups.get(0)).filter(|_| direction == Direction::Install);
    let meaning = |group: &Table| toml::from_str(&DocumentMut::from(group.clone()).to_string()).unwrap_or(Value::Null);
    if groups.iter().map(meaning).filter(is_our_group).eq(ours.map(meaning)) {
        return Ok(());
    }
    groups.retain(|group| !is_our_group(&meaning(group)));
    groups.extend(ours.map(unplaced));
    if groups.is_empty() {
        requirements.remove(&name);
        return Ok(());
    }
    requirements.set(&name, groups.into())
}

/// Unless hooks are pinned on, a project can turn off even the system's.
fn pin_feature(
    requirements: &mut TomlSettings,
    direction: Direction,
    installation: &mut Installation,
) -> anyhow::Result<()> {
    let found = requirements.get(&FEATURE).and_then(Item::as_bool);
    let before = installation.replaced.entry(FEATURE.join(".")).or_insert(json!(found)).as_bool();
    match if direction == Direction::Install { Some(true) } else { before } {
        wanted if wanted == found => {}
        Some(wanted) => requirements.set(&FEATURE, value(wanted))?,
        None => drop(requirements.remove(&FEATURE)),
    }
    Ok(())
}

/// A copy without its place in the document that it was parsed from.
fn unplaced(table: &Table) -> Table {
    let copy = |item: &Item| match item.as_array_of_tables() {
        Some(tables) => Item::ArrayOfTables(tables.iter().map(unplaced).collect()),
        None => item.clone(),
    };
    table.iter().map(|(key, item)| (key, copy(item))).collect()
}

pub fn inspect(installation: &Installation, mut files: Vec<PathBuf>, findings: &mut Findings) {
    if installation.system {
        return;
    }
    check_strictness(installation, false, findings);
    let setting = |file: &Path, name: &[&str]| TomlSettings::read(file).ok()?.get(name)?.as_bool();
    files.extend([installation.settings.with_file_name(CONFIG), REQUIREMENTS.into()]);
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
