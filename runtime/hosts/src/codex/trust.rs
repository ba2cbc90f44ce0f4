//! Codex silently skips a user's hook until `config.toml` records it as trusted, under its place in `hooks.json`.

use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};
use toml_edit::{Item, value};

use crate::installer::hook_groups::{Place, places};
use crate::installer::toml_settings::TomlSettings;

/// The records for one event of one hooks file.
pub struct Records<'a> {
    pub config: &'a mut TomlSettings,
    pub file: &'a Path,
    pub event: &'a str,
}

impl Records<'_> {
    /// Follows an edit of the event's groups: the owner's records move with their handlers, and ours is renewed.
    pub fn follow(mut self, before: &[Value], after: &[Value], ours: Option<&Value>) -> anyhow::Result<()> {
        let ((ours_before, owners_before), (ours_after, owners_after)) = (places(before), places(after));
        for &gone in ours_before.iter().filter(|place| !ours_after.contains(place)) {
            self.take(gone);
        }
        // Handlers only move up, so in this order none lands on a record that has yet to move.
        for (from, to) in owners_before.into_iter().zip(owners_after).filter(|(from, to)| from != to) {
            self.take(to);
            if let Some(record) = self.take(from) {
                self.config.set(&["hooks", "state", &self.key(to)], record)?;
            }
        }
        ours.zip(ours_after.first()).map_or(Ok(()), |(group, &place)| self.trust(place, group))
    }

    fn key(&self, (group, handler): Place) -> String {
        format!("{}:{}:{group}:{handler}", self.file.display(), self.event)
    }

    fn take(&mut self, place: Place) -> Option<Item> {
        self.config.remove(&["hooks", "state", &self.key(place)])
    }

    /// Whoever runs `install` has made that choice for our hook.
    fn trust(&mut self, place: Place, group: &Value) -> anyhow::Result<()> {
        let mut identity = group.clone();
        identity["event_name"] = self.event.into();
        identity["hooks"][0]["async"] = false.into();
        identity.sort_all_objects();
        let hash = format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())));
        let key = self.key(place);
        let name = ["hooks", "state", &key, "trusted_hash"];
        if self.config.get(&name).and_then(Item::as_str) != Some(&hash) {
            self.config.set(&name, value(hash))?;
        }
        self.config.remove(&["hooks", "state", &key, "enabled"]);
        Ok(())
    }
}
