//! The system's requirements, where a hook needs no trust.

use anyhow::Context;
use serde_json::{Value, json};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use crate::installer::hook_groups::{self, GroupEdit};
use crate::installer::toml_settings::TomlSettings;
use crate::installer::{Direction, Installation};

pub const REQUIREMENTS: &str = "/etc/codex/requirements.toml";
pub const FEATURE: [&str; 2] = ["features", "hooks"];

/// Leaves the one handler of the group `ours`, or none, as our only handler for an event.
pub fn keep_hook(requirements: &mut TomlSettings, event: &str, ours: Option<&Value>) -> anyhow::Result<()> {
    let name = ["hooks", event];
    let wrong_type = || format!("{REQUIREMENTS} is left as it is, because {} is not a list of tables", name.join("."));
    let found = requirements.get(&name).cloned().map(|item| item.into_array_of_tables().ok().with_context(wrong_type));
    let mut groups = found.transpose()?.unwrap_or_else(ArrayOfTables::new);
    let meaning = |group: &Table| toml::from_str(&DocumentMut::from(group.clone()).to_string()).unwrap_or(Value::Null);
    let meanings: Vec<Value> = groups.iter().map(meaning).collect();
    if hook_groups::edits(&meanings, ours).is_empty() {
        return Ok(());
    }
    // Places mean nothing here, so ours is taken out and added again.
    for removal in hook_groups::edits(&meanings, None) {
        match removal {
            GroupEdit::Group { group, .. } => drop(groups.remove(group)),
            GroupEdit::Handler { group, handler, .. } => {
                match groups.get_mut(group).and_then(|group| group.get_mut("hooks")) {
                    Some(Item::ArrayOfTables(handlers)) => drop(handlers.remove(handler)),
                    inline => drop(inline.and_then(Item::as_array_mut).with_context(wrong_type)?.remove(handler)),
                }
            }
            GroupEdit::Append(_) => {}
        }
    }
    if let Some(ours) = ours {
        let document: DocumentMut = toml::to_string(&json!({"group": [ours]}))?.parse()?;
        groups.extend(document["group"].as_array_of_tables().into_iter().flatten().map(unplaced));
    }
    if groups.is_empty() {
        requirements.remove(&name);
        return Ok(());
    }
    requirements.set(&name, groups.into())
}

/// Unless hooks are pinned on, a project can turn off even the system's.
pub fn pin_feature(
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
