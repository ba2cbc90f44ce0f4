//! What a program does with one argument.

use serde::{Deserialize, Serialize};

macro_rules! roles {
    ($($(#[doc = $doc:literal])+ $role:ident = $word:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Role {
            $($(#[doc = $doc])+ #[serde(rename = $word)] $role,)+
        }

        impl Role {
            /// Each role with its word in the policy language and its meaning.
            pub const ALL: &[(Role, &str, &str)] = &[$((Role::$role, $word, concat!($($doc),+)),)+];
        }
    };
}

// Tables store a role's position in this list, so new roles go at the end.
roles! {
    /// Not a path, or nothing that matters.
    Text = "text",
    /// A path that is only read.
    Reads = "reads",
    /// A path that is read, and the program prints paths at or below it.
    Lists = "lists",
    /// A file that is written through any symlink. `-` is standard output.
    Writes = "writes",
    /// A name that is created, unless it is there already.
    Creates = "creates",
    /// A directory that is created with its parents, unless it is there already.
    MakesDirectory = "makes-directory",
    /// A name that is replaced or changed itself: a symlink there is not followed.
    Replaces = "replaces",
    /// A name that is removed.
    Removes = "removes",
    /// A name that is removed with everything below it.
    RemovesTree = "removes-tree",
    /// A path whose mode, owner or contents change, with everything below it.
    ChangesTree = "changes-tree",
    /// A directory in which files are written, though not which.
    Fills = "fills",
    /// A path that is written on some runs only.
    MayWrite = "may-write",
    /// A source that is copied to the destination.
    Copies = "copies",
    /// A source that is moved to the destination.
    Moves = "moves",
    /// A source that gets a hard link at the destination.
    HardLinks = "hard-links",
    /// The target of a symlink made at the destination.
    Symlinks = "symlinks",
    /// A source that is copied as rsync does: with a trailing slash, its contents. `HOST:PATH` is elsewhere.
    Syncs = "syncs",
    /// As `syncs`, and whatever else is at the destination is removed.
    Mirrors = "mirrors",
    /// Where the sources go: into it if it is a directory, else onto it.
    Destination = "destination",
    /// The directory that the sources go into.
    Into = "into",
    /// The name that the source gets, even if it is a directory.
    Onto = "onto",
    /// The directory that the program works in; other paths are relative to it.
    Enters = "enters",
    /// The directory that effects are relative to, while other arguments are not.
    Base = "base",
    /// A path in a git repository whose `.git` is written.
    Commits = "commits",
    /// As `commits`, and files in the work tree are written too.
    ChecksOut = "checks-out",
    /// The `.git` directory that `commits` and `checks-out` write.
    GitDir = "git-dir",
    /// The work tree that `checks-out` writes.
    WorkTree = "work-tree",
    /// A git remote that is pushed to, which may be a directory here.
    Pushes = "pushes",
    /// A git remote that is cloned into a directory named after it.
    Clones = "clones",
    /// A container volume, `SOURCE:TARGET[:ro]` or `type=bind,source=…`. `*` stands for any at all.
    Volume = "volume",
    /// A command and its arguments, after any `NAME=value` words.
    Command = "command",
    /// A command that is run with words from standard input, as by xargs.
    CommandPerInput = "command-per-input",
    /// The text that `command-per-input` replaces with each input.
    Placeholder = "placeholder",
    /// A shell script. The operands after it are `$0`, `$1` and so on.
    Shell = "shell",
    /// Words that are joined with spaces into a shell script.
    ShellWords = "shell-words",
    /// A file that holds a shell script; `-` is standard input. The operands after it are its arguments.
    ShellFile = "shell-file",
    /// The start points and expression of find.
    Find = "find",
    /// A sed script.
    Sed = "sed",
    /// An awk program.
    Awk = "awk",
    /// SQL or dot-commands for the SQLite `database`; `-` is standard input.
    Sql = "sql",
    /// An SQLite database, written if the `sql` writes.
    Database = "database",
    /// A file that holds a program in some other language. It is unknown, but the paths in it count as named.
    Program = "program",
    /// Makes the command unknown.
    Unknown = "unknown",
    /// As an effect: the program needs privileges that the fence takes away, as sudo does.
    Privileged = "privileged",
    /// As an effect: a process outside the fence does the work, so it is judged as having no fence.
    Outside = "outside",
    /// Has no effect. Policies and tables of version 1 may hold it.
    Hooks = "hooks",
    /// As an effect: each file that is overwritten is kept under its name with this suffix, or with the operand for `*`.
    BacksUp = "backs-up",
    /// A directory that is removed, and then each one above it in the path as written that is left empty.
    RemovesUpward = "removes-upward",
    /// As an effect: a daemon does the work, which only the live fence refuses or relays. Elsewhere it is `outside`.
    Daemon = "daemon",
    /// As `writes`, but only at the file's end.
    Appends = "appends",
}

/// How a write treats the path that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WriteKind {
    /// The file behind any symlink.
    Contents,
    /// The name itself.
    Name,
    /// The name, if nothing has it yet.
    NewName,
    /// The name and everything below it.
    NameAndBelow,
    /// What is behind any symlink, and everything below that.
    ContentsAndBelow,
    /// Some of what is below a directory.
    Inside,
}

impl Role {
    pub fn from_word(word: &str) -> Option<Role> {
        Role::ALL.iter().find(|entry| entry.1 == word).map(|entry| entry.0)
    }

    pub fn word(self) -> &'static str {
        Role::ALL[self as usize].1
    }

    /// The write that this role makes by itself, with no other argument involved.
    pub fn touch(self) -> Option<WriteKind> {
        match self {
            Role::Writes | Role::Appends => Some(WriteKind::Contents),
            Role::Creates | Role::MakesDirectory => Some(WriteKind::NewName),
            Role::Replaces | Role::Removes => Some(WriteKind::Name),
            Role::RemovesTree => Some(WriteKind::NameAndBelow),
            Role::ChangesTree => Some(WriteKind::ContentsAndBelow),
            Role::Fills => Some(WriteKind::Inside),
            _ => None,
        }
    }

    /// Whether the argument is a command or a script, which may be any.
    pub fn runs_anything(self) -> bool {
        use Role::{Command, CommandPerInput, Program, Shell, ShellFile, ShellWords};
        matches!(self, Command | CommandPerInput | Shell | ShellWords | ShellFile | Program)
    }

    /// Whether an argument in this role can neither write nor run anything.
    pub fn is_read_only(self) -> bool {
        matches!(
            self,
            Role::Text
                | Role::Reads
                | Role::Lists
                | Role::Enters
                | Role::Base
                | Role::GitDir
                | Role::WorkTree
                | Role::Placeholder
                | Role::Hooks
        )
    }
}
