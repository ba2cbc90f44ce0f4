//! One fence's terms. A write must be allowed by every fence around the process that makes it.

use std::ffi::OsString;
use std::path::PathBuf;

use lane_guard_disk::{ResolvedPath, resolve_on_disk};
use lane_guard_state::{Access, Now, Session};
use serde::{Deserialize, Serialize};

use crate::judging::Loaded;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// Absolute.
    pub table: OsString,
    /// `None` closes every lane.
    #[serde(with = "lineage")]
    pub session: Option<Session>,
    /// The session was made up for this run, and the next run gets another.
    pub is_new_session: bool,
    /// Resolved paths that are closed too, and the symlinks that lead to them.
    close: Vec<OsString>,
    /// Where the command starts. A project's host settings count there and above, even in a new directory.
    pub directory: OsString,
}

impl Layer {
    pub fn new(table: PathBuf, session: Option<Session>, close: &[PathBuf]) -> Result<Layer, String> {
        let mut closed = Vec::new();
        for path in close {
            let unclosable = |cause: &dyn std::fmt::Display| format!("cannot close {}: {cause}", path.display());
            let absolute = std::path::absolute(path).map_err(|cause| unclosable(&cause))?;
            let found = resolve_on_disk(&absolute).map_err(|cause| unclosable(&cause))?;
            let names = found.links.iter().map(|(link, _)| link).chain([&found.path]);
            closed.extend(names.map(|name| name.as_os_str().to_owned()));
        }
        // A directory that has been removed is in no project.
        let directory = std::env::current_dir().unwrap_or_default().into();
        Ok(Layer { table: table.into(), session, is_new_session: false, close: closed, directory })
    }

    pub fn close(&self) -> Vec<ResolvedPath> {
        let absolute = self.close.iter().map(PathBuf::from).filter(|path| path.is_absolute());
        absolute.map(ResolvedPath::from_kernel).collect()
    }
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
