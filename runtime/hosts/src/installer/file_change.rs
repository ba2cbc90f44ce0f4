//! One change to the disk. All are worked out before any is made, so a refusal leaves everything as it was.

use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use lane_guard_disk::{create_directories, replace};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileAction {
    Create,
    Update,
    Remove,
    Compile,
}

impl FileAction {
    pub fn verb(self) -> &'static str {
        match self {
            FileAction::Create => "create",
            FileAction::Update => "update",
            FileAction::Remove => "remove",
            FileAction::Compile => "compile",
        }
    }
}

#[derive(Serialize)]
pub struct FileChange {
    pub action: FileAction,
    pub path: PathBuf,
    /// The settings that change within the file.
    pub details: Vec<String>,
    #[serde(skip)]
    step: Step,
}

enum Step {
    Write {
        contents: Vec<u8>,
        mode: u32,
        is_the_users: bool,
    },
    Link(PathBuf),
    Remove,
    /// Made by other means, and only reported.
    Elsewhere,
}

/// The nearest directory that exists, or the path itself.
pub fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|above| above.exists()).unwrap_or(path)
}

impl FileChange {
    fn new(path: &Path, step: Step) -> FileChange {
        let action = match step {
            Step::Remove => FileAction::Remove,
            _ if path.symlink_metadata().is_ok() => FileAction::Update,
            _ => FileAction::Create,
        };
        FileChange { action, path: path.to_owned(), details: Vec::new(), step }
    }

    /// A file of ours, unless it is there already.
    pub fn file(path: &Path, contents: impl Into<Vec<u8>>, mode: u32) -> Option<FileChange> {
        let contents = contents.into();
        let has_mode = fs::metadata(path).is_ok_and(|file| file.mode() & 0o7777 == mode);
        let is_there = has_mode && fs::read(path).is_ok_and(|old| old == contents);
        (!is_there).then(|| FileChange::new(path, Step::Write { contents, mode, is_the_users: false }))
    }

    /// A host's settings file, which keeps its mode. A new one belongs to whoever owns the place that it is put.
    pub fn settings(path: &Path, text: String, details: Vec<String>) -> Option<FileChange> {
        let is_for_everyone = !fs::metadata(nearest_existing(path)).is_ok_and(|place| place.uid() != 0);
        let mode = fs::metadata(path).map_or(if is_for_everyone { 0o644 } else { 0o600 }, |file| file.mode() & 0o7777);
        let step = Step::Write { contents: text.into(), mode, is_the_users: true };
        (!details.is_empty()).then(|| FileChange::new(path, step).with_details(details))
    }

    pub fn with_details(self, details: Vec<String>) -> FileChange {
        FileChange { details, ..self }
    }

    pub fn link(path: &Path, target: &Path) -> Option<FileChange> {
        let is_there = fs::read_link(path).is_ok_and(|old| old == target);
        (!is_there).then(|| FileChange::new(path, Step::Link(target.to_owned())))
    }

    pub fn removal(path: &Path) -> Option<FileChange> {
        path.symlink_metadata().is_ok().then(|| FileChange::new(path, Step::Remove))
    }

    pub fn compilation(table: &Path) -> FileChange {
        FileChange { action: FileAction::Compile, ..FileChange::new(table, Step::Elsewhere) }
    }

    pub fn make(&self) -> anyhow::Result<()> {
        self.try_to_make().with_context(|| format!("cannot {} {}", self.action.verb(), self.path.display()))
    }

    fn try_to_make(&self) -> io::Result<()> {
        let (path, directory) = (&self.path, self.path.parent().unwrap_or(&self.path));
        match &self.step {
            Step::Write { contents, mode, is_the_users } => {
                let existing = nearest_existing(path);
                create_directories(directory, 0o755)?;
                replace(path, contents, *mode)?;
                if *is_the_users && rustix::process::geteuid().is_root() {
                    let owner = fs::metadata(existing)?;
                    let mut made = path.ancestors().take_while(|above| *above != existing);
                    made.try_for_each(|new| lchown(new, Some(owner.uid()), Some(owner.gid())))?;
                }
                Ok(())
            }
            Step::Link(target) => {
                create_directories(directory, 0o755)?;
                let draft = directory.join(".lane-guard-link");
                let _ = fs::remove_file(&draft);
                symlink(target, &draft)?;
                fs::rename(&draft, path)
            }
            Step::Remove => fs::remove_file(path),
            Step::Elsewhere => Ok(()),
        }
    }
}
