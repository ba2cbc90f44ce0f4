//! One fence's terms. A write must be allowed by every fence around the process that makes it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lane_guard_disk::{ResolveError, ResolvedPath, resolve_on_disk};
use lane_guard_state::{Access, Now, Session};
use lane_guard_table::{Pattern, Segment, Table, TableError};
use serde::{Deserialize, Serialize};

use crate::judging::{CurrentTable, Loaded, Verdict};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// Absolute.
    pub table: OsString,
    /// `None` closes every lane.
    #[serde(with = "lineage")]
    pub session: Option<Session>,
    /// The session was made up for this run, and the next run gets another.
    pub is_new_session: bool,
    /// Programs whose routes this fence leaves to those inside it.
    pub unrouted: Vec<String>,
    /// Resolved paths that are closed too, and the symlinks that lead to them.
    close: Vec<OsString>,
    /// The same for the shell's start-up files, which are left to a lane that guards them.
    #[serde(default)]
    start_up: Vec<OsString>,
    /// Where the command starts. A project's host settings count there and above, even in a new directory.
    directory: OsString,
}

impl Layer {
    pub fn new(table: PathBuf, session: Option<Session>, close: &[PathBuf]) -> Result<Layer, String> {
        let mut closed = Vec::new();
        for path in close {
            let unclosable = |cause: &dyn std::fmt::Display| format!("cannot close {}: {cause}", path.display());
            let absolute = std::path::absolute(path).map_err(|cause| unclosable(&cause))?;
            closed.extend(
                with_its_links(&absolute).map_err(|cause| unclosable(&cause))?.map(|name| name.as_os_str().to_owned()),
            );
        }
        // A directory that has been removed is in no project.
        let directory = std::env::current_dir().unwrap_or_default().into();
        Ok(Layer {
            table: table.into(),
            session,
            is_new_session: false,
            unrouted: Vec::new(),
            close: closed,
            start_up: Vec::new(),
            directory,
        })
    }

    pub fn set_start_up_files(&mut self, names: &[ResolvedPath]) {
        self.start_up = names.iter().map(|name| name.as_os_str().to_owned()).collect();
    }

    pub fn start_up_files(&self) -> Vec<ResolvedPath> {
        resolved(&self.start_up)
    }

    /// Whether nothing that the other closes can be open under these terms, whatever is granted later.
    pub fn closes_as_much_as(&self, other: &Layer) -> bool {
        // Which host settings are named depends on where a command starts, but the table closes them everywhere.
        let closes = |path: &OsString| {
            let (path, mut table) = (ResolvedPath::from_kernel(path.into()), CurrentTable::new(self.table.as_ref()));
            table.load().is_ok_and(|loaded| {
                matches!(loaded.judge(&|| access(loaded, None)).verdict(&path), Ok(Verdict::Own(_)))
            })
        };
        let real = |layer: &Layer| resolve_on_disk(layer.table.as_ref()).map(|found| found.path);
        (self.table == other.table || real(self).is_ok_and(|table| real(other) == Ok(table)))
            && (self.session.is_none() || self.session == other.session)
            && self.unrouted.iter().all(|program| other.unrouted.contains(program))
            && other.close.iter().all(|path| self.close.contains(path) || closes(path))
            && other.start_up.iter().all(|name| self.start_up.contains(name))
    }

    /// With them come the table's rules for every project's host settings, as they fall in and above the directory
    /// where the command started. Named outright, those are also held behind symlinks, by hard links, and against
    /// a swap of the project.
    pub fn close(&self, table: &Table) -> Result<Vec<ResolvedPath>, TableError> {
        let mut closed = resolved(&self.close);
        let projects = || Path::new(&self.directory).ancestors().filter(|project| project.is_absolute());
        for rule in table.own_rules() {
            for within in rule?.patterns.iter().filter_map(path_at_any_depth) {
                for path in projects().map(|project| project.join(&within)) {
                    // What cannot be looked up is still closed under the name that it has in the table.
                    closed.extend(with_its_links(&path).into_iter().flatten());
                }
            }
        }
        Ok(closed)
    }
}

fn resolved(names: &[OsString]) -> Vec<ResolvedPath> {
    names.iter().map(PathBuf::from).filter(|path| path.is_absolute()).map(ResolvedPath::from_kernel).collect()
}

/// What follows a leading `**`, if it has no globs.
fn path_at_any_depth(pattern: &Pattern) -> Option<PathBuf> {
    let names = pattern.0.strip_prefix(&[Segment::AnyDepth])?.iter();
    names.map(|name| if let Segment::Literal(name) = name { Some(OsStr::from_bytes(name)) } else { None }).collect()
}

fn with_its_links(path: &Path) -> Result<impl Iterator<Item = ResolvedPath> + use<>, ResolveError> {
    resolve_on_disk(path).map(|found| found.links.into_iter().map(|(link, _)| link).chain([found.path]))
}

pub fn access<'a>(loaded: &Loaded, session: Option<&'a Session>) -> Access<'a> {
    static NOBODY: Session = Session { key: String::new(), ancestors: Vec::new() };
    match session {
        Some(session) => loaded.access(session),
        None => Access::new(Err("the session is not known".into()), &NOBODY, loaded.table.settings(), Now::default()),
    }
}

/// A session as its key and its ancestors.
pub mod lineage {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(session: &Option<Session>, output: S) -> Result<S::Ok, S::Error> {
        session.as_ref().map(|session| (&session.key, &session.ancestors)).serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Session>, D::Error> {
        Ok(Option::deserialize(input)?.map(|(key, ancestors)| Session { key, ancestors }))
    }
}
