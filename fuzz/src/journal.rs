//! Damage to a journal spoils no other entry, and `undo` makes a plan of any entries that keeps to the lane.
//!
//! An input is entries without their checksums, which would turn every mutation away, and then the damage.

use std::path::Path;

use lane_guard_enforce::record::{Entry, Event, Inode, Kind, Loss, RecordStore, State, entries_in};
use lane_guard_undo::{Filter, History, Plan, Selection};
use xxhash_rust::xxh3::xxh3_64;

use crate::scratch::{put, root};

/// An entry's path is replaced by one of these, by its length. The first two are files.
const PATHS: [&str; 6] = ["lane/a", "elsewhere", "lane", "lane/gone", "lane/gone/a", "lane/a/a"];

pub fn run(mut input: &[u8]) -> bool {
    let (top, mut journal, mut written) = (root(), Vec::new(), Vec::new());
    while let Ok((given, rest)) = postcard::take_from_bytes::<Entry>(input) {
        let mut entry = Entry::now(&top.join(PATHS[given.path().as_os_str().len() % PATHS.len()]), given.event);
        (entry.time_ns, input) = (given.time_ns, rest);
        written.push(entry);
    }
    for entry in &written {
        journal.extend(&input[..input.len().min(64)]);
        entry.encode_onto(&mut journal);
    }
    let read: Vec<Entry> = entries_in(&mut [&journal, input].concat()).flatten().collect();
    let encoded =
        |entries: &[Entry]| entries.iter().map(|entry| postcard::to_stdvec(entry).unwrap()).collect::<Vec<_>>();
    assert_eq!(encoded(&read), encoded(&written));

    for file in &PATHS[..2] {
        put(file, "one\n");
    }
    let shelf = RecordStore::new(&top, Default::default());
    put(shelf.directory().join(format!("1-{:016x}/journal", xxh3_64(b"a"))), journal);
    let Ok(history) = History::read(&shelf, "a") else { return false };
    let is_in_lane = |path: &Path| path.starts_with(top.join("lane"));
    for (is_forced, session) in [(false, Some("s")), (true, None)] {
        let filter = Filter { session, since_ns: None };
        let plan = Plan::new(&history, Selection { filter, given_ms: None, is_forced }, &is_in_lane);
        assert!(plan.changes().all(|(path, ..)| is_in_lane(path)), "the plan leaves the lane");
    }
    !history.changes(Filter::default()).is_empty()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let inode = Inode { device: 1, number: 2, born_ns: 3 };
    let state = |kind| {
        let (modified, accessed, attributes) = ((4, 5), (6, 7), vec![(b"user.a".into(), b"b".into())]);
        Some(State { kind, inode, links: 2, mode: 0o644, user: 0, group: 0, modified, accessed, attributes })
    };
    let lineage = || vec!["s".to_owned(), "parent".to_owned()];
    let kinds =
        [Kind::File { size: 4 }, Kind::Directory, Kind::Symlink { target: b"a".into() }, Kind::Special { device: 8 }];
    let seed = |(length, kind): (usize, Kind)| {
        let events = [
            Event::Before { lineage: lineage(), state: state(kind) },
            Event::Kept { inode, copy: Ok("1".into()) },
            Event::Held { supervisor: 9 },
            Event::Again,
            Event::Shared { inode, fingerprint: 10 },
            Event::After(None),
            Event::Released { supervisor: 9 },
            Event::Undoing { since_ns: 20 },
            Event::Undone { since_ns: 20 },
            Event::Before { lineage: lineage(), state: None },
            Event::Expected(Some(11)),
            Event::Missed { lineage: lineage(), loss: Loss::Failed(28) },
        ];
        let encode = |(event, time_ns)| {
            let mut entry = Entry::now("a".repeat(length).as_ref(), event);
            entry.time_ns = time_ns;
            postcard::to_stdvec(&entry).unwrap()
        };
        events.into_iter().zip(1..).flat_map(encode).chain(*b"\xff\0damage").collect()
    };
    kinds.into_iter().enumerate().map(seed).collect()
}
