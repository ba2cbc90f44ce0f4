//! `install`, `uninstall`, `doctor` and the aliases, in a scratch home. `tests/hosts/system.test.js` has `--system`.

mod aliases;
mod doctor;
mod install;
mod settings;
mod upgrade;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::World;

/// Each host, and the file that loads the guard.
const HOSTS: [(&str, &str); 5] = [
    ("claude", "home/.claude/settings.json"),
    ("codex", "home/.codex/hooks.json"),
    ("gemini", "home/.gemini/settings.json"),
    ("openclaw", "home/.openclaw/openclaw.json"),
    ("opencode", "home/.config/opencode/plugins/lane-guard.js"),
];

/// Every file in the world, and when it was last written.
fn files(world: &World) -> BTreeMap<PathBuf, std::time::SystemTime> {
    fn walk(directory: &Path, found: &mut BTreeMap<PathBuf, std::time::SystemTime>) {
        for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
            match entry.metadata().unwrap() {
                metadata if metadata.is_dir() => walk(&entry.path(), found),
                metadata => drop(found.insert(entry.path(), metadata.modified().unwrap())),
            }
        }
    }
    let mut found = BTreeMap::new();
    walk(&world.root, &mut found);
    found
}
