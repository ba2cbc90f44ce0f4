//! What became of a job, as its receipt says it and as the answer around the receipt does.

use jiff::Timestamp;
use lane_guard_airlock::wire::{
    BlastRadius, CUT_MARKER, Cleanup, DENIED_PROGRAM_RULE, Decision, Execution, Factors, KilledBy,
    MAX_ARTIFACT_TEXT_LENGTH, SignedArtifact, Statement, Submission, Verdict,
};
use lane_guard_airlock::{Receipt, digest};
use serde_json::{Value, json};

use crate::Settings;
use crate::sandbox::{Outcome, Run};

pub const RUNTIME: &str = "bubblewrap";
const PREVIEW_LENGTH: usize = 2048;
/// For the texts of all artifacts, as JSON, in which a control character takes six bytes.
const TEXT_BUDGET: usize = 4400 << 10;

pub struct Step<'a> {
    pub id: String,
    pub submission: &'a Submission,
    pub outcome: &'a anyhow::Result<Outcome>,
    pub settings: &'a Settings,
}

impl Step<'_> {
    pub fn statement(&self, policy_digest: &str) -> Statement {
        let (verdict, rules_fired, reason) = match self.outcome {
            Ok(Outcome::Denied(program)) => (
                Verdict::Deny,
                vec![DENIED_PROGRAM_RULE],
                format!("it started `{program}`, which the operator has denied"),
            ),
            _ => (Verdict::Allow, Vec::new(), "the sandbox confines it".to_owned()),
        };
        let limits = self.settings.limits;
        let (procs, duration) = (format!("<={}", limits.processes), format!("{}s", limits.time.as_secs()));
        let decision = Decision {
            schema_v: 1,
            action_id: self.id.clone(),
            verdict,
            rules_fired,
            blast_radius: BlastRadius {
                score: 0,
                factors: Factors { fs_write: "tmpfs", net: "none", procs, duration },
            },
            caps: self.settings.caps(),
            policy_sha256: policy_digest.to_owned(),
            reason,
        };
        let run = if let Ok(Outcome::Ran(run)) = self.outcome { Some(run) } else { None };
        let evidence = "the sandbox's first process has ended, and with it all others";
        Statement {
            schema_v: 1,
            receipt_v: 1,
            task_id: "arena",
            action_id: self.id.clone(),
            decision,
            execution: run.map(|run| self.execution(run)),
            verification: (),
            cleanup: run.map(|_| Cleanup { container_absent: true, network_absent: true, evidence }),
            model: (),
            prev_hash: None,
        }
    }

    fn execution(&self, run: &Run) -> Execution {
        let ((stdout, stderr), kept) = (streams(run), &run.artifacts.kept);
        let signed = kept.iter().map(|(name, bytes)| SignedArtifact { name: name.clone(), sha256: digest(bytes) });
        let unlisted =
            (run.artifacts.unlisted > 0).then(|| format!("{} more artifacts dropped", run.artifacts.unlisted));
        Execution {
            container_name: self.id.clone(),
            image_digest: "none",
            runtime: RUNTIME,
            started: time(run.started),
            ended: time(run.ended),
            exit_code: run.exit_code,
            killed_by: run.killed_by,
            peak_mem_mb: run.peak_memory.map(|bytes| bytes.div_ceil(1 << 20)),
            stdout_sha256: digest(stdout),
            stderr_sha256: digest(stderr),
            artifacts: signed.collect(),
            report_invalid: !run.is_complete,
            stdout_truncated: run.is_complete && run.stdout.is_cut,
            stderr_truncated: run.is_complete && run.stderr.is_cut,
            artifacts_dropped: run.artifacts.dropped.clone(),
            notes: (!run.is_complete).then(|| "report_invalid".to_owned()).into_iter().chain(unlisted).collect(),
        }
    }

    pub fn answer(&self, receipt: &Receipt) -> Value {
        let signed = receipt.as_json();
        let mut answer = members_of(&signed["decision"], &["verdict", "rules_fired", "reason", "caps"]);
        answer["action"] = json!({"id": self.id, "lang": self.submission.lang, "code": self.submission.code});
        match self.outcome {
            Ok(Outcome::Denied(_)) => answer["status"] = "blocked".into(),
            Err(error) => (answer["status"], answer["error"]) = ("error".into(), format!("{error:#}").into()),
            Ok(Outcome::Ran(run)) => {
                let names = ["runtime", "exit_code", "killed_by", "report_invalid", "artifacts_dropped", "notes"];
                let mut execution = members_of(&signed["execution"], &names);
                let ((stdout, stderr), most) = (streams(run), self.settings.limits.output as usize);
                execution["stdout"] = start_of(stdout, most).into();
                execution["stderr"] = start_of(stderr, most / 2).into();
                execution["artifacts"] = artifacts(run, &signed["execution"]["artifacts"]);
                (answer["status"], answer["execution"]) = ("executed".into(), execution);
                (answer["verification"], answer["cleanup"]) = (Value::Null, signed["cleanup"].clone());
            }
        }
        (answer["receipt_id"], answer["receipt"]) = (signed["hash"].clone(), signed.clone());
        answer
    }
}

/// The protocol drops the output of a job that did not come to its own end.
fn streams(run: &Run) -> (&[u8], &[u8]) {
    match run.killed_by {
        _ if run.is_complete => (&run.stdout.bytes, &run.stderr.bytes),
        Some(KilledBy::Timeout) => (b"", b"Timeout\n"),
        _ => (b"", b""),
    }
}

fn artifacts(run: &Run, signed: &Value) -> Value {
    let (mut returned, mut budget) = (signed.clone(), TEXT_BUDGET);
    for (artifact, (_, bytes)) in returned.as_array_mut().into_iter().flatten().zip(&run.artifacts.kept) {
        (artifact["size"], artifact["preview"]) = (bytes.len().into(), start_of(bytes, PREVIEW_LENGTH).into());
        let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_ARTIFACT_TEXT_LENGTH).map(Value::from);
        if let Some(text) = text
            && let Some(left) = budget.checked_sub(text.to_string().len())
        {
            (artifact["text"], budget) = (text, left);
        }
    }
    returned
}

fn members_of(object: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| (*name, object[name].clone())).collect()
}

fn start_of(bytes: &[u8], most: usize) -> String {
    let marker = if bytes.len() > most { CUT_MARKER } else { "" };
    String::from_utf8_lossy(&bytes[..bytes.len().min(most)]).into_owned() + marker
}

/// As Python writes it.
fn time(moment: Timestamp) -> String {
    let format = if moment.subsec_microsecond() == 0 { "%FT%T+00:00" } else { "%FT%T%.6f+00:00" };
    moment.strftime(format).to_string()
}
