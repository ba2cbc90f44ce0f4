//! `disarm` and `unbind` when the usual way of writing fails.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use lane_guard_disk::Owners;
use lane_guard_state::{Ending, Store};

use super::{may_write, status, stored};
use crate::support::{LANE_GUARD, Ran, World, skip};

/// `prod` is armed for everyone and for `s1`, `billing` for `s2`, and `confined` is bound to `billing` alone.
const GRANTS: [&[&str]; 5] = [
    &["arm", "prod", "10m"],
    &["arm", "prod", "10m", "--session", "s1"],
    &["arm", "billing", "10m", "--session", "s2"],
    &["bind", "billing", "confined", "--only"],
    &["bind", "prod", "seconds"],
];

fn granted() -> World {
    let world = World::standard();
    GRANTS.into_iter().for_each(|grant| drop(world.guard(grant).exits(0)));
    world
}

#[track_caller]
fn closes_prod_and_nothing_else(world: &World) {
    let mut hook = world.hook();
    assert!(may_write(&mut hook, &["s1"], "prod"));
    assert!(world.guard(&["disarm", "prod"]).exits(0).stdout.starts_with("disarmed prod"));
    assert!(!may_write(&mut hook, &["s1"], "prod") && may_write(&mut hook, &["seconds"], "prod"));
    world.guard(&["unbind", "seconds"]).exits(0);
    assert!(!may_write(&mut hook, &["seconds"], "prod"));
    assert!(may_write(&mut hook, &["s2"], "billing") && !may_write(&mut hook, &["confined"], "prod/docs"));
    assert_eq!(world.guard(&["disarm", "prod"]).exits(0).stdout, "prod was not armed\n");
}

#[test]
fn without_a_lock_file() {
    let world = granted();
    fs::remove_file(world.path("state/grants.lock")).unwrap();
    world.make_directory("state/grants.lock");
    closes_prod_and_nothing_else(&world);
}

#[test]
fn in_a_state_that_its_owner_has_made_read_only() {
    let world = granted();
    let script = "chmod a-w {W}/state {W}/state/grants.json; \"$0\" disarm prod --table {W}/etc/policy.lgt";
    let mut words = vec!["bash", "-c", script, LANE_GUARD];
    if rustix::process::geteuid().is_root() {
        words.splice(0..0, ["setpriv", "--bounding-set=-dac_override"]);
    }
    let ran = Ran::of(&mut world.command(words[0], &words[1..]));
    fs::set_permissions(world.path("state"), PermissionsExt::from_mode(0o700)).unwrap();
    ran.exits(0);
    let mut hook = world.hook();
    assert!(!may_write(&mut hook, &["s1"], "prod") && may_write(&mut hook, &["s2"], "billing"));
}

#[test]
fn with_a_lock_that_another_process_keeps() {
    let world = granted();
    let lock = File::open(world.path("state/grants.lock")).unwrap();
    lock.lock().unwrap();
    world.guard(&["disarm", "prod"]).exits(0);
    assert!(!may_write(&mut world.hook(), &["s1"], "prod"));
}

#[test]
fn the_holder_of_the_lock_does_not_bring_back_what_ended_meanwhile() {
    let world = granted();
    let store = Store::new(world.path("state"), Owners::RootOrMe);
    let ending = Ending::Arms { lane: "prod", session: None };
    let ended = store.update(|_, _| store.end(ending).unwrap()).unwrap();
    assert_eq!(ended.arms.len(), 2);
    assert_eq!(stored(&world).arms.iter().map(|arm| &*arm.lane).collect::<Vec<_>>(), ["billing"]);
}

#[test]
fn on_a_disk_without_blocks_or_inodes() {
    for fill in ["cat /dev/zero > state/filler", "for n in $(seq 99); do : > state/$n; done"] {
        let world = granted();
        if Ran::of(&mut world.command("unshare", &["-rm", "true"])).status != Some(0) {
            return skip("no mount namespace can be made");
        }
        let script = format!(
            "cd {{W}}; cp -a state kept; mount -t tmpfs -o size=256k,nr_inodes=32,mode=755 none state || exit
             cp -a kept/. state; rm state/grants.lock; ({fill}) 2> /dev/null
             guard() {{ \"$0\" \"$@\" --table etc/policy.lgt; }}
             ! guard arm billing 1m && guard disarm prod && guard unbind seconds && cp state/grants.json kept"
        );
        Ran::of(&mut world.command("unshare", &["-rm", "bash", "-c", &script, LANE_GUARD])).exits(0);
        fs::copy(world.path("kept/grants.json"), world.path("state/grants.json")).unwrap();
        let left = status(&world);
        let holders = |kind: &str| left[kind].as_array().unwrap().iter().map(|it| it["session"].clone()).collect();
        assert_eq!([holders("arms"), holders("bindings")] as [Vec<_>; 2], [["s2"], ["confined"]]);
    }
}

#[test]
fn where_no_byte_can_be_written_every_grant_ends_and_no_session_is_freed() {
    for is_confined in [true, false] {
        let world = granted();
        if !is_confined {
            world.guard(&["unbind", "confined"]).exits(0);
        }
        let script = "ulimit -f 0; exec \"$0\" disarm prod --table {W}/etc/policy.lgt";
        let ran = Ran::of(&mut world.command("bash", &["-c", script, LANE_GUARD])).exits(0);
        assert!(ran.stderr.contains("all of them have ended"), "{ran:?}");
        let mut hook = world.hook();
        assert!(!may_write(&mut hook, &["s1"], "prod"));
        assert_eq!(may_write(&mut hook, &["confined"], "prod/docs"), !is_confined);
    }
}

#[test]
fn a_grant_stays_ended_when_the_table_or_the_trust_comes_back() {
    let world = granted();
    let table = fs::read(world.table()).unwrap();
    fs::write(world.table(), "damaged").unwrap();
    world.guard(&["disarm", "prod"]).exits(0);
    world.guard(&["arm", "prod", "1m"]).exits(2);
    fs::write(world.table(), table).unwrap();

    let set_mode = |mode| fs::set_permissions(world.path("state/grants.json"), PermissionsExt::from_mode(mode));
    set_mode(0o666).unwrap();
    world.guard(&["unbind", "seconds"]).exits(0);
    set_mode(0o644).unwrap();
    let mut hook = world.hook();
    assert!(!may_write(&mut hook, &["s1", "seconds"], "prod") && may_write(&mut hook, &["s2"], "billing"));
}
