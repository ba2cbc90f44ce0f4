//! What this machine's kernel offers, found without asking the code under test.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::Ran;

pub fn gives_namespaces() -> bool {
    static ANSWER: LazyLock<bool> =
        LazyLock::new(|| Ran::of(Command::new("unshare").args(["-rm", "true"])).status == Some(0));
    *ANSWER
}

/// Whether an ordinary user's process may read its children's memory. A kernel without Yama has no such file.
pub fn lets_parents_inspect() -> bool {
    !fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope.trim() >= "2")
}

pub fn landlock_holds_truncate() -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.trim().parse().ok()).collect();
    version >= vec![6, 2]
}
