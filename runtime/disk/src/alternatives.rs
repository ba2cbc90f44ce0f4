//! The programs that can stand behind a name such as `awk`, as Debian and Fedora list them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{DiskError, if_present, unless_barred};

const DIRECTORIES: [&str; 2] = ["/var/lib/dpkg/alternatives", "/var/lib/alternatives"];

pub fn alternatives_to(program: &str) -> Result<Vec<PathBuf>, DiskError> {
    let mut paths = Vec::new();
    for directory in DIRECTORIES.into_iter().filter(|_| !program.contains('/')) {
        let list = Path::new(directory).join(program);
        let text = unless_barred(if_present(&list, fs::read(&list)))?.flatten().unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        // Each is on a line that is followed by its priority.
        let has_priority = |next: &str| next.rsplit('@').next().is_some_and(|number| number.parse::<i64>().is_ok());
        let listed = text.lines().zip(text.lines().skip(1)).filter(|(_, next)| has_priority(next));
        paths.extend(listed.map(|(path, _)| PathBuf::from(path)).filter(|path| path.is_absolute()));
    }
    Ok(paths)
}
