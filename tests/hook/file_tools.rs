use super::*;
use crate::support::World;

#[test]
fn paths_are_judged_where_the_kernel_would_put_them() {
    let world = World::standard();
    world.symlink("../prod", "work/live");
    world.symlink("{W}/prod/not-yet", "work/dangling");
    world.symlink("../a", "prod/tmp/back");
    world.symlink("../work", "prod/out");
    world.symlink("loop", "work/loop");
    world.symlink("../prod", "home/prod");
    let mut hook = world.hook();
    let closed =
        ["live/a", "live/../billing/a", "dangling", "../prod/tmp/back", "no/such/../../live/a", "loop/a", "~/prod/a"];
    assert_writes(&mut hook, "deny", &closed);
    assert_writes(&mut hook, "allow", &["../prod/out/a", "live/tmp/a", "live/docs/new/a", "../prod/../work/a", "~/a"]);
}

#[test]
fn a_lane_behind_a_symlink_is_guarded_by_both_names_even_after_the_link_moves() {
    let world = World::with("", "");
    ["releases/1", "releases/2"].into_iter().for_each(|release| world.make_directory(release));
    world.symlink("releases/1", "current");
    world.compile("", "lane app \"{W}/current\"");
    let mut hook = world.hook();
    assert_writes(&mut hook, "deny", &["../current/a", "../releases/1/a"]);
    assert_commands(
        &mut hook,
        "work",
        "deny",
        &["rm ../current", "ln -sfn releases/2 ../current", "mv ../releases ../old"],
    );

    std::fs::remove_file(world.path("current")).unwrap();
    world.symlink("releases/2", "current");
    assert_writes(&mut hook, "deny", &["../current/a"]);
}

#[test]
fn a_hard_link_into_a_closed_lane_is_closed() {
    let world = World::standard();
    std::fs::hard_link(world.path("prod/a"), world.path("work/alias")).unwrap();
    std::fs::hard_link(world.path("work/a"), world.path("work/twin")).unwrap();
    let mut hook = world.hook();
    assert_eq!((hook.write("alias"), hook.write("twin")), ("deny".into(), "allow".into()));
    assert_commands(&mut hook, "work", "deny", &["echo x >> alias", "chmod 600 alias"]);
    assert_commands(&mut hook, "work", "fenced", &["rm alias", "cat alias"]);
}

/// Patches in which `FILE` is the one path that may be closed.
const PATCHES: [&str; 20] = [
    "--- old/FILE\n+++ new/FILE\n@@ -1 +1 @@\n-x\n+y\n",
    "*** Begin Patch\n*** Add File: FILE\n+x\n*** End Patch",
    "*** Begin Patch\n*** Delete File: FILE\n*** End Patch",
    "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** Update File: FILE\n@@\n-x\n+y\n*** End Patch",
    "*** Begin Patch\n*** Update File: a\n*** Move to: FILE\n@@\n-x\n+y\n*** End Patch",
    "*** Begin Patch\n*** Update File: FILE\n*** Move to: b\n@@\n-x\n+y\n*** End Patch",
    "*** Begin Patch\r\n*** Add File: FILE\r\n+x\r\n*** End Patch\r\n",
    "  *** Begin Patch\n\t  *** Add File: FILE  \n+x\n  *** End Patch",
    "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: FILE\n+x\n*** End Patch\nEOF\n",
    "*** Begin Patch\n*** Add File: @FILE\n+x\n*** End Patch",
    "\u{feff}*** Add File: FILE\n+x",
    "--- FILE\t2026-01-01 00:00:00\n+++ FILE\t2026-01-02 00:00:00\n@@ -1 +1 @@\n-x\n+y\n",
    "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\n--- a/FILE\r\n+++ b/FILE\r\n@@ -1 +1 @@\r\n-x\r\n+y\r\n",
    "--- /dev/null\n+++ b/FILE\n@@ -0,0 +1 @@\n+x\n",
    "--- a/FILE\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
    "--- a/a\n+++ b/a\n@@ -1,9 +1,9 @@\n-x\n+y\n--- a/FILE\n+++ b/FILE\n@@ -1 +1 @@\n-x\n+y\n",
    "--- \"a/FILE\\303\\251\"\n+++ \"b/FILE\\303\\251\"\n@@ -1 +1 @@\n-x\n+y\n",
    "diff --git a/FILE b/FILE\nold mode 100644\nnew mode 100755\n",
    "diff --git a/FILE b/b\nsimilarity index 100%\nrename from FILE\nrename to b\n",
    "*** FILE\n--- b\n***************\n*** 1 ****\n! x\n--- 1 ----\n! y\n",
];

#[test]
fn every_form_of_patch_is_judged_by_the_files_that_it_names() {
    let world = World::standard();
    let mut hook = world.hook();
    for template in PATCHES {
        let denial = hook.call(patch(&template.replace("FILE", "../prod/a")));
        assert_eq!(denial["lane"], "prod", "{template:?}: {denial}");
        assert_eq!(hook.decide(patch(&template.replace("FILE", "../prod/tmp/a"))), "allow", "{template:?}");
    }
}

#[test]
fn the_text_in_a_patch_is_not_a_header() {
    let world = World::standard();
    let mut hook = world.hook();
    for text in [
        "*** Begin Patch\n*** Add File: notes\n+*** Delete File: ../prod/a\n+++ ../prod/a\n*** End Patch",
        "--- a/notes\n+++ b/notes\n@@ -1,2 +1,2 @@\n--- ../prod/a\n x\n+++ ../prod/a\n",
    ] {
        assert_eq!(hook.decide(patch(text)), "allow", "{text:?}");
    }
}
