//! A container's volumes. They count only where no relay gives the container its closed lanes read-only.

use lane_guard_table::{Role, WriteKind};

use super::uses::Run;
use crate::analyser::Analyser;
use crate::state::State;
use crate::symbolic_text::{ANYTHING, HOLE, has_anything};
use crate::{ContainedBy, Result};

impl Analyser<'_> {
    pub fn mount_volume(&mut self, volume: &str, run: &Run, state: &State) -> Result<()> {
        let contained_by = if run.has(Role::Daemon) { self.contained_by } else { ContainedBy::Nothing };
        if volume == "*" {
            self.found.unseen_volumes.push((run.writer.name.to_string(), contained_by));
        }
        let Some(source) = writable_source(volume) else { return Ok(()) };
        self.while_contained_by(contained_by, |analyser| {
            analyser.write(state, source, WriteKind::ContentsAndBelow, &run.writer.unsure()).map(drop)
        })
    }
}

/// The path on this machine in `SOURCE:TARGET[:OPTIONS]` or `source=SOURCE,…`. A bare name is one of Docker's volumes.
fn writable_source(volume: &str) -> Option<&str> {
    let is_read_only = |options: &str| {
        options.split(',').any(|it| matches!(it, "ro" | "readonly" | "ro=true" | "readonly=true" | "readonly=1"))
    };
    let named = volume.split(',').find_map(|field| field.strip_prefix("source=").or(field.strip_prefix("src=")));
    let (source, options) = match (named, &volume.split(':').collect::<Vec<_>>()[..]) {
        (Some(source), _) => (source, volume),
        (None, &[source, _, options]) => (source, options),
        (None, &[source, _]) => (source, ""),
        _ => (has_anything(volume).then_some(ANYTHING)?, ""),
    };
    (!is_read_only(options) && (source.contains(['/', HOLE]) || source.starts_with('.'))).then_some(source)
}
