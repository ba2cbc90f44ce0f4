use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use lane_guard_enforce::judging::{Judge, OwnFiles};
use lane_guard_guard::{Action, Call, Decision, Exec, Guard, Target, decide};
use lane_guard_state::{Access, Session};
use lane_guard_table::Table;
use serde_json::json;

use super::*;
use crate::support::{STANDARD_LANES, World, skip};

fn set_mode(world: &World, path: &str, mode: u32) {
    fs::set_permissions(world.path(path), Permissions::from_mode(mode)).unwrap();
}

#[test]
fn without_a_sound_table_every_write_and_command_is_denied() {
    let faults: [fn(&World); 6] = [
        |world| {
            let mut table = fs::read(world.table()).unwrap();
            let middle = table.len() / 2;
            table[middle] ^= 1;
            fs::write(world.table(), table).unwrap();
        },
        |world| fs::remove_file(world.table()).unwrap(),
        |world| world.write("etc/policy.lgt", ""),
        |world| world.write("etc/policy.lgt", "lane prod \"/srv/prod\" # a policy is not a table"),
        |world| set_mode(world, "etc/policy.lgt", 0o664),
        |world| set_mode(world, "etc", 0o777),
    ];
    for fault in faults {
        let world = World::standard();
        let mut hook = world.hook();
        assert_eq!(hook.write("a"), "allow");
        fault(&world);
        assert_eq!((hook.write("a"), hook.exec("ls")), ("deny".into(), "deny".into()));
        assert_eq!(hook.decide(json!({"tool": "read", "params": {"path": "a"}})), "allow");

        set_mode(&world, "etc", 0o755);
        // `compile` replaces nothing but a table.
        let _ = fs::remove_file(world.table());
        world.compile("", STANDARD_LANES);
        assert_eq!(hook.write("a"), "allow");
    }
}

#[test]
fn with_unsound_state_every_lane_is_closed_and_other_ground_is_not() {
    let faults: [fn(&World); 4] = [
        |world| world.write("state/grants.json", "{"),
        |world| {
            world.write("state/grants.json", &world.read("state/grants.json").replace("\"version\":1", "\"version\":2"))
        },
        |world| set_mode(world, "state/grants.json", 0o666),
        |world| set_mode(world, "state", 0o777),
    ];
    for fault in faults {
        let world = World::standard();
        world.guard(&["arm", "prod", "5m"]).exits(0);
        let mut hook = world.hook();
        assert_writes(&mut hook, "allow", &["../prod/a", "../prod/docs/a"]);
        fault(&world);
        assert_writes(&mut hook, "deny", &["../prod/a", "../prod/docs/a"]);
        assert_writes(&mut hook, "allow", &["a", "../prod/tmp/a"]);
        assert_eq!(hook.exec("cat ../prod/a"), "allow");
    }
}

#[test]
fn files_of_another_user_are_not_trusted() {
    if !rustix::process::geteuid().is_root() {
        return skip("only root can give files away");
    }
    for (path, elsewhere) in
        [("etc/policy.lgt", "deny"), ("etc", "deny"), ("state/grants.json", "allow"), ("state", "allow")]
    {
        let world = World::standard();
        world.guard(&["arm", "prod", "5m"]).exits(0);
        std::os::unix::fs::chown(world.path(path), Some(1234), None).unwrap();
        let mut hook = world.hook();
        assert_eq!((hook.write("../prod/a"), hook.write("a")), ("deny".into(), elsewhere.into()), "{path}");
    }
}

#[test]
fn no_change_of_one_byte_and_no_truncation_of_a_table_gives_a_new_allow() {
    let policy = format!("{STANDARD_LANES}lane keys \"{{W}}/*/keys\"\nexclude \"{{W}}/prod/**/*.log\"\nread-only cat");
    let world = World::with("std off\nfence off", &policy);
    let (cwd, session) = (world.expand("{W}/prod"), Session::new("s1"));
    let targets = ["a", "tmp/a", "docs/a", "b.log", "../work/keys", "../work/a", "../state/x"]
        .map(|path| [Target::contents(path)]);
    let commands = ["cat a", "frob", "echo > a"].map(|command| Action::Exec(Exec { command, ..Exec::default() }));
    let actions: Vec<Action> = targets.iter().map(|target| Action::Write(target)).chain(commands).collect();
    // Not through the hook, which would verify so small a table whole: this is how it reads a large one.
    let allowed = |bytes: &[u8]| -> Vec<bool> {
        let Ok(table) = Table::from_bytes(bytes.to_vec()) else { return Vec::new() };
        let (own, access) = (OwnFiles::default(), || Access::without_grants(&session));
        let call = |action| Call { tool: "test", action, cwd: &cwd, session: &session, owner: false };
        let decision = |action| decide(&Judge::new(&table, &own, &access), &call(action), Guard::SURROUNDINGS);
        actions.iter().map(|action| decision(*action) == Decision::Allow).collect()
    };

    let table = fs::read(world.table()).unwrap();
    let original = allowed(&table);
    assert_eq!(original, [false, true, true, true, false, true, false, true, false, false]);
    let mut random = fastrand::Rng::with_seed(1);
    for at in 0..table.len() {
        assert!(!allowed(&table[..at]).contains(&true), "cut at {at}");
        let mut changed = table.clone();
        changed[at] ^= random.u8(1..);
        assert!(allowed(&changed).iter().zip(&original).all(|(now, before)| !now || *before), "byte {at}");
    }
}

#[test]
fn the_same_policy_gives_the_same_table() {
    let world = World::standard();
    world.run(&["compile", "{W}/etc/policy.lg", "-o", "{W}/etc/again.lgt"]).exits(0);
    assert!(fs::read(world.table()).unwrap() == fs::read(world.path("etc/again.lgt")).unwrap());
}
