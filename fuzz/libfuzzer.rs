//! Runs the target that `FUZZ_TARGET` names under libFuzzer, after writing its seeds to `FUZZ_CORPUS`. See `fuzz/run`.
//! Without a name, it lists the targets.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use lane_guard_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    if name.is_empty() {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(0);
    }
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| panic!("there is no fuzz target `{name}`"))
});

fn write_seeds() {
    let seeds = TARGET.seeds;
    let Some(corpus) = env::var("FUZZ_CORPUS").ok().filter(|corpus| !corpus.is_empty()) else { return };
    for (number, seed) in seeds().into_iter().enumerate() {
        fs::write(format!("{corpus}/seed-{number}"), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});
