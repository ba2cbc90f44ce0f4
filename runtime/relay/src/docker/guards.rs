//! The mounts that a container lacks, to have every closed path read-only.
//!
//! A new container is given them. One that exists may be used only if it lacks none, so both are held to one rule.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::{
    Disk, Entry, Mounts, RealDisk, ResolveError, Resolved, ResolvedPath, if_present, is_within, resolve_on_disk,
    unless_barred,
};
use lane_guard_enforce::fence::{Edge, Orders, Refused, Terms, is_daemon};
use lane_guard_fence::sockets::bound_sockets;
use lane_guard_guard::explain_refused;

use super::Denial;
use super::container::{Container, Mount};
use crate::tell_on_failure;

/// A container takes a millisecond or two longer to start for each.
const MAX_GUARDS: usize = 2000;

pub struct Guard {
    /// Which of the container's mounts needs it.
    pub mount: usize,
    pub target: PathBuf,
    pub remedy: Remedy,
    /// The closed path that it is for, if any.
    refused: Option<Refused>,
}

pub enum Remedy {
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

impl Guard {
    /// The container's own message will only say that a file system is read-only.
    pub fn explain(&self) {
        let Some(refused) = self.refused.as_ref().filter(|_| !matches!(self.remedy, Remedy::Pin(_))) else { return };
        let target = self.target.to_string_lossy();
        let target = target.escape_debug();
        let is_missing = |path: &PathBuf| RealDisk.entry(path).is_ok_and(|entry| entry == Entry::Missing);
        let deed = match refused.paths.iter().any(is_missing) {
            true => format!("the container cannot add or remove names in {target}, or it could create the missing"),
            false => format!("the container has {target} read-only, so that it cannot write"),
        };
        tell_on_failure(&explain_refused(&deed, refused));
    }
}

/// Each path at which something closed begins, with the reason, or ends. All of them exist, and none is a symlink.
type Boundaries = BTreeMap<PathBuf, Option<Refused>>;

/// What is closed in a container's sources, at one moment.
pub struct Survey<'a> {
    orders: &'a Orders,
    terms: Terms,
    /// By directory. The sources of guards lie in the one that they guard, which is searched only once.
    known: Vec<(ResolvedPath, Boundaries)>,
}

impl<'a> Survey<'a> {
    pub fn new(orders: &'a Orders) -> Self {
        Survey { orders, terms: orders.terms(), known: Vec::new() }
    }

    /// `deed` is what comes before the path in the refusal.
    pub fn refuse_unguarded(&mut self, container: &Container, deed: &str) -> Result<(), Denial> {
        let mut guards = self.guards(container)?.into_iter().filter(|guard| match guard.remedy {
            Remedy::CloseWhole => container.mounts[guard.mount].is_writable,
            Remedy::Reopen(_) => false,
            _ => true,
        });
        match guards.next() {
            None => Ok(()),
            Some(Guard { refused: Some(refused), .. }) => Err(Denial::Closed(deed.into(), refused.into())),
            Some(guard) => Err(way_out(&guard.target, "in the container")),
        }
    }

    pub fn guards(&mut self, container: &Container) -> Result<Vec<Guard>, Denial> {
        if container.pid_mode == "host" {
            return Err("with `--pid host`, a container can write any file through /proc, so leave that out".into());
        }
        let mut sources = Vec::new();
        for (index, mount) in container.mounts.iter().enumerate() {
            for directory in &mount.upper_directories {
                self.refuse_closed(&resolve_on_disk(directory)?, "an overlay volume would write")?;
            }
            sources.extend(locate(mount)?.map(|source| (index, source)));
        }
        sources.sort_by_key(|(_, source)| source.path.as_bytes().len());
        let mut guards = Vec::new();
        if !sources.is_empty() {
            let machine = Machine { mounts: Mounts::read()?, sockets: self.sockets()? };
            for (index, source) in &sources {
                self.guard(container, *index, source, &machine, &mut guards)?;
            }
        }
        if guards.len() > MAX_GUARDS {
            return Err(
                format!("its closed paths would take over {MAX_GUARDS} mounts, so mount less of the tree").into()
            );
        }
        Ok(guards)
    }

    fn guard(
        &mut self,
        container: &Container,
        index: usize,
        source: &Resolved,
        machine: &Machine,
        guards: &mut Vec<Guard>,
    ) -> Result<(), Denial> {
        let (mount, top) = (&container.mounts[index], &source.path);
        if is_way_out(top)? {
            // A file in `/proc`, such as `meminfo`, leads nowhere.
            return if matches!(source.entry, Entry::File { .. }) {
                Ok(())
            } else {
                Err(way_out(top, "on this machine"))
            };
        }
        if source.entry == Entry::Missing && mount.makes_source {
            self.refuse_making(top)?;
        }
        if container.can_remount {
            self.refuse_closed(source, "a privileged container can undo read-only mounts, and so write")?;
        }
        let points: Vec<&ResolvedPath> = machine.mounts.points_below(top).filter(|point| *point != top).collect();
        let is_inert = !mount.is_writable && points.is_empty() && mount.volume.is_none();
        let boundaries = if is_inert { Boundaries::new() } else { self.boundaries(source)? };

        // By the path on this machine. Where two are for the same, the later one counts.
        let mut needed = BTreeMap::new();
        let refusal = |path: &Path| path.ancestors().find_map(|above| boundaries.get(above)).cloned().flatten();
        for (path, refused) in boundaries.iter().filter(|(path, _)| mount.is_writable && **path != **top) {
            let is_in_closed = path.parent().and_then(refusal).is_some();
            let remedy = match (refused, is_in_closed) {
                (Some(_), false) => Remedy::Close,
                (None, true) => Remedy::Reopen,
                _ => continue,
            };
            needed.insert(path.clone(), (remedy(path.clone()), refused.clone()));
            let between = path.ancestors().skip(1).take_while(|above| *above != &**top && refusal(above).is_none());
            for above in between.filter(|_| refused.is_some()) {
                needed.entry(above.into()).or_insert_with(|| (Remedy::Pin(above.into()), refused.clone()));
            }
        }
        for point in points {
            // Before Docker 25, what is mounted below a read-only mount stays writable.
            let below =
                || boundaries.iter().filter(|(path, _)| is_within(path, point)).find_map(|(_, why)| why.clone());
            if point.starts_with("/proc") && **point != *Path::new("/proc") {
                continue;
            } else if is_in_proc(point)? {
                needed.insert(point.to_path_buf(), (Remedy::HideProcesses, None));
            } else if let Some(refused) = refusal(point).or_else(|| below().filter(|_| !mount.is_writable)) {
                needed.insert(point.to_path_buf(), (Remedy::Close(point.to_path_buf()), Some(refused)));
            }
        }
        for socket in machine.sockets.iter().filter(|socket| is_within(socket, top)) {
            if is_way_out(socket)? {
                needed.insert(socket.to_path_buf(), (Remedy::HideSocket, None));
            }
        }

        if let Some(refused) = refusal(top).filter(|_| mount.is_writable || mount.volume.is_some()) {
            let (target, remedy) = (mount.target.clone(), Remedy::CloseWhole);
            guards.push(Guard { mount: index, target, remedy, refused: Some(refused) });
        }
        for (path, (remedy, refused)) in needed {
            let target = mount.target.join(path.strip_prefix(&**top)?);
            if !is_covered(container, mount, &target) {
                guards.push(Guard { mount: index, target, remedy, refused });
            }
        }
        Ok(())
    }

    fn refuse_closed(&mut self, source: &Resolved, deed: &str) -> Result<(), Denial> {
        let first = self.boundaries(source)?.into_values().flatten().next();
        first.map_or(Ok(()), |refused| Err(Denial::Closed(deed.into(), refused.into())))
    }

    fn refuse_making(&mut self, path: &ResolvedPath) -> Result<(), Denial> {
        for directory in std::iter::successors(Some(path.clone()), ResolvedPath::directory) {
            if RealDisk.entry(&directory)? != Entry::Missing {
                break;
            }
            if let Some(refused) = self.terms.refusal(&directory, &Entry::Missing)? {
                return Err(Denial::Closed("to mount it, Docker would create".into(), refused.into()));
            }
        }
        Ok(())
    }

    fn boundaries(&mut self, source: &Resolved) -> Result<Boundaries, Denial> {
        let top = &source.path;
        // A file may be closed by a hard link, which a search of its directory does not show.
        let around = self.known.iter().find(|(known, _)| is_within(top, known) && source.entry == Entry::Directory);
        if let Some((_, known)) = around.filter(|_| source.links.is_empty()) {
            let mut within: Boundaries = known.clone().into_iter().filter(|(path, _)| is_within(path, top)).collect();
            within.insert(top.to_path_buf(), top.ancestors().find_map(|above| known.get(above)).cloned().flatten());
            return Ok(within);
        }
        let (mut boundaries, mut unmountable) = (Boundaries::new(), Vec::new());
        for (path, Edge { entry, refused }) in self.terms.edges(source)? {
            match (entry, refused) {
                (Entry::Missing | Entry::Symlink(_), Some(refused)) if path != **top => {
                    unmountable.push((path, refused))
                }
                (Entry::Missing | Entry::Symlink(_), None) if path != **top => {}
                (_, refused) => drop(boundaries.insert(path, refused)),
            }
        }
        for (path, refused) in unmountable {
            if !self.terms.is_absent_host_setting(&path)? {
                freeze(&mut boundaries, top, &path, refused)?;
            }
        }
        self.known.push((top.clone(), boundaries.clone()));
        Ok(boundaries)
    }

    /// Each socket's file that is still where it was bound, and the daemon's own.
    fn sockets(&self) -> Result<Vec<ResolvedPath>, Denial> {
        let bound = bound_sockets().unwrap_or_default().into_iter().map(|socket| socket.name);
        let names = bound.chain([self.orders.socket.clone().into_bytes()]).filter(|name| name.starts_with(b"/"));
        let found = names.filter_map(|name| resolve_on_disk(OsStr::from_bytes(&name).as_ref()).ok());
        Ok(found.map(|found| found.path).collect())
    }
}

struct Machine {
    mounts: Mounts,
    sockets: Vec<ResolvedPath>,
}

/// Nothing can be mounted on a symlink, or on a name that is missing without making that. So the directory that would
/// hold it is closed, and what it holds now is opened again.
fn freeze(boundaries: &mut Boundaries, top: &Path, path: &Path, refused: Refused) -> Result<(), Denial> {
    let mut directory = top;
    for above in path.ancestors().skip(1).take_while(|above| *above != top) {
        if unless_barred(RealDisk.entry(above))?.is_some_and(|entry| entry != Entry::Missing) {
            directory = above;
            break;
        }
    }
    if directory.ancestors().find_map(|above| boundaries.get(above)).is_some_and(Option::is_some) {
        return Ok(());
    }
    boundaries.insert(directory.into(), Some(refused));
    let listed = unless_barred(RealDisk.list(directory, MAX_GUARDS))?.unwrap_or(Some(Vec::new()));
    let too_many =
        || format!("{} has over {MAX_GUARDS} names beside a closed one that is missing", directory.display());
    for name in listed.ok_or_else(too_many)?.into_iter().filter(|name| !name.is_symlink) {
        boundaries.entry(directory.join(name.name)).or_insert(None);
    }
    Ok(())
}

fn locate(mount: &Mount) -> Result<Option<Resolved>, Denial> {
    let Some(source) = &mount.source else { return Ok(None) };
    match resolve_on_disk(source) {
        Ok(found) => Ok(Some(found)),
        Err(ResolveError::Disk(cause)) if cause.is_barred() && !mount.is_writable => Ok(None),
        Err(cause) => Err(format!("where {} leads cannot be told: {cause}", source.display()).into()),
    }
}

/// Whether the container has another mount at or above a place inside this one.
fn is_covered(container: &Container, mount: &Mount, place: &Path) -> bool {
    let live = &container.live_targets;
    let is_there = |other: &Mount| !live.contains(&mount.target) || live.contains(&other.target);
    let is_inside = |other: &Mount| other.target != mount.target && other.target.starts_with(&mount.target);
    container.mounts.iter().any(|other| place.starts_with(&other.target) && is_inside(other) && is_there(other))
}

fn is_way_out(path: &Path) -> Result<bool, Denial> {
    let status = unless_barred(if_present(path, path.symlink_metadata()))?.flatten();
    match status.map(|status| status.file_type()) {
        Some(kind) if kind.is_socket() => Ok(is_daemon(path)?),
        Some(_) => Ok(is_in_proc(path)? && !path.starts_with("/proc/sys")),
        None => Ok(false),
    }
}

fn is_in_proc(path: &Path) -> Result<bool, Denial> {
    let volume = unless_barred(if_present(path, rustix::fs::statfs(path)))?.flatten();
    Ok(volume.is_some_and(|volume| volume.f_type == rustix::fs::PROC_SUPER_MAGIC))
}

fn way_out(path: &Path, place: &str) -> Denial {
    format!(
        "{} {place} is a daemon's socket or /proc, through which a container could write closed lanes. Leave that \
         mount out, or ask the owner to run this",
        path.display()
    )
    .into()
}
