//! Random sequences of the trapped calls that change files: the same with and without the live fence, and never changing a lane.

use super::site::{LIVE, Site, has_programs};

pub fn seeds() -> u32 {
    // One caller is named where time is short.
    let usual = if std::env::var_os("LANE_GUARD_CALLER").is_some() { 1 } else { 4 };
    usual * std::env::var("LANE_GUARD_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

#[test]
fn each_call_ends_as_the_kernel_would_have_ended_it() {
    let script = r#"
        play() { mkdir top; (cd top; "$@" /usr/bin/python3 {W}/bin/random_calls.py $seed 1200); chmod -R u+rwx top; rm -r top; }
        for seed in $(seq $SEEDS); do
          play > bare; play fenced > fenced
          grep -q ' ENOTDIR$' bare; grep -q '^rename.* 0$' bare
          diff bare fenced | head -8 >&2; cmp -s bare fenced || fail "seed $seed"
        done"#;
    if has_programs(&["/usr/bin/python3"]) {
        Site::standard().check(LIVE, &format!("SEEDS={}{script}", seeds()));
    }
}

#[test]
fn no_call_changes_a_lane() {
    let script = r#"
        mkdir ../billing/b; ln -s a ../billing/c; echo old > ../billing/b/a
        state() { (cd ../billing; find . -printf '%p %y %m %U %G %T@ %s %l\n'; getfattr -Rdh .; lsattr -d . a b; cat a b/a); }
        before=$(state)
        for seed in $(seq $SEEDS); do
          mkdir $seed; ln -s ../../billing $seed/link; ln ../billing/a $seed/alias
          (cd $seed; fenced /usr/bin/python3 {W}/bin/random_calls.py $seed 1200 link alias link/a link/b) > calls 2> told
          grep -q EROFS calls; grep -q 'closed lane `billing`' told; same "$(state)" "$before"
        done"#;
    if has_programs(&["/usr/bin/python3", "getfattr", "lsattr"]) {
        Site::standard().check(LIVE, &format!("SEEDS={}{script}", seeds()));
    }
}
