//! A tool call in no host's terms, and the answer to it.

use std::borrow::Cow;
use std::path::Path;

use lane_guard_disk::Disk;
use lane_guard_shell::HostCommand;
use lane_guard_state::Session;
use lane_guard_table::{FenceSetting, WriteKind};

use crate::{Edit, Refusal};

#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The tool's name, for the log.
    pub tool: &'a str,
    pub action: Action<'a>,
    /// Absolute. A call whose paths are all absolute may leave it empty.
    pub cwd: &'a str,
    pub session: &'a Session,
    /// The owner sent the request.
    pub owner: bool,
}

#[derive(Clone, Copy)]
pub enum Action<'a> {
    Exec(Exec<'a>),
    Write(&'a [Target<'a>]),
    /// The same for one file, by each path that it may have. The edit is read only if a lane needs to know it.
    Edit(&'a [Target<'a>], &'a dyn Fn() -> Edit),
    /// An `apply_patch` envelope or a unified diff.
    Patch(&'a str),
}

#[derive(Clone, Copy, Default)]
pub struct Exec<'a> {
    pub command: &'a str,
    /// Relative to the call's directory; empty for that directory itself.
    pub workdir: &'a str,
    /// Variables that the call sets.
    pub variables: &'a [(String, String)],
    /// It will run where the fence cannot be started: in a container, on another machine, in an open terminal.
    pub beyond_fence: bool,
}

/// A path that a file tool writes: absolute, starting with `~/`, or relative to the call's directory.
#[derive(Clone, Debug, PartialEq)]
pub struct Target<'a> {
    pub path: Cow<'a, str>,
    pub kind: WriteKind,
    pub edit: Edit,
    /// What a patch adds to the file's sum of lines.
    pub lines_change: Option<u64>,
}

impl<'a> Target<'a> {
    pub fn contents(path: impl Into<Cow<'a, str>>) -> Self {
        Target::new(path, WriteKind::Contents)
    }

    pub fn new(path: impl Into<Cow<'a, str>>, kind: WriteKind) -> Self {
        Target { path: path.into(), kind, edit: Edit::Unknown, lines_change: None }
    }
}

/// What deciding may know of the machine.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub disk: &'a dyn Disk,
    /// The environment that commands inherit. `HOME` gives `~` its meaning.
    pub environment: &'a dyn Fn(&str) -> Option<String>,
    /// False for the fixed fence on Landlock, which lets changes of mode and time through. Asked only if that matters.
    pub fence_blocks_attributes: &'a dyn Fn(FenceSetting) -> bool,
    /// Whether it is the live one. Asked only if that matters.
    pub fence_is_live: &'a dyn Fn(FenceSetting) -> bool,
    /// The table's file, if the decision is for this very machine, where a command can be rehearsed.
    pub table: Option<&'a Path>,
    pub host_command: HostCommand,
}

impl<'a> Surroundings<'a> {
    /// For a decision that depends on nothing else about this machine.
    pub fn imagined(disk: &'a dyn Disk, environment: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Surroundings {
            disk,
            environment,
            fence_blocks_attributes: &|_| true,
            fence_is_live: &|setting| setting == FenceSetting::On,
            table: None,
            host_command: |_| None,
        }
    }
}

#[must_use]
#[derive(Debug, PartialEq)]
pub enum Decision {
    /// A file tool may go ahead, or a command where there is no fence.
    Allow,
    /// The command may run inside the fence.
    Fenced,
    /// The command is a plain line of unfenced programs and filters, and this form of it may run outside the fence.
    Unfenced(String),
    /// A human decides. A host that cannot ask denies.
    Ask(Box<Refusal>),
    Deny(Box<Refusal>),
}

impl Decision {
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Decision::Ask(refusal) | Decision::Deny(refusal) => Some(refusal),
            _ => None,
        }
    }
}
