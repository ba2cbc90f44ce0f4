//! Setting the clock never lengthens a grant.

use lane_guard_state::{Now, Term};

use crate::grants::{change_terms, may_write, status};
use crate::support::World;

const YEAR_MS: u64 = 365 * 24 * 3_600_000;

#[test]
fn however_the_wall_clock_jumps_a_grant_ends_by_its_cap() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut live = 0;
    for _ in 0..10_000 {
        let given = Now { wall_ms: random.u64(..100 * YEAR_MS), uptime_ms: random.u64(..YEAR_MS), boot: "" };
        let (term, cap) = (Term::starting(given, random.u64(1..7200)), random.u64(1..3600));
        let passed = random.u64(..3_600_000);
        let jump = [0, 1000, 3_600_000, 100 * YEAR_MS][random.usize(..4)] as i64;
        let wall_ms = (given.wall_ms + passed).saturating_add_signed(random.i64(-jump..=jump));
        if let Some(left) = term.remaining(Now { wall_ms, uptime_ms: given.uptime_ms + passed, boot: "" }, cap) {
            assert!(passed + left.as_millis() as u64 <= 1000 * cap.min(term.seconds), "{term:?} at {wall_ms}");
            live += 1;
        }
    }
    assert!(live > 1000, "only {live} grants were still live");
}

/// Moving a grant's stamp one way is setting the clock the other way, without touching this machine's.
#[test]
fn the_hook_and_status_follow_the_clock_that_has_run_further() {
    let world = World::standard();
    let mut hook = world.hook();
    let grant_both = || {
        world.guard(&["arm", "prod", "1h"]).exits(0);
        world.guard(&["bind", "billing", "s1", "--ttl", "1h"]).exits(0);
    };
    let mut open = || ["prod", "billing"].map(|lane| may_write(&mut hook, &["s1"], lane));

    grant_both();
    change_terms(&world, |term| term.granted_at_ms += YEAR_MS);
    assert_eq!(open(), [true, true], "the clock was set back");
    for grants in ["arms", "bindings"] {
        assert!(status(&world)[grants][0]["remaining_seconds"].as_u64().unwrap() <= 3600);
    }
    change_terms(&world, |term| (term.granted_at_uptime_ms, term.seconds) = (term.granted_at_uptime_ms - 1000, 1));
    assert_eq!(open(), [false, false], "and then their time passed");

    grant_both();
    change_terms(&world, |term| term.granted_at_ms -= YEAR_MS);
    assert_eq!(open(), [false, false], "the clock was set forward");
}
