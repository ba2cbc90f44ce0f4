//! Files that OpenCode writes as it runs, and that tell it what code to load outside the fence.
//!
//! The table cannot close these, since it would close them to OpenCode too under `lane-guard run -- opencode`. So they
//! are closed to each tool call and each command.

use std::env;
use std::path::PathBuf;

use crate::paths::expand_home;

pub fn list() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let directory = |name, fallback| variable(name).unwrap_or_else(|| expand_home(fallback).into()).join("opencode");
    let (data, cache) = (directory("XDG_DATA_HOME", "~/.local/share"), directory("XDG_CACHE_HOME", "~/.cache"));
    // A `wellknown` login, and an account in the database, each name a server whose settings can list plugins.
    // Its own git runs on `snapshot` at each step, and a repository's settings can name programs.
    let mut files = vec![data.join("auth.json"), data.join("snapshot")];
    let database = data.join(variable("OPENCODE_DB").unwrap_or_else(|| "opencode.db".into()));
    for ending in ["", "-journal", "-shm", "-wal"] {
        files.push([database.as_os_str(), ending.as_ref()].join("".as_ref()).into());
    }
    // The list of models names each provider's package, and `bin` holds language servers.
    files.extend([variable("OPENCODE_MODELS_PATH").unwrap_or_else(|| cache.join("models.json")), cache.join("bin")]);
    files.retain(|file| file.is_absolute());
    files
}
