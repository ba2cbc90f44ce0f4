//! Changes to the files that a signed table has each machine include.

use lane_guard_table::{Include, Policy};

use super::{Difference, Direction, Subject, paired};

pub fn changes<'a>(old: &'a Policy, new: &'a Policy) -> impl Iterator<Item = Difference> {
    paired(&old.deferred, &new.deferred, |include| &include.files.glob).filter_map(|(glob, pair)| {
        let (direction, verb) = match pair {
            [Some(was), Some(is)] if was.prefix == is.prefix => return None,
            [Some(_), Some(_)] => (Direction::Changed, "gives another prefix to"),
            [Some(_), None] => (Direction::Opened, "no longer includes"),
            [None, _] => (Direction::Closed, "now includes"),
        };
        let [was, is] = pair.map(|include| include.map(|Include { files, .. }| &files.line));
        Some(Difference::new(direction, Subject::Setting, format!("each machine {verb} {glob}")).lines(was, is))
    })
}
