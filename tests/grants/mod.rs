//! Arms and bindings, and the commands that report on them.

mod arms;
mod bindings;
mod closing;
mod explain;
mod log;
mod users;

use lane_guard_disk::Owners;
use lane_guard_state::{Grants, Store, Term};
use serde_json::{Value, json};

use crate::support::{Hook, World};

/// Whether the first of `lineage`, below the rest, may write the file `a` in a directory of the world.
pub fn may_write(hook: &mut Hook, lineage: &[&str], directory: &str) -> bool {
    let params = json!({"path": format!("{{W}}/{directory}/a")});
    hook.decide(json!({"tool": "write", "params": params, "session": lineage[0], "ancestors": lineage[1..]})) == "allow"
}

pub fn status(world: &World) -> Value {
    world.guard(&["status", "--format", "json"]).exits(0).json()
}

fn store(world: &World) -> Store {
    Store::new(world.path("state"), Owners::RootOrMe)
}

pub fn stored(world: &World) -> Grants {
    store(world).read().unwrap()
}

/// Rewrites every grant's term, which is how a test lets time pass or sets a clock.
pub fn change_terms(world: &World, change: impl Fn(&mut Term)) {
    let change_all = |grants: &mut Grants, _| {
        let arms = grants.arms.iter_mut().map(|arm| &mut arm.term);
        arms.chain(grants.bindings.values_mut().map(|binding| &mut binding.term)).for_each(&change);
    };
    store(world).update(change_all).unwrap();
}

fn let_pass(world: &World, minutes: u64) {
    change_terms(world, |term| term.granted_at_ms -= minutes * 60_000);
}
