//! Opening a gate's receipts loses no whole line, and a chain that opens can be continued and opened again.

use std::fs;
use std::path::Path;

use ed25519_dalek::SigningKey;
use lane_guard_airlock::wire::{BlastRadius, Decision, Factors, Statement, Verdict};
use lane_guard_gate::Chain;

use crate::scratch::put;

thread_local! {
    static KEY: SigningKey = SigningKey::from_bytes(&[1; 32]);
}

fn open(path: &Path) -> Option<Chain> {
    Chain::open(path, KEY.with(SigningKey::clone)).ok()
}

fn denial() -> Statement {
    let factors = Factors { fs_write: "none", net: "none", procs: "1".into(), duration: "1s".into() };
    let decision = Decision {
        schema_v: 1,
        action_id: "a".into(),
        verdict: Verdict::Deny,
        rules_fired: vec!["R"],
        blast_radius: BlastRadius { score: 0, factors },
        caps: ().into(),
        policy_sha256: String::new(),
        reason: "é".into(),
    };
    Statement {
        schema_v: 1,
        receipt_v: 1,
        task_id: "t",
        action_id: "a".into(),
        decision,
        execution: None,
        verification: (),
        cleanup: None,
        model: (),
        prev_hash: None,
    }
}

pub fn run(stored: &[u8]) -> bool {
    let path = put("receipts", stored);
    let whole_lines = &stored[..stored.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1)];
    let chain = open(&path);
    assert!(fs::read(&path).unwrap().starts_with(whole_lines), "a whole line was lost");
    let Some(mut chain) = chain else { return false };

    let previous = chain.head().map(ToString::to_string);
    let added = chain.append(denial()).unwrap();
    assert_eq!(added.as_json()["prev_hash"].as_str(), previous.as_deref());
    let again = open(&path).expect("it no longer opens");
    assert_eq!((again.count(), again.head()), (chain.count(), Some(added.id())));
    assert_eq!(again.get(added.id()).unwrap().unwrap().as_json(), added.as_json());
    previous.is_some()
}

/// Three receipts: whole, and as crashes leave them.
pub fn seeds() -> Vec<Vec<u8>> {
    let path = put("receipts", "");
    let mut chain = open(&path).unwrap();
    for _ in 0..3 {
        chain.append(denial()).unwrap();
    }
    let whole = fs::read(path).unwrap();
    [0, 1, 100].map(|lost| whole[..whole.len() - lost].to_vec()).into()
}
