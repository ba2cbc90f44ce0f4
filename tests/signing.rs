//! `keygen`, `compile --sign` and `deploy`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::support::{LANE_GUARD, Ran, World, skip};

const PROD: &str = "lane prod \"{W}/prod\"";
const BILLING: &str = "lane billing \"{W}/billing\"";

/// A machine that pins the key `ci/deploy.key`, and has no table yet.
fn machine() -> World {
    let world = World::empty();
    world.run(&["keygen", "-o", "{W}/ci/deploy.key"]).exits(0);
    world.write("etc/deploy.pub", &world.read("ci/deploy.pub"));
    world
}

fn sign(world: &World, key: &str, serial: u64, lanes: &str) -> Ran {
    world.write("ci/policy.lg", &format!("settings {{ state-dir \"{{W}}/state\" }}\n{lanes}\n"));
    world.run(&["compile", "{W}/ci/policy.lg", "--sign", &format!("{{W}}/ci/{key}"), "--serial", &serial.to_string()])
}

fn deploy(world: &World) -> Ran {
    world.guard(&["deploy", "{W}/ci/policy.lgs"])
}

fn release(world: &World, key: &str, serial: u64, lanes: &str) -> Ran {
    sign(world, key, serial, lanes).exits(0);
    deploy(world)
}

#[test]
fn keygen_makes_a_private_key_and_never_replaces_one() {
    let world = World::empty();
    let made = world.run(&["keygen", "--format", "json"]).exits(0);
    let secret = world.read("work/deploy.key");
    assert!(world.read("work/deploy.pub").contains(made.json()["public_key"].as_str().unwrap()));
    assert!(!made.stdout.contains(secret.split_whitespace().last().unwrap()));
    assert_eq!(fs::metadata(world.path("work/deploy.key")).unwrap().mode() & 0o777, 0o600);
    world.run(&["keygen"]).exits(2);
    world.run(&["keygen", "-o", "deploy.secret"]).exits(2);
    assert_eq!(world.read("work/deploy.key"), secret);
    assert!(!world.path("work/deploy.secret").exists(), "half a pair is not left behind");
    world.run(&["keygen", "-o", "other.key"]).exits(0);
    assert_ne!(world.read("work/other.key"), secret);
}

#[test]
fn signing_ignores_the_disk_and_deploying_looks_at_it() {
    let world = machine();
    sign(&world, "deploy.key", 7, PROD).exits(0);
    let before = fs::read(world.path("ci/policy.lgs")).unwrap();
    world.make_directory("real");
    world.symlink("real", "prod");
    assert_eq!(sign(&world, "deploy.key", 7, PROD).exits(0).stderr, "");
    assert_eq!(fs::read(world.path("ci/policy.lgs")).unwrap(), before);
    assert!(!world.path("state").exists());

    assert!(deploy(&world).exits(0).stdout.starts_with("deployed serial 7, with 1 lane"));
    let mut hook = world.hook();
    for closed in ["prod/a", "real/a", "state/grants.json", "etc/deploy.pub", "etc/deployed.lgs", "etc/policy.lgt"] {
        assert_eq!(hook.write(&format!("{{W}}/{closed}")), "deny", "{closed}");
    }
    assert_eq!(hook.write("{W}/etc/other"), "allow");
    world.guard(&["arm", "prod", "5m"]).exits(0);
    assert_eq!(hook.write("{W}/real/a"), "allow");
    assert_eq!(world.guard(&["status", "--format", "json"]).json()["serial"], 7);
    assert!(world.guard(&["log", "--event", "policy"]).stdout.contains("deploy serial 7"));
}

#[test]
fn signing_takes_no_relative_path_and_a_sound_policy_only() {
    let world = machine();
    for lanes in
        ["lane a \"~/../a\"", "lane a \"a\"", &format!("{PROD}\nexclude \"./tmp\""), &format!("{PROD}\n{PROD}")]
    {
        sign(&world, "deploy.key", 1, lanes).exits(1);
    }
    assert!(sign(&world, "deploy.pub", 1, PROD).exits(2).stderr.contains("public key"));
    let compile = |more: &[&str]| world.run(&[&["compile", "{W}/ci/policy.lg"], more].concat());
    assert!(compile(&["--sign", "{W}/ci/deploy.key"]).exits(2).stderr.contains("--serial"));
    assert!(compile(&["--serial", "1"]).exits(2).stderr.contains("--sign"));
    for precious in ["{W}/ci/deploy.key", "{W}/ci/policy.lg", "{W}/ci/deploy.pub"] {
        assert!(
            compile(&["--sign", "{W}/ci/deploy.key", "--serial", "1", "-o", precious])
                .exits(2)
                .stderr
                .contains("overwrite")
        );
    }
    assert!(!world.path("ci/policy.lgs").exists());
}

#[test]
fn a_lower_serial_is_refused_even_when_the_live_table_is_lost() {
    let world = machine();
    release(&world, "deploy.key", 10, PROD).exits(0);
    assert!(release(&world, "deploy.key", 9, BILLING).exits(1).stderr.contains("lower than 10"));
    assert_eq!(world.hook().write("{W}/prod/a"), "deny");
    world.write("etc/policy.lgt", "damaged");
    deploy(&world).exits(1);
    release(&world, "deploy.key", 10, BILLING).exits(0);
    assert_eq!(world.hook().write("{W}/prod/a"), "allow");
    fs::remove_file(world.path("etc/deployed.lgs")).unwrap();
    release(&world, "deploy.key", 9, PROD).exits(1);
}

#[test]
fn a_serial_that_cannot_be_read_is_not_taken_for_none() {
    let world = machine();
    release(&world, "deploy.key", 10, PROD).exits(0);
    let live = fs::read(world.table()).unwrap();
    for length in [0, 20, live.len() / 2] {
        fs::write(world.table(), &live[..length]).unwrap();
        deploy(&world).exits(0);
    }
    if !world.command("strace", &["-o", "/dev/null", "true"]).status().is_ok_and(|status| status.success()) {
        return skip("strace is missing, or may not trace");
    }
    fs::remove_file(world.table()).unwrap();
    sign(&world, "deploy.key", 9, BILLING).exits(0);
    for call in ["open,openat", "read"] {
        let failing =
            ["-o", "/dev/null", "-P", "{W}/etc/deployed.lgs", "-e", &format!("inject={call}:error=EIO:when=1")];
        let command = [LANE_GUARD, "deploy", "{W}/ci/policy.lgs", "--table", "{W}/etc/policy.lgt"];
        let ran = Ran::of(&mut world.command("strace", &[&failing[..], &command].concat())).exits(2);
        assert!(ran.stderr.contains("deployed.lgs") && !world.table().exists(), "{ran:?}");
    }
}

#[test]
fn only_an_unaltered_table_under_a_pinned_key_is_deployed() {
    let world = machine();
    release(&world, "deploy.key", 1, PROD).exits(0);
    let live = fs::read(world.table()).unwrap();
    sign(&world, "deploy.key", 2, BILLING).exits(0);
    let good = fs::read(world.path("ci/policy.lgs")).unwrap();
    let flipped = [0, 25, 26, 30, good.len() / 2, good.len() - 65, good.len() - 1].map(|at| {
        let mut bytes = good.clone();
        bytes[at] ^= 1;
        bytes
    });
    let cut = [0, 27, 90, good.len() - 1].map(|length| good[..length].to_vec());
    for bad in flipped.into_iter().chain(cut).chain([[&good[..], b"\n"].concat(), live.clone()]) {
        fs::write(world.path("ci/policy.lgs"), bad).unwrap();
        deploy(&world).exits(1);
    }
    fs::remove_file(world.path("ci/policy.lgs")).unwrap();
    world.run(&["keygen", "-o", "{W}/ci/next.key"]).exits(0);
    assert!(release(&world, "next.key", 2, BILLING).exits(1).stderr.contains("not signed by a key"));
    assert_eq!(fs::read(world.table()).unwrap(), live);

    let both = format!("\u{feff}# rotation\n{}\n\t{}", world.read("ci/deploy.pub"), world.read("ci/next.pub"));
    world.write("etc/deploy.pub", &both.replace('\n', "\r\n"));
    deploy(&world).exits(0);
    world.write("etc/deploy.pub", &world.read("ci/next.pub"));
    release(&world, "deploy.key", 3, PROD).exits(1);
    release(&world, "next.key", 1, PROD).exits(1);
}

#[test]
fn the_pinned_key_must_be_there_public_and_trusted() {
    let world = machine();
    fs::set_permissions(world.path("etc/deploy.pub"), Permissions::from_mode(0o666)).unwrap();
    assert!(release(&world, "deploy.key", 1, PROD).exits(1).stderr.contains("written by other users"));
    fs::remove_file(world.path("etc/deploy.pub")).unwrap();
    assert!(deploy(&world).exits(1).stderr.contains("no key is pinned"));
    let secret = world.read("ci/deploy.key");
    world.write("etc/deploy.pub", &secret);
    let said = deploy(&world).exits(1).stderr;
    assert!(said.contains("is a secret key") && !said.contains(secret.split_whitespace().last().unwrap()), "{said}");
    assert!(!world.table().exists());
}

#[test]
fn with_a_key_pinned_local_changes_are_refused() {
    let world = World::standard();
    world.run(&["keygen", "-o", "{W}/ci/deploy.key"]).exits(0);
    world.write("etc/deploy.pub", &world.read("ci/deploy.pub"));
    let stored = || (world.read("etc/policy.lg"), fs::read(world.table()).unwrap());
    for is_deployed in [false, true] {
        if is_deployed {
            release(&world, "deploy.key", 1, PROD).exits(0);
        }
        let before = stored();
        for change in [
            ["lane", "add", "new", "{W}/new"].as_slice(),
            &["lane", "unprotect", "prod"],
            &["compile", "{W}/etc/policy.lg"],
        ] {
            assert!(world.guard(change).exits(1).stderr.contains("deploy.pub"), "{change:?}");
        }
        assert!(stored() == before);
    }
}
