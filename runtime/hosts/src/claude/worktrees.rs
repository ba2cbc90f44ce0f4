//! What Claude Code's own git writes, outside the fence, when it adds or removes a worktree.

use std::io;
use std::path::{Path, PathBuf};

use lane_guard_disk::if_present;
use lane_guard_guard::{Action, Decision, Refusal, Target, WriteKind};

use super::definitions::text_of;
use crate::Outcome;
use crate::call_context::CallContext;
use crate::paths::resolve_as_text;

struct Repository {
    /// The top of the working tree that the session is in.
    top: PathBuf,
    /// The `.git` that all its worktrees share.
    common: PathBuf,
}

impl Repository {
    fn around(directory: &Path) -> io::Result<Option<Repository>> {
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

    /// The worktree's record, and its branch.
    fn records(&self) -> [Target<'static>; 2] {
        ["worktrees", "refs/heads"].map(|name| target(&self.common.join(name), WriteKind::Contents))
    }
}

fn target(path: &Path, touch: WriteKind) -> Target<'static> {
    Target::new(path.to_string_lossy().into_owned(), touch)
}

/// The repository around a directory. Without one, a hook of the owner's may stand in for git.
fn find(directory: &Path) -> Outcome<Repository> {
    let found = Repository::around(directory);
    let found = found.map_err(|cause| Refusal::malformed(format_args!("its repository cannot be found: {cause}")))?;
    Ok(found.unwrap_or_else(|| Repository { top: directory.to_owned(), common: directory.join(".git") }))
}

/// It goes below the main working tree, wherever in the repository the session is.
pub fn add(context: &mut CallContext) -> Outcome<Decision> {
    let repository = find(context.cwd.as_ref())?;
    let main = repository.common.parent().filter(|_| repository.common.ends_with(".git")).unwrap_or(&repository.top);
    let tree = target(&main.join(".claude/worktrees"), WriteKind::Contents);
    Ok(context.decide(Action::Write(&[&[tree][..], &repository.records()].concat())))
}

pub fn remove(context: &mut CallContext) -> Outcome<Decision> {
    let repository = find(context.cwd.as_ref())?;
    let tree = target(&repository.top, WriteKind::NameAndBelow);
    Ok(context.decide(Action::Write(&[&[tree][..], &repository.records()].concat())))
}
