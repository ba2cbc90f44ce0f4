//! No torn or foreign text in the log hides the event that follows it, whatever that event says.

use lane_guard_state::{Event, EventKind, Log};

use crate::scratch::{put, root};
use crate::seeds_of;

pub fn run(input: &[u8]) -> bool {
    put("log.jsonl", input);
    let text: String = String::from_utf8_lossy(input).chars().take(200).collect();
    let event = Event { path: Some(text.clone()), ..Event::now(EventKind::Deny, text) };
    Log::in_directory(root()).append(event.clone()).unwrap();
    let (events, _) = Log::read(&root()).unwrap();
    assert!(events.contains(&event), "{events:?}");
    events.len() > 1
}

pub fn seeds() -> Vec<Vec<u8>> {
    let event = r#"{"version":1,"time_ms":2,"event":"arm","lane":"a","detail":"b \"é\"","reason":"c","count":3}"#;
    seeds_of(&[&format!("{event}\n"), &format!("{event}\n\n{}", &event[..30]), event])
}
