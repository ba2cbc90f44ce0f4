//! What an owner should know of the table in force: what a new one opens, whether it is stale, and who uses it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use lane_guard_compiler::{Difference, Direction, Source, diff_of_tables};
use lane_guard_disk::{if_present, locations};
use lane_guard_shell::quote;
use lane_guard_table::{Policy, Table};

use crate::manifest::Manifest;
use crate::table_file::{quote_path, real_path};

/// A new policy beside the one in force.
#[derive(Default)]
pub struct Comparison {
    pub opened: Vec<Difference>,
    /// Why more may have opened than that.
    pub doubt: Option<String>,
}

impl Comparison {
    /// Nothing opens where there was no table.
    pub fn with(table: &Path, new: &Policy) -> Comparison {
        let doubt =
            |why: String| Comparison { opened: Vec::new(), doubt: Some(format!("cannot tell what this opens: {why}")) };
        let read = || -> anyhow::Result<_> {
            let file =
                if_present(table, File::open(table))?.filter(|file| !file.metadata().is_ok_and(|it| it.len() == 0));
            Ok(file.map(|file| Table::from_file(file)?.thaw()).transpose()?)
        };
        match read().map(|old| old.map(|old| diff_of_tables(&old, new))) {
            Ok(None) => Comparison::default(),
            Ok(Some(Some(diff))) => Comparison {
                doubt: (diff.truncated && diff.opened).then(|| "more paths have opened than are listed".into()),
                opened: diff.changes.into_iter().filter(|change| change.direction == Direction::Opened).collect(),
            },
            Ok(Some(None)) => doubt("the globs are too complex to compare".into()),
            Err(cause) => doubt(format!("the table that it replaces cannot be read: {cause}")),
        }
    }
}

/// What to tell the owner, unless the policy and the files that it includes are as they were compiled.
/// Those that were signed are on another machine.
pub fn staleness(table: &Table) -> lane_guard_table::Result<Option<String>> {
    let origin = table.origin()?;
    let included = table.included()?.into_iter().map(|file| (file.path, file.digest));
    let mut files =
        [(origin.path, origin.digest)].into_iter().chain(included).filter(|(path, _)| path.starts_with('/'));
    Ok(files.find_map(|(file, digest)| {
        let read = Path::new(&file).metadata().and_then(|metadata| match metadata.is_file() {
            true => Source::read(file.as_ref()),
            false => Err(io::Error::other("it is not a regular file")),
        });
        let command = if origin.serial.is_some() { format!("include {}", quote(&file)) } else { "compile".into() };
        Some(match read {
            Ok(source) if source.digest() == digest => return None,
            Ok(_) => {
                format!("{file} has been edited since it was compiled: run `lane-guard {command}` for that to count")
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                format!("{file} is gone; the table that was compiled from it is still in force")
            }
            Err(error) => format!("{file} cannot be read, so it may have been edited since it was compiled: {error}"),
        })
    }))
}

/// What to tell the owner of a table that no installed host reads. `policy` is its text, if that is on this machine.
pub fn unused_by_hosts(table: &Path, policy: Option<&Path>) -> Option<String> {
    let real = |path: &Path| real_path(path).unwrap_or_else(|_| path.to_owned());
    let defaults = [Some(locations::system_table()), locations::user_config().map(|it| it.join(locations::TABLE_NAME))];
    let places = [table.to_owned()].into_iter().chain(defaults.into_iter().flatten());
    // This is only advice, and `doctor` reports a manifest that cannot be read.
    let hosts =
        places.filter_map(|place| Manifest::beside(&place).ok()).flat_map(|manifest| manifest.hosts.into_values());
    let used: Vec<(&str, PathBuf)> = hosts.map(|installation| (installation.host.name(), installation.table)).collect();
    if used.iter().any(|(_, other)| real(other) == real(table)) {
        return None;
    }
    let way = match (used.first(), policy) {
        (Some((host, other)), Some(policy)) => {
            format!(
                "{host} uses {}: to add these lanes to that one, run `lane-guard include {}`",
                other.display(),
                quote_path(policy)
            )
        }
        (Some((host, other)), None) => format!("{host} uses {}", other.display()),
        (None, _) if real(table) == real(&locations::default_table()) => {
            "to guard one, run `lane-guard install HOST`".into()
        }
        (None, _) => format!("to guard one, run `lane-guard install HOST --table {}`", quote_path(table)),
    };
    Some(format!("no host is installed with this table; {way}"))
}
