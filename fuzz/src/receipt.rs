//! No answer verifies without the pinned key's signature, and with it only the signed output does.

use ed25519_dalek::{Signer, SigningKey};
use lane_guard_airlock::{Job, Keys, Reason, digest, judge, judge_saved, parse_object};
use lane_guard_table::GateLanguage;
use serde_json::Value;

const JOB: Job = Job { language: GateLanguage::Bash, code: "echo hello", input: "", nonce: None, long: false };

thread_local! {
    /// It signed none of the seeds.
    static KEY: SigningKey = SigningKey::from_bytes(&[1; 32]);
}

pub fn run(body: &[u8]) -> bool {
    let key = KEY.with(SigningKey::clone);
    let keys = Keys::parse(&[hex::encode(key.verifying_key())]).unwrap();
    let result = |job: Job, body: &[u8], keys| {
        judge(&job.request().unwrap(), body, keys, |_| Err(Reason::Http.because(""))).result
    };
    assert!(result(JOB, body, Some(&keys)).is_err(), "it verified without being signed");
    let _ = result(Job { long: true, ..JOB }, body, None);

    let Ok(mut step) = parse_object(body) else { return false };
    let Some(Value::Object(receipt)) = step.get_mut("receipt") else { return false };
    receipt.retain(|name, _| name != "hash" && name != "sig_ed25519");
    let canonical = serde_json_canonicalizer::to_vec(receipt).unwrap();
    receipt.insert("hash".into(), digest(&canonical).into());
    receipt.insert("sig_ed25519".into(), hex::encode(key.sign(&canonical).to_bytes()).into());
    step.remove("receipt_id");
    let signed = serde_json::to_vec(&step).unwrap();

    let receipt = Value::from(step.clone())["receipt"].take();
    match result(JOB, &signed, Some(&keys)) {
        Ok(finished) => {
            let execution = &receipt["execution"];
            assert!(receipt["decision"]["verdict"] == "allow" && execution["exit_code"] == finished.exit_code);
            assert!(
                execution["stdout_sha256"] == digest(finished.stdout)
                    && execution["stderr_sha256"] == digest(finished.stderr)
            );
            let _ = (result(Job { long: true, ..JOB }, &signed, Some(&keys)), judge_saved(step, &keys));
            true
        }
        Err(blocked) => {
            assert!(![Reason::Json, Reason::Hash, Reason::Signature].contains(&blocked.reason), "{blocked:?}");
            blocked.reason != Reason::Format
        }
    }
}

/// Each recorded answer, and again as if to a `long` job of any command.
pub fn seeds() -> Vec<Vec<u8>> {
    let bodies = |line| {
        let vector: Value = serde_json::from_str(line).unwrap();
        let body = vector["body"].as_str().unwrap();
        [body.into(), body.replace("\"action\":", "\"ignored\":").replace(".lane-guard", ".stdout").into()]
    };
    include_str!("../../tests/airlock/vectors.jsonl").lines().flat_map(bodies).collect()
}
