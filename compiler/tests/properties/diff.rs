//! `diff` lists each change of owner that brute force finds, and no other.

use std::collections::BTreeSet;

use fastrand::Rng;
use lane_guard_compiler::{Direction, Subject, diff};

use crate::model::{Hook, Lane, Model, World};
use crate::{checked, seeds};

fn edited(world: &World, model: &Model, random: &mut Rng) -> Model {
    let mut model = model.clone();
    for step in 0..random.usize(1..=3) {
        let at = random.usize(..model.lanes.len());
        match random.u8(..7) {
            0 => model.lanes[at].protected ^= true,
            1 => model.lanes[at].paths[0] = world.glob(random),
            2 => model.lanes[at].paths.push(world.glob(random)),
            3 if model.lanes.len() > 1 => drop(model.lanes.remove(at)),
            4 => drop(model.exclusions.pop()),
            5 => model.exclusions.push(world.exclusion(random)),
            _ => model.lanes.push(world.lane(random, format!("new{step}"))),
        }
    }
    random.shuffle(&mut model.lanes);
    model
}

#[test]
fn changes_are_those_of_brute_force() {
    let mut directions = Vec::new();
    for mut random in seeds(600) {
        let world = World::new(&mut random);
        let old = world.model(&mut random);
        let new = edited(&world, &old, &mut random);
        let readings = [&old, &new].map(|model| model.read(&world));
        if readings.iter().any(|reading| !reading.overlaps().is_empty()) {
            continue;
        }
        let texts = format!("{}---\n{}", old.text(), new.text());
        let [old, new] = [&old, &new].map(|model| checked(&model.text()).1);
        let diff = diff(&old, &new).unwrap();

        let owner = |lane: &Option<&Lane>| lane.map(|lane| (lane.name.clone(), lane.protected));
        let [before, after] = [0, 1].map(|side| readings[side].owners());
        let mut expected: BTreeSet<_> = before.iter().zip(&after).map(|(was, is)| (owner(was), owner(is))).collect();
        let is_renamed = |was: &str, is: &str| {
            diff.changes.iter().any(|change| change.message.ends_with(&format!("was {was}, is now {is}")))
        };
        expected.retain(|pair| match pair {
            (Some(was), Some(is)) => was != is && !(was.1 == is.1 && is_renamed(&was.0, &is.0)),
            (was, is) => was != is,
        });

        let hooks = [&old, &new].map(|checked| Hook::new(&checked.policy));
        let mut found = BTreeSet::new();
        for change in diff.changes.iter().filter(|change| change.subject == Subject::Path) {
            let [was, is] = hooks.each_ref().map(|hook| hook.owner(change.witness.as_ref().unwrap()));
            let direction = match [&was, &is].map(|owner| owner.as_ref().is_some_and(|(_, closed)| *closed)) {
                [true, false] => Direction::Opened,
                [false, true] => Direction::Closed,
                _ => Direction::Changed,
            };
            let [old_lane, new_lane] = [&was, &is].map(|owner| owner.clone().map(|(name, _)| name));
            assert_eq!(
                (change.direction, &change.old_lane, &change.new_lane),
                (direction, &old_lane, &new_lane),
                "{texts}{change:#?}"
            );
            found.insert((was, is));
            directions.push(direction);
        }
        assert_eq!(found, expected, "{texts}");
        assert_eq!(
            diff.opened,
            expected.iter().any(|pair| matches!(pair, (Some((_, true)), None | Some((_, false))))),
            "{texts}"
        );
    }
    for direction in [Direction::Opened, Direction::Closed, Direction::Changed] {
        assert!(directions.iter().filter(|found| **found == direction).count() >= 30, "too few are {direction:?}");
    }
}

#[test]
fn reordering_and_renaming_change_no_path() {
    for mut random in seeds(200) {
        let world = World::new(&mut random);
        let old = world.model(&mut random);
        let mut new = old.clone();
        random.shuffle(&mut new.lanes);
        random.shuffle(&mut new.exclusions);
        for lane in &mut new.lanes {
            lane.paths.reverse();
            lane.name += if random.bool() { "-renamed" } else { "" };
        }
        let [old, new] = [&old, &new].map(|model| checked(&model.text()).1);
        if old.has_meaning() {
            let diff = diff(&old, &new).unwrap();
            assert!(!diff.opened && diff.changes.iter().all(|change| change.subject == Subject::Lane), "{diff:#?}");
        }
    }
}
