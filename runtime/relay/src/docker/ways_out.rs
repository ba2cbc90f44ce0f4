//! Files that are no lane, but through which a container could reach one: daemons' sockets, and `/proc`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use lane_guard_disk::{ResolvedPath, if_present, is_within, resolve_on_disk, unless_barred};
use lane_guard_enforce::fence::is_daemon;
use lane_guard_fence::sockets::bound_sockets;

use super::Denial;

/// Where this machine's sockets are.
pub struct Sockets {
    files: Vec<ResolvedPath>,
    /// The daemon's has been moved or linked, so that only a search finds it.
    is_displaced: bool,
}

impl Sockets {
    /// `daemon` is the address that Docker bound.
    pub fn find(daemon: &str) -> Sockets {
        let bound = bound_sockets().unwrap_or_default().into_iter().map(|socket| socket.name);
        let names = bound.chain([daemon.into()]).filter(|name| name.starts_with(b"/"));
        let found = names.filter_map(|name| resolve_on_disk(OsStr::from_bytes(&name).as_ref()).ok());
        let is_in_place = fs::metadata(daemon).is_ok_and(|file| file.file_type().is_socket() && file.nlink() == 1);
        Sockets {
            files: found.map(|found| found.path).collect(),
            is_displaced: daemon.starts_with('/') && !is_in_place,
        }
    }

    pub fn of_daemons_below(&self, top: &Path) -> Result<Vec<PathBuf>, Denial> {
        let known = self.files.iter().filter(|file| is_within(file, top));
        let mut candidates: Vec<PathBuf> = known.map(|file| file.to_path_buf()).collect();
        let mut directories = Vec::from_iter(self.is_displaced.then(|| top.to_owned()));
        while let Some(directory) = directories.pop() {
            for entry in
                unless_barred(if_present(&directory, fs::read_dir(&directory)))?.flatten().into_iter().flatten()
            {
                let (kind, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
                if kind.is_socket() {
                    candidates.push(path);
                } else if kind.is_dir() && !is_in_proc(&path)? {
                    directories.push(path);
                }
            }
        }
        candidates.into_iter().filter_map(|path| is_way_out(&path).map(|is| is.then_some(path)).transpose()).collect()
    }
}

pub fn is_way_out(path: &Path) -> Result<bool, Denial> {
    let status = unless_barred(if_present(path, path.symlink_metadata()))?.flatten();
    match status.map(|status| status.file_type()) {
        Some(kind) if kind.is_socket() => Ok(is_daemon(path)?),
        // A file in `/proc`, such as `meminfo`, leads nowhere.
        Some(kind) => Ok(kind.is_dir() && is_in_proc(path)? && !path.starts_with("/proc/sys")),
        // Docker Desktop puts its socket there, whatever this machine has.
        None => Ok(path.ends_with("run/docker.sock")),
    }
}

pub fn is_in_proc(path: &Path) -> Result<bool, Denial> {
    let volume = unless_barred(if_present(path, rustix::fs::statfs(path)))?.flatten();
    Ok(volume.is_some_and(|volume| volume.f_type == rustix::fs::PROC_SUPER_MAGIC))
}

pub fn way_out(path: &Path, place: &str) -> Denial {
    format!(
        "{} {place} is a daemon's socket or /proc, through which a container could write closed lanes. Leave that \
         mount out, or ask the owner to run this",
        path.display()
    )
    .into()
}
