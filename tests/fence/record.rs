//! Whatever is done in an open lane can be undone. `tests/situations/record.sh` has the cases by name.

use super::differential::seeds;
use super::site::{has_live_fence, has_programs};
use crate::support::{HOOK, LANE_GUARD, Ran, World};

fn play(rounds: u32, mode: &str) {
    if !has_live_fence() || !has_programs(&["/usr/bin/python3", "strace"]) {
        return;
    }
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fence/programs/random_changes.py");
    for seed in 0..rounds {
        let world = World::empty();
        world.make_directory("prod");
        world.compile("", r#"lane prod "{W}/prod""#);
        let arguments = [program, mode, &seed.to_string(), "{W}", LANE_GUARD, HOOK];
        Ran::of(&mut world.command("/usr/bin/python3", &arguments)).exits(0);
    }
}

#[test]
fn random_changes_are_undone() {
    play(seeds() * 3, "whole");
}

#[test]
fn an_undo_that_is_killed_or_finds_the_disk_full_is_finished_by_the_next() {
    play(seeds(), "interrupted");
}
