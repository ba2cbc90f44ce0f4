//! Policies in which several lanes hold one path: with `**`, `except`, `allow` and included files.
//!
//! A witness can lie deeper than the world goes. So what brute force finds must be found, and what is found must be
//! confirmed by globset.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use fastrand::Rng;
use lane_guard_compiler::{Checked, Code, Context, Direction, Source, Subject, check, diff};
use lane_guard_table::{Table, freeze};

use crate::model::{Glob, Hook, Set, World, is_subset};
use crate::seeds;

#[derive(Clone, Debug)]
struct Lane {
    name: String,
    /// 0 is the policy, and 1 the file that it includes.
    file: usize,
    path: Glob,
    protected: bool,
    allows: bool,
    excepts: Vec<Glob>,
}

#[derive(Clone, Debug)]
struct Model {
    lanes: Vec<Lane>,
    exclusions: Vec<(usize, Glob)>,
}

/// Remembers what each glob covers.
struct Sets<'a>(&'a World, RefCell<BTreeMap<String, Rc<[Set; 2]>>>);

impl Sets<'_> {
    /// Its roots, and all that it covers.
    fn of(&self, glob: &Glob) -> Rc<[Set; 2]> {
        let sets = || Rc::new([self.0.roots(glob), self.0.covered(glob)]);
        Rc::clone(self.1.borrow_mut().entry(glob.text()).or_insert_with(sets))
    }

    /// All short paths, and some of the long ones.
    fn paths(&self) -> impl Iterator<Item = usize> {
        let step = self.0.size().div_ceil(600);
        (0..self.0.size()).filter(move |path| self.0.depth(*path) < 3 || path % step == 0)
    }
}

fn lane(world: &World, random: &mut Rng, name: String) -> Lane {
    let path = if random.u8(..3) == 0 { world.exclusion(random) } else { world.glob(random) };
    let protected = path.has_any_depth() || random.u8(..4) != 0;
    let excepts = (0..random.usize(..4) / 2 + random.usize(..8) / 7).map(|_| world.exclusion(random)).collect();
    Lane { name, file: random.usize(..3) / 2, path, protected, allows: protected && random.u8(..6) == 0, excepts }
}

fn model(world: &World, random: &mut Rng) -> Model {
    let lanes = (0..random.usize(1..=4)).map(|number| lane(world, random, format!("l{number}"))).collect();
    Model { lanes, exclusions: (0..random.usize(..3)).map(|_| (random.usize(..2), world.exclusion(random))).collect() }
}

impl Lane {
    fn full_name(&self) -> String {
        if self.file == 0 { self.name.clone() } else { format!("more/{}", self.name) }
    }

    fn is_ordinary(&self) -> bool {
        !self.path.text().contains("**")
    }

    fn competes_with(&self, other: &Lane) -> bool {
        self.name != other.name && self.file == other.file && self.is_ordinary() && other.is_ordinary()
    }
}

impl Model {
    /// Lane `n` is on line `n + 1` of its file.
    fn text(&self, file: usize) -> String {
        let line = |lane: &Lane| {
            let excepts = lane.excepts.iter().map(|glob| format!("except \"{}\"; ", glob.text())).collect::<String>();
            let flag = if lane.allows {
                "allow create"
            } else if lane.protected {
                ""
            } else {
                "unprotected"
            };
            format!("lane {} \"{}\" {{ {excepts}{flag} }}\n", lane.name, lane.path.text())
        };
        let lanes = self.lanes.iter().map(|lane| if lane.file == file { line(lane) } else { "\n".into() });
        let exclusions = self.exclusions.iter().filter(|(own, _)| *own == file);
        lanes.chain(exclusions.map(|(_, glob)| format!("exclude \"{}\"\n", glob.text()))).collect()
    }

    fn check(&self, directory: &Path, more: &str) -> (Source, Checked) {
        std::fs::write(directory.join("more.lg"), self.text(1)).unwrap();
        let text = format!("{}settings {{ std off }}\ninclude \"more.lg\"\n{more}", self.text(0));
        let source = Source::new(&directory.join("policy.lg"), text);
        let checked = check(&source, &Context::Portable);
        (source, checked)
    }

    fn holders(&self, sets: &Sets, covers: &dyn Fn(&Glob) -> bool) -> Vec<&Lane> {
        let is_excluded = |lane: &Lane| self.exclusions.iter().any(|(file, glob)| *file == lane.file && covers(glob));
        let claims = |lane: &&Lane| covers(&lane.path) && !lane.excepts.iter().any(covers) && !is_excluded(lane);
        let claimants: Vec<&Lane> = self.lanes.iter().filter(claims).collect();
        let beats = |one: &Lane, other: &Lane| {
            let is_narrower = || is_subset(&sets.of(&one.path)[0], &sets.of(&other.path)[0]);
            one.competes_with(other) && (one.path.depth() > other.path.depth() || is_narrower())
        };
        claimants.iter().copied().filter(|lane| !claimants.iter().any(|other| beats(other, lane))).collect()
    }

    fn holders_of(&self, sets: &Sets, path: usize) -> Vec<&Lane> {
        self.holders(sets, &|glob| sets.of(glob)[1][path])
    }

    fn holders_by_globset(&self, sets: &Sets, path: &str) -> Vec<&Lane> {
        self.holders(sets, &|glob| glob.judge(path).1)
    }

    fn overlaps(&self, sets: &Sets) -> usize {
        let overlap = |one: &Lane, other: &Lane| {
            let (ours, theirs) = (&sets.of(&one.path)[0], &sets.of(&other.path)[0]);
            let is_excepted = |path: usize| one.excepts.iter().chain(&other.excepts).any(|glob| sets.of(glob)[1][path]);
            one.competes_with(other)
                && is_subset(ours, theirs) == is_subset(theirs, ours)
                && (0..ours.len()).any(|path| ours[path] && theirs[path] && !is_excepted(path))
        };
        let later = |at: usize| self.lanes[at + 1..].iter().filter(|other| overlap(&self.lanes[at], other)).count();
        (0..self.lanes.len()).map(later).sum()
    }
}

#[test]
fn the_table_and_the_findings_are_those_of_brute_force() {
    let directory = tempfile::tempdir().unwrap();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for mut random in seeds(400) {
        let world = World::new(&mut random);
        let (sets, model, closed) =
            (Sets(&world, RefCell::default()), model(&world, &mut random), world.exclusion(&mut random));
        let (source, checked) = model.check(directory.path(), &format!("expect closed \"{}\"\n", closed.text()));
        let shown = format!("{}--- more.lg\n{}{:#?}", source.text(), model.text(1), checked.findings);
        let found = |code| checked.findings.iter().filter(move |finding| finding.code == code);
        assert_eq!(found(Code::Overlap).count(), model.overlaps(&sets), "{shown}");
        if model.overlaps(&sets) > 0 {
            *counts.entry("overlap").or_default() += 1;
            continue;
        }
        assert!(checked.has_meaning(), "{shown}");
        assert_eq!(Table::from_bytes(freeze(&checked.policy).unwrap()).unwrap().thaw().unwrap(), checked.policy);

        let (hook, mut holding, mut has_open_path) = (Hook::new(&checked.policy), BTreeSet::new(), false);
        let is_sealed = |holders: &[&Lane]| holders.iter().any(|lane| lane.protected && !lane.allows);
        for path in sets.paths() {
            let holders = model.holders_of(&sets, path);
            let names: BTreeSet<String> = holders.iter().map(|lane| lane.full_name()).collect();
            assert_eq!(hook.holders(&world.text(path)), names, "{} in\n{shown}", world.text(path));
            *counts.entry("several holders").or_default() += usize::from(names.len() > 1);
            has_open_path |= sets.of(&closed)[1][path] && !is_sealed(&holders);
            holding.extend(holders.iter().map(|lane| &lane.name));
        }

        let mut shadowed = BTreeSet::new();
        for finding in found(Code::ShadowedLane) {
            let file = source.or_included(&checked.included, finding.label.site);
            let lane = &model.lanes[file.line_number(file.span(finding.label.site).start) as usize - 1];
            assert_eq!(lane.file as u32, finding.label.site.file, "{shown}");
            shadowed.insert(&lane.name);
            *counts.entry("shadowed").or_default() += 1;
        }
        for lane in &model.lanes {
            let holds = |path| model.holders_of(&sets, path).iter().any(|holder| holder.name == lane.name);
            let holds_any = holding.contains(&lane.name) || (0..world.size()).any(holds);
            assert_eq!(shadowed.contains(&lane.name), !holds_any, "{} in\n{shown}", lane.name);
        }

        let witness = found(Code::ExpectFailed).next().map(|finding| finding.witness.as_deref().unwrap());
        *counts.entry(if witness.is_some() { "open" } else { "closed" }).or_default() += 1;
        assert!(witness.is_some() || !has_open_path, "{shown}");
        if let Some(witness) = witness {
            assert!(closed.judge(witness).1 && !is_sealed(&model.holders_by_globset(&sets, witness)), "{shown}");
        }
    }
    assert!(counts.len() == 5 && counts.values().all(|count| *count >= 10), "the policies are too tame: {counts:?}");
}

fn edited(world: &World, model: &Model, random: &mut Rng) -> Model {
    let mut model = model.clone();
    for step in 0..random.usize(1..=2) {
        let at = random.usize(..model.lanes.len());
        match random.u8(..8) {
            0 => model.lanes[at].excepts.push(world.exclusion(random)),
            1 => drop(model.lanes[at].excepts.pop()),
            2 => model.lanes[at] = Lane { allows: false, ..lane(world, random, format!("other{step}")) },
            3 if model.lanes.len() > 1 => drop(model.lanes.remove(at)),
            4 => drop(model.exclusions.pop()),
            5 => model.exclusions.push((random.usize(..2), world.exclusion(random))),
            6 if model.lanes[at].protected => model.lanes[at].path = world.exclusion(random),
            _ => model.lanes.push(lane(world, random, format!("new{step}"))),
        }
    }
    model
}

/// A protected lane has given the path up, and none that allows no more has taken it over.
fn has_opened(old: &[&Lane], new: &[&Lane]) -> bool {
    let is_in = |lanes: &[&Lane], lane: &Lane| lanes.iter().any(|other| other.name == lane.name);
    old.iter()
        .filter(|lost| lost.protected && !is_in(new, lost))
        .any(|lost| !new.iter().any(|gained| gained.protected && !is_in(old, gained) && gained.allows <= lost.allows))
}

#[test]
fn diff_says_that_a_path_has_opened_exactly_when_one_has() {
    let directory = tempfile::tempdir().unwrap();
    let mut counts: BTreeMap<Option<Direction>, usize> = BTreeMap::new();
    for mut random in seeds(500) {
        let world = World::new(&mut random);
        let (sets, old) = (Sets(&world, RefCell::default()), model(&world, &mut random));
        let new = edited(&world, &old, &mut random);
        let checked = [&old, &new].map(|model| model.check(directory.path(), "").1);
        let Some(diff) = checked.iter().all(Checked::has_meaning).then(|| diff(&checked[0], &checked[1]).unwrap())
        else {
            continue;
        };
        if diff.changes.iter().any(|change| change.message.starts_with("the name")) {
            continue;
        }
        let shown = format!(
            "{}--- more.lg\n{}=== to\n{}--- more.lg\n{}{diff:#?}",
            old.text(0),
            old.text(1),
            new.text(0),
            new.text(1)
        );
        let names = |lanes: &[&Lane]| lanes.iter().map(|lane| lane.name.clone()).collect::<BTreeSet<_>>();
        for change in diff.changes.iter().filter(|change| change.subject == Subject::Path) {
            let [was, is] = [&old, &new].map(|model| model.holders_by_globset(&sets, change.witness.as_ref().unwrap()));
            assert_ne!(names(&was), names(&is), "{shown}");
            assert!(change.direction != Direction::Opened || has_opened(&was, &is), "{shown}");
            *counts.entry(Some(change.direction)).or_default() += 1;
        }
        for path in sets.paths() {
            let [was, is] = [&old, &new].map(|model| model.holders_of(&sets, path));
            assert!(diff.opened || !has_opened(&was, &is), "{} in\n{shown}", world.text(path));
            assert!(!diff.changes.is_empty() || names(&was) == names(&is), "{} in\n{shown}", world.text(path));
        }
        *counts.entry(None).or_default() += usize::from(diff.changes.is_empty());
    }
    assert!(counts.len() == 4 && counts.values().all(|count| *count >= 20), "the edits are too tame: {counts:?}");
}
