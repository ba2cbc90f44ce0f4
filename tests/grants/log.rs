//! `log`.

use std::fs;
use std::process::Stdio;

use lane_guard_state::{Event, EventKind, Log};
use serde_json::Value;

use super::may_write;
use crate::support::{LANE_GUARD, Ran, World};

/// The kind and lane of each event but the compiler's.
fn events(world: &World, filters: &[&str]) -> Vec<String> {
    let log = world.guard(&[&["log", "--format", "json"], filters].concat()).exits(0).stdout;
    let all = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let shown = all.filter(|event| event["event"] != "policy");
    shown.map(|event| format!("{} {}", event["event"], event["lane"]).replace('"', "")).collect()
}

#[test]
fn the_log_shows_and_filters_denials_and_grants() {
    let world = World::standard();
    let old = Event { time_ms: 1_000_000, lane: Some("old".into()), ..Event::now(EventKind::Deny, "") };
    may_write(&mut world.hook(), &["s1"], "prod");
    Log::new(world.path("state")).append(old).unwrap();
    for change in [&["arm", "prod", "5m"][..], &["bind", "billing", "s1"], &["unbind", "s1"], &["disarm", "prod"]] {
        world.guard(change).exits(0);
    }
    world.guard(&["arm", "prod", "9h"]).exits(1);
    world.guard(&["unbind", "s1"]).exits(0);

    let all = ["deny old", "deny prod", "arm prod", "bind billing", "unbind billing", "disarm prod"];
    assert_eq!(events(&world, &[]), all);
    assert_eq!(events(&world, &["--since", "1h"]), all[1..]);
    assert_eq!(events(&world, &["--lane", "billing"]), all[3..5]);
    assert_eq!(events(&world, &["--session", "s1", "--event", "deny,bind"]), [all[1], all[3]]);
    assert_eq!(events(&world, &["--lane", "prod", "-n", "2"]), [all[2], all[5]]);
    world.guard(&["log", "--event", "denial"]).exits(2);
    let text = world.guard(&["log", "--event", "deny", "-n", "1"]).exits(0).stdout;
    let words: Vec<&str> = text.split_whitespace().skip(1).collect();
    assert_eq!(words, ["deny", "prod", "s1", "write", "closed-lane", &world.expand("{W}/prod/a")]);
}

#[test]
fn columns_line_up_and_times_are_in_utc() {
    let world = World::standard();
    let denial = |lane: &str, session: &str, tool: &str, detail: &str| Event {
        time_ms: 1_500,
        lane: Some(lane.into()),
        session: Some(session.into()),
        tool: Some(tool.into()),
        path: Some("/p".into()),
        ..Event::now(EventKind::Deny, detail)
    };
    let arm = Event { time_ms: 2_000, reason: Some("fix".into()), ..Event::now(EventKind::Arm, "armed for everyone") };
    let (mut log, long) = (Log::new(world.path("state")), "s".repeat(60));
    for event in [denial("本番", "a\tb", "exec", "routed"), denial("prod1", &long, "write", "closed-lane"), arm] {
        log.append(event).unwrap();
    }
    let shown = |format| {
        let words = ["log", "--table", "{W}/etc/policy.lgt", "--event", "deny,arm", "--format", format];
        Ran::of(world.command(LANE_GUARD, &words).env("TZ", "JST-9")).exits(0).stdout
    };
    let expected = [
        format!("1970-01-01T00:00:01Z  deny  本番   {:60}  exec   routed       /p\n", "a\\tb"),
        format!("1970-01-01T00:00:01Z  deny  prod1  {long}  write  closed-lane  /p\n"),
        format!("1970-01-01T00:00:02Z  arm   -      {:60}  -      armed for everyone  reason: fix\n", "-"),
    ];
    assert_eq!(shown("human"), expected.concat());
    assert!(shown("json").contains(r#""time":"1970-01-01T00:00:02.000Z""#));
}

#[test]
fn an_agents_text_stays_text_and_cannot_forge_a_grant() {
    let world = World::standard();
    may_write(&mut world.hook(), &["s\n2027 arm \u{1b}[2J\u{9b}"], "prod");
    let runs = world.path("home/.local/share/lane-guard/airlock");
    fs::create_dir_all(&runs).unwrap();
    Log::in_directory(runs).append(Event::now(EventKind::Arm, "forged")).unwrap();
    for format in ["human", "json"] {
        let shown = world.guard(&["log", "--event", "deny,arm", "--format", format]).exits(0).stdout;
        assert!(!shown.trim_end().contains(char::is_control) && shown.contains("[2J"), "{shown:?}");
    }
}

#[test]
fn damage_to_the_log_is_reported_and_stops_neither_reading_nor_granting() {
    let world = World::standard();
    world.guard(&["arm", "prod", "5m"]).exits(0);
    let file = format!("state/users/{}/changes.jsonl", rustix::process::geteuid().as_raw());
    world.write(&file, &format!("{{\"cut short\n{}", world.read(&file)));
    assert_eq!(events(&world, &[]), ["arm prod"]);
    assert!(world.guard(&["log"]).stderr.contains("damaged lines left out: 1"));

    fs::remove_file(world.path(&file)).unwrap();
    world.make_directory(&file);
    assert!(world.guard(&["arm", "billing", "5m"]).exits(0).stderr.contains("could not be logged"));
    assert!(may_write(&mut world.hook(), &["s1"], "billing"));
}

#[test]
fn logging_goes_on_after_every_users_directory_is_deleted() {
    let world = World::standard();
    fs::remove_dir_all(world.path("state/users")).unwrap();
    assert_eq!(world.hook().write("../prod/a"), "deny");
    assert_eq!(events(&world, &[]), ["deny prod"]);
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let world = World::standard();
    world.guard(&["arm", "prod", "5m"]).exits(0);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut log = world.command(LANE_GUARD, &["log", "--table", "{W}/etc/policy.lgt"]);
    assert!(log.stdout(Stdio::from(writer)).status().unwrap().success());
}

#[test]
fn refusals_push_out_no_change_even_from_a_file_that_holds_both() {
    let world = World::standard();
    let directory = lane_guard_state::user_directory(&world.path("state")).unwrap();
    for (name, lane) in [("log.1.jsonl", "older"), ("log.jsonl", "old")] {
        let event = Event { lane: Some(lane.into()), ..Event::now(EventKind::Arm, "") };
        fs::write(directory.join(name), serde_json::to_string(&event).unwrap() + "\n").unwrap();
    }
    world.guard(&["arm", "prod", "5m"]).exits(0);
    let mut log = Log::new(world.path("state"));
    for _ in 0..Log::FILE_LIMIT * 8 / 1000 {
        log.append(Event::now(EventKind::Deny, "x".repeat(1000))).unwrap();
    }
    assert_eq!(events(&world, &["--event", "arm"]), ["arm older", "arm old", "arm prod"]);
    let size: u64 = fs::read_dir(directory).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(size < Log::FILE_LIMIT * 5);
}

#[test]
fn folded_repeats_are_counted_and_a_torn_line_costs_no_later_event() {
    let world = World::standard();
    let directory = lane_guard_state::user_directory(&world.path("state")).unwrap();
    fs::write(directory.join("log.jsonl"), "{\"version\":1,\"time_").unwrap();
    Log::new(world.path("state")).append(Event { count: Some(40), ..Event::now(EventKind::Deny, "") }).unwrap();
    assert!(world.guard(&["log"]).exits(0).stdout.contains("(40 times)"));
    assert_eq!(world.guard(&["log", "--event", "deny", "--format", "json"]).json()["count"], 40);
}
