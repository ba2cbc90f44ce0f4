//! The mounts that a container lacks, to have every closed path read-only.
//!
//! A new container is given them. One that exists may be used only if it lacks none, so both are held to one rule.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lane_guard_disk::{Entry, Mounts, Resolved, is_within, resolve_on_disk};
use lane_guard_enforce::fence::{Refused, RelayConfig};
use lane_guard_enforce::record;

use super::Denial;
use super::closed::{Boundaries, ClosedPaths, refusal};
use super::container::{Container, Mount};
use super::ways_out::{Sockets, is_in_proc, is_way_out, way_out};
use crate::tell;

pub const MAX_EXTRA_MOUNTS: usize = 2000;

pub struct ExtraMount {
    /// Which of the container's mounts needs it.
    pub mount: usize,
    pub target: PathBuf,
    pub purpose: Purpose,
    /// The closed path that it is for, if any.
    pub refused: Option<Refused>,
}

pub enum Purpose {
    /// The mount itself becomes read-only.
    CloseWhole,
    Close(PathBuf),
    /// A directory above a closed path becomes a mount, which cannot be moved aside.
    Pin(PathBuf),
    Reopen(PathBuf),
    HideSocket,
    /// Through `/proc/PID/root`, each process of this machine leads to all of its files.
    HideProcesses,
}

/// The guards of one mount, by their path on this machine.
type Needed = BTreeMap<PathBuf, (Purpose, Option<Refused>)>;

/// Judges containers at one moment.
pub struct MountPlanner<'a> {
    config: &'a RelayConfig,
    closed: ClosedPaths,
}

impl<'a> MountPlanner<'a> {
    pub fn new(config: &'a RelayConfig) -> Self {
        MountPlanner { config, closed: ClosedPaths::new(config.judge()) }
    }

    /// `action` is what comes before the path in the refusal.
    pub fn refuse_unguarded(&mut self, container: &Container, action: &str) -> Result<(), Denial> {
        let mut extra_mounts = self.extra_mounts(container)?.into_iter().filter(|extra| match extra.purpose {
            Purpose::CloseWhole => container.mounts[extra.mount].is_writable,
            Purpose::Reopen(_) => false,
            _ => true,
        });
        match extra_mounts.next() {
            None => Ok(()),
            Some(ExtraMount { refused: Some(refused), .. }) => Err(Denial::Closed(action.into(), refused.into())),
            Some(extra) => Err(way_out(&extra.target, "in the container")),
        }
    }

    pub fn extra_mounts(&mut self, container: &Container) -> Result<Vec<ExtraMount>, Denial> {
        if container.pid_mode == "host" {
            return Err("with `--pid host`, a container can write any file through /proc, so leave that out".into());
        }
        let mut sources = Vec::new();
        for (index, mount) in container.mounts.iter().enumerate() {
            for directory in &mount.upper_directories {
                self.closed.refuse_any(&resolve_on_disk(directory)?, "an overlay volume would write")?;
            }
            sources.extend(self.closed.locate(mount)?.map(|source| (index, source)));
        }
        sources.sort_by_key(|(_, source)| source.path.as_bytes().len());
        let mut extra_mounts = Vec::new();
        if sources.is_empty() {
            return Ok(extra_mounts);
        }
        let (mounts, sockets) = (Mounts::read()?, Sockets::find(&self.config.socket));
        for (index, source) in sources {
            let mount = &container.mounts[index];
            self.check_source(&source, mount, container)?;
            let mut needed = self.needed(&source, mount, &mounts, container.name.is_empty())?;
            let hidden = sockets.of_daemons_below(&source.path)?;
            needed.extend(hidden.into_iter().map(|socket| (socket, (Purpose::HideSocket, None))));
            for (path, (purpose, refused)) in needed {
                let target: PathBuf = mount.target.iter().chain(path.strip_prefix(&*source.path)?).collect();
                if !is_covered(container, mount, &target) {
                    extra_mounts.push(ExtraMount { mount: index, target, purpose, refused });
                }
            }
            if extra_mounts.len() > MAX_EXTRA_MOUNTS {
                return Err(format!("its closed paths would take over {MAX_EXTRA_MOUNTS} mounts, so mount less").into());
            }
        }
        Ok(extra_mounts)
    }

    /// Puts the container into the record of each lane that it can write only because of a grant.
    pub fn record(&mut self, container: &Container) -> Result<(), Denial> {
        let named = record::Container { name: container.name.clone(), id: container.id.clone() };
        for mount in container.mounts.iter().filter(|mount| mount.is_writable) {
            let Some(source) = self.closed.locate(mount)? else { continue };
            let is_shown = |path: &Path| {
                let below = path.strip_prefix(&*source.path).unwrap_or(Path::new(""));
                !is_covered(container, mount, &mount.target.join(below))
            };
            // As for any write in an open lane, a record that cannot be kept stops nothing.
            if let Err(cause) = self.closed.judge.record_container(&named, &source, is_shown) {
                tell(&format!("lane-guard: the record cannot say that a container may write an open lane: {cause}"));
            }
        }
        Ok(())
    }

    /// Refuses what no guard can make safe.
    fn check_source(&mut self, source: &Resolved, mount: &Mount, container: &Container) -> Result<(), Denial> {
        if is_way_out(&source.path)? {
            return Err(way_out(&source.path, "on this machine"));
        }
        if source.entry == Entry::Missing && mount.makes_source {
            self.closed.refuse_making(&source.path)?;
        }
        if container.can_remount {
            self.closed.refuse_any(source, "a privileged container can undo read-only mounts, and so write")?;
        }
        Ok(())
    }

    fn needed(&mut self, source: &Resolved, mount: &Mount, mounts: &Mounts, is_new: bool) -> Result<Needed, Denial> {
        let top: &Path = &source.path;
        let points: Vec<&Path> =
            mounts.points_below(&source.path).map(|point| &**point).filter(|point| *point != top).collect();
        let may_be_written = mount.is_writable || mount.volume.is_some();
        let mut boundaries =
            if may_be_written || !points.is_empty() { self.closed.boundaries(source)? } else { Boundaries::new() };
        // It would be too slow for each `exec`, and the fence lets no link to a closed file be made later.
        if is_new && mount.is_writable {
            self.closed.add_unlisted(&mut boundaries, &points)?;
        }
        let refusal = |path: &Path| refusal(&boundaries, path);

        let mut needed = Needed::new();
        if let Some(refused) = refusal(top).filter(|_| may_be_written) {
            needed.insert(top.into(), (Purpose::CloseWhole, Some(refused)));
        }
        for (path, refused) in boundaries.iter().filter(|(path, _)| mount.is_writable && *path != top) {
            let purpose = match (refused, path.parent().and_then(refusal)) {
                (Some(_), None) => Purpose::Close,
                (None, Some(_)) => Purpose::Reopen,
                _ => continue,
            };
            needed.insert(path.clone(), (purpose(path.clone()), refused.clone()));
            for above in path.ancestors().skip(1).take_while(|above| *above != top && refusal(above).is_none()) {
                needed.entry(above.into()).or_insert_with(|| (Purpose::Pin(above.into()), refused.clone()));
            }
        }
        let mut hidden: Vec<&Path> = Vec::new();
        for point in points {
            // Before Docker 25, what is mounted below a read-only mount stays writable.
            let below =
                || boundaries.iter().filter(|(path, _)| is_within(path, point)).find_map(|(_, why)| why.clone());
            if hidden.iter().any(|above| is_within(point, above)) {
                continue;
            } else if is_in_proc(point)? && is_way_out(point)? {
                needed.insert(point.into(), (Purpose::HideProcesses, None));
                hidden.push(point);
            } else if let Some(refused) = refusal(point).or_else(|| below().filter(|_| !mount.is_writable)) {
                needed.insert(point.into(), (Purpose::Close(point.into()), Some(refused)));
            }
        }
        Ok(needed)
    }
}

/// Whether the container has another mount at or above a place inside this one.
fn is_covered(container: &Container, mount: &Mount, place: &Path) -> bool {
    let live = &container.live_targets;
    let is_there = |other: &Mount| !live.contains(&mount.target) || live.contains(&other.target);
    let is_inside = |other: &Mount| other.target != mount.target && other.target.starts_with(&mount.target);
    container.mounts.iter().any(|other| place.starts_with(&other.target) && is_inside(other) && is_there(other))
}
