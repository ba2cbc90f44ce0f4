//! The containers that can still write a lane, because of a grant that is over.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use lane_guard_enforce::record::{Container, RecordStore};
use lane_guard_table::Table;
use lane_guard_undo::for_each_user;
use serde::Serialize;

use crate::output;

#[derive(Serialize)]
pub struct RunningContainer {
    #[serde(flatten)]
    container: Container,
    pub lane: String,
}

impl RunningContainer {
    pub fn line(&self) -> String {
        let RunningContainer { container: Container { name, id }, lane } = self;
        // It may have been renamed.
        let id = id.get(..12).unwrap_or(id);
        format!("the container {name} can still write {lane}; `docker stop {}` ends it", lane_guard_shell::quote(id))
    }
}

/// `going_on` has the lane of each grant that is in force, and when it was given. A fault is printed.
pub fn left_behind(table: &Table, going_on: &BTreeSet<(&String, u64)>) -> Vec<RunningContainer> {
    let (settings, mut is_granted) = (table.settings(), BTreeMap::new());
    let read = |user: &Path| {
        for folder in RecordStore::new(user, settings.record).folders()? {
            for container in folder.containers()? {
                let lane = folder.lane()?.unwrap_or_default();
                *is_granted.entry((lane.clone(), container)).or_insert(false) |=
                    going_on.contains(&(&lane, folder.given_ms));
            }
        }
        Ok(())
    };
    let faults = for_each_user(Path::new(&settings.state_dir), read).map(|users| users.into_iter().map(|it| it.1));
    let tell =
        |fault: &io::Error| output::note(&format!("cannot list the containers that could write a lane: {fault}"));
    drop(faults.and_then(io::Result::<()>::from_iter).inspect_err(tell));

    is_granted.retain(|_, is_granted| !*is_granted);
    let running = Container::running(is_granted.keys().map(|(_, container)| container.clone()).collect());
    let running = running.inspect_err(tell).unwrap_or_default();
    let found = is_granted.into_keys().filter(|(_, container)| running.contains(container));
    found.map(|(lane, container)| RunningContainer { container, lane }).collect()
}
