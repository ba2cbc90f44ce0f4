//! Asks git itself what it would write, by rehearsing the very command.

mod stand_in;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lane_guard_enforce::fence::preflight::{JudgeClient, Task};
use lane_guard_fence::live::{Change, Rehearsal};

use crate::checker::ChangeChecker;

/// Has the index forget that files were touched, if they are as it has them.
const REFRESH: [&str; 4] = ["update-index", "-q", "--unmerged", "--refresh"];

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

    pub fn check(&self, client: &mut JudgeClient) -> io::Result<()> {
        let mut checker = ChangeChecker::new(client, "git");
        if !self.may_reach_closed_path(&mut checker)? {
            return Ok(());
        }
        (checker.asks, checker.is_cloning) = (self.asks(), self.command == "clone");
        // What has been found counts even if the rehearsal breaks off.
        let rehearsed = self.rehearse(&mut Rehearsal::new()?, &mut checker);
        let closed = std::mem::take(&mut checker.closed);
        if matches!(closed.first(), Some(Change::Remove(_))) && self.is_fixed_by_refresh(&mut checker).unwrap_or(false)
        {
            return Ok(());
        }
        client.require(closed).and(rehearsed)
    }

    /// git writes a file again if only its times have changed. After `git status` it would not, so this does the same.
    fn is_fixed_by_refresh(&self, checker: &mut ChangeChecker) -> io::Result<bool> {
        let (mut rehearsal, removals) = (Rehearsal::new()?, checker.removals);
        checker.client.start_over()?;
        rehearsal.run(self.launch(REFRESH).command(), checker)?;
        // The index is replaced only if it was out of date.
        if checker.removals == removals {
            return Ok(false);
        }
        self.rehearse(&mut rehearsal, checker)?;
        Ok(checker.closed.is_empty() && self.task.run_fenced(self.launch(REFRESH))?)
    }

    fn may_reach_closed_path(&self, checker: &mut ChangeChecker) -> io::Result<bool> {
        // `pull` leaves the work tree to `merge` or `rebase`, unless the branch has no commit yet.
        if self.command == "pull" && self.task.pauses_children() {
            return Ok(self.rev_parse(&["--quiet", "--verify", "HEAD"], checker)?.is_none());
        }
        let writes_elsewhere = matches!(self.command, "apply" | "checkout-index" | "clone" | "worktree");
        if writes_elsewhere || checker.client.may_have_closed_below(self.task.launch.directory.as_ref())? {
            return Ok(true);
        }
        let lines = self.rev_parse(&["--path-format=absolute", "--show-toplevel", "--git-common-dir"], checker)?;
        let places: Vec<&Path> =
            lines.iter().flat_map(|lines| lines.split(|&byte| byte == b'\n')).map(as_path).collect();
        if places.len() != 2 || !places.iter().all(|place| place.is_absolute()) {
            return Ok(true);
        }
        for place in places {
            if checker.client.may_have_closed_below(place)? || !checker.client.allows(Change::Remove(place.into()))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn rehearse(&self, rehearsal: &mut Rehearsal, checker: &mut ChangeChecker) -> io::Result<()> {
        let words = self.stand_in(rehearsal, checker)?;
        match rehearsal.run(self.launch(words).command(), checker) {
            Err(_) if checker.has_seen_enough => Ok(()),
            ended => ended.map(drop),
        }
    }

    /// Without the last line's end.
    fn rev_parse(&self, words: &[&str], checker: &mut ChangeChecker) -> io::Result<Option<Vec<u8>>> {
        let mut printed = Rehearsal::new()?.run(self.launch(["rev-parse"].iter().chain(words)).command(), checker)?;
        printed.as_mut().map(Vec::pop);
        Ok(printed)
    }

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
