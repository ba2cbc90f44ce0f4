//! A bus starts a service when its name is called, from a file that a fenced command may have written.

use std::path::{Path, PathBuf};

use lane_guard_disk::{Disk, RealDisk};

const MAX_FILES: usize = 1000;
const MAX_FILE_BYTES: u64 = 128 << 10;

/// The directories of service files that belong to a bus's user.
pub struct OwnServices(Vec<PathBuf>);

impl OwnServices {
    /// Another user's bus, such as the system's, reads none of ours.
    pub fn of(bus: Option<u32>) -> OwnServices {
        let environment = bus.and_then(|id| std::fs::read(format!("/proc/{id}/environ")).ok()).unwrap_or_default();
        let environment = String::from_utf8_lossy(&environment);
        let variable =
            |name: &str| environment.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
        let registered = lane_guard_disk::locations::registered_home().ok().flatten();
        let homes: Vec<PathBuf> = variable("HOME").map(PathBuf::from).into_iter().chain(registered).collect();
        let shared = variable("XDG_DATA_DIRS").unwrap_or_default().split(':').map(Path::new);
        let named = ["XDG_DATA_HOME", "XDG_RUNTIME_DIR"].into_iter().filter_map(variable).map(Path::new);
        let bases =
            named.chain(shared.filter(|base| homes.iter().any(|home| base.starts_with(home)))).map(PathBuf::from);
        let usual = homes.iter().map(|home| home.join(".local/share"));
        OwnServices(bases.chain(usual).map(|base| base.join("dbus-1/services")).collect())
    }

    /// A file that cannot be read may name any service.
    pub fn include(&self, name: &str) -> bool {
        let names = |file: PathBuf| {
            let text = std::fs::canonicalize(file).ok().and_then(|file| RealDisk.read(&file, MAX_FILE_BYTES).ok()?);
            text.is_none_or(|text| {
                text.lines().any(|line| line.trim_start().starts_with("Name") && line.contains(name))
            })
        };
        let holds = |directory: &PathBuf| {
            let Ok(Some(files)) = RealDisk.list(directory, MAX_FILES) else { return true };
            let mut files = files.iter().filter(|file| file.name.as_encoded_bytes().ends_with(b".service"));
            files.any(|file| names(directory.join(&file.name)))
        };
        !name.is_empty() && !name.starts_with(':') && name != "org.freedesktop.DBus" && self.0.iter().any(holds)
    }
}
