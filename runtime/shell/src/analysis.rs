//! What the analyser reports.

use std::path::PathBuf;
use std::rc::Rc;

use lane_guard_disk::{Resolved, ResolvedPath};
use lane_guard_table::{SourceLine, WriteKind};

#[derive(Debug, Default)]
pub struct Analysis {
    pub writes: Vec<Write>,
    /// Which of the writes stand for whatever git checks out in a work tree that the line does not name.
    pub work_trees: Vec<usize>,
    pub unknowns: Vec<Unknown>,
    /// Every program that may run, other than the shell's builtins and functions.
    pub programs: Vec<Program>,
    /// The line uses sudo or its like.
    pub privileged: bool,
    /// The line runs this command of ours, which changes the policy, table, grants or host settings.
    pub administers: Option<String>,
    /// Some path that the line writes could not be looked up.
    pub has_hidden_writes: bool,
    /// The commands that give a container volumes which the line does not show.
    pub unseen_volumes: Vec<(String, ContainedBy)>,
    /// The owner's command rules that were applied.
    pub rules: Vec<SourceLine>,
}

/// Which fence would stop a part of the line, from the hardest to contain to the easiest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContainedBy {
    /// A process outside the fence does the work.
    Nothing,
    /// A daemon does the work, to which the live fence refuses or relays connections. Or it may make a closed path.
    LiveFence,
    /// It changes modes, owners or times, which Landlock lets through.
    Mounts,
    AnyFence,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub target: Resolved,
    pub kind: WriteKind,
    /// It only adds to the end of a file.
    pub appends: bool,
    /// Seen to be written, as opposed to possibly written.
    pub certain: bool,
    pub contained_by: ContainedBy,
    /// For a copied or moved tree: below the target, only what exists below this source is written.
    pub source: Option<ResolvedPath>,
    /// The text of the symlink that it makes, which can put a whole tree at the target.
    pub link: Option<PathBuf>,
    /// The program, or `>` for a redirect.
    pub by: Rc<str>,
    /// It is one of our own commands that writes, as `compile` does.
    pub by_us: bool,
}

/// A part of the line whose writes cannot be told.
#[derive(Clone, Debug)]
pub struct Unknown {
    /// The program as written, if this is a whole program.
    pub program: Option<Rc<str>>,
    /// What is not understood, in a few words.
    pub what: String,
    /// Where it runs, or else the last directory that was known.
    pub directory: ResolvedPath,
    /// Its arguments, input and code, in which it may name paths.
    pub texts: Vec<Rc<str>>,
    pub contained_by: ContainedBy,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// As written, after expansion.
    pub name: Rc<str>,
    /// The name and the arguments. Only git's are kept if there are many.
    pub words: Vec<String>,
    /// What the line exports to it of git's and npm's settings, as `NAME=value`.
    pub variables: Vec<String>,
    pub directory: Option<ResolvedPath>,
    /// A pipe or a redirect gives it something to read.
    pub has_input: bool,
    /// Found in a script on disk, which may never reach it.
    pub in_script: bool,
}

impl Program {
    pub fn file_name(&self) -> &str {
        crate::file_name(&self.name)
    }
}
