//! A directory for the readers that go to the real disk.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use lane_guard_guard::Guard;
use lane_guard_hosts::{Host, host_command, lines, native};
use lane_guard_table::freeze;
use serde_json::Value;
use tempfile::TempDir;

use crate::site::checked;

/// Stands for the directory in an input.
pub const ROOT: &str = "ROOT";

thread_local! {
    static DIRECTORY: TempDir = tempfile::tempdir().unwrap();
    /// With the fence and without. `ROOT/prod` is closed, and `ROOT/log` may be added to.
    static GUARDS: RefCell<[Guard; 2]> = RefCell::new(["on", "off"].map(guard));
}

pub fn root() -> PathBuf {
    DIRECTORY.with(|directory| directory.path().canonicalize().unwrap())
}

pub fn put(name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = root().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, contents).unwrap();
    path
}

/// Whether the text seems to name a path outside the directory, so that a finding would depend on this machine.
pub fn leads_outside(text: &str) -> bool {
    let is_absolute = |(at, _): (usize, _)| {
        let mut before = text[..at].chars().rev();
        !before.next().is_some_and(char::is_alphanumeric) || before.next() == Some('\\')
    };
    text.contains("..") || text.contains(['~', '$', '%']) || text.match_indices('/').any(is_absolute)
}

fn guard(fence: &str) -> Guard {
    for file in ["prod/a", "log/a", "work/a"] {
        put(file, "one\n");
    }
    let policy = format!(
        r#"settings {{ fence {fence}; state-dir "ROOT/state" }}
        lane prod "ROOT/prod"
        lane log "ROOT/log" {{ allow create, append }}"#
    );
    let checked = checked(&policy.replace(ROOT, root().to_str().unwrap()));
    assert!(!checked.has_errors(), "{:?}", checked.findings);
    Guard::new(&put(format!("{fence}.lgt"), freeze(&checked.policy).unwrap()), host_command)
}

/// The answers to the input, with the fence and without. `None` is the hook's own protocol.
pub fn answers(host: Option<Host>, input: &str) -> [Vec<Value>; 2] {
    let input = input.replace(ROOT, root().to_str().unwrap());
    let answer = |guard: &mut Guard| {
        let mut output = Vec::new();
        match host {
            Some(host) => output = host.adapter().answers(guard, input.as_bytes()).unwrap(),
            None => lines::serve(input.as_bytes(), &mut output, |line, to| native::answer(guard, line, to)).unwrap(),
        }
        let lines = output.split_inclusive(|byte| *byte == b'\n');
        // What is handed back of the call may hold a number or an escape that only JavaScript reads.
        let read =
            |line| serde_json::from_slice::<Box<serde_json::value::RawValue>>(line).expect("an answer is not JSON");
        lines.map(|line| serde_json::from_str(read(line).get()).unwrap_or_default()).collect()
    };
    GUARDS.with_borrow_mut(|guards| guards.each_mut().map(answer))
}

pub fn is_denial(answers: &[Value]) -> bool {
    matches!(answers, [only] if only["decision"] == "deny" || only["hookSpecificOutput"]["permissionDecision"] == "deny")
}
