//! Airlock's formats, which the client and the gate share.
//!
//! A gate writes receipts from these types. The client checks the members that came, unknown ones too, since the
//! signature covers them all.

use lane_guard_table::{Gate, GateLanguage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ReceiptId;

pub const RUN_ROUTE: &str = "/api/arena";
pub const HEALTH_ROUTE: &str = "/healthz";
/// A receipt's hash follows.
pub const RECEIPT_ROUTE: &str = "/api/receipt/";

/// In characters.
pub const MAX_CODE_LENGTH: usize = Gate::MAX_CODE_LENGTH;
pub const MAX_INPUT_LENGTH: usize = Gate::MAX_INPUT_LENGTH;
/// In bytes.
pub const MAX_BODY_LENGTH: usize = 98304;
pub const MAX_ARTIFACT_TEXT_LENGTH: usize = 65536;
pub const MAX_INTEGER: u64 = 1 << 53;

/// What a gate appends to a stream that it cut.
pub const CUT_MARKER: &str = "\n…[truncated]";
/// The names of the files that the client's own lines leave in the sandbox's `/work/out`.
pub const TAG_ARTIFACT: &str = ".lane-guard";
pub const STDOUT_ARTIFACT: &str = ".stdout";
/// Our gate denies a job under this rule when it starts a denied program, which is after the job has begun.
pub const DENIED_PROGRAM_RULE: &str = "R-DENIED-PROGRAM";

/// The body of a request to run a job.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub lang: GateLanguage,
    pub code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
}

/// Upstream's other modes are demonstrations.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
    Deny,
    RequireApproval,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KilledBy {
    Timeout,
    Oom,
    /// Only our gate says this.
    Processes,
}

/// A receipt without its hash and signature. Upstream's verifier wants every member, nulls included, and no other.
#[derive(Debug, Serialize)]
pub struct Statement {
    pub schema_v: u8,
    pub receipt_v: u8,
    pub task_id: &'static str,
    pub action_id: String,
    pub decision: Decision,
    pub execution: Option<Execution>,
    pub verification: (),
    pub cleanup: Option<Cleanup>,
    pub model: (),
    pub prev_hash: Option<ReceiptId>,
}

#[derive(Debug, Serialize)]
pub struct Decision {
    pub schema_v: u8,
    pub action_id: String,
    pub verdict: Verdict,
    pub rules_fired: Vec<&'static str>,
    pub blast_radius: BlastRadius,
    pub caps: Value,
    pub policy_sha256: String,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct BlastRadius {
    pub score: u8,
    pub factors: Factors,
}

#[derive(Debug, Serialize)]
pub struct Factors {
    pub fs_write: &'static str,
    pub net: &'static str,
    pub procs: String,
    pub duration: String,
}

#[derive(Debug, Serialize)]
pub struct Execution {
    pub container_name: String,
    pub image_digest: &'static str,
    pub runtime: &'static str,
    pub started: String,
    pub ended: String,
    pub exit_code: i32,
    pub killed_by: Option<KilledBy>,
    pub peak_mem_mb: Option<u64>,
    pub stdout_sha256: String,
    pub stderr_sha256: String,
    pub artifacts: Vec<SignedArtifact>,
    pub report_invalid: bool,
    pub stdout_truncated: bool,
    pub stderr_truncated: bool,
    pub artifacts_dropped: Vec<DroppedArtifact>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct SignedArtifact {
    pub name: String,
    pub sha256: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct DroppedArtifact {
    pub path: String,
    pub size: u64,
    pub reason: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Cleanup {
    pub container_absent: bool,
    pub network_absent: bool,
    pub evidence: &'static str,
}
