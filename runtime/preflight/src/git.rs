//! Asks git itself what it would write, by rehearsing the very command.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lane_guard_enforce::fence::preflight::{Inquiry, Task};
use lane_guard_fence::live::{Change, Launch, Rehearsal};

use crate::watch::Watch;

/// Whatever would run a program twice, ask for a key, or take time, without changing which files are written.
const SETTINGS: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.preloadIndex=false",
    "checkout.workers=1",
    "commit.gpgSign=false",
    "merge.verifySignatures=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.compression=0",
];
const VARIABLES: [&str; 2] = ["GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=1"];
/// Has the index forget that files were touched, if they are as it has them.
const REFRESH: [&str; 4] = ["update-index", "-q", "--unmerged", "--refresh"];
/// Where a rehearsal finds what the real run reads from `/dev/fd`.
const INPUTS: &str = "/lane-guard-input-";

pub struct Git<'a> {
    task: &'a Task,
    command: &'static str,
    /// Those before the command, and those after it.
    options: &'a [OsString],
    arguments: &'a [OsString],
}

impl<'a> Git<'a> {
    pub fn new(task: &'a Task, command: &'static str, start: usize, rest: usize) -> Self {
        Git { task, command, options: &task.launch.arguments[1..start], arguments: &task.launch.arguments[rest..] }
    }

    pub fn check(&self, inquiry: &mut Inquiry) -> io::Result<()> {
        let mut watch = Watch::new(inquiry, "git", !self.asks());
        if !self.may_reach_closed_path(&mut watch)? {
            return Ok(());
        }
        // What has been found counts even if the rehearsal breaks off.
        let rehearsed = self.rehearse(&mut Rehearsal::new()?, &mut watch);
        let closed = std::mem::take(&mut watch.closed);
        if matches!(closed.first(), Some(Change::Remove(_))) && self.is_cured_by_refresh(&mut watch).unwrap_or(false) {
            return Ok(());
        }
        inquiry.require(closed).and(rehearsed)
    }

    /// git writes a file again if only its times have changed. After `git status` it would not, so this does the same.
    fn is_cured_by_refresh(&self, watch: &mut Watch) -> io::Result<bool> {
        let (mut rehearsal, removals) = (Rehearsal::new()?, watch.removals);
        watch.inquiry.start_over()?;
        rehearsal.run(self.rehearsed(REFRESH).command(), watch)?;
        // The index is replaced only if it was out of date.
        if watch.removals == removals {
            return Ok(false);
        }
        self.rehearse(&mut rehearsal, watch)?;
        Ok(watch.closed.is_empty() && self.task.run_fenced(self.rehearsed(REFRESH))?)
    }

    fn may_reach_closed_path(&self, watch: &mut Watch) -> io::Result<bool> {
        let is_near = watch.inquiry.may_have_closed_below(self.task.launch.directory.as_ref())?;
        let mut ask = |words: &[&str]| Rehearsal::new()?.run(self.rehearsed(words).command(), watch);
        // `pull` leaves the work tree to `merge` or `rebase`, unless the branch has no commit yet.
        if self.command == "pull"
            && self.task.holds_children()
            && ask(&["rev-parse", "--quiet", "--verify", "HEAD"])?.is_some()
        {
            return Ok(false);
        }
        // These three can write outside the work tree.
        if is_near || matches!(self.command, "worktree" | "checkout-index" | "apply") {
            return Ok(true);
        }
        let Some(lines) = ask(&["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"])? else {
            return Ok(true);
        };
        let places: Vec<&Path> = lines.trim_ascii_end().split(|&byte| byte == b'\n').map(as_path).collect();
        if places.len() != 2 || !places.iter().all(|place| place.is_absolute()) {
            return Ok(true);
        }
        for place in places {
            if watch.inquiry.may_have_closed_below(place)? || !watch.inquiry.allows(Change::Remove(place.into()))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn rehearse(&self, rehearsal: &mut Rehearsal, watch: &mut Watch) -> io::Result<()> {
        let mut words = vec![OsString::from(self.command)];
        let mut arguments = self.arguments.iter();
        while let Some(argument) = arguments.next() {
            let is_rebase = self.command == "rebase";
            let signs = matches!(self.command, "rebase" | "merge" | "cherry-pick" | "revert" | "am");
            match argument.as_bytes() {
                // The user's commands run once. What git they run is held in its turn.
                b"-x" | b"--exec" if is_rebase && arguments.next().is_some() => words.push("--exec=true".into()),
                text if is_rebase && (text.starts_with(b"--exec=") || text.starts_with(b"-x")) => {
                    words.push("--exec=true".into());
                }
                text if signs && (text.starts_with(b"-S") || text.starts_with(b"--gpg-sign")) => {}
                text if let Some((option, descriptor)) = descriptor_in(text) => {
                    let path = format!("{INPUTS}{descriptor}");
                    rehearsal.provide(path.as_ref(), &watch.input_from(descriptor)?)?;
                    words.push(OsStr::from_bytes(&[option, path.as_bytes()].concat()).into());
                }
                _ => words.push(argument.clone()),
            }
        }
        rehearsal.run(self.rehearsed(words).command(), watch).map(drop)
    }

    /// The same git, in the same repository, with other words.
    fn rehearsed(&self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Launch {
        let launch = &self.task.launch;
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]).map(OsString::from);
        let words = words.into_iter().map(|word| word.as_ref().to_owned());
        let arguments = ["git".into()].into_iter().chain(self.options.iter().cloned()).chain(settings).chain(words);

        let mut editor = OsString::from("GIT_EDITOR=true");
        // A script that edits the list of a rebase decides what is picked. An editor for people fails at once.
        if let Some((_, given)) = launch.variables().find(|(name, _)| *name == "GIT_EDITOR" && self.command == "rebase")
        {
            editor = "GIT_EDITOR=edit() { case $1 in *git-rebase-todo) ".into();
            editor.extend([given, " \"$@\"\nesac; true; }; edit".as_ref()]);
        }
        let inherited = launch.environment.iter().filter(|entry| !entry.as_bytes().starts_with(b"GIT_TRACE")).cloned();
        // Submodules are not downloaded twice. The checkout in each is held in its turn.
        let local = (self.command == "submodule").then(|| "GIT_ALLOW_PROTOCOL=file".into());
        let environment = inherited.chain(VARIABLES.map(OsString::from)).chain([editor]).chain(local).collect();
        Launch { arguments: arguments.collect(), environment, ..launch.clone() }
    }

    /// Whether it reads answers to questions, of which there need be no end.
    fn asks(&self) -> bool {
        let (short, long): (u8, &[u8]) = match self.command {
            "am" | "clean" => (b'i', b"--int"),
            "checkout" | "restore" | "stash" => (b'p', b"--patc"),
            _ => return false,
        };
        self.arguments.iter().any(|argument| match argument.as_bytes() {
            text @ [b'-', b'-', ..] => text.starts_with(long),
            [b'-', letters @ ..] => letters.contains(&short),
            _ => false,
        })
    }
}

fn as_path(text: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(text))
}

/// For `/dev/fd/63` or `--pathspec-from-file=/dev/stdin`: what comes before the path, and the descriptor.
fn descriptor_in(argument: &[u8]) -> Option<(&[u8], i32)> {
    let start = argument.iter().position(|&byte| byte == b'=').filter(|_| argument.starts_with(b"--"));
    let (option, path) = argument.split_at(start.map_or(0, |equals| equals + 1));
    let number = match str::from_utf8(path).ok()? {
        "/dev/stdin" => "0",
        path => path.strip_prefix("/dev/fd/").or(path.strip_prefix("/proc/self/fd/"))?,
    };
    Some((option, number.parse::<u16>().ok()?.into()))
}
