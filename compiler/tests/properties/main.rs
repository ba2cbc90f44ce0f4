//! The compiler against brute force, on seeded random policies.

mod checker;
mod diff;
mod globs;
mod holders;
mod model;
mod text;

use std::path::Path;

use lane_guard_compiler::{Checked, Context, Source, check};

fn checked(text: &str) -> (Source, Checked) {
    let source = Source::new(Path::new("/policy.lg"), text.into());
    let checked = check(&source, &Context::Portable);
    (source, checked)
}

/// The seeds to try. `LANE_GUARD_ROUNDS` multiplies their number.
fn seeds(count: u64) -> impl Iterator<Item = fastrand::Rng> {
    let rounds = std::env::var("LANE_GUARD_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    (0..count * rounds).map(fastrand::Rng::with_seed)
}
