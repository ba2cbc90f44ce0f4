//! What the live fence says about its refusals: on standard error, in the log, and in `status`.

use super::site::{Caller, LIVE, Site, has_live_fence, has_programs};
use crate::support::{HOOK, LANE_GUARD, World};

fn run(world: &World, script: &str) -> String {
    world.guard(&["run", "--session", "s1", "-c", script]).stderr
}

fn refusals(world: &World) -> Vec<serde_json::Value> {
    let log = world.guard(&["log", "--event", "deny", "--format", "json"]).exits(0).stdout;
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn one_message_names_the_paths_the_lanes_and_the_way_to_open_them() {
    if !has_live_fence() {
        return;
    }
    let world = World::standard();
    let told =
        run(&world, "exec 2> /dev/null; touch ../prod/{a,b,c,d,e} ../billing/$'\\e[2Jx\\n'; rm ../etc/policy.lg; true");
    let expected = [
        "lane-guard: the fence refused to write {W}/prod/a, {W}/prod/b, {W}/prod/c and 2 more, in the closed lane `prod`.",
        "lane-guard arm prod 15m --session s1 --table {W}/etc/policy.lgt\n",
        "{W}/billing/\\u{1b}[2Jx\\n, in the closed lane `billing`",
        "{W}/etc/policy.lg, which is one of lane-guard's own files",
    ];
    expected.iter().for_each(|part| assert!(told.contains(&world.expand(part)), "{part} in {told}"));
    assert_eq!(told.lines().count(), 3, "{told}");

    let opening = told.lines().next().unwrap().rsplit_once("terminal: lane-guard").unwrap().1;
    crate::support::Ran::of(&mut world.command("sh", &["-c", &format!("{LANE_GUARD}{opening}")])).exits(0);
    assert_eq!(run(&world, "touch ../prod/a"), "");
}

#[test]
fn it_is_told_after_a_signal_too() {
    if !has_live_fence() {
        return;
    }
    let ran = World::standard().guard(&["run", "-c", "rm -f ../prod/a 2>&-; kill -9 $$"]);
    assert!(ran.status.is_none() && ran.stderr.contains("closed lane `prod`"), "{ran:?}");
}

#[test]
fn an_inner_run_keeps_the_session_and_its_late_refusals_are_told_by_the_outer() {
    if !has_live_fence() {
        return;
    }
    let world = World::standard();
    world.guard(&["arm", "billing", "5m", "--session", "s1"]).exits(0);
    let inner = format!("{LANE_GUARD} run --table {{W}}/etc/policy.lgt");
    let late = "(read line < go; touch ../prod/late 2>&-; echo > done) &";
    let told =
        run(&world, &format!("mkfifo go done; {inner} -c 'touch ../billing/b; {late}'; echo > go; read line < done"));
    assert!(world.path("billing/b").exists() && told.contains("prod/late") && told.contains("--session s1"), "{told}");
}

#[test]
fn repeats_are_folded_in_the_log() {
    if !has_live_fence() {
        return;
    }
    let world = World::standard();
    run(&world, "umask 777; touch free; for n in $(seq 500); do : > ../prod/a; : > ../billing/$n; done");
    let log = lane_guard_state::user_directory_path(&world.path("state")).join("log.jsonl");
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&log.metadata().unwrap()) & 0o777, 0o600);
    let events = refusals(&world);
    let total = |lane: &str| {
        let of_lane = events.iter().filter(|event| event["lane"] == lane);
        of_lane.map(|event| event["count"].as_u64().unwrap_or(1)).sum::<u64>()
    };
    assert!(events.len() < 30 && events.iter().all(|event| event["tool"] == "fence" && event["session"] == "s1"));
    assert_eq!([total("prod"), total("billing")], [500, 500]);
}

#[test]
fn calls_that_would_change_nothing_are_not_refusals() {
    if !has_live_fence() {
        return;
    }
    let world = World::standard();
    let script = "set -e; mkdir -p ../prod/docs {W}/prod/tmp/x; rm -f ../prod/absent; cp -n a ../prod/ || true
        mv -n a ../prod/a || true; rmdir --ignore-fail-on-non-empty ../prod; flock -s ../prod/a true";
    let ran = world.guard(&["run", "-c", script]).exits(0);
    assert!(!ran.stderr.contains("lane-guard") && refusals(&world).is_empty(), "{ran:?}");
}

#[test]
fn readers_caches_stay_quiet_and_writers_do_not() {
    let script = r#"
        cd ../prod; echo X=1 > m.py; sqlite3 db 'create table t(x)'; git init -q; git add .
        git -c user.name=A -c user.email=a@example.com commit -qm one; touch -d @1 m.py
        told() { fenced bash -c "$1" 2>&1 > /dev/null | grep '^lane-guard' || true; }
        same "$(told 'git status; git -C . diff; python3 -c "import m"; false')" ''
        same "$(told 'sqlite3 db "select * from t" ')" ''; same "$(told 'git clone -q . ../work/clone; false')" ''
        told 'git add m.py; true' | grep -q index.lock; told 'sqlite3 db "insert into t values (1)"' | grep -q prod/db"#;
    if has_programs(&["git", "python3", "sqlite3"]) {
        Site::standard().check(LIVE, script);
    }
}

#[test]
fn work_that_mounts_is_pointed_to_the_fixed_fence() {
    let script = r#"
        refused fenced unshare -rm true 2> told; grep -q 'tried to mount.*`fence fixed`' told
        lane-guard-hook fence --table "$TABLE" --fixed -- unshare -rm true"#;
    Site::standard().check(&[Caller::LiveUser], script);
}

#[test]
fn a_run_without_a_session_gets_one_that_the_owner_can_arm() {
    if !has_live_fence() {
        return;
    }
    let world = World::standard();
    let script = format!(
        "touch ../prod/new 2> /dev/null; touch ready; until [ -e go ]; do sleep 0.02; done; touch ../prod/new
        echo '{{\"tool\":\"write\",\"params\":{{\"path\":\"{{W}}/prod/a\"}},\"session\":\"inner\"}}
              {{\"tool\":\"write\",\"params\":{{\"path\":\"{{W}}/billing/a\"}},\"session\":\"inner\"}}' |
          {HOOK} --table {{W}}/etc/policy.lgt > answers
        {HOOK} fence --table {{W}}/etc/policy.lgt --session inner -- touch ../prod/newer"
    );
    let mut agent = world.command(LANE_GUARD, &["run", "--table", "{W}/etc/policy.lgt", "-c", &script]);
    let agent = agent.stderr(std::process::Stdio::piped()).spawn().unwrap();
    while !world.path("work/ready").exists() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let key = refusals(&world)[0]["session"].as_str().unwrap().to_owned();
    let shown = world.guard(&["status"]).exits(0).stdout;
    world.guard(&["arm", "prod", "5m", "--session", &key]).exits(0);
    world.write("work/go", "");
    let told = String::from_utf8(agent.wait_with_output().unwrap().stderr).unwrap();

    assert!(shown.contains(&key) && told.contains(&format!("again with `--session {key}`")), "{shown}{told}");
    assert!(world.path("prod/new").exists() && world.path("prod/newer").exists(), "{told}");
    let answers = world.read("work/answers");
    let (armed, closed) = answers.split_once('\n').unwrap();
    assert!(armed.contains("allow") && closed.contains(&format!("arm billing 15m --session {key}")), "{answers}");
    assert!(refusals(&world).iter().any(|event| event["lane"] == "billing" && event["session"] == "inner"));
    assert!(!told.contains("own files"), "{told}");
}
