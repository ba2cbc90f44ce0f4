//! A root-owned install with an unprivileged agent, and a single user without root.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;

use super::may_write;
use crate::support::{HOOK, Hook, LANE_GUARD, Ran, World, skip};

const USER: u32 = 54321;
const TABLE: [&str; 2] = ["--table", "{W}/etc/policy.lgt"];

/// Gives the user a home, and binaries that it can reach wherever this checkout is. Only root can.
fn admit_user(world: &World) -> bool {
    if !rustix::process::geteuid().is_root() {
        skip("only root can act as another user");
        return false;
    }
    world.make_directory("bin");
    Ran::of(&mut world.command("cp", &[LANE_GUARD, HOOK, "{W}/bin"])).exits(0);
    std::os::unix::fs::chown(world.path("home"), Some(USER), Some(USER)).unwrap();
    true
}

fn as_user(world: &World, program: &str, arguments: &[&str]) -> Command {
    let mut command = world.command(&format!("{{W}}/bin/{program}"), arguments);
    command.uid(USER).gid(USER);
    command
}

/// The predecessor's gateway had to write the root-owned bindings for a child to inherit.
#[test]
fn on_a_root_owned_install_only_root_grants_and_any_users_hook_follows() {
    let world = World::standard();
    if !admit_user(&world) {
        return;
    }
    let user = |arguments: &[&str]| Ran::of(&mut as_user(&world, "lane-guard", &[arguments, &TABLE].concat()));
    let mut hook = Hook::start(&world, as_user(&world, "lane-guard-hook", &TABLE));
    assert!(user(&["arm", "prod", "5m"]).exits(2).stderr.contains("sudo"));
    assert!(!may_write(&mut hook, &["child", "parent"], "prod"));

    let strict_umask =
        ["-c", "umask 077; exec \"$0\" \"$@\"", LANE_GUARD, "bind", "prod", "parent", TABLE[0], TABLE[1]];
    Ran::of(&mut world.command("sh", &strict_umask)).exits(0);
    assert!(may_write(&mut hook, &["child", "parent"], "prod"));
    assert!(user(&["status"]).exits(0).stdout.contains("session parent"));

    let filter = ["log", "--event", "deny,bind", "--format", "json"];
    let writers = |log: &Ran| {
        log.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["user"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(writers(&world.guard(&filter).exits(0)), [USER, 0]);
    let own = user(&filter).exits(0);
    assert_eq!(writers(&own), [USER]);
    assert!(own.stderr.contains("sudo shows it"), "{own:?}");
}

#[test]
fn a_single_user_needs_no_root_and_no_options() {
    let world = World::empty();
    if std::path::Path::new(lane_guard_disk::locations::SYSTEM_CONFIG).exists() {
        return skip("this machine has a system-wide table, which would be the default");
    }
    world.write("home/.config/lane-guard/policy.lg", "lane prod \"{W}/prod\"\n");
    if !admit_user(&world) {
        return;
    }
    Ran::of(&mut world.command("chown", &["-R", &format!("{USER}:{USER}"), "{W}/home"])).exits(0);
    let user = |arguments: &[&str]| Ran::of(&mut as_user(&world, "lane-guard", arguments));
    let table = "{W}/home/.config/lane-guard/policy.lgt";
    user(&["compile", "{W}/home/.config/lane-guard/policy.lg", "-o", table]).exits(0);
    let mut hook = Hook::start(&world, as_user(&world, "lane-guard-hook", &["--table", table]));
    assert!(!may_write(&mut hook, &["s1"], "prod"));
    user(&["arm", "prod", "5m"]).exits(0);
    assert!(may_write(&mut hook, &["s1"], "prod"));
    user(&["explain", "write", "{W}/prod/a"]).exits(0);
    assert_eq!(user(&["log", "--lane", "prod"]).exits(0).stdout.lines().count(), 2);
    assert!(world.path("home/.local/state/lane-guard/grants.json").exists());
}
