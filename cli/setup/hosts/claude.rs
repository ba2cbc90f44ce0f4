//! Claude Code's settings.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use lane_guard_hosts::{PREFIX_VARIABLE, Setup, wrapper};
use serde_json::{Value, json};

use super::{TIMEOUT_SECONDS, check_strictness, keep_group, note_project_limit, place_in};
use crate::setup::Direction;
use crate::setup::change::Change;
use crate::setup::doctor::Findings;
use crate::setup::json_settings::{Dialect, JsonSettings};
use crate::setup::record::Installation;

const MANAGED: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };
const PREFIX: [&str; 2] = ["env", PREFIX_VARIABLE];

pub fn settings_file(system: bool, home: &Path) -> PathBuf {
    match system {
        true => Path::new(MANAGED).join("managed-settings.d/50-lane-guard.json"),
        false => place_in("CLAUDE_CONFIG_DIR", home).unwrap_or_else(|| home.join(".claude")).join("settings.json"),
    }
}

/// The prefix that ours replaced, which ours then runs.
pub fn owners_prefix(installation: &Installation) -> Option<String> {
    let prefix = installation.replaced.get(&PREFIX.join("."))?.as_str()?;
    (!prefix.is_empty()).then(|| prefix.to_owned())
}

pub fn edit(direction: Direction, installation: &mut Installation) -> anyhow::Result<Option<Change>> {
    if direction == Direction::Uninstall && installation.system {
        return Ok(Change::removal(&installation.settings));
    }
    let mut settings = JsonSettings::read(&installation.settings, Dialect::Comments)?;
    // With `args` no shell starts the hook, so no prefix can stand in for it.
    let mut handler = json!({
        "type": "command",
        "command": installation.hook(),
        "args": installation.hook_arguments(),
        "timeout": TIMEOUT_SECONDS,
    });
    let after = json!({"matcher": "Bash", "hooks": [handler]});
    handler["onFailure"] = "block".into();
    keep_group(&mut settings, direction, "PreToolUse", json!({"matcher": "*", "hooks": [handler]}))?;
    keep_group(&mut settings, direction, installation.host.event_after_command(), after)?;

    let found = settings.get(&PREFIX).and_then(|prefix| prefix.as_str().map(PathBuf::from));
    let earlier = found.filter(|prefix| wrapper::is_named_by(prefix.as_os_str()));
    let ours = earlier
        .clone()
        .filter(|_| direction == Direction::Uninstall)
        .unwrap_or_else(|| installation.program(wrapper::NAME));
    // An earlier wrapper of ours knows what it replaced, even if it was installed with another table.
    let inherited =
        earlier.map(|earlier| Setup::beside(&earlier).map_or(owners_prefix(installation), |setup| setup.prefix));
    let found = json!(inherited.map_or_else(|| settings.get(&PREFIX), |prefix| prefix.map(Value::from)));
    installation.replaced.insert(PREFIX.join("."), found);
    settings.keep_value(direction, &PREFIX, json!(ours), &mut installation.replaced)?;
    // Claude Code takes what follows ` -` for options.
    for prefix in [ours.to_string_lossy().into_owned()].into_iter().chain(owners_prefix(installation)) {
        let advice = "put it in a script whose path has none";
        ensure!(
            direction == Direction::Uninstall || !prefix.contains(" -"),
            "the shell prefix `{prefix}` holds ` -`: {advice}"
        );
    }
    Ok(settings.into_change())
}

pub fn inspect(installation: &Installation, files: &[PathBuf], findings: &mut Findings) {
    check_strictness(installation, true, findings);
    let managed = Path::new(MANAGED).join("managed-settings.json");
    let is_set = |file: &Path, name: &[&str], matters: &dyn Fn(Value) -> bool| {
        JsonSettings::read(file, Dialect::Comments).ok().and_then(|settings| settings.get(name)).is_some_and(matters)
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
        switches_off(
            file,
            &PREFIX,
            &|value| !value.as_str().is_some_and(|prefix| wrapper::is_named_by(prefix.as_ref())),
            "the fence",
        );
    }
    files.iter().for_each(|file| switches_off(file, &["disableAllHooks"], &|value| value == true, "the hook"));
    note_project_limit(installation, ".claude/settings.json or settings.local.json", findings);
}
