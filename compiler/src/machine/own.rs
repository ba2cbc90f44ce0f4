//! The guard's own files, which nothing opens.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use lane_guard_disk::locations::{OWN_DIRECTORY_NAME, SYSTEM_DIRECTORIES};
use lane_guard_table::{PathRule, Policy};

use crate::lower::literal_rule;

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
