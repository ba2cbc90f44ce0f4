//! The containers that an agent used while they could write an open lane. Their writes pass no supervisor, and their
//! mounts outlast the grant, so the owner must be told of them.

use std::io::{self, Read, Write};

use lane_guard_disk::{if_present, no_follow};
use serde::Serialize;

use super::store::GrantFolder;
use crate::fence::{Process, if_visible};

const FILE: &str = "containers";
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Container {
    pub name: String,
    pub id: String,
}

impl Container {
    /// Those that are running. Each has a monitor process, such as `containerd-shim`, with its id as an argument.
    pub fn running(mut containers: Vec<Container>) -> io::Result<Vec<Container>> {
        let mut running = Vec::new();
        for process in if_visible(Process::all())?.into_iter().flatten() {
            if !containers.is_empty() {
                let arguments = process.read("cmdline")?;
                running.extend(containers.extract_if(.., |it| arguments.split('\0').any(|word| word == it.id)));
            }
        }
        Ok(running)
    }
}

impl GrantFolder {
    pub fn containers(&self) -> io::Result<Vec<Container>> {
        let file = if_present(self.path(), self.open(FILE, no_follow().read(true)))?;
        let text = file.map(|file| io::read_to_string(file.take(MAX_FILE_BYTES))).transpose()?.unwrap_or_default();
        let fields = text.lines().filter_map(|line| line.split_once(' ')).filter(|(id, _)| !id.is_empty());
        Ok(fields.map(|(id, name)| Container { name: name.into(), id: id.into() }).collect())
    }

    pub(crate) fn add_container(&self, container: &Container) -> io::Result<()> {
        if self.containers()?.iter().any(|known| known.id == container.id) {
            return Ok(());
        }
        let line = format!("{} {}\n", container.id.escape_debug(), container.name.escape_debug());
        self.open(FILE, no_follow().append(true).create(true))?.write_all(line.as_bytes())
    }
}
