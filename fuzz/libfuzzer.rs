//! Runs the target that `FUZZ_TARGET` names under libFuzzer, after writing its seeds to `FUZZ_CORPUS`. See `fuzz/run`.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use lane_guard_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set by fuzz/run");
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| panic!("there is no fuzz target `{name}`"))
});

fn write_seeds() {
    let Ok(corpus) = env::var("FUZZ_CORPUS") else { return };
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        fs::write(format!("{corpus}/seed-{number}"), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});
