//! Lanes on a network or FUSE volume that stalls or fails.

use crate::support::{HOOK, Ran, World, skip};

const POLICY: &str = r#"
lane prod   "{W}/prod"
lane whole  "{W}/whole"
lane beyond "{W}/way/to/it"
lane linked "{W}/way/current"
lane globs  "{W}/many/*/keys"
"#;

/// Nobody reads the descriptor of a stalled mount, and a dead one's is closed.
const PRELUDE: &str = r#"
    fail() { echo "$*" >&2; exit 1; }
    same() { [ "$1" = "$2" ] || fail "'$1' is not '$2'"; }
    stall() { mkdir -p "$1"; exec 7<> /dev/fuse; mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 none "$1"; }
    asked() {
      printf '{"tool":"write","params":{"path":"%s"},"cwd":"%s"}\n' "$1" "$PWD" |
        "$0" --table ../etc/policy.lgt 7<&- | cut -d '"' -f 4
    }
    inside() { timeout -s KILL 20 "$0" fence --table ../etc/policy.lgt -- bash -ec "$1" 7<&-; }
    mkdir -p ../way ../release; echo old > ../release/a; ln -s ../release ../way/current
    ln ../prod/a of-prod; ln ../release/a of-release; echo x > one; ln one other
"#;

#[track_caller]
fn check(script: &str) {
    let world = World::empty();
    let may_mount =
        || Ran::of(&mut world.command("unshare", &["-m", "bash", "-c", ": <> /dev/fuse"])).status == Some(0);
    if !rustix::process::geteuid().is_root() || !may_mount() {
        return skip("it needs root, with the right to mount FUSE");
    }
    ["prod/a", "work/a"].into_iter().for_each(|file| world.write(file, "old\n"));
    world.compile("", POLICY);
    let mut bash = world.command("unshare", &["-m", "bash", "-ec", &format!("{PRELUDE}{script}"), HOOK]);
    Ran::of(bash.current_dir(world.path("work"))).exits(0);
}

#[test]
fn work_elsewhere_goes_on_and_every_lane_stays_closed() {
    let checks = r#"
        same "$(asked a) $(asked other)" 'allow allow'
        same "$(asked of-prod) $(asked ../release/a) $(asked of-release)" 'deny deny deny'
        inside 'mkdir d; echo x > d/a; mv d e; echo y > other; rm -r e' || fail 'work elsewhere'
        inside 'for file in ../prod/a of-prod ../release/a of-release; do if echo x > $file; then exit 1; fi; done' ||
          fail 'a write landed'"#;
    for point in ["whole", "way", "prod/inner", "many/one"] {
        let script = format!(
            "same $(asked ../release/a) deny; stall ../{point}\n{checks}
             exec 7<&-\n{checks}
             same $(asked ../{point}/to/it) deny"
        );
        check(&script);
    }
}

#[test]
fn a_server_that_takes_requests_and_never_answers_does_not_keep_the_hook_or_a_command_from_ending() {
    // It answers only the first request, with version 7.12 of the protocol.
    let script = r#"
        stall ../way
        python3 -c "if True:
            import os, struct
            os.write(7, struct.pack('=IiQ6I', 40, 0, struct.unpack_from('=Q', os.read(7, 1 << 21), 8)[0], 7, 12, 0, 0, 0, 4096))
            while True: os.read(7, 1 << 21)" &
        server=$!; exec 7<&-; trap 'kill $server' EXIT
        mkfifo ended
        echo "$(asked a) $(asked other)" > ended &
        same "$(timeout 15 cat ended)" 'allow allow'
        inside 'echo x > a' || fail 'the command did not end'"#;
    if World::empty().command("python3", &["-V"]).output().is_err() {
        return skip("python3 is not installed");
    }
    check(script);
}

#[test]
fn a_running_job_learns_of_links_again_when_the_outage_is_over() {
    let script = r#"
        mkdir ../next; mkfifo ready go; stall ../way
        inside 'echo x > ../next/a; echo > ready; read < go; sleep 0.3; ! echo y > ../next/a' 7<&- &
        read < ready; exec 7<&-; umount -l ../way; ln -sfn ../next ../way/current; echo > go
        wait $!; same "$(cat ../next/a)" x"#;
    check(script);
}
