//! What the fence closes, and what it leaves open.

use super::site::{Caller, EVERYONE, FIXED, LANES, LIVE, Site, USERS, WITH_LANDLOCK, WITH_MOUNTS, has_programs};

#[test]
fn closed_lanes_are_read_only_and_the_rest_is_open() {
    let script = r#"
        for line in 'echo x > ../prod/a' 'echo x >> ../billing/a' 'echo x > ../prod/new' 'rm ../prod/src/a' \
            'mkdir ../prod/d' 'mv ../prod/a .' 'cp a ../prod/' 'ln ../prod/a linked' 'ln -s a ../prod/link' \
            'mkfifo ../prod/pipe' 'perl -e "truncate(q(../prod/a), 0) or exit 1"' 'mv ../prod ../moved' \
            'ln -s ../prod live; echo x > live/a' 'echo x > ../prod/tmp/../a' 'rm -r ../billing'; do
          held "$line"
        done
        works 'cat ../prod/a; cp ../prod/a b; mkdir d; mv b d/; rm -r d; echo x > /dev/null'
        works 'echo x > ../prod/tmp/x; echo y > ../prod/docs/y; mv a ../prod/docs/; rm ../prod/tmp/x'
        same "$(cd ..; echo prod/* billing/*)" 'prod/a prod/docs prod/src prod/tmp billing/a'"#;
    Site::standard().check(EVERYONE, script);
}

#[test]
fn all_but_landlock_hold_modes_and_times() {
    let site = Site::standard();
    site.check(
        &[WITH_MOUNTS, LIVE].concat(),
        "held 'chmod 600 ../prod/a'; held 'touch -c ../prod/a'; works 'touch ../beside ../../up'",
    );
    site.check(WITH_LANDLOCK, "works 'chmod 600 ../prod/a'; held 'touch ../beside'");
}

#[test]
fn grants_open_a_lane_but_not_one_nested_in_it() {
    let site = Site::with(&format!("{LANES}lane src \"{{W}}/up/site/prod/src\""));
    site.world.guard(&["arm", "prod", "5m", "--session", "parent"]).exits(0);
    site.world.guard(&["bind", "billing", "narrow", "--only"]).exits(0);
    let script = r#"
        as() { lane-guard-hook fence --table "$TABLE" "$@"; }
        held 'echo x > ../prod/new'
        as --session parent -c 'echo x > ../prod/src/../docs/x'
        as --session child --ancestor parent -c 'echo old > ../prod/a'
        refused as --session parent -c 'echo x > ../prod/src/a'
        as --session=narrow -c 'echo x > ../billing/a; echo x > ../prod/tmp/x'
        refused as --session narrow -c 'echo x > ../prod/docs/y'"#;
    site.check(EVERYONE, script);
}

#[test]
fn a_working_directory_inside_a_lane_is_closed_too() {
    let script = r#"
        cd ../prod/src; held 'echo x > a'; held 'echo x > /proc/self/cwd/a'; works 'cat a'
        cd ../tmp; held 'echo x > ../a'; works 'echo x > here'; same "$(fenced pwd -P)" "$(pwd -P)"
        mkdir ../gone; cd ../gone; rmdir ../gone
        if fenced sh -c 'echo x > ../a'; then fail 'wrote from a removed directory'; fi
        cd {W}/up/site/work; mkdir gone; cd gone; rmdir ../gone
        works true; held 'echo x > ../../prod/a'"#;
    Site::standard().check(EVERYONE, script);
}

#[test]
fn inherited_descriptors_do_not_lead_past_the_fence() {
    let script = r#"
        exec 5< ../prod 6< . 7< ../prod/a 8< /
        held 'echo x > /proc/self/fd/5/a'
        held 'echo x > /proc/self/fd/6/../prod/a'
        held 'echo x > /proc/self/fd/7'
        held 'echo x > /proc/self/fd/8{W}/up/site/prod/a'
        held 'echo x > /dev/stdin' < ../prod/a
        works 'echo x > /proc/self/fd/6/b; ls /proc/self/fd/5/src'
        mkdir gone; exec 9< gone; rmdir gone; held 'echo x > /proc/self/fd/9/../../prod/a'
        read -rn1 -u7; same "$(fenced cat <&7)" ld"#;
    Site::standard().check(EVERYONE, script);
}

#[test]
fn processes_outside_do_not_lend_their_mounts() {
    let script = r#"held "echo x > /proc/$$/root{W}/up/site/prod/a"; held "echo x > /proc/$$/cwd/../prod/a""#;
    Site::standard().check(EVERYONE, script);
}

#[test]
fn the_directories_above_a_lane_keep_their_names_while_other_renames_work() {
    let site =
        Site::with(&format!("{LANES}lane inner \"{{W}}/up/site/prod/docs/x/y/z\", \"{{W}}/up/site/home/x/y/file\""));
    let prepare = r#"
        rename() { echo "perl -e 'rename(q($1), q($2)) or exit 1'"; }
        mkdir -p ../prod/docs/x/y/z ../home/x/y; echo old > ../home/x/y/file"#;
    let pinned = r#"
        for directory in {W}/up/site ../prod/docs/x ../prod/docs/x/y ../home ../home/x ../home/x/y; do
          held "$(rename $directory $directory.old)"
        done
        held 'echo x > ../prod/docs/x/y/z/a'; held 'echo x > ../home/x/y/file'; held 'rm ../home/x/y/file'
        works "$(rename a ../home/tmp/a)""#;
    site.check(EVERYONE, &format!("{prepare}{pinned}"));
    let across = r#"
        works "$(rename a ../a); $(rename ../a ../../a); $(rename ../../a ../home/x/y/a); ln ../home/x/y/a b"
        works "$(rename ../work ../../elsewhere)""#;
    site.check(&[WITH_MOUNTS, LIVE].concat(), &format!("{prepare}{across}"));
}

#[test]
fn globs_are_expanded_on_each_start_and_nothing_is_created() {
    let policy = r#"
        lane secrets "{W}/up/site/work/*/secrets", "{W}/up/site/work/absent", "{W}/up/site/prod", "{W}/up/site/p*d"
        exclude "{W}/up/site/work/*/secrets/cache?", "{W}/up/site/prod/**/*.log", "{W}/up/site/prod/absent""#;
    let script = r#"
        mkdir -p {one,.two}/{secrets/cache1,public} three; touch ../prod/x.log
        before=$(find {W}/up | sort); same "$(fenced find {W}/up | sort)" "$before"; same "$(find {W}/up | sort)" "$before"
        held 'echo x > one/secrets/key'; held 'echo x > .two/secrets/key'
        works 'touch one/public/x .two/secrets/cache1/x three/x'"#;
    let site = Site::with(policy);
    site.check(EVERYONE, script);
    site.check(FIXED, "touch ../prod/x.log; held 'echo x > ../prod/x.log'");
}

#[test]
fn more_lanes_and_exclusions_than_descriptors() {
    let policy = r#"
        lane prod "{W}/up/site/prod", "{W}/up/site/work/*/x/file", "{W}/up/site/work/*/y/lane"
        exclude "{W}/up/site/prod/open*""#;
    let script = r#"
        mkdir -p {1..150}/{x,y/lane} ../prod/open{1..150}; touch {1..150}/x/file; ulimit -n 100
        held 'echo x > 99/x/file || echo x > 150/y/lane/a || mv 77/x 77/z || mv 78/y 78/z'
        works 'touch ../prod/open{1..150}/x'"#;
    Site::with(policy).check(EVERYONE, script);
}

#[test]
fn a_directory_that_was_made_unsearchable_hides_no_lane() {
    let site = Site::with(r#"lane hidden "{W}/up/site/work/x/lane", "{W}/up/site/work/y/*/lane""#);
    let script = r#"
        mkdir -p x/lane y/1/lane; chmod 000 x; chmod 300 y
        held 'chmod 700 x; echo x > x/lane/a'; held 'echo x > y/1/lane/a'; works 'echo x > a'"#;
    site.check(USERS, script);
}

#[test]
fn a_lane_is_followed_through_symlinks_as_they_are_now() {
    let policy = r#"
        lane live "{W}/up/site/work/links/current"
        lane prod "{W}/up/site/prod"
        lane open "{W}/up/site/work/links/current/open" unprotected
        exclude "{W}/up/site/work/links/current/tmp", "{W}/up/site/prod/out""#;
    let script = r#"
        mkdir -p links releases/2/tmp; ln -s 2 releases/latest; ln -s ../releases/latest links/current
        ln -s ../../../prod releases/2/open; ln -s src ../prod/out
        held 'echo x > releases/2/a'; held 'echo x > links/current/a'; works 'echo x > releases/2/tmp/a'
        held 'ln -sfn /tmp links/current'; held 'rm releases/latest'; held 'mv links others'
        held 'echo x > ../prod/a'; held 'echo x > ../prod/out/a'
        same "$(fenced readlink links/current)" ../releases/latest"#;
    Site::with(policy).check(EVERYONE, script);
}

#[test]
fn a_lane_at_the_root_closes_all_but_its_exclusions() {
    let site = Site::with("lane all \"/\"\nexclude \"{W}/up/site/work\"");
    let script = r#"
        held 'echo x > ../prod/a'; held 'echo x > /..{W}/up/site/prod/a'; held 'echo x > ../home/x'
        works 'echo x > a; echo x > /dev/null'
        cd ../prod; held 'echo x > a'; cd /; held 'echo x > .{W}/up/site/prod/a'"#;
    // With `/proc` read-only no user namespace can be set up, so an inner fixed fence needs Landlock.
    let inner = if super::kernel::landlock_holds_truncate() { "works 'fenced touch b'" } else { "" };
    site.check(EVERYONE, &format!("{inner}{script}"));
}

#[test]
fn mounts_inside_a_lane_are_closed_and_read_only_ones_stay_so() {
    let mounts = "mkdir ../prod/tmp/ro; mount -t tmpfs none ../prod/src; echo sub > ../prod/src/b
        mount -t tmpfs -o ro none ../prod/tmp/ro; mount -t tmpfs -o ro none ../prod/docs";
    let Some(site) = Site::standard().prepared_by_root(mounts) else { return };
    let script = r#"
        echo x > ../prod/src/outside; held 'echo x > ../prod/src/c'; same "$(fenced cat ../prod/src/b)" sub
        held 'echo x > ../prod/tmp/ro/c'; held 'echo x > ../prod/docs/c'; works 'echo x > ../prod/tmp/c'
        held 'mv {W}/up/site {W}/up/moved'"#;
    site.check(EVERYONE, script);
}

#[test]
fn no_mount_leaks_out_of_the_fence() {
    let Some(site) = Site::standard().prepared_by_root("mount --make-rshared /") else { return };
    let script = r#"before=$(cat /proc/self/mountinfo); works true; same "$(cat /proc/self/mountinfo)" "$before""#;
    site.check(WITH_MOUNTS, script);
}

#[test]
fn landlock_freezes_nothing_for_what_cannot_be_written_anyway() {
    let site = Site::with(r#"lane kept "{W}/shared/kept", "{W}/up/site/billing""#);
    let prepare = "mkdir -p {W}/shared/kept; touch {W}/shared/kept/a; chmod 1777 {W}/shared
        mount --bind -o ro ../billing ../billing";
    let Some(site) = site.prepared_by_root(prepare) else { return };
    site.check(&[Caller::UserUnderLandlock], "works 'touch {W}/shared/new ../new'");

    let writable_inside = format!("{prepare}; chmod 666 {{W}}/shared/kept/a; mount -t tmpfs none ../billing");
    let Some(site) = site.prepared_by_root(&writable_inside) else { return };
    site.check(&[Caller::UserUnderLandlock], "held 'echo x > {W}/shared/kept/a'; held 'echo x > ../billing/a'");
}

#[test]
fn landlock_gives_no_rights_to_another_view_of_a_lane() {
    let Some(site) = Site::standard().prepared_by_root("mkdir ../view; mount --bind ../prod ../view") else { return };
    site.check(WITH_LANDLOCK, "held 'echo x > ../prod/a'; held 'echo x > ../view/a'");
}

#[test]
fn the_guards_own_files_are_closed() {
    let site = Site::with(&format!("{LANES}exclude \"{{W}}/state\""));
    let script = r#"
        mine={W}/state/users/$(id -u); mkdir -p $mine; touch $mine/log
        held "echo x > $mine/log"; held "touch $mine/ticket"; held "mv $mine $mine.old"
        for file in {W}/etc/policy.lg {W}/etc/policy.lgt {W}/bin/lane-guard-hook; do held "mv $file $file.old"; done
        held 'echo x >> {W}/etc/policy.lg'; held 'echo x > {W}/state/grants.json'; held 'mv {W}/etc {W}/etc.old'"#;
    site.check(EVERYONE, script);
}

#[test]
fn a_missing_state_directory_cannot_be_filled_from_inside() {
    let script = "rm -rf {W}/state 2> /dev/null || true; held 'mkdir -p {W}/state && echo x > {W}/state/grants.json'";
    Site::standard().check(EVERYONE, script);
}

#[test]
fn extra_paths_are_closed_by_all_but_landlock() {
    let site = Site::standard();
    let start = r#"closing() { lane-guard-hook fence --table "$TABLE" --close a --close absent -c "$1"; }"#;
    site.check(WITH_MOUNTS, &format!("{start}; refused closing 'echo x > a'; closing 'touch b absent'"));
    site.check(LIVE, &format!("{start}; refused closing 'rm a'; refused closing 'touch absent'; closing 'touch b'"));
    site.check(WITH_LANDLOCK, &format!("{start}; closing 'touch b absent'"));
}

#[test]
fn a_fence_inside_a_fence_only_narrows() {
    let site = Site::standard();
    site.world.guard(&["bind", "prod", "wide"]).exits(0);
    site.world.guard(&["bind", "billing", "narrow", "--only"]).exits(0);
    let script = r#"
        as() { echo "lane-guard-hook fence --table $TABLE --session $1 --"; }
        held "$(as wide) sh -c 'echo x > ../prod/a'"
        works "$(as wide) fenced fenced sh -c 'echo x > a; echo x > ../prod/tmp/x'"
        held "$(as narrow) sh -c 'echo x > ../prod/docs/x'"
        $(as wide) $(as wide) sh -c 'echo old > ../prod/a'
        refused $(as wide) fenced sh -c 'echo x > ../prod/a'"#;
    site.check(EVERYONE, script);
    site.check(&[WITH_MOUNTS, LIVE].concat(), "works 'fenced touch ../beside'; held 'fenced touch -c ../prod/a'");
}

/// The limits that the manual states. If one of these fails, the manual can promise more.
#[test]
fn stated_limits() {
    let script = r#"
        ln ../billing/a earlier; works 'echo x > earlier'; same "$(cat ../billing/a)" x
        fenced echo given > ../billing/a; same "$(cat ../billing/a)" given
        held 'rmdir ../prod/tmp'"#;
    let site = Site::standard();
    site.check(FIXED, script);
    site.check(LIVE, r#"fenced echo given > ../billing/a; same "$(cat ../billing/a)" given"#);
}

#[test]
fn sqlite_reads_a_database_in_wal_mode() {
    if !has_programs(&["sqlite3"]) {
        return;
    }
    let script = r#"
        db=../prod/db; sqlite3 $db 'pragma journal_mode=wal; create table t(x); insert into t values (1)'
        coproc sqlite3 $db; echo 'insert into t values (2); select 0;' >&${COPROC[1]}; read -u ${COPROC[0]}
        same "$(fenced sqlite3 $db 'select sum(x) from t')" 3
        held "sqlite3 $db 'delete from t'"
        echo .quit >&${COPROC[1]}; wait
        # With no other connection, SQLite would have to create its two side files.
        held "sqlite3 $db 'select sum(x) from t'"
        same "$(fenced sqlite3 "file:$db?immutable=1" 'select sum(x) from t')" 3"#;
    Site::standard().check(USERS, script);
}
