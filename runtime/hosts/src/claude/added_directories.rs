//! The directories that have been added to a session. Claude Code loads their skills, and no tool call names them.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use lane_guard_guard::Refusal;
use lane_guard_state::{user_directory, user_directory_path};

use crate::call_context::CallContext;
use crate::paths::{expand_home, text_of};
use crate::{Outcome, parent};

/// Claude Code sends it after `/add-dir`.
pub const EVENT: &str = "DirectoryAdded";
/// Each path ends in a NUL. One list serves all of a user's sessions, since a directory outlives `/clear`.
/// Another format needs another name.
const FILE_NAME: &str = "added-directories.1";

pub fn all(context: &mut CallContext, project: &Path) -> Outcome<Vec<PathBuf>> {
    let unknown = |cause| Refusal::fault(format_args!("Claude Code's added directories cannot be read: {cause}"));
    // Only Linux has a fence to escape.
    let words = if cfg!(target_os = "linux") { parent::command_line().map_err(unknown)? } else { Vec::new() };
    let stored = stored(context.guard.load()?.state_directory()).map_err(unknown)?;
    let words = String::from_utf8_lossy(&words);
    Ok(given_in(&words).chain(stored.split_terminator('\0')).map(|path| project.join(expand_home(path))).collect())
}

pub fn remember(context: &mut CallContext, directory: &str) -> Outcome<()> {
    if !context.would_escape_fence()? {
        return Ok(());
    }
    let state = context.guard.load()?.state_directory();
    let append = || {
        if stored(state)?.split('\0').any(|known| known == directory) {
            return Ok(());
        }
        let mut file =
            File::options().append(true).create(true).mode(0o600).open(user_directory(state)?.join(FILE_NAME))?;
        file.write_all([directory, "\0"].concat().as_bytes())
    };
    append().map_err(|cause| Refusal::fault(format_args!("the hooks in {directory:?} will not be checked: {cause}")))
}

fn stored(state: &Path) -> io::Result<String> {
    text_of(&user_directory_path(state).join(FILE_NAME))
}

/// What follows each `--add-dir` in a command line.
fn given_in(words: &str) -> impl Iterator<Item = &str> {
    let mut option = "";
    words.split_terminator('\0').filter_map(move |mut word| {
        if word.starts_with('-') {
            (option, word) = word.split_once('=').unwrap_or((word, ""));
        }
        (option == "--add-dir" && !word.is_empty()).then_some(word)
    })
}
