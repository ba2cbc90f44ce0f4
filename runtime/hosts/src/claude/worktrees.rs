//! What Claude Code writes when it adds or removes a worktree.

use std::path::Path;

use lane_guard_guard::{Action, Decision, Target, WriteKind};

use crate::Outcome;
use crate::call_context::CallContext;
use crate::repository::Repository;

/// It goes below the main working tree, wherever in the repository the session is.
pub fn add(context: &mut CallContext) -> Outcome<Decision> {
    let repository = Repository::around(context.cwd)?;
    let main = repository.common.parent().filter(|_| repository.common.ends_with(".git")).unwrap_or(&repository.top);
    Ok(write(context, &repository, &main.join(".claude/worktrees"), WriteKind::Contents))
}

pub fn remove(context: &mut CallContext) -> Outcome<Decision> {
    let repository = Repository::around(context.cwd)?;
    Ok(write(context, &repository, &repository.top, WriteKind::NameAndBelow))
}

fn write(context: &mut CallContext, repository: &Repository, tree: &Path, kind: WriteKind) -> Decision {
    let mut targets = repository.records();
    targets.insert(0, Target::new(tree.to_string_lossy().into_owned(), kind));
    context.decide(Action::Write(&targets))
}
