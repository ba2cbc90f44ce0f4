//! Inside the live fence, signals, job control, streams and blocking calls are as they would have been.

use super::site::{Caller, LIVE, LIVE_ROOTS, Site, has_programs};

const SCENARIOS: &str = "python3 {W}/bin/processes.py lane-guard-hook fence --table {W}/etc/policy.lgt --";

/// Each scenario must hold with no fence too, or it would prove nothing.
fn check(scenario: &str) {
    if has_programs(&["python3"]) {
        let script = format!("export SCENARIO={scenario}; python3 {{W}}/bin/processes.py; {SCENARIOS}");
        Site::standard().check(LIVE, &script);
    }
}

#[test]
fn a_signal_arrives_once_whether_sent_to_the_process_or_its_group() {
    check("signals");
}

#[test]
fn the_caller_sees_the_command_stop_continue_and_die() {
    check("stops");
}

#[test]
fn killing_the_process_kills_the_command_and_spares_its_daemon() {
    check("kills");
}

#[test]
fn the_command_can_take_itself_for_the_leader_of_its_group() {
    check("groups");
}

#[test]
fn a_stream_ends_when_the_command_closes_it() {
    check("streams");
}

#[test]
fn an_open_that_waits_can_be_interrupted_and_leaves_no_writer_behind() {
    check("fifos");
}

#[test]
fn keys_at_a_terminal_reach_the_command() {
    check("terminal");
}

#[test]
fn each_thread_creates_under_the_umask_of_the_moment() {
    check("umasks");
}

#[test]
fn a_socket_keeps_its_address_among_busy_writers() {
    check("busy_writers");
}

#[test]
fn limits_queues_locks_and_sockets_behave() {
    check("odds_and_ends");
}

#[test]
fn no_process_of_ours_outlives_the_last_of_the_commands() {
    let script = r#"
        mkfifo go; fenced sh -c 'echo $PPID > supervisor; (read line < go; touch late) > /dev/null 2>&1 &'
        is_running() { grep -qs '^State:.[RSD]' /proc/$(cat supervisor)/status; }
        is_running; same "$(readlink /proc/$(cat supervisor)/cwd)" /; echo > go
        for try in {1..500}; do is_running || break; sleep 0.01; done
        refused is_running; [ -e late ]
        fenced sh -c 'echo $PPID > supervisor'; [ ! -e /proc/$(cat supervisor) ]
        same "$(lane-guard-hook fence --table "$TABLE" -- pgrep -f "needle-$$-in-a-hay[s]tack|needle-$$-in-a-haystack")" ''"#;
    if has_programs(&["pgrep"]) {
        Site::standard().check(LIVE, script);
    }
}

#[test]
fn a_stalled_mount_holds_up_only_the_calls_that_touch_it() {
    let script = r#"
        mkdir stalled; exec 7<> /dev/fuse; mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 none stalled
        timeout -s KILL 20 fenced bash -ec 'for n in {1..30}; do mkdir stalled/$n 2> /dev/null & done
          perl -MIO::Socket::UNIX -e "IO::Socket::UNIX->new(Local => q(stalled/d/socket))" & sleep 0.3
          mkdir d; echo x > d/a; mv d/a d/b; perl -e "rename(q(d), q(e)) or exit 1"; chmod 600 e/b; kill -9 $(jobs -p)' 7<&-
        exec 7<&-; [ -e e/b ]"#;
    Site::with(r#"lane absent "{W}/up/site/work/e/lane", "{W}/up/site/prod""#).check(&[Caller::LiveRoot], script);
}

#[test]
fn a_process_that_gives_up_root_acts_with_no_more_than_it_has() {
    let script = r#"
        mkdir -m 777 open; mkdir -m 770 grouped; chgrp 9 grouped; mkdir -m 700 roots; mkdir -m 777 roots/inside
        as='setpriv --reuid 77 --regid 88 --groups 9'
        works "$as sh -c 'umask 027; touch open/x grouped/x; mkdir open/d; echo x > /dev/null'; touch roots/x"
        same "$(stat -c '%u:%g %a' open/x grouped/x open/d roots/x | xargs)" '77:88 640 77:88 640 77:88 750 0:0 644'
        for line in 'touch roots/inside/x' 'echo x > a' 'chmod 666 a' 'chown 0 open/x' 'rm a' 'mknod open/null c 1 3' \
            'ln -s ../a open/link; echo x > open/link' 'unshare -r sh -c "echo x > a"' 'echo x > /proc/1/root$PWD/a'; do
          held "$as sh -c '$line'"
        done
        held 'unshare -U touch open/d/x'
        chown 77 a; held "setpriv --bounding-set -dac_override --inh-caps -all sh -c 'echo x > a'"
        chown -R 77 ../prod; held "$as chmod 600 ../prod/a"
        drop='import os; os.setgroups([]); os.setgid(88); os.setuid(77)'
        fenced python3 -c "$drop; open('open/y', 'w').close(); os.rename('open/y', 'open/z')"; same $(stat -c %u open/z) 77
        for call in 'truncate("../prod/a", 0)' 'chmod("../prod/a", 0)' 'unlink("../prod/a")' 'mkdir("roots/y")'; do
          refused fenced python3 -c "$drop; os.$call"
        done"#;
    if has_programs(&["python3"]) {
        Site::standard().check(LIVE_ROOTS, script);
    }
}

#[test]
fn a_changed_root_is_the_callers_own() {
    let script = r#"
        mkdir -p jail/etc; ln -s /etc jail/link
        fenced python3 -c 'import os; os.chroot("jail"); os.chdir("/")
for name in ("/a", "/../b", "link/c", "../../etc/d"): open(name, "w").close()'
        same "$(cd jail; echo ? etc/*)" 'a b etc/c etc/d'
        refused fenced python3 -c 'import os; os.chroot("../prod"); open("/a", "w")'"#;
    if has_programs(&["python3"]) {
        Site::standard().check(LIVE_ROOTS, script);
    }
}

#[test]
fn other_sandboxes_refusals_are_worked_around() {
    let script = r#"
        for refused in process_vm_readv openat2,unshare,pidfd_getfd; do
          inside="python3 {W}/bin/sandbox.py $refused fenced"
          $inside sh -ec 'umask 077; mkdir -p d/e; echo x > d/e/f; rm -r d; touch ../beside'
          refused $inside chmod 600 ../prod/a 2> told; grep -q 'fence refused' told
        done"#;
    if has_programs(&["python3"]) {
        Site::standard().check(LIVE, script);
    }
}

#[test]
fn it_works_in_a_process_namespace_that_has_no_proc_of_its_own() {
    let script = r#"
        unshare --pid --fork fenced bash -c 'umask 077; (echo x > /dev/stdout) > b; chmod 600 ../prod/a; exit 7' 2> told || same $? 7
        grep -q 'fence refused' told; same "$(stat -c '%a %s' b)" '600 2'"#;
    Site::standard().check(&[Caller::LiveRoot], script);
}

#[test]
fn where_the_listener_is_taken_the_fixed_fence_takes_over() {
    let script = r#"
        taken='python3 {W}/bin/sandbox.py listener'
        $taken fenced sh -c 'echo $$ > id; echo x >> count' & child=$!; wait $child
        same "$(cat id) $(cat count)" "$child x"; refused $taken fenced sh -c 'echo x > ../prod/a'
        signals='grep -E ^Sig(Blk|Ign) /proc/self/status'; same "$($taken fenced $signals)" "$($taken $signals)"
        $taken lane-guard status --table "$TABLE" | grep -i fixed"#;
    if has_programs(&["python3"]) {
        Site::standard().with_cli().check(LIVE, script);
    }
}
