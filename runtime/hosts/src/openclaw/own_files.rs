//! The gateway's own files: what it loads as code or settings, and its records of who started which session.

use std::io;
use std::path::{Path, PathBuf};

use lane_guard_disk::if_present;

/// In the state directory. The workspaces and the skills lie beside them and stay open.
pub const IN_STATE: [&str; 15] = [
    ".env",
    "bin",
    "cache/worker-bundles",
    "extensions",
    "gateway.systemd.env",
    "git",
    "hooks",
    "lib",
    "node-runtime",
    "npm",
    "plugins",
    "service-env",
    "state",
    "tmp/plugin-captures",
    "tools",
];
/// Globs for the same below `agents/ID`. They leave [`WORKSHOP`] out.
pub const IN_AGENT: [&str; 2] = ["agent/[!w]*", "sessions"];
/// In an agent's `agent` directory: the skills that it learns, which it writes with its ordinary tools.
const WORKSHOP: &str = "workshop-skills";
/// Beside that, and closed even before they exist.
const AGENT_SETTINGS: [&str; 5] =
    ["auth-profiles.json", "models.json", "openclaw-agent.sqlite", "openclaw-agent.sqlite-wal", "plugins"];

/// What only the running gateway's configuration names.
#[derive(Clone, Default, PartialEq, serde::Deserialize)]
pub struct Configured {
    /// Folders of plugins and hooks.
    code: Vec<PathBuf>,
    /// The `agent` directory of each agent.
    agents: Vec<PathBuf>,
}

/// As the gateway is running, which may not be where `install` expected them.
pub fn list(state: Option<&Path>, config: Option<&Path>, configured: &Configured) -> io::Result<Vec<PathBuf>> {
    let mut files = configured.code.clone();
    files.extend(config.map(Path::to_owned));
    let mut agents = configured.agents.clone();
    if let Some(state) = state {
        files.extend(IN_STATE.map(|name| state.join(name)));
        for agent in entries(&state.join("agents"))? {
            files.push(agent.join("sessions"));
            agents.extend(Some(agent.join("agent")).filter(|agent| !configured.agents.contains(agent)));
        }
    }
    for agent in agents {
        files.extend(AGENT_SETTINGS.map(|name| agent.join(name)));
        let is_listed = |file: &PathBuf| AGENT_SETTINGS.iter().chain([&WORKSHOP]).any(|name| file.ends_with(name));
        files.extend(entries(&agent)?.into_iter().filter(|file| !is_listed(file)));
    }
    Ok(files)
}

fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    if_present(directory, directory.read_dir())?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}
