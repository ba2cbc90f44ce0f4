//! git and package managers do all of their work or none of it. `tests/situations/git.sh` has the cases by name.

use std::process::Command;

use super::differential::seeds;
use super::real_work::with_tools;
use super::site::{Caller, LIVE, LIVE_ROOTS, Site, has_programs};
use crate::support::Ran;

const LANES: &str = r#"lane tests "{W}/up/site/work/repo/tests", "{W}/up/site/work/repo/src/pins.lock""#;

/// `topic` differs from `main` in the lane and outside it.
const REPOSITORY: &str = r#"
    git config --global user.name Dev; git config --global user.email dev@example.com; git config --global safe.directory '*'
    git init -qb main repo; cd repo; mkdir src tests; echo one | tee src/a > tests/t; git add .; git commit -qm one
    git switch -qc topic; echo two | tee src/a > tests/t; git commit -qam two; git switch -q main
    stopped() { refused fenced "$@" 2> ../told; grep -q 'was stopped before.*lane `tests`' ../told; untouched; }
    untouched() { same "$(git branch --show-current; git status -s; cat src/a tests/t)" $'main\none\none'; }
"#;

#[test]
fn git_is_stopped_exactly_if_it_would_touch_a_closed_path() {
    let script = r#"
        # Each git on this machine takes its turn.
        gits=($(type -aP git))
        for seed in $(seq $SEEDS); do
          PATH=$(dirname ${gits[seed % ${#gits[@]}]}):$PATH /usr/bin/python3 {W}/bin/random_git.py $seed 30 >> played
          rm -rf repo
        done
        grep -q ^stopped played; grep -q ^done played"#;
    if has_programs(&["/usr/bin/python3", "git"]) {
        Site::with(LANES).with_cli().check(&[Caller::LiveUser], &format!("SEEDS={}{script}", seeds()));
    }
}

#[test]
fn git_is_held_for_every_kind_of_caller() {
    let script = r#"
        stopped git switch topic; stopped sh -c 'git diff main topic | git apply'
        touch -d yesterday tests/t; works 'git diff main topic src | git apply; git reset -q --hard'; untouched"#;
    Site::with(LANES).with_cli().check(LIVE, &format!("{REPOSITORY}{script}"));
}

#[test]
fn a_rehearsal_has_the_ids_of_the_git_that_is_held() {
    // Only if the filter has run as that user does the rehearsal get to the lane.
    let script = r#"
        echo 'src/a filter=who' > .git/info/attributes; git config filter.who.smudge '[ $(id -u) = 1500 ] && cat'
        git config filter.who.clean cat; git config filter.who.required true; chown -R 1500 .
        stopped setpriv --reuid 1500 --regid 1500 --clear-groups env git switch topic"#;
    Site::with(LANES).with_cli().check(LIVE_ROOTS, &format!("{REPOSITORY}{script}"));
}

#[test]
fn a_rehearsal_ends_with_the_git_that_is_held() {
    let script = r#"
        echo 'src/a filter=slow' > .git/info/attributes; git config filter.slow.smudge "sleep 25.$$"
        fenced git switch topic & until pgrep -xf "sleep 25.$$" > /dev/null; do sleep 0.02; done
        kill $!; wait $! || same $? 143; SECONDS=0
        while pgrep -xf "sleep 25.$$" > /dev/null; do sleep 0.02; done; [ $SECONDS -lt 15 ]; untouched"#;
    Site::with(LANES).with_cli().check(&[Caller::LiveUser], &format!("{REPOSITORY}{script}"));
}

#[test]
fn without_the_helper_the_lane_holds_and_the_fence_says_what_is_missing() {
    let script = r#"
        fenced git reset -q --hard 2> ../told; [ ! -s ../told ]
        fenced git switch topic 2> ../told || true
        grep -q 'may have stopped halfway.*cannot run {W}/bin/lane-guard' ../told; same "$(cat tests/t)" one"#;
    Site::with(LANES).check(&[Caller::LiveUser], &format!("{REPOSITORY}{script}"));
}

#[test]
fn cargo_changes_the_manifest_and_the_lock_file_or_neither() {
    let sysroot = Ran::of(Command::new("rustc").args(["--print", "sysroot"])).exits(0).stdout;
    let (site, tools) =
        with_tools(Site::with(r#"lane pins "{W}/up/site/work/app/Cargo.lock""#), sysroot.trim().as_ref());
    let script = r#"
        export CARGO_NET_OFFLINE=true; cargo new -q --vcs none --lib one; cargo new -q --vcs none --lib two
        mkdir app; cd app; printf '[workspace]\nresolver = "2"\nmembers = ["member"]\n' > Cargo.toml
        cargo new -q --vcs none member; cargo add -q -p member --path ../one; cargo generate-lockfile -q
        before=$(cat member/Cargo.toml Cargo.lock)
        for line in 'cd member/src; cargo add --path ../../../two' 'cargo -q add -p member --path ../two' \
          'cargo remove --manifest-path=member/Cargo.toml one'; do
          held "$line || exit 1" 2> ../told; grep -q 'was stopped before.*lane `pins`' ../told
          same "$(cat member/Cargo.toml Cargo.lock)" "$before"
        done
        works 'cargo check -q'
        works 'cargo add -q -p member --path ../two --dry-run; cd ../one; cargo add -q --path ../two'"#;
    site.with_cli().check(&[Caller::LiveUser], &format!("PATH={tools}/bin:$PATH{script}"));
}
