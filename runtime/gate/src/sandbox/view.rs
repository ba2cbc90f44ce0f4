//! The files that a job sees.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lane_guard_disk::if_present;

use super::command::{Bubblewrap, NOBODY};

/// The system's programs, and the little of `/etc` that they need to start.
const SYSTEM: [&str; 11] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/services",
    "/etc/protocols",
];
/// Each is a tmpfs of its own.
pub const WRITABLE: [&str; 3] = ["/work", "/tmp", "/dev/shm"];
const MADE_IN_THE_SANDBOX: [&str; 4] = ["/work", "/job", "/proc", "/dev"];

pub struct View {
    /// Each with its target.
    links: Vec<(&'static str, PathBuf)>,
    /// Later ones lie over earlier ones.
    layers: Vec<Layer>,
    /// What the operator has added, resolved.
    exposed: Vec<PathBuf>,
}

struct Layer {
    /// On the gate's machine, resolved.
    source: PathBuf,
    /// In the sandbox.
    place: PathBuf,
    is_shown: bool,
}

impl View {
    pub fn new(exposed: &[PathBuf], private: &Path) -> anyhow::Result<View> {
        let mut view = View { links: Vec::new(), layers: Vec::new(), exposed: Vec::new() };
        for name in SYSTEM {
            let path = Path::new(name);
            match if_present(path, path.canonicalize())? {
                Some(real) if real != path && view.shows(&real) => view.links.push((name, real)),
                Some(source) => view.layers.push(Layer { source, place: path.into(), is_shown: true }),
                None => {}
            }
        }
        // Accounts of the system have homes such as `/usr/sbin`, which are not theirs.
        let is_own =
            |home: &PathBuf| home.metadata().is_ok_and(|home| home.uid() == rustix::process::geteuid().as_raw());
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).filter(is_own);
        home.inspect(|home| view.hide(home));
        for path in exposed {
            view.expose(path, private).with_context(|| format!("cannot show {} to jobs", path.display()))?;
        }
        view.hide(private);
        Ok(view)
    }

    fn expose(&mut self, path: &Path, private: &Path) -> anyhow::Result<()> {
        let (source, place) = (path.canonicalize()?, std::path::absolute(path)?);
        ensure!(!source.starts_with(private), "it is among the gate's own files");
        let is_taken = MADE_IN_THE_SANDBOX.iter().any(|own| place.starts_with(own) || source.starts_with(own));
        let is_over_own = WRITABLE.iter().any(|own| Path::new(own).starts_with(&place)) || source.parent().is_none();
        ensure!(!is_taken && !is_over_own, "the sandbox has its own");
        self.exposed.push(source.clone());
        self.layers.push(Layer { source, place, is_shown: true });
        Ok(())
    }

    pub fn exposed(&self) -> impl Iterator<Item = &Path> {
        self.exposed.iter().map(PathBuf::as_path)
    }

    fn hide(&mut self, directory: &Path) {
        for place in self.places_of(directory) {
            self.layers.push(Layer { source: directory.into(), place, is_shown: false });
        }
    }

    fn shows(&self, real: &Path) -> bool {
        self.places_of(real).iter().any(|place| place == real)
    }

    /// Where a job finds what is at this resolved path.
    pub fn places_of(&self, real: &Path) -> Vec<PathBuf> {
        let mut places = Vec::<PathBuf>::new();
        for layer in &self.layers {
            places.retain(|place| !place.starts_with(&layer.place));
            let rest = real.strip_prefix(&layer.source).ok().filter(|_| layer.is_shown);
            places.extend(rest.map(|rest| layer.place.iter().chain(rest).collect()));
        }
        places
    }

    pub fn lay_out(&self, command: &mut Bubblewrap, disk: u64) -> io::Result<()> {
        command.add(["--proc", "/proc", "--dev", "/dev"]);
        for directory in WRITABLE {
            command.add(["--size", &disk.to_string(), "--tmpfs", directory]);
        }
        command.add(["--remount-ro", "/dev", "--dir", "/work/out"]);
        command.add_file("/etc/passwd", &format!("nobody:x:{NOBODY}:{NOBODY}::/tmp:/bin/sh\n"))?;
        command.add_file("/etc/group", &format!("nogroup:x:{NOBODY}:\n"))?;
        command.add_file("/etc/hosts", "127.0.0.1 localhost airlock\n::1 localhost\n")?;
        for (name, target) in &self.links {
            command.add(["--symlink".as_ref(), target.as_path(), name.as_ref()]);
        }
        for Layer { source, place, is_shown } in &self.layers {
            match is_shown {
                true => command.add(["--ro-bind".as_ref(), source.as_path(), place]),
                false => command.add(["--tmpfs".as_ref(), place.as_path()]),
            };
        }
        for hidden in self.layers.iter().filter(|layer| !layer.is_shown) {
            command.add(["--remount-ro".as_ref(), hidden.place.as_path()]);
        }
        Ok(())
    }
}
