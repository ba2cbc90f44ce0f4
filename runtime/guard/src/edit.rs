//! What a file tool will make of a file, as far as `allow create` and `allow append` need to know.

use std::path::Path;

use lane_guard_disk::{Disk, DiskError};
use lane_guard_enforce::judging::creations::MAX_TEXT_LENGTH;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Edit {
    #[default]
    Unknown,
    /// The whole of the new contents.
    Whole(String),
    /// One text takes the place of another.
    Replace { old: String, new: String },
    /// Lines are added after these, or with none at the end.
    AddAfter(Vec<String>),
}

impl Edit {
    /// Whether the file's contents would begin its new ones. Hosts guess at a text that is not there exactly once.
    pub(crate) fn only_appends(&self, disk: &dyn Disk, file: &Path) -> Result<bool, DiskError> {
        let text = if *self == Edit::Unknown { None } else { disk.read(file, MAX_TEXT_LENGTH)? };
        Ok(text.is_some_and(|text| match self {
            Edit::Unknown => false,
            Edit::Whole(new) => new.starts_with(&text),
            Edit::Replace { old, new } => text.find(old.as_str()).is_some_and(|at| {
                let after = &text[at + old.len()..];
                !old.is_empty()
                    && text.rfind(old.as_str()) == Some(at)
                    && [new, after].concat().starts_with(&text[at..])
            }),
            // Patch tools rewrite line endings, and take a last empty line for the end of the file.
            Edit::AddAfter(_) if text.contains('\r') || text.ends_with("\n\n") => false,
            Edit::AddAfter(context) => {
                let lines: Vec<&str> = text.lines().collect();
                let first = || lines.windows(context.len()).position(|window| window == context);
                context.is_empty() || first().is_some_and(|first| first + context.len() == lines.len())
            }
        }))
    }
}
