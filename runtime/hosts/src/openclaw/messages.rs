//! What the plugin sends, and what it gets back. `plugin/types.d.ts` has the same types for the plugin.

use serde::{Deserialize, Serialize};

use super::own_files::Configured;
use super::sessions::{Lineage, Reference};
use crate::json::{self, Parameters};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// A command is about to be asked about, and needs its session's token.
    ExecEnv,
    ToolCall,
    /// A process inside the fence has connected to the gateway, and asks for the method that `tool` names.
    InsideClient,
    /// The same, from a process that cannot be found.
    HiddenClient,
    /// Is the table usable?
    Probe,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message<'a> {
    pub event: Event,
    #[serde(default)]
    pub session: Lineage,
    #[serde(default)]
    pub owner: bool,
    #[serde(default)]
    pub cwd: String,
    #[serde(default)]
    pub tool: String,
    pub kind: Option<String>,
    #[serde(default)]
    pub own: Configured,
    #[serde(borrow, default)]
    pub params: Parameters<'a>,
    /// The gateway's own reading of a patch.
    #[serde(default)]
    pub derived_paths: Vec<String>,
    /// Where the session's latest commands were bound: `gateway`, `sandbox` or `node`.
    #[serde(default)]
    pub exec_hosts: Vec<String>,
    /// If the agent may have a container: its mounts, as `HOST:CONTAINER[:MODE]`.
    #[serde(default)]
    pub binds: Vec<String>,
    pub process_cwd: Option<String>,
    /// The answer to a look-up, in the order of its references.
    pub targets: Option<Vec<Lineage>>,
}

/// Parameters to set, so that what runs is what was judged.
pub type Changes = json::Object;

#[derive(Serialize)]
#[serde(tag = "decision", rename_all = "kebab-case")]
pub enum Answer {
    Allow {
        changes: Changes,
    },
    #[serde(rename = "allow")]
    Environment {
        env: Changes,
    },
    #[serde(rename = "allow")]
    Passed {},
    Ask {
        changes: Changes,
        title: String,
        reason: String,
        arms: Vec<Arm>,
    },
    Deny {
        reason: String,
    },
    LookUp {
        references: Vec<Reference>,
    },
}

#[derive(Serialize)]
pub struct Arm {
    pub lane: String,
    pub duration: String,
}
