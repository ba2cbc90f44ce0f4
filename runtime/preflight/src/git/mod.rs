//! Asks git itself what it would write, by rehearsing the very command.

mod stand_in;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lane_guard_enforce::fence::preflight::{Inquiry, Task};
use lane_guard_fence::live::{Change, Rehearsal};

use crate::watch::Watch;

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

    pub fn check(&self, inquiry: &mut Inquiry) -> io::Result<()> {
        let mut watch = Watch::new(inquiry, "git");
        if !self.may_reach_closed_path(&mut watch)? {
            return Ok(());
        }
        (watch.asks, watch.is_cloning) = (self.asks(), self.command == "clone");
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
        rehearsal.run(self.launch(REFRESH).command(), watch)?;
        // The index is replaced only if it was out of date.
        if watch.removals == removals {
            return Ok(false);
        }
        self.rehearse(&mut rehearsal, watch)?;
        Ok(watch.closed.is_empty() && self.task.run_fenced(self.launch(REFRESH))?)
    }

    fn may_reach_closed_path(&self, watch: &mut Watch) -> io::Result<bool> {
        // `pull` leaves the work tree to `merge` or `rebase`, unless the branch has no commit yet.
        if self.command == "pull" && self.task.holds_children() {
            return Ok(self.rev_parse(&["--quiet", "--verify", "HEAD"], watch)?.is_none());
        }
        let writes_elsewhere = matches!(self.command, "apply" | "checkout-index" | "clone" | "worktree");
        if writes_elsewhere || watch.inquiry.may_have_closed_below(self.task.launch.directory.as_ref())? {
            return Ok(true);
        }
        let lines = self.rev_parse(&["--path-format=absolute", "--show-toplevel", "--git-common-dir"], watch)?;
        let places: Vec<&Path> =
            lines.iter().flat_map(|lines| lines.split(|&byte| byte == b'\n')).map(as_path).collect();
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
        let words = self.stand_in(rehearsal, watch)?;
        match rehearsal.run(self.launch(words).command(), watch) {
            Err(_) if watch.has_seen_enough => Ok(()),
            ended => ended.map(drop),
        }
    }

    /// Without the last line's end.
    fn rev_parse(&self, words: &[&str], watch: &mut Watch) -> io::Result<Option<Vec<u8>>> {
        let mut printed = Rehearsal::new()?.run(self.launch(["rev-parse"].iter().chain(words)).command(), watch)?;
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
