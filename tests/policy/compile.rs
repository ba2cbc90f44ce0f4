//! `compile`, `dump` and `init`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::findings;
use crate::support::{LANE_GUARD, Ran, World, skip};

#[test]
fn the_same_policy_gives_the_same_bytes() {
    let world = World::standard();
    world.run(&["compile", "{W}/etc/policy.lg", "-o", "{W}/etc/new/again.lgt"]).exits(0);
    let first = fs::read(world.table()).unwrap();
    assert!(fs::read(world.path("etc/new/again.lgt")).unwrap() == first);
    Ran::of(
        &mut world
            .command("sh", &["-c", "umask 077; cd ../etc; rm policy.lgt; exec \"$0\" compile policy.lg", LANE_GUARD]),
    )
    .exits(0);
    assert!(fs::read(world.table()).unwrap() == first);
    assert_eq!(fs::metadata(world.table()).unwrap().permissions().mode() & 0o777, 0o644);
}

/// The predecessor protected nothing, and said nothing, when its configuration was missing or malformed.
#[test]
fn a_missing_or_faulty_policy_leaves_the_table_in_force() {
    let world = World::standard();
    world.write("etc/policy.lg", "lane prod {W}/prod");
    let refused = world.run(&["compile", "{W}/etc/policy.lg", "--format", "json"]).exits(1).json();
    assert_eq!((&refused["findings"][0]["code"], &refused["table"]), (&json!("syntax"), &json!(null)));
    fs::remove_file(world.path("etc/policy.lg")).unwrap();
    world.run(&["compile", "{W}/etc/policy.lg"]).exits(2);
    assert_eq!(world.hook().write("{W}/prod/a"), "deny");
}

#[test]
fn a_policy_is_never_overwritten_by_a_table() {
    let world = World::standard();
    world.write("etc/other.lg", "# mine\n");
    for output in ["{W}/etc/policy.lg", "{W}/etc/other.lg"] {
        assert!(world.run(&["compile", "{W}/etc/policy.lg", "-o", output]).exits(2).stderr.contains("overwrite"));
    }
    assert_eq!(world.read("etc/other.lg"), "# mine\n");
}

#[test]
fn compile_logs_the_change_and_warns_of_a_place_that_the_hook_distrusts() {
    let world = World::standard();
    assert!(world.guard(&["log"]).exits(0).stdout.contains("policy"));
    fs::set_permissions(world.path("etc"), Permissions::from_mode(0o777)).unwrap();
    assert!(world.run(&["compile", "{W}/etc/policy.lg"]).exits(0).stderr.contains("will not trust"));
}

#[test]
fn the_policy_state_unfenced_programs_and_host_settings_are_closed() {
    let world = World::standard();
    world.write("tools/deploy", "#!/bin/sh\n");
    world.write("etc/installed.json", r#"{"version":1,"hosts":{"h":{"own":["{W}/home/h.json","/**/.h/h.json"]}}}"#);
    world.compile("", "lane all \"{W}\" unprotected\nunfenced \"../tools/deploy\"");
    let mut hook = world.hook();
    for own in
        ["etc/policy.lg", "etc/installed.json", "state/grants.json", "tools/deploy", "home/h.json", "work/a/.h/h.json"]
    {
        assert_eq!(hook.write(&format!("{{W}}/{own}")), "deny", "{own}");
    }
    assert_eq!(hook.write("{W}/tools/other"), "allow");
    world.write("etc/installed.json", "{");
    assert!(world.run(&["compile", "{W}/etc/policy.lg"]).exits(2).stderr.contains("installed.json"));
}

#[test]
fn dump_gives_the_same_in_json_and_toml() {
    let world = World::standard();
    let json = world.guard(&["dump"]).exits(0).json();
    let toml: serde_json::Value =
        toml::from_str(&world.run(&["dump", "{W}/etc/policy.lgt", "--format", "toml"]).exits(0).stdout).unwrap();
    assert_eq!(json["lanes"][2]["paths"][0]["glob"], world.expand("{W}/prod/docs"));
    for pointer in [
        "/version",
        "/settings",
        "/lanes/2/protected",
        "/lanes/2/line",
        "/exclusions/0/patterns",
        "/commands/9/options",
    ] {
        assert_eq!(json.pointer(pointer).unwrap(), toml.pointer(pointer).unwrap(), "{pointer}");
    }
    assert!(world.run(&["dump", "--table", "{W}/etc/policy.lg"]).exits(2).stderr.contains("not a lane-guard table"));
}

#[test]
fn init_protects_the_paths_as_they_were_typed() {
    let world = World::empty();
    ["work/My App", "work/[id]", "other/My App"].into_iter().for_each(|name| world.make_directory(name));
    world.symlink("My App", "work/link");
    let paths = ["My App/", "./My App", "link", "[id]", "../other/My App", "/srv/*/secrets", "~/.ssh"];
    world.run(&[&["init", "-o", "{W}/etc/policy.lg"], &paths[..]].concat()).exits(0);
    world.run(&["fmt", "--check", "{W}/etc/policy.lg"]).exits(0);
    assert!(!world.read("etc/policy.lg").contains("/link"), "two lanes on one directory would not compile");
    let closed = ["{W}/work/My App", "{W}/work/[[]id]", "{W}/other/My App", "/srv/a/secrets", "{W}/home/.ssh"];
    let expectations: String = closed.iter().map(|path| format!("expect closed \"{path}\"\n")).collect();
    let policy = world.read("etc/policy.lg");
    assert!(findings(&world, &format!("{policy}{expectations}")).is_empty(), "{policy}");
    assert!(
        ["my-app ", "my-app-2 ", "id ", "secrets ", "ssh "]
            .iter()
            .all(|name| policy.contains(&format!("\nlane {name}"))),
        "{policy}"
    );

    assert!(world.run(&["init", "/a", "-o", "{W}/etc/policy.lg"]).exits(1).stderr.contains("lane add"));
    world.run(&["init", "no-such-directory", "--force", "-o", "{W}/etc/policy.lg"]).exits(1);
    assert_eq!(world.read("etc/policy.lg"), policy);
}

#[test]
fn init_writes_where_check_looks() {
    if lane_guard_disk::locations::system_table().exists() {
        return skip("this machine has a system table");
    }
    let world = World::empty();
    world.run(&["init"]).exits(0);
    assert!(world.read("home/.config/lane-guard/policy.lg").contains("# lane prod"));
    world.run(&["check", "--deny-warnings"]).exits(0);
}
