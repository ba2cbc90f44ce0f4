//! What a released version stored must open, whole, in this one. Never rewrite the files that these tests read.

use std::fs;
use std::path::Path;

use lane_guard_disk::Owners;
use lane_guard_state::{EventKind, Log, Store};
use serde_json::Value;

use crate::support::{HOOK, LANE_GUARD, Ran, World, skip};

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots/formats/1");

/// A copy that is trusted, wherever the checkout is and whoever owns it.
fn copy(world: &World, name: &str, to: &str) {
    lane_guard_disk::replace(&world.path(to), &fs::read(Path::new(VERSION_1).join(name)).unwrap(), 0o644).unwrap();
}

#[test]
fn a_table_of_version_1_holds_all_that_it_held() {
    let world = World::empty();
    copy(&world, "policy.lgt", "etc/policy.lgt");
    let held: Value = serde_json::from_slice(&fs::read(Path::new(VERSION_1).join("dump.json")).unwrap()).unwrap();
    assert_eq!(world.guard(&["dump", "--format", "json"]).exits(0).json(), held);
    let mut hook = world.hook();
    let decisions =
        ["/lanes/prod/a", "/lanes/a/keys/b", "/lanes/prod/a/b.log", "/lanes/prod/docs"].map(|path| hook.write(path));
    assert_eq!(decisions, ["ask", "ask", "allow", "allow"]);
}

/// The first release's hook refuses every call under a later table.
#[test]
fn replacing_a_table_of_version_1_upgrades_the_hosts_that_read_it() {
    let world = World::standard();
    let hook = |host: &str| format!("home/.local/lib/lane-guard/{host}/bin/lane-guard-hook");
    let is_upgraded = |host| fs::read(world.path(&hook(host))).unwrap() == fs::read(HOOK).unwrap();
    let compile = ["compile", "{W}/etc/policy.lg"];
    for host in ["claude", "codex"] {
        world.guard(&["install", host]).exits(0);
        world.write(&hook(host), "an earlier release");
    }
    world.run(&compile).exits(0);
    assert!(!is_upgraded("codex"));

    copy(&world, "policy.lgt", "etc/policy.lgt");
    let told = world.guard(&["install", "claude"]).exits(0).stderr;
    assert!(is_upgraded("codex") && told.contains("lane-guard install codex") && !told.contains("claude"), "{told}");

    world.write(&hook("codex"), "an earlier release");
    // Its release knew fewer features.
    copy(&world, "../2/policy.lgt", "etc/policy.lgt");
    fs::remove_file(world.path(&hook("claude"))).unwrap();
    let told = world.run(&compile).exits(0).stderr;
    assert!(is_upgraded("codex") && told.contains("Claude Code is refused every call"), "{told}");
}

#[test]
fn a_policy_of_version_1_passes() {
    World::empty().run(&["check", &format!("{VERSION_1}/policy.lg")]).exits(0);
}

#[test]
fn grants_and_a_log_of_version_1_open() {
    let world = World::empty();
    copy(&world, "grants.json", "etc/grants.json");
    let grants = Store::new(world.path("etc"), Owners::RootOrMe).read().unwrap();
    assert_eq!(
        (&*grants.arms[0].lane, grants.arms[0].session.as_deref(), grants.arms[0].term.seconds),
        ("prod", Some("s1"), 300)
    );
    assert!(grants.bindings["s2"].only && grants.bindings["s2"].lane == "keys");

    let (events, damaged) = Log::read(Path::new(VERSION_1)).unwrap();
    let kinds: Vec<EventKind> = events.iter().map(|event| event.kind).collect();
    assert_eq!((kinds, damaged), (vec![EventKind::Policy, EventKind::Arm, EventKind::Bind, EventKind::Deny], 0));
}

#[test]
fn a_table_of_version_2_holds_all_that_it_held() {
    let world = World::empty();
    copy(&world, "../2/policy.lgt", "etc/policy.lgt");
    let held = fs::read(Path::new(VERSION_1).join("../2/dump.json")).unwrap();
    let dump = world.guard(&["dump", "--format", "json"]).exits(0).json();
    assert_eq!(dump, serde_json::from_slice::<Value>(&held).unwrap());
    assert!(dump["version"] == 2 && dump["settings"]["fence"] == true && dump["settings"]["fence_kind"] == "fixed");
    let mut hook = world.hook();
    assert_eq!(["pack -t -d /lanes/prod/a", "pack -d -t /lanes/prod/a"].map(|line| hook.exec(line)), ["deny", "allow"]);
}

#[test]
fn a_table_with_every_kind_of_lane_holds_all_that_it_held() {
    let world = World::empty();
    copy(&world, "../2-lanes/policy.lgt", "etc/policy.lgt");
    let held = fs::read(Path::new(VERSION_1).join("../2-lanes/dump.json")).unwrap();
    let dump = world.guard(&["dump", "--format", "json"]).exits(0).json();
    assert_eq!(dump, serde_json::from_slice::<Value>(&held).unwrap());
    let mut hook = world.hook();
    let paths = ["src/a/.env", "shop/tests/a", "src/a/node_modules/.env", "db/new"];
    assert_eq!(paths.map(|path| hook.write(&format!("/mnt/{path}"))), ["deny", "deny", "allow", "allow"]);
}

#[test]
fn a_record_of_version_1_is_undone() {
    let world = World::empty();
    if Ran::of(&mut world.command("unshare", &["-rm", "true"])).status != Some(0) {
        return skip("no mount namespace can be made");
    }
    copy(&world, "../2-lanes/policy.lgt", "etc/policy.lgt");
    let script = "mount -t tmpfs -o mode=755 none /mnt && umask 077 && mkdir -p /mnt/prod /mnt/state/users/0 &&
        cp -r \"$2\"/../1-record /mnt/state/users/0/record.1 && \"$0\" undo prod --table \"$1\" >&2 &&
        cd /mnt/prod && cat link && stat -c '%n %a %Y' tree tree/file";
    let arguments = ["-rm", "sh", "-c", script, LANE_GUARD, "{W}/etc/policy.lgt", VERSION_1];
    let restored = Ran::of(&mut world.command("unshare", &arguments)).exits(0).stdout;
    assert_eq!(restored, "original\ntree 750 1000\ntree/file 640 1000\n");
}

#[test]
fn a_signed_table_of_version_1_deploys() {
    let world = World::empty();
    if Ran::of(&mut world.command("unshare", &["-rm", "true"])).status != Some(0) {
        return skip("no mount namespace can be made");
    }
    copy(&world, "../1-signed/deploy.pub", "etc/deploy.pub");
    copy(&world, "../1-signed/policy.lgs", "work/policy.lgs");
    // It names no state directory, so it gets the system's.
    let script = "mount -t tmpfs -o mode=755 none /var/lib && \"$0\" deploy policy.lgs --table \"$1\" >&2 &&
        \"$0\" status --format json --table \"$1\"";
    let arguments = ["-rm", "sh", "-c", script, LANE_GUARD, "{W}/etc/policy.lgt"];
    let status = Ran::of(&mut world.command("unshare", &arguments)).exits(0).json();
    assert!(status["serial"] == 7 && status["lanes"][0]["name"] == "prod" && status["stale"].is_null(), "{status}");
}
