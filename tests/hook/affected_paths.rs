//! The judge as the live fence asks it: about single system calls, under a lease.

use std::fs;
use std::path::Path;
use std::time::Duration;

use lane_guard_compiler::absolute_glob;
use lane_guard_disk::{Disk, RealDisk, Resolved, ResolvedPath, replace};
use lane_guard_enforce::judging::{AffectedPaths, CurrentTable, Hit, JudgeError};
use lane_guard_state::Session;
use lane_guard_table::{Table, WriteKind, freeze};

use crate::support::{Ran, World};

const LANES: &str = r#"lane prod "{W}/prod", "{W}/app/absent", "{W}/srv/www/absent"; lane keys "{W}/sites/*/secrets"; exclude "{W}/prod/**/*.log""#;

fn world() -> World {
    let world = World::with("", LANES);
    let script = "mkdir -p sites/{a/secrets,b} keyed/secrets plain prod/d.log x fresh; touch x/settings.json; ln -s keyed link; ln -s ../nowhere x/www";
    Ran::of(world.command("bash", &["-ec", script]).current_dir(&world.root)).exits(0);
    let mut policy = Table::from_bytes(fs::read(world.table()).unwrap()).unwrap().thaw().unwrap();
    policy.own.push(absolute_glob("/**/{.claude/settings.json,.mcp.json}").unwrap());
    replace(&world.table(), &freeze(&policy).unwrap(), 0o644).unwrap();
    world
}

/// Whether `write PATH`, `rm PATH`, `mv FROM TO` or `ln TEXT PATH` is refused. The directories named `fresh` are.
fn is_refused(world: &World, table: &mut CurrentTable, call: &str) -> bool {
    let (loaded, session) = (table.load().unwrap(), Session::new("s1"));
    let (access, is_fresh) = (|| loaded.access(&session), |directory: &Path| directory.ends_with("fresh"));
    let reach = AffectedPaths { judge: &loaded.judge(&access).sparing(&is_fresh), disk: &RealDisk };
    let at = |path| {
        let path = ResolvedPath::from_kernel(world.path(path));
        Resolved { entry: RealDisk.entry(&path).unwrap(), path, links: Vec::new() }
    };
    let mut refused = false;
    let found = &mut |_: Hit| !std::mem::replace(&mut refused, true);
    let judged: Result<(), JudgeError> = match call.split(' ').collect::<Vec<_>>()[..] {
        ["write", path] => reach.hits(&at(path), WriteKind::Contents, None, found),
        ["rm", path] => reach.hits(&at(path), WriteKind::NameAndBelow, Some(&at(path).path), found),
        ["mv", from, to] => reach.hits_of_move(&at(from), &at(to), found),
        ["ln", text, path] => reach.hits_of_symlink(&at(path), text.as_ref(), found),
        _ => panic!("{call}"),
    };
    judged.unwrap();
    refused
}

#[test]
fn a_move_or_a_symlink_that_would_put_something_in_a_closed_place_is_a_hit() {
    let world = world();
    let mut table = CurrentTable::new(&world.table());
    for (call, refused) in [
        ("rm sites/a", true),
        ("rm sites/b", false),
        ("rm app", false),
        ("mv keyed sites/c", true),
        ("mv plain sites/c", false),
        ("mv plain app", false),
        ("mv sites/a work/a2", true),
        ("ln ../keyed sites/c", true),
        ("ln ../plain sites/c", false),
        ("ln plain app", true),
        ("mv link app", true),
        ("mv x srv", true),
        ("mv link work/link", false),
        ("mv prod/d.log prod/d", true),
        ("mv prod/d.log prod/e.log", false),
        ("mv x work/.claude", true),
        ("mv plain work/.claude", false),
        ("ln ../plain work/.claude", true),
        ("write work/.claude/settings.json", true),
        ("write work/.claude/notes", false),
        ("write fresh/.claude/settings.json", false),
        ("write fresh/.mcp.json", false),
        ("mv x fresh/.claude", false),
        ("write fresh/old/.mcp.json", true),
        ("write prod/fresh/.mcp.json", true),
        ("write state/fresh/.mcp.json", true),
    ] {
        assert_eq!(is_refused(&world, &mut table, call), refused, "{call}");
    }
}

#[test]
fn a_lease_covers_symlinks_and_never_the_table_or_the_grants() {
    let world = world();
    let mut table = CurrentTable::new(&world.table());
    table.lease(Duration::from_secs(3600));
    let check =
        |table: &mut CurrentTable, call, refused| assert_eq!(is_refused(&world, table, call), refused, "{call}");
    check(&mut table, "write keyed/secrets/a", false);
    world.symlink("../keyed", "sites/c");
    check(&mut table, "write keyed/secrets/a", false);
    table.load().unwrap().end_lease();
    check(&mut table, "write keyed/secrets/a", true);

    world.guard(&["arm", "keys", "5m"]).exits(0);
    check(&mut table, "write keyed/secrets/a", false);
    world.compile("", "lane work \"{W}/work\"");
    check(&mut table, "write work/a", true);
    fs::write(world.table(), "").unwrap();
    assert!(table.load().is_err());
}
