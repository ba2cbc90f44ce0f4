//! The agent hosts, and the files that decide whether each loads the hook.

use std::path::{Path, PathBuf};

use lane_guard_disk::{ResolvedPath, resolve_on_disk};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    Openclaw,
    Claude,
    Codex,
    Gemini,
}

impl Host {
    pub const ALL: [Host; 4] = [Host::Openclaw, Host::Claude, Host::Codex, Host::Gemini];

    pub fn name(self) -> &'static str {
        match self {
            Host::Openclaw => "openclaw",
            Host::Claude => "claude",
            Host::Codex => "codex",
            Host::Gemini => "gemini",
        }
    }

    pub fn named(name: &str) -> Option<Host> {
        Host::ALL.into_iter().find(|host| host.name() == name)
    }

    /// The event in which the host shows the hook what a failed command printed.
    pub fn event_after_command(self) -> &'static str {
        match self {
            Host::Openclaw => "tool-result",
            Host::Claude => "PostToolUseFailure",
            Host::Codex => "PostToolUse",
            Host::Gemini => "AfterTool",
        }
    }

    /// Files in any project that can switch the hook off, or run code outside the fence.
    pub fn project_files(self) -> &'static [&'static str] {
        match self {
            Host::Openclaw => &[".openclaw/extensions"],
            Host::Claude => &[".claude/settings.json", ".claude/settings.local.json"],
            Host::Codex => &[".codex/config.toml", ".codex/hooks.json"],
            Host::Gemini => &[".gemini/settings.json", ".gemini/.env"],
        }
    }

    /// Those that exist in a directory and above it.
    pub fn project_files_around(self, directory: &Path) -> Vec<PathBuf> {
        let candidates =
            directory.ancestors().flat_map(|above| self.project_files().iter().map(|file| above.join(file)));
        candidates.filter(|file| file.exists()).collect()
    }
}

/// In OpenClaw's state directory: what loads plugins, and the records of who started which session.
/// The workspaces lie beside them and stay open.
pub const GATEWAY_STATE_FILES: [&str; 4] = [".env", "extensions", "state", "tmp/plugin-captures"];
/// The same, in each directory of `agents`.
pub const GATEWAY_AGENT_FILES: [&str; 2] = ["agent", "sessions"];

pub fn resolved(paths: &[PathBuf]) -> Vec<ResolvedPath> {
    let real = |path: &PathBuf| resolve_on_disk(path).ok();
    paths.iter().filter_map(real).map(|found| found.path).collect()
}
