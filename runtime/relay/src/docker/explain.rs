//! A container's own message says only that a file system is read-only. When one passes, this names the lanes.

use std::io::{self, Write};
use std::path::PathBuf;

use lane_guard_disk::{Disk, Entry, RealDisk};
use lane_guard_enforce::fence::RelayConfig;
use lane_guard_fence::best_effort;
use lane_guard_guard::explain_refused;
use memchr::memmem;

use super::Denial;
use super::closed::{ClosedPaths, refusal};
use super::container::Container;
use crate::tell;

/// Common to the ways in which C libraries, Go and Node word `EROFS`, and `EBUSY` for removing a mount.
const SYMPTOMS: [&[u8]; 2] = [b"ead-only file system", b"esource busy"];

/// The way to the client, for a response that may hold a container's output.
pub struct Watched<'a, W> {
    pub client: W,
    pub config: &'a RelayConfig,
    /// `None` once there is nothing to explain.
    pub container: Option<Container>,
}

impl<W: Write> Write for Watched<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let has_symptom = |_: &mut _| SYMPTOMS.iter().any(|symptom| memmem::find(bytes, symptom).is_some());
        // First, since the command may end as soon as the client has these bytes.
        if let Some(container) = self.container.take_if(has_symptom) {
            best_effort(explain(self.config, &container));
        }
        self.client.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.client.flush()
    }
}

fn explain(config: &RelayConfig, container: &Container) -> Result<(), Denial> {
    let (mut closed, mut told) = (ClosedPaths::new(config.judge()), Vec::new());
    for mount in container.mounts.iter().filter(|mount| !mount.is_writable) {
        let Some(source) = closed.locate(mount)? else { continue };
        let refused = refusal(&closed.boundaries(&source)?, &source.path);
        let Some(refused) = refused.filter(|refused| !told.contains(&refused.blocker)) else { continue };
        let target = mount.target.to_string_lossy();
        let target = target.escape_debug();
        let is_missing = |path: &PathBuf| RealDisk.entry(path).is_ok_and(|entry| entry == Entry::Missing);
        let action = match refused.paths.iter().any(is_missing) {
            true => format!(
                "the container cannot add or remove names in {target}, because a missing path cannot be mounted \
                 read-only. Mount a subdirectory instead, or ask the owner to create"
            ),
            false => format!("the container has {target} read-only until it is created again, so that it cannot write"),
        };
        tell(&explain_refused(&action, &refused));
        told.push(refused.blocker);
    }
    Ok(())
}
