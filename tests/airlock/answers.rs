//! Every rule for an answer, broken in one place at a time.

use lane_guard_airlock::{Blocked, Job, Keys, Object, Reason, judge};
use lane_guard_table::GateLanguage;
use serde_json::{Value, json};

use super::gate::{Request, execute, public_key, sign};
use super::serving::needs_sandbox;

const JOB: Job = Job { language: GateLanguage::Bash, code: "echo hi", input: "", nonce: Some([7; 16]), long: false };

fn unsigned(job: Job) -> Value {
    execute(&Request { head: String::new(), body: json!({"lang": "bash", "code": job.request().unwrap().code}) })
}

/// `None` removes the member.
fn changed(mut answer: Value, pointer: &str, value: Option<Value>) -> Value {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    let members = answer.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    match value {
        Some(value) => members.insert(name.to_owned(), value),
        None => members.remove(name),
    };
    answer
}

fn reason_fetching(job: Job, answer: &Value, key: Option<String>, fetched: Result<Object, Blocked>) -> &'static str {
    let keys = key.map(|key| Keys::parse(&[key]).unwrap());
    let judgement = judge(&job.request().unwrap(), answer.to_string().as_bytes(), keys.as_ref(), |_| fetched);
    judgement.result.map_or_else(|blocked| blocked.reason.code(), |_| "ok")
}

fn reason(job: Job, answer: &Value) -> &'static str {
    reason_fetching(job, answer, Some(public_key(1)), Err(Reason::Http.because("unreachable")))
}

#[test]
fn signed_members_are_held_to_their_types_and_meanings() {
    needs_sandbox!();
    let answer = unsigned(JOB);
    for (pointer, value, expected) in [
        ("/schema_v", Some(json!(2)), "format"),
        ("/schema_v", Some(json!("1")), "format"),
        ("/receipt_v", Some(json!(true)), "format"),
        ("/receipt_v", None, "format"),
        ("/task_id", Some(json!("")), "format"),
        ("/action_id", Some(json!(7)), "format"),
        ("/prev_hash", Some(json!("AB".repeat(32))), "format"),
        ("/prev_hash", Some(json!("ab")), "format"),
        ("/prev_hash", None, "ok"),
        ("/decision", Some(json!("allow")), "format"),
        ("/decision/verdict", Some(json!("ALLOW")), "format"),
        ("/decision/reason", Some(json!(1)), "format"),
        ("/decision/rules_fired", Some(json!([1])), "format"),
        ("/decision/rules_fired", Some(json!("R")), "format"),
        ("/decision/rules_fired", None, "ok"),
        ("/decision/action_id", None, "mismatch"),
        ("/decision/verdict", Some(json!("deny")), "mismatch"),
        ("/execution", Some(json!([])), "format"),
        ("/execution", None, "not_executed"),
        ("/execution/exit_code", Some(json!(0.0)), "format"),
        ("/execution/exit_code", Some(json!(false)), "format"),
        ("/execution/exit_code", Some(json!(1)), "mismatch"),
        ("/execution/report_invalid", Some(json!(0)), "format"),
        ("/execution/stderr_truncated", Some(json!("false")), "format"),
        ("/execution/report_invalid", Some(json!(true)), "killed"),
        ("/execution/killed_by", Some(json!("oom")), "killed"),
        ("/execution/killed_by", Some(json!("")), "killed"),
        ("/execution/killed_by", None, "ok"),
        ("/execution/notes", Some(json!(["x", "bootstrap_error"])), "not_executed"),
        ("/execution/artifacts", None, "tag"),
        ("/execution/artifacts/0/name", Some(json!("other")), "tag"),
        ("/execution/artifacts/0/sha256", Some(json!("0".repeat(64))), "tag"),
        ("/execution/stderr_truncated", Some(json!(true)), "output"),
        ("/execution/stdout_sha256", None, "output"),
        ("/$serde_json::private::RawValue", Some(json!("1")), "ok"),
    ] {
        let answer = sign(changed(answer.clone(), &format!("/receipt{pointer}"), value.clone()), 1);
        assert_eq!(reason(JOB, &answer), expected, "{pointer} = {value:?}");
    }
}

#[test]
fn unsigned_members_must_agree_where_they_are_present() {
    needs_sandbox!();
    let answer = sign(unsigned(JOB), 1);
    for (pointer, value, verifying, believing) in [
        ("/action", None, "ok", "ok"),
        ("/action/code", Some(Value::Null), "ok", "ok"),
        ("/action/lang", Some(json!("python")), "mismatch", "ok"),
        ("/receipt_id", None, "ok", "ok"),
        ("/receipt_id", Some(json!("")), "mismatch", "ok"),
        ("/verdict", None, "ok", "denied"),
        ("/status", None, "mismatch", "not_executed"),
        ("/execution", None, "mismatch", "mismatch"),
        ("/execution/stderr", Some(Value::Null), "mismatch", "mismatch"),
        ("/execution/exit_code", Some(json!(false)), "mismatch", "mismatch"),
        ("/receipt", Some(json!("text")), "no_receipt", "ok"),
        ("/receipt/hash", None, "format", "ok"),
        ("/receipt/added", Some(Value::Null), "hash", "ok"),
    ] {
        let answer = changed(answer.clone(), pointer, value.clone());
        let believed = reason_fetching(JOB, &answer, None, Ok(Object::new()));
        assert_eq!((reason(JOB, &answer), believed), (verifying, believing), "{pointer} = {value:?}");
    }
}

#[test]
fn a_fetched_receipt_must_be_the_one_that_was_named() {
    needs_sandbox!();
    let answer = sign(unsigned(JOB), 1);
    let other = sign(changed(unsigned(JOB), "/receipt/task_id", Some(json!("other"))), 1);
    let bare = changed(answer.clone(), "/receipt", None);
    let fetching = |from: &Value| Ok(from["receipt"].as_object().unwrap().clone());
    assert_eq!(reason_fetching(JOB, &bare, Some(public_key(1)), fetching(&answer)), "ok");
    assert_eq!(reason_fetching(JOB, &bare, Some(public_key(1)), fetching(&other)), "mismatch");
    let astray = changed(bare, "/receipt_id", Some(json!("../../healthz")));
    assert_eq!(reason_fetching(JOB, &astray, Some(public_key(1)), fetching(&answer)), "no_receipt");
}

#[test]
fn signatures_are_checked_strictly() {
    needs_sandbox!();
    // Under the identity as a key, this signature holds for every message.
    let identity = format!("01{}", "00".repeat(31));
    let forged =
        changed(sign(unsigned(JOB), 1), "/receipt/sig_ed25519", Some(json!(identity.clone() + &"00".repeat(32))));
    assert_eq!(reason_fetching(JOB, &forged, Some(identity), Ok(Object::new())), "signature");

    // Adding the group's order to S gives another spelling of a good signature.
    let answer = sign(unsigned(JOB), 1);
    let mut signature = hex::decode(answer["receipt"]["sig_ed25519"].as_str().unwrap()).unwrap();
    let order = hex::decode("edd3f55c1a631258d69cf7a2def9de1400000000000000000000000000000010").unwrap();
    let mut carry = 0;
    for (byte, addend) in signature[32..].iter_mut().zip(order) {
        [*byte, carry] = (u16::from(*byte) + u16::from(addend) + u16::from(carry)).to_le_bytes();
    }
    assert_eq!(reason(JOB, &changed(answer, "/receipt/sig_ed25519", Some(json!(hex::encode(signature))))), "signature");
}

#[test]
fn long_output_is_bound_by_the_signed_artifact() {
    needs_sandbox!();
    let job = Job { nonce: None, long: true, ..JOB };
    let answer = unsigned(job);
    let without_text = changed(answer.clone(), "/execution/artifacts/0/text", None);
    assert_eq!(
        reason(job, &sign(without_text.clone(), 1)),
        "ok",
        "an older gate's preview is the whole of a short file"
    );
    let altered = changed(without_text, "/execution/artifacts/0/preview", Some(json!("ho\n")));
    assert_eq!(reason(job, &sign(altered.clone(), 1)), "output");
    let altered = changed(altered, "/execution/artifacts/0/text", Some(json!("ho\n")));
    let altered = changed(altered, "/execution/artifacts/0/sha256", Some(json!(lane_guard_airlock::digest("ho\n"))));
    assert_eq!(reason(job, &sign(altered, 1)), "output");
    assert_eq!(reason(job, &sign(changed(answer, "/receipt/execution/artifacts", Some(json!([]))), 1)), "output");
}
