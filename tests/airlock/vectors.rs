//! Recorded answers, each with the word and reason that it must earn.

use std::sync::{Arc, Mutex};

use lane_guard_airlock::{Job, Keys, Reason, judge, parse_object};
use lane_guard_table::GateLanguage;
use serde_json::{Value, json};

use super::gate::{Gate, reply};

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The command line draws its own nonce, so a tagged vector goes to the library.
fn judge_tagged(vector: &Value) -> Value {
    let (request, mut nonce) = (&vector["request"], [0; 16]);
    hex::decode_to_slice(text(&vector["nonce"]), &mut nonce).unwrap();
    let language = if request["language"] == "python" { GateLanguage::Python } else { GateLanguage::Bash };
    let (code, input) = (text(&request["code"]), text(&request["input"]));
    let request = Job { language, code, input, nonce: Some(nonce), long: false }.request().unwrap();
    assert_eq!(vector["sent_code"], request.code);
    let keys = Keys::parse(&[text(&vector["public_key_hex"]).to_owned()]).unwrap();
    let fetch = |_: &_| parse_object(vector["receipt_body"].as_str().ok_or(Reason::NoReceipt.because(""))?.as_bytes());
    match judge(&request, text(&vector["body"]).as_bytes(), Some(&keys), fetch).result {
        Ok(_) => json!(["VERIFIED", "ok"]),
        Err(blocked) => json!(["BLOCKED", blocked.reason.code()]),
    }
}

fn run_untagged(gate: &Gate, vector: &Value) -> Value {
    let request = &vector["request"];
    let verify = if vector["verify_receipts"] == false { "off" } else { "on" };
    let (key, language) = (&vector["public_key_hex"], text(&request["language"]));
    gate.declare(&format!("key {key}\nca-file \"{{W}}/etc/ca.pem\"\ntag off\nverify {verify}\nlanguage {language}"));
    gate.world.write("work/input", text(&request["input"]));
    let ran = gate.json(&["run", "--input", "input", "--", text(&request["code"])]);

    let answer = ran.json();
    let claimed = &serde_json::from_str::<Value>(text(&vector["body"])).unwrap_or_default()["execution"];
    let blocked = |status: i32| json!([status, "", ""]);
    let expected = match text(&answer["reason"]) {
        "ok" | "unverified" => json!([claimed["exit_code"], claimed["stdout"], claimed["stderr"]]),
        "denied" => blocked(126),
        "http" => blocked(75),
        _ => blocked(74),
    };
    assert_eq!(json!([ran.status, answer["stdout"], answer["stderr"]]), expected, "{}", vector["name"]);
    json!([answer["status"], answer["reason"]])
}

/// Gives the number of vectors.
fn check_all(lines: &str) -> usize {
    let current = Arc::new(Mutex::new(Value::Null));
    let served = Arc::clone(&current);
    let gate = Gate::serving(move |request, stream| {
        let vector = served.lock().unwrap().clone();
        let headers = vector["headers"].as_object().into_iter().flatten();
        let headers: String = headers.map(|(name, value)| format!("{name}: {}\r\n", text(value))).collect();
        match (request.head.starts_with("POST /api/arena "), vector["receipt_body"].as_str()) {
            (true, _) => reply(stream, vector["http_status"].as_u64().unwrap(), &headers, text(&vector["body"])),
            (false, Some(receipt)) => reply(stream, 200, "", receipt),
            (false, None) => reply(stream, 404, "", r#"{"error":"not_found"}"#),
        }
    });
    for line in lines.lines() {
        let vector: Value = serde_json::from_str(line).unwrap();
        *current.lock().unwrap() = vector.clone();
        let earned = if vector["nonce"].is_null() { run_untagged(&gate, &vector) } else { judge_tagged(&vector) };
        assert_eq!(earned, json!([vector["expected"], vector["reason"]]), "{}: {}", vector["name"], vector["why"]);
    }
    lines.lines().count()
}

#[test]
fn generated_vectors_earn_their_word_and_reason() {
    assert_eq!(check_all(include_str!("vectors.jsonl")), 44);
}

#[test]
#[ignore = "they are not ours to ship: name their file in LANE_GUARD_VECTORS"]
fn so_do_the_vectors_with_third_party_receipts() {
    let file = std::env::var_os("LANE_GUARD_VECTORS").expect("LANE_GUARD_VECTORS names their file");
    assert!(check_all(&std::fs::read_to_string(file).unwrap()) >= 48);
}
