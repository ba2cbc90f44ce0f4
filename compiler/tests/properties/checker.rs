//! No false and no missed finding, and witnesses that the hook confirms.

use std::collections::{BTreeMap, BTreeSet};

use lane_guard_compiler::{Code, Finding, Label};
use lane_guard_enforce::judging::Verdict;

use crate::model::{Glob, Hook, Model, Reading, Set, World, intersects, is_subset};
use crate::{checked, seeds};

fn expected(world: &World, model: &Model, reading: &Reading, closed: &Glob) -> BTreeSet<(Code, u32)> {
    let mut expected: BTreeSet<_> = reading.overlaps().into_iter().map(|(_, later)| (Code::Overlap, later)).collect();
    for (rule, held) in reading.rules.iter().zip(reading.held()) {
        let mut inside = (0..world.size()).filter(|path| rule.covered[*path] && world.depth(*path) > rule.glob.depth());
        if !held.contains(&true) {
            expected.insert((Code::ShadowedLane, rule.line));
        } else if rule.lane.protected && inside.all(|path| reading.excluded[path]) {
            expected.insert((Code::HollowLane, rule.line));
        }
    }
    let first_line = 2 + reading.rules.len() as u32;
    let mut exclusions: Vec<Set> = model.exclusions.iter().map(|glob| world.covered(glob)).collect();
    for at in (0..exclusions.len()).rev() {
        let own = std::mem::replace(&mut exclusions[at], vec![false; world.size()]);
        let others = (0..world.size()).map(|path| exclusions.iter().any(|other| other[path])).collect();
        if is_subset(&own, &others) || !reading.rules.iter().any(|rule| intersects(&rule.covered, &own)) {
            expected.insert((Code::UselessExclusion, first_line + at as u32));
        } else {
            exclusions[at] = own;
        }
    }
    let is_closed = reading.owners().iter().map(|owner| owner.is_some_and(|lane| lane.protected)).collect();
    if !is_subset(&world.covered(closed), &is_closed) {
        expected.insert((Code::ExpectFailed, first_line + exclusions.len() as u32));
    }
    expected
}

#[test]
fn findings_are_those_of_brute_force() {
    let mut counts: BTreeMap<Code, usize> = BTreeMap::new();
    for mut random in seeds(400) {
        let world = World::new(&mut random);
        let (model, closed) = (world.model(&mut random), world.glob(&mut random));
        let text = format!("{}expect closed \"{}\"\n", model.text(), closed.text());
        let (source, checked) = checked(&text);
        let line = |label: &Label| source.line_number(source.span(label.site).start);
        let reading = model.read(&world);

        let overlaps = checked.findings.iter().filter(|finding| finding.code == Code::Overlap);
        let overlaps: BTreeSet<_> = overlaps.map(|finding| (line(&finding.related[0]), line(&finding.label))).collect();
        assert_eq!(overlaps, reading.overlaps(), "{text}");
        // While lanes overlap, some paths have no one owner.
        let is_defined = |code: Code| overlaps.is_empty() || code != Code::ExpectFailed;
        let findings: Vec<&Finding> = checked.findings.iter().filter(|finding| is_defined(finding.code)).collect();
        let mut expected = expected(&world, &model, &reading, &closed);
        expected.retain(|(code, _)| is_defined(*code));
        assert_eq!(
            findings.iter().map(|finding| (finding.code, line(&finding.label))).collect::<BTreeSet<_>>(),
            expected,
            "{text}"
        );

        let hook = Hook::new(&checked.policy);
        let globs: Vec<&Glob> =
            reading.rules.iter().map(|rule| rule.glob).chain(&model.exclusions).chain([&closed]).collect();
        for finding in findings {
            *counts.entry(finding.code).or_default() += 1;
            let witness = finding.witness.as_deref().unwrap();
            let judge = |label: &Label| globs[line(label) as usize - 2].judge(witness);
            let (is_root, is_covered) = judge(&finding.label);
            let own_lane = reading.rules.get(line(&finding.label) as usize - 2).map(|rule| &rule.lane.name);
            let has_other_paths = reading.rules.iter().filter(|rule| Some(&rule.lane.name) == own_lane).count() > 1;
            let is_confirmed = match (finding.code, hook.verdict(witness)) {
                (Code::Overlap, verdict) => is_root && judge(&finding.related[0]).0 && verdict != Verdict::Outside,
                (Code::ShadowedLane, Verdict::Open(lane, ..) | Verdict::Closed(lane, ..)) => {
                    is_root && (Some(&lane.name) != own_lane || !overlaps.is_empty() || has_other_paths)
                }
                (Code::ShadowedLane | Code::HollowLane, verdict) => {
                    is_covered && matches!(verdict, Verdict::Excluded(..))
                }
                (Code::UselessExclusion, verdict) if finding.related.is_empty() => {
                    is_root && verdict == Verdict::Outside
                }
                (Code::UselessExclusion, _) => is_root && finding.related.iter().any(|other| judge(other).1),
                (_, verdict) => is_covered && !verdict.is_closed(),
            };
            assert!(is_confirmed, "{text}{finding:#?}");
        }
    }
    assert!(counts.len() == 5 && counts.values().all(|count| *count >= 10), "the policies are too tame: {counts:?}");
}

#[test]
fn the_table_gives_each_path_the_owner_that_the_text_does() {
    for mut random in seeds(200) {
        let world = World::new(&mut random);
        let model = world.model(&mut random);
        let reading = model.read(&world);
        if reading.overlaps().is_empty() {
            let (hook, owners) = (Hook::new(&checked(&model.text()).1.policy), reading.owners());
            for path in (0..world.size()).filter(|path| world.depth(*path) < 3 || random.u8(..20) == 0) {
                let expected = owners[path].map(|lane| (lane.name.clone(), lane.protected));
                assert_eq!(hook.owner(&world.text(path)), expected, "{} in\n{}", world.text(path), model.text());
            }
        }
    }
}

/// Large nodes are indexed, and small ones are not. Both must give one answer.
#[test]
fn many_rules_in_one_directory_are_judged_as_they_are_in_pairs() {
    for mut random in seeds(12) {
        let mut glob = |wildcards: &[&str]| {
            let parts = (0..random.usize(1..5)).map(|_| match random.u8(..4) {
                0 => random.choice(wildcards).copied().unwrap_or("c"),
                _ => random.choice(["a", "b", "c", "ab"]).unwrap(),
            });
            format!("\"/{}\"", parts.collect::<String>().replace("**", "*"))
        };
        let globs: Vec<String> = (0..45).map(|at| glob(if at % 4 == 0 { &[] } else { &["*", "*", "?"] })).collect();
        let count = |lanes: &[&String], exclusions: &[&String], message: &str| {
            let lanes = lanes.iter().enumerate().map(|(at, glob)| format!("lane l{at} {glob}\n"));
            let text: String = lanes.chain(exclusions.iter().map(|glob| format!("exclude {glob}\n"))).collect();
            let findings = checked(&format!("settings {{ std off }}\n{text}")).1.findings;
            findings.iter().filter(|finding| finding.message.contains(message)).count()
        };
        let all: Vec<&String> = globs.iter().collect();
        let pairs = (0..all.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        let in_pairs: usize = pairs.map(|(earlier, later)| count(&[all[earlier], all[later]], &[], "lanes `")).sum();
        assert_eq!(count(&all, &[], "lanes `"), in_pairs, "{globs:?}");

        let (lanes, exclusions) = all.split_at(18);
        let is_idle =
            |exclusion: &&&String| lanes.iter().all(|lane| count(&[lane], &[exclusion], "touches no lane") == 1);
        assert_eq!(count(lanes, exclusions, "touches no lane"), exclusions.iter().filter(is_idle).count(), "{globs:?}");
    }
}

#[test]
fn a_glob_is_followed_through_thousands_of_rules_that_cover_it() {
    for form in ["/host#", "/*/host#/x", "/*-#", "/*-#-*", "/**/host#"] {
        let (glob, rule) = (form.replace('#', "[0-9][0-9][0-9]"), |n| form.replace('#', &format!("{n:03}")));
        let findings = |left_out: Option<usize>| {
            let exclusions = (0..1000).filter(|n| Some(*n) != left_out).map(|n| format!("exclude \"{}\"\n", rule(n)));
            checked(&format!("lane hosts \"{glob}\"\n{}", exclusions.collect::<String>())).1.findings
        };
        assert_eq!(findings(Some(637)), [], "{form}");
        let [finding] = &findings(None)[..] else { panic!("{form}") };
        assert_eq!((finding.code, finding.related.len()), (Code::ShadowedLane, 1000), "{form}");
    }
}

#[test]
fn one_gap_is_found_among_thousands_of_expectations_across_thousands_of_exclusions() {
    for across in ["*", "t*", "*t*", "?*"] {
        let rules = |n| format!("exclude \"/s/t{n}/y{n}\"\nexpect closed \"/s/{across}/x{n}\"\n");
        let text = format!("lane all \"/s\"\nexclude \"/s/t7/x4321\"\n{}", (0..5000).map(rules).collect::<String>());
        let findings = checked(&text).1.findings;
        let found: Vec<_> = findings.iter().map(|finding| (finding.code, finding.witness.as_deref())).collect();
        assert_eq!(found, [(Code::ExpectFailed, Some("/s/t7/x4321"))], "{across}");
    }
}

#[test]
fn one_overlap_is_found_among_thousands_of_globs_with_no_literal_end() {
    let lanes: String = (0..3000).map(|n| format!("lane a{n} \"/a{n}?\"\nlane b{n} \"/*b{n}-*/x{n}\"\n")).collect();
    let findings = checked(&format!("{lanes}lane c \"/b2718-?/x271[0-9]\"\n")).1.findings;
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!((finding.code, finding.witness.as_deref()), (Code::Overlap, Some("/b2718-x/x2718")));
}

#[test]
fn globs_that_differ_only_after_thousands_of_bytes_are_told_apart() {
    let long = "a".repeat(4000);
    let lanes: String = (10..30).map(|n| format!("lane a{n} \"/{long}{n}*\"\nlane b{n} \"/{long}-{n}?\"\n")).collect();
    let findings = checked(&format!("{lanes}lane c \"/{long}17*\"\n")).1.findings;
    assert_eq!(findings.iter().map(|finding| finding.code).collect::<Vec<_>>(), [Code::Overlap]);
}
