//! The guard in one host, as `installed.json` records it.

use std::path::PathBuf;

use lane_guard_disk::locations::HOOK_NAME;
use serde::{Deserialize, Serialize};

use super::json_settings::Replaced;
use crate::Host;

#[derive(Clone, Serialize, Deserialize)]
pub struct Installation {
    pub host: Host,
    pub system: bool,
    pub table: PathBuf,
    /// Holds `bin`, and the host's plugin if it has one.
    pub folder: PathBuf,
    /// The host's file that loads the hook.
    pub settings: PathBuf,
    /// Globs for what no agent may write.
    pub own: Vec<String>,
    pub replaced: Replaced,
    /// The part of the state that the host's sandbox leaves writable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opened: Option<String>,
    /// The same under the policy before, which is to be taken out.
    #[serde(skip)]
    pub opened_earlier: Option<String>,
}

impl Installation {
    pub fn program(&self, name: &str) -> PathBuf {
        self.folder.join("bin").join(name)
    }

    pub fn hook(&self) -> PathBuf {
        self.program(HOOK_NAME)
    }

    /// The arguments that the host gives the hook.
    pub fn hook_arguments(&self) -> [String; 4] {
        ["--host", self.host.name(), "--table", &self.table.to_string_lossy()].map(str::to_owned)
    }
}
