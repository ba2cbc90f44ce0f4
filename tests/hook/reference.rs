//! The table and the decision code, held against a slow and obvious reading of the policy.

use std::path::Path;
use std::rc::Rc;

use fastrand::Rng;
use globset::{GlobBuilder, GlobMatcher};
use lane_guard_compiler::{Context, Source, check};
use lane_guard_disk::NoDisk;
use lane_guard_enforce::judging::{Judge, OwnFiles};
use lane_guard_guard::{Action, Call, Surroundings, Target, decide};
use lane_guard_state::{Access, Arm, Binding, Grants, Now, Session, Term};
use lane_guard_table::{Table, freeze};

/// Enough names to tell any two of the segments below apart.
const NAMES: [&str; 9] = ["a", "b", "c", "ab", "ba", "cb", "ac", "cc", "é"];
const SEGMENTS: [&str; 13] = ["a", "a", "b", "b", "ab", "é", "*", "a*", "*b", "?", "[ab]", "[!a]", "{a,ab}"];
const SESSIONS: [&str; 3] = ["child", "parent", "other"];
const BIND_TTL: u64 = 100;
const NOW: Now = Now { wall_ms: 1_000_000, uptime_ms: 1_000_000, boot: "this" };

struct Glob {
    text: String,
    matcher: GlobMatcher,
}

struct Lane {
    name: String,
    globs: Vec<Glob>,
    is_protected: bool,
    arm_max: u64,
}

fn glob(random: &mut Rng, may_recurse: bool) -> Glob {
    let segment =
        |random: &mut Rng| if may_recurse && random.u8(..5) == 0 { "**" } else { random.choice(SEGMENTS).unwrap() };
    let text: String =
        (0..random.usize(1 + usize::from(may_recurse)..=3)).map(|_| format!("/{}", segment(random))).collect();
    Glob { matcher: GlobBuilder::new(&text).literal_separator(true).build().unwrap().compile_matcher(), text }
}

fn policy_text(lanes: &[Lane], exclusions: &[Glob]) -> String {
    let list = |globs: &[Glob]| globs.iter().map(|glob| format!("\"{}\"", glob.text)).collect::<Vec<_>>().join(", ");
    let mut text = format!("settings {{ std off; bind-ttl {BIND_TTL}s }}\n");
    for lane in lanes {
        let flag = if lane.is_protected { "" } else { "unprotected" };
        text += &format!("lane {} {} {flag} {{ arm-max {}s }}\n", lane.name, list(&lane.globs), lane.arm_max);
    }
    text + &if exclusions.is_empty() { String::new() } else { format!("exclude {}\n", list(exclusions)) }
}

fn all_paths(depth: usize) -> Vec<String> {
    (0..depth).fold(vec![String::new()], |paths, _| {
        paths.iter().flat_map(|path| NAMES.map(|name| format!("{path}/{name}"))).collect()
    })
}

fn owner<'a>(lanes: &'a [Lane], exclusions: &[Glob], path: &str) -> Option<&'a Lane> {
    let mut ancestors = Path::new(path).ancestors().filter(|ancestor| *ancestor != Path::new("/"));
    if ancestors.clone().any(|ancestor| exclusions.iter().any(|glob| glob.matcher.is_match(ancestor))) {
        return None;
    }
    ancestors.find_map(|root| {
        let globs = lanes.iter().flat_map(|lane| lane.globs.iter().map(move |glob| (lane, glob)));
        let rooted: Vec<_> = globs.filter(|(_, glob)| glob.matcher.is_match(root)).collect();
        if rooted.len() < 2 {
            return rooted.first().map(|(lane, _)| *lane);
        }
        let peers = all_paths(root.iter().count() - 1);
        let breadth = |glob: &Glob| peers.iter().filter(|peer| glob.matcher.is_match(peer)).count();
        rooted.into_iter().min_by_key(|(_, glob)| breadth(glob)).map(|(lane, _)| lane)
    })
}

fn is_open(lane: &Lane, grants: &Grants, lineage: &[&str]) -> bool {
    let is_live = |term: &Term, cap: u64| NOW.wall_ms - term.granted_at_ms < term.seconds.min(cap) * 1000;
    let binding =
        lineage.iter().filter_map(|key| grants.bindings.get(*key)).find(|binding| is_live(&binding.term, BIND_TTL));
    let is_confined = binding.is_some_and(|binding| binding.only);
    let counts = |arm: &Arm| arm.session.as_deref().map_or(!is_confined, |session| lineage.contains(&session));
    binding.is_some_and(|binding| binding.lane == lane.name)
        || !lane.is_protected && !is_confined
        || grants.arms.iter().any(|arm| arm.lane == lane.name && is_live(&arm.term, lane.arm_max) && counts(arm))
}

fn random_grants(random: &mut Rng, lanes: &[Lane]) -> Grants {
    let mut grants = Grants { boot: NOW.boot.into(), ..Grants::default() };
    for _ in 0..random.usize(..5) {
        let granted_at_ms = NOW.wall_ms - random.u64(..4) * 50_000;
        let term = Term { granted_at_ms, granted_at_uptime_ms: granted_at_ms, seconds: random.u64(1..5) * 50 };
        let (lane, session) = (random.choice(lanes).unwrap().name.clone(), random.choice(SESSIONS).unwrap().to_owned());
        match random.bool() {
            true => grants.arms.push(Arm { lane, session: random.bool().then_some(session), term, reason: None }),
            false => drop(grants.bindings.insert(session, Binding { lane, only: random.bool(), term, reason: None })),
        }
    }
    grants
}

#[test]
fn the_table_agrees_with_an_obvious_reading_of_the_policy() {
    let mut random = Rng::with_seed(2);
    let (mut denied, mut opened) = (0, 0);
    for _ in 0..500 {
        let lane = |random: &mut Rng, number| Lane {
            name: format!("l{number}"),
            globs: (0..random.usize(1..=2)).map(|_| glob(random, false)).collect(),
            is_protected: random.u8(..3) > 0,
            arm_max: random.u64(1..4) * 50,
        };
        let lanes: Vec<Lane> = (0..random.usize(1..=4)).map(|number| lane(&mut random, number)).collect();
        let exclusions: Vec<Glob> = (0..random.usize(..3)).map(|_| glob(&mut random, true)).collect();
        let text = policy_text(&lanes, &exclusions);
        let checked = check(&Source::new("p.lg".as_ref(), text.clone()), &Context::Portable);
        if checked.has_errors() {
            continue;
        }
        let policy = checked.policy;
        let table = Table::from_bytes(freeze(&policy).unwrap()).unwrap();
        assert_eq!(table.thaw().unwrap(), policy);

        for _ in 0..60 {
            let path: String =
                (0..random.usize(1..=4)).map(|_| format!("/{}", random.choice(NAMES).unwrap())).collect();
            let (grants, lineage) = (Rc::new(random_grants(&mut random, &lanes)), &SESSIONS[..random.usize(1..=2)]);
            let session =
                Session { key: lineage[0].into(), ancestors: lineage[1..].iter().map(ToString::to_string).collect() };
            let (own, access) =
                (OwnFiles::default(), || Access::new(Ok(Rc::clone(&grants)), &session, table.settings(), NOW));
            let action = Action::Write(&[Target::contents(&path)]);
            let call = Call { tool: "write", action, cwd: "/", session: &session, owner: false };
            let decision =
                decide(&Judge::new(&table, &own, &access), &call, Surroundings::imagined(&NoDisk, &|_| None));

            let owner = owner(&lanes, &exclusions, &path);
            let closed = owner.filter(|lane| !is_open(lane, &grants, lineage)).map(|lane| vec![lane.name.clone()]);
            assert_eq!(
                decision.refusal().map(|refusal| refusal.lanes.clone()),
                closed,
                "{path} for {lineage:?}\n{text}{grants:#?}"
            );
            *if closed.is_some() { &mut denied } else { &mut opened } += usize::from(owner.is_some());
        }
    }
    assert!(denied > 1000 && opened > 1000, "too few cases were in lanes: {denied} denied, {opened} open");
}
