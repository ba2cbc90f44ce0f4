//! The git repository around a directory, for the tools with which a host runs git itself, outside the fence.

use std::io;
use std::path::{Path, PathBuf};

use lane_guard_disk::if_present;
use lane_guard_guard::{Refusal, Target};

use crate::Outcome;
use crate::paths::{resolve_as_text, text_of};

pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The `.git` that all its worktrees share.
    pub common: PathBuf,
}

impl Repository {
    /// Without one it is the directory itself, since something may stand in for git.
    pub fn around(directory: &str) -> Outcome<Repository> {
        let found = Repository::find(directory.as_ref());
        let found =
            found.map_err(|cause| Refusal::malformed(format_args!("its repository cannot be found: {cause}")))?;
        Ok(found.unwrap_or_else(|| Repository { top: directory.into(), common: Path::new(directory).join(".git") }))
    }

    fn find(directory: &Path) -> io::Result<Option<Repository>> {
        let follow = |from: &Path, to: &str| PathBuf::from(resolve_as_text(&from.to_string_lossy(), to.trim()));
        for top in directory.ancestors() {
            let git = top.join(".git");
            if if_present(&git, git.metadata())?.is_some() {
                let own = text_of(&git)?.strip_prefix("gitdir:").map_or(git, |linked| follow(top, linked));
                let common = follow(&own, &text_of(&own.join("commondir"))?);
                return Ok(Some(Repository { top: top.to_owned(), common }));
            }
        }
        Ok(None)
    }

    /// What a change to a worktree or its branch writes.
    pub fn records(&self) -> Vec<Target<'static>> {
        let record = |name| Target::contents(self.common.join(name).to_string_lossy().into_owned());
        ["worktrees", "refs/heads"].map(record).into()
    }
}
