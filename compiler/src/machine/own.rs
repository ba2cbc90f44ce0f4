//! The guard's own files, which nothing opens.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use lane_guard_disk::locations::{INSTALLED_NAME, OWN_DIRECTORY_NAME, SYSTEM_DIRECTORIES};
use lane_guard_table::{PathRule, Policy};
use serde::Deserialize;

use crate::lower::{absolute_glob, literal_rule};

const INSTALLED_VERSION: u32 = 1;

/// What `install` records beside the table.
#[derive(Deserialize)]
struct Installed {
    version: u32,
    #[serde(default)]
    hosts: BTreeMap<String, Host>,
}

#[derive(Deserialize)]
struct Host {
    #[serde(default)]
    own: Vec<String>,
}

/// Those that follow from the policy alone: itself, its state, and unfenced programs, which could be swapped.
pub fn declared(policy: &Policy) -> Vec<PathRule> {
    let file = Path::new(&policy.origin.path);
    let file = file.parent().filter(|directory| directory.ends_with(OWN_DIRECTORY_NAME)).unwrap_or(file);
    let files = [file, Path::new(&policy.settings.state_dir)].into_iter().filter(|path| path.is_absolute());
    let programs = policy.unfenced.iter().filter_map(|unfenced| {
        let path = Path::new(unfenced.path.as_ref()?);
        let is_system = SYSTEM_DIRECTORIES.iter().any(|directory| path.parent() == Some(Path::new(directory)));
        (!is_system).then(|| PathRule { line: unfenced.line.clone(), ..literal_rule(path) })
    });
    files.map(literal_rule).chain(programs).collect()
}

/// The host settings that load the hook, and the file that lists them.
pub fn installed(table: &Path) -> io::Result<Vec<PathRule>> {
    let table = std::path::absolute(table)?;
    let list = table.parent().unwrap_or(&table).canonicalize()?.join(INSTALLED_NAME);
    let unusable = |cause: String| io::Error::other(format!("cannot use {}: {cause}", list.display()));
    let installed: Installed = match fs::read(&list) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| unusable(error.to_string()))?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(unusable(error.to_string())),
    };
    if installed.version != INSTALLED_VERSION {
        return Err(unusable(format!(
            "it has version {}, and this release reads {INSTALLED_VERSION}",
            installed.version
        )));
    }
    let mut rules = vec![literal_rule(&list)];
    for glob in installed.hosts.values().flat_map(|host| &host.own) {
        rules.push(absolute_glob(glob).map_err(|cause| unusable(format!("{glob}: {cause}")))?);
    }
    Ok(rules)
}

/// Gives each unfenced program its real path, where it is installed.
pub fn find_unfenced(policy: &mut Policy) {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let directories: Vec<PathBuf> =
        SYSTEM_DIRECTORIES.iter().map(PathBuf::from).chain(env::split_paths(&search_path)).collect();
    let is_program = |path: &PathBuf| {
        path.is_absolute()
            && fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    for unfenced in &mut policy.unfenced {
        let on_path = || directories.iter().map(|directory| directory.join(&unfenced.program)).find(is_program);
        let found = unfenced.path.as_ref().map(PathBuf::from).or_else(on_path);
        if let Some(real) = found.and_then(|path| path.canonicalize().ok()?.into_os_string().into_string().ok()) {
            unfenced.path = Some(real);
        }
    }
}
