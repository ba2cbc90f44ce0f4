//! A checked policy, as the compiler hands it over and the table stores it.
//!
//! These types are the table's format, so their stored fields never change. [`crate::features`] says how to add data.

use serde::{Deserialize, Serialize};

use crate::{Command, Pattern, Role};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub origin: Origin,
    pub settings: Settings,
    pub lanes: Vec<Lane>,
    pub exclusions: Vec<PathRule>,
    /// The guard's own files, which nothing opens. The hook adds the table and the binaries itself.
    pub own: Vec<PathRule>,
    /// The standard grammar merged with the owner's rules: one entry a name.
    pub commands: Vec<Command>,
    pub unfenced: Vec<Unfenced>,
    pub routes: Vec<Route>,
    pub tools: Vec<Tool>,
    pub gates: Vec<Gate>,
    /// File number 1 is the first of these, and 0 the policy itself.
    pub included: Vec<IncludedFile>,
    /// Only in a signed table: what each machine includes when the table is deployed.
    pub deferred: Vec<Include>,
}

/// A file that has been folded into the table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IncludedFile {
    /// Absolute, unless it was folded in where the table was signed.
    pub path: String,
    /// As [`Origin::digest`].
    pub digest: String,
    /// What the names of its lanes start with, before a `/`.
    pub prefix: String,
}

/// One path of an `include` line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Include {
    pub files: PathRule,
    pub prefix: Option<String>,
}

/// Where a table came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The policy's absolute path; only its file name in a signed table.
    pub path: String,
    /// SHA-256 of the policy's text in hex, to notice a stale table.
    pub digest: String,
    /// Set in signed tables.
    pub serial: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Empty only in a signed table that leaves the choice to the machine it is deployed on.
    pub state_dir: String,
    pub arm_max_seconds: u64,
    /// Both the default and the longest life of a binding.
    pub bind_ttl_seconds: u64,
    pub fence: FenceSetting,
    pub on_closed: OnClosed,
    /// A record of its own.
    #[serde(skip)]
    pub record: RecordLimits,
}

/// How much of what happened in open lanes is kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordLimits {
    pub ttl_seconds: u64,
    pub max_bytes: u64,
}

impl Default for RecordLimits {
    fn default() -> Self {
        Self { ttl_seconds: 7 * 24 * 60 * 60, max_bytes: 1 << 30 }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            state_dir: String::new(),
            arm_max_seconds: 60 * 60,
            bind_ttl_seconds: 24 * 60 * 60,
            fence: FenceSetting::On,
            on_closed: OnClosed::Deny,
            record: RecordLimits::default(),
        }
    }
}

/// Version 1 stored a flag, which postcard encodes as it does the first two of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FenceSetting {
    Off,
    /// The live fence, or the fixed one where that cannot start.
    On,
    Fixed,
}

impl FenceSetting {
    /// As the policy writes it.
    pub fn word(self) -> &'static str {
        match self {
            FenceSetting::Off => "off",
            FenceSetting::On => "on",
            FenceSetting::Fixed => "fixed",
        }
    }

    pub fn is_on(self) -> bool {
        self != FenceSetting::Off
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnClosed {
    Deny,
    Ask,
}

/// A line of the policy, kept for `explain`. Number 0 stands for what is built in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    pub number: u32,
    pub text: String,
    /// See [`Policy::included`]. It is stored with the lane or the exclusion.
    #[serde(skip)]
    pub file: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub name: String,
    pub description: String,
    pub protected: bool,
    pub strict: bool,
    /// The lane's own cap, or else the policy's.
    pub arm_max_seconds: u64,
    pub paths: Vec<PathRule>,
    pub line: SourceLine,
    /// These four are records of their own.
    #[serde(skip)]
    pub kind: LaneKind,
    #[serde(skip)]
    pub allows: Allowed,
    #[serde(skip)]
    pub excepts: Vec<PathRule>,
    #[serde(skip)]
    pub is_unrecorded: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LaneKind {
    /// Of one file's ordinary lanes, one owns each path.
    #[default]
    Ordinary,
    /// It is written with `**`, and holds all that it covers, whoever owns that.
    AnyDepth,
    /// It stands for an included file, and no exclusion opens it.
    IncludedFile,
}

/// What may be done in a lane while it is closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowed {
    pub create: bool,
    pub append: bool,
}

impl Allowed {
    pub fn anything(self) -> bool {
        self.create || self.append
    }

    /// As the policy writes them.
    pub fn words(self) -> &'static [&'static str] {
        &["create", "append"][usize::from(!self.create)..1 + usize::from(self.append)]
    }
}

impl Lane {
    /// Whether nothing at all can be written in it without a grant.
    pub fn is_sealed(&self) -> bool {
        self.protected && !self.allows.anything()
    }
}

/// One path of a lane, an `except` or an exclusion. It covers what it matches and all below.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PathRule {
    /// The glob, made absolute.
    pub glob: String,
    /// One pattern for each `{a,b}` alternative.
    pub patterns: Vec<Pattern>,
    /// Among lane paths rooted at one directory the highest rank wins, so a narrower path ranks higher.
    pub rank: u32,
    /// For the real path behind a symlink: the glob that led to it.
    pub alias_of: Option<String>,
    pub line: SourceLine,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unfenced {
    /// The program's file name.
    pub program: String,
    /// Its real path: the one in the policy, or where `compile` found it. Without one it must be a system program.
    pub path: Option<String>,
    pub line: SourceLine,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The program's file name.
    pub program: String,
    pub gate: String,
    pub line: SourceLine,
}

/// The path parameters of an MCP tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// `TOOL` for any server, or `SERVER/TOOL`.
    pub name: String,
    pub parameters: Vec<ToolParameter>,
    pub line: SourceLine,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolParameter {
    pub name: String,
    /// One for which [`Role::touch`] answers.
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub name: String,
    /// `https://host[:port]`, with no trailing slash.
    pub url: String,
    /// Ed25519 public keys in lowercase hex; several during a rotation.
    pub keys: Vec<String>,
    pub verify: bool,
    pub language: GateLanguage,
    pub timeout_seconds: u64,
    pub token_env: Option<String>,
    pub token_file: Option<String>,
    pub ca_file: Option<String>,
    pub tag: bool,
    pub line: SourceLine,
}

impl Gate {
    /// What Airlock's protocol lets a request hold, in characters.
    pub const MAX_CODE_LENGTH: usize = 8192;
    pub const MAX_INPUT_LENGTH: usize = 32768;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateLanguage {
    Bash,
    Python,
}
