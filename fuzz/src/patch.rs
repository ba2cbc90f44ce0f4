//! Any patch is read without a crash, and no text around a file's header hides it.

use lane_guard_guard::{Action, Decision, patch};

use crate::site::{TABLES, decision};

pub fn run(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let hidden = format!("{text}\n*** Delete File: /w/prod/a\n{text}");
    let decided = TABLES.with(|tables| decision(&tables[0], Action::Patch(&hidden)));
    assert!(matches!(decided, Decision::Deny(_)), "a header was not seen: {decided:?}");
    patch::targets(text).is_ok()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let patches = [
        "*** Begin Patch\n*** Add File: new é\n+text\n*** Update File: a\n*** Move to: ~/b\n@@ f\n-x\n+y\n*** End Patch\n",
        "apply_patch <<'EOF'\n*** Begin Patch\n  *** Delete File: @docs/a \n*** End Patch\nEOF\n",
        "--- a/a\t2027-01-01 00:00:00\n+++ b/docs/a\n@@ -1,2 +1 @@\n--- old\n-x\n+y\n\\ No newline at end of file\n",
        "diff --git \"a/\\303\\251 x\" \"b/y\\tz\"\nrename from \"\\303\\251 x\"\nrename to y\nold mode 100644\n",
        "diff --git a/x y b/x y\nnew file mode 120000\ncopy from a\ncopy to b\n--- /dev/null\n+++ b/x y\n",
        "Index: a\n*** a\n--- b\n***************\n*** 1 ****\n! x\n--- 1 ----\n! y\n",
    ];
    patches.into_iter().flat_map(|patch| [patch.into(), patch.replace('\n', "\r\n").into()]).collect()
}
