//! A gate takes only jobs within its limits, and reads from our client's request the job that the client meant.

use lane_guard_airlock::Job;
use lane_guard_airlock::wire::{MAX_CODE_LENGTH, MAX_INPUT_LENGTH};
use lane_guard_gate::parse_submission;
use serde_json::Value;

use crate::seeds_of;

pub fn run(body: &[u8]) -> bool {
    let Ok(taken) = parse_submission(body) else { return false };
    let input = taken.input_text.as_deref().unwrap_or_default();
    assert!((1..=MAX_CODE_LENGTH).contains(&taken.code.chars().count()) && input.chars().count() <= MAX_INPUT_LENGTH);
    if let Ok(plain) = serde_json::from_slice::<Value>(body) {
        assert!(plain["code"] == taken.code && plain["input_text"].as_str() == taken.input_text.as_deref());
    }

    let job = Job { language: taken.lang, code: &taken.code, input, nonce: None, long: false };
    if let Ok(request) = job.request() {
        let again = parse_submission(request.body.as_bytes()).unwrap();
        assert!(again.lang == taken.lang && again.code == taken.code && again.input_text.unwrap_or_default() == input);
    }
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        r#"{"lang":"bash","code":"echo \"a\"\n"}"#,
        r#"{"lang":"python","code":"print('\u00e9\ud83d\ude00')","input_text":"a\u0000","mode":"code"}"#,
        r#" { "code": "x", "lang": "bash", "input_text": null, "mode": null } "#,
    ])
}
