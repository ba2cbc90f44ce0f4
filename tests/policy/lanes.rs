//! `lane add`, `protect` and `unprotect`, with what the predecessor's tests pinned of its lane command.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use crate::support::{LANE_GUARD, Ran, World, skip};

#[test]
fn adding_keeps_the_rest_and_counts_from_the_next_call() {
    let world = World::standard();
    let (before, mut hook) = (world.read("etc/policy.lg"), world.hook());
    assert_eq!(hook.write("{W}/work/a"), "allow");
    let added = world.guard(&["lane", "add", "work", "{W}/work/"]).exits(0);
    assert_eq!(added.stdout, world.expand("added lane work at {W}/work, protected\n"));
    assert_eq!(world.read("etc/policy.lg"), before + &world.expand("lane work \"{W}/work\"\n"));
    assert_eq!([hook.write("{W}/work/a"), hook.write("{W}/prod/a")], ["deny", "deny"]);

    world.guard(&["lane", "add", "nested", "a", "--unprotected"]).exits(0);
    assert_eq!([hook.write("{W}/work/a"), hook.write("{W}/work/b")], ["allow", "deny"]);
    assert!(world.guard(&["log"]).stdout.contains("added lane nested"));
}

#[test]
fn a_flag_flips_without_a_second_lane() {
    let world = World::standard();
    let (before, mut hook) = (world.read("etc/policy.lg"), world.hook());
    for (arguments, decision) in [
        (&["unprotect", "prod"][..], "allow"),
        (&["unprotect", "prod"], "allow"),
        (&["protect", "prod"], "deny"),
        (&["add", "prod", "{W}/prod/", "--unprotected"], "allow"),
        (&["add", "prod", "../prod"], "deny"),
    ] {
        world.guard(&[&["lane"], arguments].concat()).exits(0);
        assert_eq!(hook.write("{W}/prod/a"), decision, "{arguments:?}");
    }
    assert_eq!(world.read("etc/policy.lg"), before);
}

#[test]
fn a_bad_argument_exits_1_and_writes_nothing() {
    let world = World::with("", "lane prod \"{W}/prod\"\nexclude \"{W}/prod/tmp\"\nexpect deny write \"{W}/prod/a\"\n");
    let files = || [world.path("etc/policy.lg"), world.table()].map(|path| fs::read(path).unwrap());
    let before = files();
    for (arguments, cause) in [
        (&["add", "bad name", "/srv/a"][..], "cannot be the name"),
        (&["add", "", "/srv/a"], "cannot be the name"),
        (&["add", "a", "relative/path"], "does not exist here"),
        (&["add", "a", ""], "does not exist here"),
        (&["add", "a", "/a\nlane b \"/b\""], "control character"),
        (&["add", "twin", "{W}/prod/"], "have the same path"),
        (&["add", "prod", "/elsewhere"], "exists with another path"),
        (&["add", "tmp", "{W}/prod/tmp/a"], "owns nothing"),
        (&["protect", "prd"], "did you mean `prod`?"),
        (&["unprotect", "prod"], "expect-failed"),
    ] {
        let refused = world.guard(&[&["lane"], arguments].concat()).exits(1);
        assert!(refused.stderr.contains(cause) && refused.stdout.is_empty(), "{refused:?}");
        assert_eq!(files(), before, "{arguments:?}");
    }
}

#[test]
fn a_missing_policy_exits_2_and_a_faulty_one_is_not_touched() {
    let world = World::standard();
    world.write("etc/policy.lg", "lane prod {W}/prod\n");
    assert!(world.guard(&["lane", "add", "a", "/a"]).exits(1).stderr.contains("expected a path in quotes"));
    assert_eq!(world.read("etc/policy.lg"), world.expand("lane prod {W}/prod\n"));
    fs::remove_file(world.path("etc/policy.lg")).unwrap();
    world.guard(&["lane", "add", "a", "/a"]).exits(2);
    assert!(!world.path("etc/policy.lg").exists());
}

/// The predecessor lost such a lane and reported success, and a trailing slash or `/` itself guarded nothing.
#[test]
fn any_description_and_any_path_arrive_whole() {
    let world = World::standard();
    let description = "the \"live\" site \\ } # $(x)";
    world.guard(&["lane", "add", "root", "/", "--description", description]).exits(0);
    assert_eq!(world.guard(&["dump"]).json()["lanes"][3]["description"], description);
    assert_eq!(world.hook().write("{W}/work/a"), "deny");
}

#[test]
fn an_edit_keeps_comments_line_endings_mode_owner_and_symlink() {
    let world = World::empty();
    let text = "\u{feff}# top\r\nsettings { state-dir \"{W}/state\" }\r\nlane a \"/a\" { # why\r\n  unprotected\r\n  strict\r\n}  # end";
    world.write("home/real.lg", text);
    world.symlink("../home/real.lg", "etc/policy.lg");
    fs::set_permissions(world.path("home/real.lg"), Permissions::from_mode(0o640)).unwrap();
    // Only root can give a file away; for anyone else it stays their own.
    let _ = chown(world.path("home/real.lg"), Some(1234), Some(1234));
    let identity =
        || fs::metadata(world.path("home/real.lg")).map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
    let before = identity();
    world.guard(&["lane", "protect", "a"]).exits(0);
    world.guard(&["lane", "add", "b", "/b"]).exits(0);
    assert_eq!(
        world.read("home/real.lg"),
        world.expand(&text.replace("  unprotected\r\n", "")) + "\r\nlane b \"/b\"\r\n"
    );
    assert_eq!(identity(), before);
    assert_eq!(world.hook().write("{W}/home/real.lg"), "deny");
}

#[test]
fn the_policy_that_the_table_came_from_is_the_one_edited() {
    let world = World::standard();
    fs::rename(world.path("etc/policy.lg"), world.path("home/mine.lg")).unwrap();
    world.run(&["compile", "{W}/home/mine.lg", "-o", "{W}/etc/policy.lgt"]).exits(0);
    world.guard(&["lane", "add", "b", "/b"]).exits(0);
    assert!(world.read("home/mine.lg").ends_with("lane b \"/b\"\n"));
}

#[test]
fn fifty_at_once_lose_nothing_and_the_hook_never_wavers() {
    let world = World::with("std off", "lane prod \"{W}/prod\"\n");
    let add = |number: usize| {
        world.make_directory(format!("n{number}"));
        world.guard(&["lane", "add", &format!("n{number}"), &format!("{{W}}/n{number}")]).exits(0)
    };
    let mut hook = world.hook();
    std::thread::scope(|scope| {
        for adding in (0..50).map(|number| scope.spawn(move || add(number))).collect::<Vec<_>>() {
            assert_eq!([hook.write("{W}/prod/a"), hook.write("{W}/work/a")], ["deny", "allow"]);
            adding.join().unwrap();
        }
    });
    assert!((0..50).all(|number| hook.write(&format!("{{W}}/n{number}/a")) == "deny"));
    assert_eq!(world.read("etc/policy.lg").matches("\nlane ").count(), 51);
}

/// A limit on file size lets the policy be written and stops the table, as a disk that fills up would.
#[test]
fn a_table_that_cannot_be_written_undoes_the_edit() {
    let world = World::standard();
    let before = world.read("etc/policy.lg");
    let script = "trap '' XFSZ; ulimit -f 8; exec \"$0\" lane add work {W}/work --table {W}/etc/policy.lgt";
    let failed = Ran::of(&mut world.command("sh", &["-c", script, LANE_GUARD])).exits(2);
    assert!(failed.stdout.is_empty() && failed.stderr.contains("cannot write the table"), "{failed:?}");
    assert_eq!(world.read("etc/policy.lg"), before);
    assert_eq!([world.hook().write("{W}/prod/a"), world.hook().write("{W}/work/a")], ["deny", "allow"]);
}

/// The process is killed on entering each system call that changes a file, in turn.
#[test]
fn a_kill_at_any_step_leaves_whole_files_and_a_rerun_finishes() {
    let world = World::with("std off", "lane prod \"{W}/prod\"\n");
    if !world.command("strace", &["-o", "/dev/null", "true"]).status().is_ok_and(|status| status.success()) {
        return skip("strace cannot run");
    }
    let (old, mut kills) = (world.read("etc/policy.lg"), 0);
    let new = old.clone() + &world.expand("lane work \"{W}/work\"\n");
    let add = ["lane", "add", "work", "{W}/work", "--table", "{W}/etc/policy.lgt"];
    for call in ["write", "fchmod", "fsync", "?rename,?renameat,renameat2"] {
        for nth in 1.. {
            world.write("etc/policy.lg", &old);
            world.run(&["compile", "{W}/etc/policy.lg"]).exits(0);
            let injection = format!("inject={call}:signal=KILL:when={nth}");
            let traced = [&["-o", "/dev/null", "-e", &injection, LANE_GUARD], &add[..]].concat();
            if Ran::of(&mut world.command("strace", &traced)).status == Some(0) {
                break;
            }
            kills += 1;
            let (policy, mut hook) = (world.read("etc/policy.lg"), world.hook());
            assert!(policy == new || policy == old && hook.write("{W}/work/a") == "allow", "{injection}: {policy}");
            assert_eq!([hook.write("{W}/prod/a"), hook.write("{W}/home/a")], ["deny", "allow"], "{injection}");
            world.run(&add).exits(0);
            assert_eq!((world.read("etc/policy.lg"), hook.write("{W}/work/a")), (new.clone(), "deny".into()));
        }
    }
    assert!(kills >= 8, "{kills}");
}
